"""The inequality f(S) <= r t + sum over i in S of c_i, evaluated with an allowance for every rounding.

    c_i = Y_ii + phi(R_ii - t, b_i),    R = A - Y + Z,    phi(u, b) = (u + sqrt(u^2 + b^2)) / 2,

where b_i^2 is at least the sum of B_ij^2 over the rest of S, and B_ij + B_ji >= |R_ij + R_ji|.
"""

from dataclasses import dataclass

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.core.node import Evaluation, Node
from certpca.core.rounding import TINY, gamma
from certpca.core.steps.base import Bounding, Judge, check_numbers, check_unit
from certpca.errors import Rejected


@dataclass(frozen=True, eq=False)
class Multipliers(Bounding):
    """t, and factors of Y and Z with a row for each of the node's features. A subclass supplies B.

    Arrays are in multiples of `unit` (L and M: of its root), so that float32 holds them at any scale.
    """

    t: float
    unit: float
    L: Floats
    M: Floats

    def _check(self, n: int) -> None:
        check_numbers("t", self.t)
        check_unit(self.unit)
        check_numbers("L", self.L, (n, None))
        check_numbers("M", self.M, (n, None))

    def _factors(self, rows: Indices | slice) -> tuple[Floats, Floats]:
        """Rows of L and M in the units of A."""
        root = np.sqrt(np.float64(self.unit))
        return self.L[rows].astype(np.float64) * root, self.M[rows].astype(np.float64) * root

    def _squares(self) -> tuple[Floats, Floats]:
        """The diagonals of LL' and MM'."""
        L, M, unit = self.L, self.M, float(self.unit)
        return np.einsum("ij,ij->i", L, L, dtype=float) * unit, np.einsum(
            "ij,ij->i", M, M, dtype=float
        ) * unit

    def _scored(
        self, judge: Judge, node: Node, b2: Floats, more_Y: Floats | float = 0.0, sigma: float = 0.0
    ) -> Evaluation:
        """From each b_i^2. `more_Y` is the diagonal of Y - LL', which is at most magnitude + |sigma|."""
        instance, r, t = judge.problem.instance, judge.problem.r, float(self.t)
        diagonal, magnitude = instance.diagonal[node.features], instance.magnitude[node.features]
        L_squares, M_squares = self._squares()
        with np.errstate(over="ignore", invalid="ignore"):
            Y_diagonal = L_squares + more_Y
            u = diagonal - Y_diagonal + M_squares - t
            c = Y_diagonal + (u + np.sqrt(u * u + b2)) / 2

            size = magnitude + abs(sigma) + L_squares + M_squares
            roundings = gamma(node.size + self.L.shape[1] + self.M.shape[1] + 32)
            allowance = (np.sqrt(r) + 2) * instance.relative_error * magnitude + TINY
            allowance += roundings * ((np.sqrt(r) + 4) * size + np.sqrt(b2) + abs(t))
            allowance *= judge.margin
            c += allowance
        if not np.isfinite(c).all():
            raise Rejected("The multipliers overflow.")
        return Evaluation.of(judge.problem, node, np.maximum(c, 0), t, judge.margin, allowance)
