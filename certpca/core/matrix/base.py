"""What every kind of matrix offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.budget import Budget
from certpca.options import Kind

Namer = Callable[[int], str]  # a feature's name, for a message


class Matrix(ABC):
    """A symmetric d x d matrix A, defined in exact arithmetic by the input and read in float64.

    Every computed entry, from any method, is within `relative_error * sqrt(a_i a_j)` of the exact one,
    where a is `magnitude`, and both are at most sqrt(a_i a_j) in size. The certificate rests on this.
    """

    kind: Kind
    shape: tuple[int, int]  # of the input
    diagonal: Floats
    magnitude: Floats
    relative_error: float
    standardized: bool = False
    is_held: bool = True  # whether all d x d entries are in memory
    constant: Indices = np.empty(0, np.intp)  # the features that standardising leaves at zero
    column_cost: float = 0  # about the seconds that one thread needs for a column that is computed on demand

    @abstractmethod
    def digest(self, version: int) -> str:
        """SHA-256 of the input, as this version of the certificate defines it."""

    @abstractmethod
    def block(self, rows: Indices, cols: Indices) -> Floats:
        """A[rows][:, cols], as a new array."""

    @abstractmethod
    def columns(self, cols: Indices) -> Floats:
        """A[:, cols], as a new d x len(cols) array."""

    @abstractmethod
    def matmul(self, V: Floats) -> Floats:
        """A @ V, for a 2-D V."""

    def within(self, budget: Budget) -> Self:
        """The same matrix, whose long computations take the budget's threads, and may end in `Expired`."""
        return self

    def dense(self) -> Floats:
        """All of A. Treat it as read-only, and check d first."""
        return self.columns(np.arange(self.shape[1]))


class Held(Matrix):
    """All d x d entries are in memory, in a read-only array."""

    is_held = True
    _A: Floats

    def block(self, rows: Indices, cols: Indices) -> Floats:
        return self._A[np.ix_(rows, cols)]

    def columns(self, cols: Indices) -> Floats:
        return self._A[cols].T

    def matmul(self, V: Floats) -> Floats:
        return self._A @ V

    def dense(self) -> Floats:
        return self._A


class Covariance(Matrix):
    """The matrix of data, which is semidefinite by construction."""

    kind = "data"
    is_held = False
    mean: Floats
    deviation: Floats  # what standardising divided each column by, or 1

    @abstractmethod
    def factor(self, rows: Indices) -> Floats:
        """Rows F of n numbers, such that the exact FF' is within twice the stated error of A on them."""

    @abstractmethod
    def scores(self, support: Indices, loadings: Floats) -> Floats:
        """The samples, centred and perhaps standardised, times `loadings`, which has a row for each of
        `support`. It may take a pass over the data."""

    @abstractmethod
    def samples(self, rows: Indices) -> Any:
        """These samples, in rising order, as a new dense or CSR array. It may take a pass over the data.

        Each column may be shifted and, if standardised, scaled, alike in every call.
        """
