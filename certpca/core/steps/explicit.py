"""The inequality, with every pair's split written out."""

from dataclasses import dataclass

import numpy as np

from certpca.arrays import Floats
from certpca.core.node import Evaluation, Node
from certpca.core.steps.base import Judge, check_numbers
from certpca.core.steps.inequality import Multipliers
from certpca.errors import Rejected

MAX_FEATURES = 4096


def above_diagonal(n: int) -> np.ndarray:
    """The mask of the entries that `Explicit.W` lists, row by row."""
    return ~np.tri(n, dtype=bool)


@dataclass(frozen=True, eq=False)
class Explicit(Multipliers):
    """Y = LL', Z = MM' and B = |R + W|, for the antisymmetric W whose entries above the diagonal are `W`.

    b_i^2 is the squares of row i of B over the forced columns, and the largest over the free ones.
    """

    name = "explicit"
    W: Floats

    def evaluate(self, judge: Judge, node: Node) -> Evaluation:
        n, k, fixed = node.size, judge.problem.k, len(node.forced)
        if n > MAX_FEATURES:
            raise Rejected(f"Explicit multipliers are limited to {MAX_FEATURES} features, not {n}.")
        self._check(n)
        check_numbers("W", self.W, (n * (n - 1) // 2,))
        L, M = self._factors(slice(None))
        W = np.zeros((n, n))
        W[above_diagonal(n)] = self.W
        W *= self.unit
        with np.errstate(over="ignore", invalid="ignore"):
            B = judge.problem.instance.block(node.features, node.features) - L @ L.T + M @ M.T
            B += W - W.T
            B *= B
            np.fill_diagonal(B, 0)
            b2 = B[:, :fixed].sum(axis=1)
            if fixed < k:
                # The (k - fixed)-th largest, then those above it. A free feature takes one place itself.
                best = np.partition(B[:, fixed:], n - k, axis=1)[:, n - k :]
                best[fixed:, 0] = 0
                b2 += best.sum(axis=1)
        return self._scored(judge, node, b2)
