"""What a step is, what checking one gives, and what the kinds that lower a bound share."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.budget import Budget
from certpca.core.node import Evaluation, Node
from certpca.core.problem import Problem
from certpca.core.rounding import CHECKING
from certpca.core.semidefinite import Shifts
from certpca.errors import Rejected

MAX_COLUMNS = 4096  # of a factor


@dataclass(frozen=True, eq=False)
class Link:
    """A step that was checked: each support of `node` is in a child, or worth at most `discarded`."""

    judge: Judge
    node: Node
    step: Step
    children: tuple[Node, ...]
    discarded: float = -math.inf


@dataclass(frozen=True, eq=False)
class Judge:
    """Checks steps for one problem, with `margin` times each rounding allowance. It changes no proof.

    A long pass raises `Expired` when the budget ends.
    """

    problem: Problem
    margin: float
    root: Node  # every allowed support
    shifts: Shifts
    budget: Budget

    @staticmethod
    def of(problem: Problem, margin: float, budget: Budget | None = None) -> Judge:
        # f(S) <= sqrt(r) |A_S|_F, and that norm is at most the magnitudes' sum over S. A magnitude is itself
        # computed, so another machine's may be larger by a few times the error.
        root, instance = Node.of(problem.k, problem.forced, problem.free, math.inf), problem.instance
        spare = 1 + 2 * (margin - CHECKING) * instance.relative_error
        c = math.sqrt(problem.r) * spare * instance.magnitude[root.features]
        root = replace(root, bound=Evaluation.of(problem, root, c, 0.0, margin).bound)
        return Judge(problem, margin, root, Shifts(problem, margin), budget or Budget())

    def within(self, budget: Budget) -> Judge:
        return replace(self, problem=self.problem.within(budget), budget=budget)


class Step(ABC):
    """A frozen dataclass whose fields are what a certificate stores. Any numbers give a true link or none."""

    name: ClassVar[str]
    splits: ClassVar[bool] = False  # whether its children take new numbers, or its one child keeps the node's

    @abstractmethod
    def link(self, judge: Judge, node: Node) -> Link:
        """What the step does to the node. Raises `Rejected` if it does not fit."""


@dataclass(frozen=True, eq=False)
class Close(Step):
    """Discards the whole node at its present bound."""

    name = "close"

    def link(self, judge: Judge, node: Node) -> Link:
        return Link(judge, node, self, (), node.bound)


@dataclass(frozen=True, eq=False)
class Bounding(Step):
    """Lowers its node's bound, and discards the supports with any of `drop` or without one of `keep`."""

    drop: Indices = field(default_factory=lambda: np.empty(0, np.intp), kw_only=True)
    keep: Indices = field(default_factory=lambda: np.empty(0, np.intp), kw_only=True)

    @abstractmethod
    def evaluate(self, judge: Judge, node: Node) -> Evaluation:
        """The bounds that its numbers prove. Raises `Rejected` unless they lie in their domains."""

    def link(self, judge: Judge, node: Node) -> Link:
        return self._linked(judge, node, self.evaluate(judge, node))

    def narrowing(self, judge: Judge, node: Node, cutoff: float) -> tuple[Link, Evaluation]:
        """The link that fixes each feature that it can, if supports worth at most `cutoff` may go.

        It fixes none where the whole node may go.
        """
        found = self.evaluate(judge, node)
        is_open = min(found.bound, node.bound) > cutoff
        drop, keep = (node.free[(bounds <= cutoff) & is_open] for bounds in (found.if_in, found.if_out))
        return replace(self, drop=drop, keep=keep)._linked(judge, node, found), found

    def _linked(self, judge: Judge, node: Node, found: Evaluation) -> Link:
        dropped, kept = node.marks(self.drop), node.marks(self.keep)
        if (dropped & kept).any():
            raise Rejected("A step both drops and keeps a feature.")
        lost = float(np.max(np.concatenate([found.if_in[dropped], found.if_out[kept]]), initial=-math.inf))
        if math.isnan(lost) or math.isnan(found.bound):
            raise Rejected("The multipliers overflow.")
        forced, free = np.concatenate([node.forced, self.keep]), node.free[~(dropped | kept)]
        child = Node.of(judge.problem.k, forced, free, min(node.bound, found.bound), node.excess)
        return Link(judge, node, self, (child,), min(lost, child.bound))


def check_numbers(name: str, numbers: Floats | float, shape: tuple[int | None, ...] = ()) -> None:
    """Raise `Rejected` unless they have this shape, where None is any width, and no square can overflow."""
    found = np.shape(numbers)
    if len(found) != len(shape) or any(
        size not in (None, own) for size, own in zip(shape, found, strict=True)
    ):
        raise Rejected(f"The multiplier {name} has shape {found}, which does not fit its node.")
    if found[1:] > (MAX_COLUMNS,):
        raise Rejected(f"The multiplier {name} has more columns than the limit of {MAX_COLUMNS}.")
    limit = 1e30 if shape else 1e120
    if not -limit <= float(np.min(numbers, initial=0)) <= float(np.max(numbers, initial=0)) <= limit:
        raise Rejected(f"The multiplier {name} is not finite, or is too large.")


def check_unit(unit: float) -> None:
    check_numbers("unit", unit)
    if unit <= 0:
        raise Rejected("The multipliers' unit is not positive.")
