"""A set of supports, and what scores prove about it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.core.problem import Problem
from certpca.core.rounding import gamma
from certpca.errors import Rejected


@dataclass(frozen=True, eq=False)
class Node:
    """The supports that hold all of `forced` and take the rest from `free`. Both are sorted.

    It also answers for supports that swapping twins turns into these, at a loss of at most `excess`.
    None of them all is worth more than `bound`.
    """

    forced: Indices
    free: Indices
    bound: float
    excess: float = 0.0

    @staticmethod
    def of(k: int, forced: Indices, free: Indices, bound: float, excess: float = 0.0) -> Node:
        """The node of these supports of size k, with no free feature left if there is only one."""
        if not len(forced) <= k <= len(forced) + len(free):
            raise Rejected("A step leaves a node with no support of size k.")
        if len(forced) + len(free) == k:
            forced = np.concatenate([forced, free])
        return Node(np.sort(forced), free[:0].copy() if len(forced) == k else free, bound, excess)

    @property
    def features(self) -> Indices:
        """Forced, then free: the order of the rows of the node's multipliers."""
        return np.concatenate([self.forced, self.free])

    @property
    def size(self) -> int:
        return len(self.forced) + len(self.free)

    def marks(self, chosen: Indices) -> np.ndarray:
        """Where the chosen features stand in `free`. Each must be there, and be named once."""
        places = np.searchsorted(self.free, chosen)
        mask = np.zeros(len(self.free) + 1, bool)
        mask[places] = True
        if mask[-1] or np.count_nonzero(mask) != len(chosen) or (self.free[places] != chosen).any():
            raise Rejected("A step names a feature that is not free at its node.")
        return mask[:-1]


@dataclass(frozen=True, eq=False)
class Evaluation:
    """What a step proves at a node: a bound, and one for each free feature forced in or forced out.

    `scores` rank the node's features, and `allowance` is about the part of the bound that is for rounding.
    """

    scores: Floats
    bound: float
    if_in: Floats
    if_out: Floats
    allowance: float = 0.0

    @staticmethod
    def of(
        problem: Problem, node: Node, c: Floats, t: float, margin: float = 0, raised: Floats | float = 0.0
    ) -> Evaluation:
        """From f(S) <= r t + (the sum of c over S), for scores c >= 0 with the allowances `raised`."""
        k, r, fixed = problem.k, problem.r, len(node.forced)
        m, free = k - fixed, c[fixed:]
        ranked = np.sort(free)[::-1]
        total = c[:fixed].sum() + ranked[:m].sum() + node.excess
        own = margin * gamma(k + 8) * (r * abs(t) + 2 * total)
        bound, allowance = float(r * t + total + own), float(own + k * np.max(raised))
        if not m:
            return Evaluation(c, bound, free, free, allowance)
        last, runner_up = ranked[m - 1], ranked[m]
        if_in, if_out = bound - np.maximum(last - free, 0), bound - np.maximum(free - runner_up, 0)
        return Evaluation(c, bound, if_in, if_out, allowance)
