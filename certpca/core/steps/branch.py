"""Splitting a node on a feature, with those that it can stand in for, as it can for its duplicates."""

from dataclasses import dataclass

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.core.node import Node
from certpca.core.rounding import CHECKING, TINY, gamma
from certpca.core.steps.base import Judge, Link, Step

_ENTRIES = 2**22  # of A, read at a time


@dataclass(frozen=True, eq=False)
class Branch(Step):
    """The node's supports with the feature and then, if there are any, those with neither it nor a twin.

    The first child answers for the supports that have a twin but not the feature.
    """

    name = "branch"
    splits = True
    feature: int
    twins: Indices

    def link(self, judge: Judge, node: Node) -> Link:
        k, gone = judge.problem.k, node.marks(np.append(self.twins, self.feature))
        excess = node.excess
        if len(self.twins):
            excess = float((excess + self.losses(judge, node).max()) * (1 + gamma(4)))
        others = node.free[node.free != self.feature]
        children = [Node.of(k, np.append(node.forced, self.feature), others, node.bound, excess)]
        if node.size - len(self.twins) > k:
            children.append(Node.of(k, node.forced, node.free[~gone], node.bound, node.excess))
        return Link(judge, node, self, tuple(children))

    def losses(self, judge: Judge, node: Node) -> Floats:
        """For each twin, the most that one of the node's supports can lose when the feature replaces it.

        The swap, with a change of sign if that fits better, alters one row and column of the block by e and
        its diagonal entry by delta. Since a projector's row has norm at most 1/2 off the diagonal, f moves
        by at most |delta| + |e|.
        """
        instance, feature, twins, features = judge.problem.instance, self.feature, self.twins, node.features
        others = features[features != feature]
        own = instance.block(np.array([feature]), others)
        distances = []
        for part in np.array_split(twins, 1 + len(twins) * len(others) // _ENTRIES):
            rows, compared = instance.block(part, others), part[:, None] != others
            by_sign = (np.linalg.norm((rows - sign * own) * compared, axis=1) for sign in (1, -1))
            distances.append(np.minimum(*by_sign))
        losses = np.concatenate(distances) + np.abs(instance.diagonal[twins] - instance.diagonal[feature])
        misread = 2.02 * instance.relative_error * instance.magnitude[features].max()
        allowance = gamma(node.size + 8) * losses + (np.sqrt(judge.problem.k) + 1) * misread + TINY
        # A support has only k of the row's errors, but a checker's norm has all of its own.
        return losses + judge.margin * allowance + (judge.margin - CHECKING) * np.sqrt(node.size) * misread
