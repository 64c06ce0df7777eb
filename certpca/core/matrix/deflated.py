"""A - LL', which is never formed."""

from copy import copy
from typing import Self

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.budget import Budget
from certpca.core.matrix.base import Matrix
from certpca.core.rounding import TINY, gamma
from certpca.errors import Rejected


class Deflated(Matrix):
    """The exact A - LL', for float64 numbers L with a row for each feature.

    By Cauchy-Schwarz, sqrt(a_i a_j) + |L_i| |L_j| <= sqrt((a_i + |L_i|^2) (a_j + |L_j|^2)).
    """

    kind = "matrix"

    def __init__(self, A: Matrix, L: Floats) -> None:
        self._A, self._L, self.shape = A, L, (len(L), len(L))
        self.is_held, self.column_cost = A.is_held, A.column_cost
        squares, roundings = np.einsum("ij,ij->i", L, L), gamma(L.shape[1] + 4)
        self.diagonal = A.diagonal - squares
        self.magnitude = (A.magnitude + squares) * (1 + 2 * roundings) + TINY * L.any(axis=1)
        self.relative_error = A.relative_error + roundings

    def within(self, budget: Budget) -> Self:
        if (A := self._A.within(budget)) is self._A:
            return self
        (view := copy(self))._A = A
        return view

    def digest(self, version: int) -> str:
        raise Rejected("A deflated matrix is no input, and has no hash.")

    def block(self, rows: Indices, cols: Indices) -> Floats:
        return self._A.block(rows, cols) - self._L[rows] @ self._L[cols].T

    def columns(self, cols: Indices) -> Floats:
        return self._A.columns(cols) - self._L @ self._L[cols].T

    def matmul(self, V: Floats) -> Floats:
        return self._A.matmul(V) - self._L @ (self._L.T @ V)
