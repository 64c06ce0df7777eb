"""The question, its sets of supports, and what scores prove about one."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from flint import arb

from certpca.arrays import Indices
from certpca.errors import Rejected
from certpca.exact.balls import ZERO, Balls, descending, total
from certpca.exact.matrices import Matrix


@dataclass
class Setting:
    """The problem, and the least sigma for which A + sigma I is proved semidefinite on `allowed`."""

    A: Matrix
    k: int
    r: int
    allowed: Indices
    shift: float = math.inf
    prices: Balls | None = None  # of each feature, which a support's worth then includes


class Node(NamedTuple):
    """The first `forced` features are in every support, and the rest are free. Each part is sorted."""

    features: Indices
    forced: int
    bound: arb
    excess: arb

    @staticmethod
    def of(k: int, forced: set[int], free: set[int], bound: arb, excess: arb) -> Node:
        if not len(forced) <= k <= len(forced) + len(free):
            raise Rejected("A step leaves a node with no support of size k.")
        if len(forced) == k:
            free = set()
        elif len(forced) + len(free) == k:
            forced, free = forced | free, set()
        return Node(np.array(sorted(forced) + sorted(free)), len(forced), bound, excess)

    def without(self, named: list[int]) -> tuple[set[int], set[int]]:
        """The forced features, and the free ones less those that a step names."""
        free = set(self.features[self.forced :].tolist())
        if len(set(named)) != len(named) or not free.issuperset(named):
            raise Rejected("A step names a feature twice, or one that is not free at its node.")
        return set(self.features[: self.forced].tolist()), free.difference(named)


class Effect(NamedTuple):
    """Each support of a step's node is in a child, or is worth at most one of `discarded`."""

    children: list[Node]
    discarded: list[arb]
    renumbered: bool = False  # whether the children take new numbers, or the one child keeps the node's


def narrowed(
    setting: Setting, node: Node, constant: arb, c: Balls, drop: list[int], keep: list[int]
) -> Effect:
    """What follows from f(S) <= constant + (the sum of c over S), if `drop` goes and `keep` is forced."""
    forced, free = node.without(drop + keep)
    c = c if setting.prices is None else c + setting.prices[node.features]
    m, ranked = setting.k - node.forced, descending(c[node.forced :])
    score = dict(zip(node.features.tolist(), c, strict=True))
    U = constant + total(c[: node.forced]) + total(ranked[:m]) + node.excess
    lost = [U - ZERO.max(ranked[m - 1] - score[i]) for i in drop]
    lost += [U - ZERO.max(score[i] - ranked[m]) for i in keep]
    child = Node.of(setting.k, forced.union(keep), free, node.bound.min(U), node.excess)
    return Effect([child], [node.bound.min(bound) for bound in lost])
