"""Splitting a node on whether a component has a feature."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.core.node import Node
from certpca.core.rounding import gamma
from certpca.core.separate.node import Assignment
from certpca.core.steps import Branch, Judge, Link, Step
from certpca.errors import Rejected


@dataclass(frozen=True, eq=False)
class Assign(Step):
    """The component has the feature; or else none of those with the same slot has it, or any of its twins.

    Components with the same slot can change places, and so can the feature and a twin, at a small loss.
    So the first child answers for all the other solutions. A child that can hold none is left out.
    """

    name = "assign"
    splits = True
    component: int
    feature: int
    twins: Indices

    def link(self, judge: Judge, node: Node) -> Link:
        node, problem, feature, twins = (
            cast(Assignment, node),
            judge.problem,
            self.feature,
            self.twins.tolist(),
        )
        if not (0 <= self.component < problem.r and 0 <= feature < problem.instance.d):
            raise Rejected("A step names a component or a feature that the problem does not have.")
        slot, excess = node.slots[self.component], node.excess
        if feature in (*slot.forced, *slot.barred, *problem.exclude):
            raise Rejected("A step names a feature that is not free in its component.")
        if twins:
            if len(np.intersect1d(problem.free, [feature, *twins])) <= len(twins):
                raise Rejected("A step names twins that are not distinct free features.")
            if not all(node.treats_alike(feature, twin) for twin in twins):
                raise Rejected("A step names twins that its node tells apart.")
            excess = float((excess + self.losses(judge).max()) * (1 + gamma(4)))
        children = []
        if len(slot.forced) < slot.size:
            having = slot._replace(forced=tuple(sorted((*slot.forced, feature))))
            slots = tuple(having if t == self.component else own for t, own in enumerate(node.slots))
            children.append(replace(node, slots=slots, excess=excess))
        lacking = slot._replace(barred=tuple(sorted((*slot.barred, feature, *twins))))
        slots = tuple(lacking if own == slot else own for own in node.slots)
        stranded = feature in problem.include and all(feature in own.barred for own in slots)
        if len(problem.allowed) - len(lacking.barred) >= slot.size and not stranded:
            children.append(replace(node, slots=slots))
        return Link(judge, node, self, tuple(children))

    def losses(self, judge: Judge) -> Floats:
        """For each twin, the most that a solution can lose when it and the feature change places.

        That alters two rows of A where a branch's swap alters one: by at most |delta| + sqrt(2) |e|.
        """
        return 1.5 * Branch(self.feature, self.twins).losses(judge, judge.root)
