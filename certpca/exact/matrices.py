"""The matrix A, from the input's own float64 numbers."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
from flint import arb, arb_mat

from certpca.arrays import Floats, Indices
from certpca.errors import Rejected
from certpca.exact.balls import ZERO, Balls, balls, inner, maximum, parts, to_array, to_matrix, total

AT_ONCE = 2**18  # balls in one part of a long pass. Each takes about 100 bytes
_KEPT_ORDER = 1024  # up to which A is formed once
_CONSTANT = 2.0**-50  # part of the definition of A: the share by which a constant column may vary


def _dense(array: Any) -> Floats:
    return (array.toarray() if hasattr(array, "toarray") else array).astype(np.float64)


class Matrix(ABC):
    """A symmetric d x d matrix, in balls."""

    d: int
    diagonal: Balls

    def block(self, rows: Indices, cols: Indices) -> Balls:
        return self._whole[np.ix_(rows, cols)] if self.d <= _KEPT_ORDER else self._computed(rows, cols)

    @cached_property
    def _whole(self) -> Balls:
        return self._computed(np.arange(self.d), np.arange(self.d))

    @abstractmethod
    def _computed(self, rows: Indices, cols: Indices) -> Balls:
        """A[rows][:, cols]."""

    @property
    @abstractmethod
    def magnitude(self) -> Balls:
        """Numbers a with |A_ij| <= sqrt(a_i a_j)."""


class Given(Matrix):
    """A_ij = s_i s_j (M_ij + M_ji) / 2, where s_i is 1, or M_ii^(-1/2) if standardised."""

    def __init__(self, M: Floats, standardize: bool) -> None:
        self._M, self.d = M, len(M)
        self.diagonal, self._scale = balls(self._M.diagonal()), None
        if standardize:
            constant = np.equal(self._M, -self._M.T).all(axis=1)
            if (self._M.diagonal()[~constant] <= 0).any():
                raise Rejected("A feature with a variance that is not positive cannot be standardised.")
            self._scale = np.array([x.rsqrt() if x > 0 else ZERO for x in self.diagonal], object)
            self.diagonal = balls(np.where(constant, 0.0, 1.0))

    def _computed(self, rows: Indices, cols: Indices) -> Balls:
        A = (balls(self._M[np.ix_(rows, cols)]) + self._M[np.ix_(cols, rows)].T) / 2
        return A if self._scale is None else A * self._scale[cols] * self._scale[rows, None]

    @cached_property
    def magnitude(self) -> Balls:
        strips = (self.block(rows, np.arange(self.d)) for rows in parts(self.d, AT_ONCE // self.d + 1))
        return np.concatenate([maximum.reduce(abs(strip), axis=1) for strip in strips])


class Deflated(Matrix):
    """A - LL'."""

    def __init__(self, A: Matrix, L: Floats) -> None:
        self._A, self._L, self.d = A, L, A.d
        self.squares = np.full(A.d, ZERO, object)
        used = L.any(axis=1)
        self.squares[used] = total(balls(L[used]) * L[used])
        self.diagonal = A.diagonal - self.squares

    def block(self, rows: Indices, cols: Indices) -> Balls:
        return self._computed(rows, cols)

    def _computed(self, rows: Indices, cols: Indices) -> Balls:
        return self._A.block(rows, cols) - inner(self._L[rows], self._L[cols])

    @cached_property
    def magnitude(self) -> Balls:
        return self._A.magnitude + self.squares


class Covariance(Matrix):
    """A = FF', where row i of F is column i of X less its mean, divided by sqrt(n - 1) or by its norm.

    The first sample is subtracted before the mean, so that a large mean does not widen the balls.
    """

    def __init__(self, X: Any, standardize: bool) -> None:
        self._X, (self.n, self.d) = X, X.shape
        self._first, self._offset, self._scale, self.diagonal = np.full((4, self.d), ZERO, object)
        for i in range(self.d):
            x = balls(_dense(X[:, [i]]).ravel())
            first, x = x[0], x - x[0]
            # A difference near the threshold is exact, so this comparison is always decided.
            if (abs(x) <= (abs(first) * _CONSTANT if standardize else ZERO)).all():
                continue
            self._first[i], self._offset[i] = first, total(x) / self.n
            x -= self._offset[i]
            squares = total(x * x)
            divisor = squares if standardize else arb(self.n - 1)
            self._scale[i], self.diagonal[i] = divisor.rsqrt(), squares / divisor

    @property
    def magnitude(self) -> Balls:
        return self.diagonal

    def _samples(self, samples: Indices, features: Indices) -> arb_mat:
        """F'[samples][:, features]."""
        X = balls(_dense(self._X[np.ix_(samples, features)]))
        return to_matrix((X - self._first[features] - self._offset[features]) * self._scale[features])

    def _computed(self, rows: Indices, cols: Indices) -> Balls:
        A = arb_mat(len(rows), len(cols))
        for samples in parts(self.n, AT_ONCE // (len(rows) + len(cols)) + 1):
            A += self._samples(samples, rows).transpose() * self._samples(samples, cols)
        return to_array(A)

    def gram_of_samples(self, features: Indices) -> Balls:
        """F'F over these features."""
        gram = arb_mat(self.n, self.n)
        for part in parts(len(features), AT_ONCE // self.n + 1):
            F = self._samples(np.arange(self.n), features[part])
            gram += F * F.transpose()
        return to_array(gram)
