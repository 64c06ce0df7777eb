"""One component whose features have prices: the best f(S) + (the sum of the prices over S), at r = 1.

Each step of the shared problem proves f(S) <= t + (the sum of scores over S), so the prices add to those.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import combinations
from typing import cast

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.core.node import Evaluation, Node
from certpca.core.problem import Problem
from certpca.core.rounding import TINY, gamma
from certpca.core.steps import Bounding, Branch, Close, Explicit, Implicit, Judge, Link, Spectral, Step
from certpca.core.steps.base import check_numbers
from certpca.errors import Rejected

MAX_EXHAUSTED = 1_000_000  # entries in the blocks of one step


@dataclass(frozen=True, eq=False)
class Priced(Problem):
    """`prices` has a number, at least 0, for each feature."""

    prices: Floats = field(kw_only=True)


def priced_root(judge: Judge) -> Node:
    """Every allowed support. The judge's own root has a bound on f alone."""
    root, prices = judge.root, cast(Priced, judge.problem).prices
    return replace(
        root, bound=float((root.bound + prices.sum()) * (1 + judge.margin * gamma(len(prices) + 4)))
    )


def _with_prices(judge: Judge, node: Node, found: Evaluation, t: float) -> Evaluation:
    scores = found.scores + cast(Priced, judge.problem).prices[node.features]
    scores *= 1 + judge.margin * gamma(4)
    priced = Evaluation.of(judge.problem, node, scores, float(t), judge.margin)
    return replace(priced, allowance=priced.allowance + found.allowance)


@dataclass(frozen=True, eq=False)
class PricedExplicit(Explicit):
    def evaluate(self, judge: Judge, node: Node) -> Evaluation:
        return _with_prices(judge, node, super().evaluate(judge, node), self.t)


@dataclass(frozen=True, eq=False)
class PricedImplicit(Implicit):
    def evaluate(self, judge: Judge, node: Node) -> Evaluation:
        return _with_prices(judge, node, super().evaluate(judge, node), self.t)


@dataclass(frozen=True, eq=False)
class PricedSpectral(Spectral):
    def evaluate(self, judge: Judge, node: Node) -> Evaluation:
        if self.samples:
            raise Rejected("A step on the samples has no scores to add prices to.")
        return _with_prices(judge, node, super().evaluate(judge, node), self.t)


@dataclass(frozen=True, eq=False)
class PricedBranch(Branch):
    def link(self, judge: Judge, node: Node) -> Link:
        if np.size(self.twins):
            raise Rejected("Features with prices have no twins.")
        return super().link(judge, node)


@lru_cache(64)
def _choices(n: int, m: int) -> Indices:
    return np.array(list(combinations(range(n), m)), np.intp)


def exhaustion_entries(k: int, node: Node) -> float:
    """Of the blocks of all the node's supports, to rounding."""
    n, m = len(node.free), k - len(node.forced)
    return k * k * math.exp(min(math.lgamma(n + 1) - math.lgamma(m + 1) - math.lgamma(n - m + 1), 100))


@dataclass(frozen=True, eq=False)
class Exhaustion(Bounding):
    """No support of the node is worth more than `level`, by Rump's test on each one."""

    name = "exhaustion"
    level: float

    @staticmethod
    def blocks(judge: Judge, node: Node) -> tuple[Indices, Floats]:
        """Every support S, and A[S, S] + (the sum of the prices over S) I."""
        problem, features, fixed = cast(Priced, judge.problem), node.features, len(node.forced)
        if max(exhaustion_entries(problem.k, node), node.size**2) > MAX_EXHAUSTED:
            raise Rejected(f"An exhaustion is past the limit of {MAX_EXHAUSTED:,} entries.")
        rest = fixed + _choices(len(node.free), problem.k - fixed)
        S = np.hstack([np.broadcast_to(np.arange(fixed), (len(rest), fixed)), rest])
        blocks = problem.instance.block(features, features).take(node.size * S[:, :, None] + S[:, None, :])
        np.einsum("sii->si", blocks)[:] += problem.prices[features[S]].sum(axis=1, keepdims=True)
        return features[S], blocks

    def rounding(self, judge: Judge, node: Node) -> float:
        """The most that rounding, in a block and in its factorisation, can move one of its eigenvalues."""
        problem, k = cast(Priced, judge.problem), judge.problem.k
        largest = problem.instance.magnitude[node.features].max() + k * problem.prices[node.features].max()
        relative = problem.instance.relative_error + 4 * gamma(k + 8)
        return judge.margin * float(relative * k * (largest + abs(self.level)) + TINY)

    def evaluate(self, judge: Judge, node: Node) -> Evaluation:
        check_numbers("level", self.level)
        shift, blocks = self.level - self.rounding(judge, node), self.blocks(judge, node)[1]
        try:
            ends = np.isfinite(np.linalg.cholesky(shift * np.eye(judge.problem.k) - blocks)).all()
        except np.linalg.LinAlgError:
            ends = False
        if not ends:
            raise Rejected("A support could not be proved to be below the level of an exhaustion.")
        each = np.full(len(node.free), float(self.level))  # with no twins, a node has no excess
        return Evaluation(np.zeros(node.size), float(self.level), each, each, self.rounding(judge, node))


PRICED_STEPS: dict[str, type[Step]] = {
    kind.name: kind
    for kind in (Close, PricedBranch, PricedExplicit, PricedImplicit, PricedSpectral, Exhaustion)
}
