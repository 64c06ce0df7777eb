"""An instance given as dense data. The covariance is never formed when it would be the larger array."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.errors import InputError
from certpca.instance.base import Instance, Source, digest_of
from certpca.instance.checks import check_values, real_array
from certpca.instance.rounding import SMALLEST, TINY, UNIT, gamma


def check_samples(n: int) -> None:
    if n < 2:
        raise InputError("Data needs at least 2 samples (rows) to have a variance, and this has 1 sample.")


def centred(X: Floats, standardize: bool) -> tuple[Floats, float]:
    """The centred columns of X as rows, and the most that any is off in norm, relative to its own norm.

    Subtracting the first sample before the mean makes the error independent of the mean's size, and a
    constant column exactly zero. Before standardising, so is one that varies only in its last bits.
    """
    G = np.subtract(X.T, X[0][:, None], order="C")
    spread = np.maximum(G.max(axis=1, initial=0), -G.min(axis=1, initial=0))
    if standardize:
        G[spread <= 8 * UNIT * np.abs(X[0])] = 0
    # Powers of two bring each row to order 1, so that the norms cannot underflow.
    exponent = np.frexp(spread)[1][:, None]
    np.ldexp(G, -exponent, out=G)
    before = np.einsum("ij,ij->i", G, G)
    G -= G.mean(axis=1, keepdims=True)
    after = np.einsum("ij,ij->i", G, G)
    growth = np.sqrt(np.max(before[after > 0] / after[after > 0], initial=1.0))
    if not standardize:
        np.ldexp(G, exponent, out=G)
    return G, gamma(len(X) + 4) * float(growth)


def column_scales(squares: Floats, n: int, standardize: bool) -> Floats:
    """What to multiply centred columns by, given their sums of squares, so that their Gram matrix is A."""
    if standardize:
        return np.divide(1, np.sqrt(squares), out=np.zeros_like(squares), where=squares > 0)
    return np.full_like(squares, 1 / np.sqrt(n - 1))


def check_spread(variances: Floats, varies: bool) -> None:
    if varies and variances.max() < SMALLEST**2:
        raise InputError(f"Every variance is below {SMALLEST**2:g}. Rescale the input.")


class DataInstance(Instance):
    """A = GG', where row i of `factor` G is column i of X, centred and scaled."""

    semidefinite = True

    def __init__(self, X: Any, names: Iterable[Any] | None, standardize: bool) -> None:
        X = real_array(X)
        n, d = X.shape
        super().__init__(Source("data", (n, d), standardize), names)
        check_samples(n)
        check_values(X, self.feature_names)
        self._digest = digest_of(X)
        G, centring_error = centred(X, standardize)
        varies = G.any(axis=1)
        G *= column_scales(np.einsum("ij,ij->i", G, G), n, standardize)[:, None]
        self.factor = G
        self.diagonal = np.einsum("ij,ij->i", G, G)
        check_spread(self.diagonal, bool(varies.any()))
        if standardize:
            self._note_constant(np.flatnonzero(~varies))
        self.relative_error = 5 * centring_error + 3 * gamma(n + 8)
        self.magnitude = self.diagonal * (1 + 2 * self.relative_error) + TINY * varies

    @property
    def digest(self) -> str:
        return self._digest

    @cached_property
    def _formed(self) -> Floats | None:
        """A itself, where it is no larger than the data."""
        return self.factor @ self.factor.T if self.d <= self.source.shape[0] else None

    def block(self, rows: Indices, cols: Indices) -> Floats:
        if self._formed is not None:
            return self._formed[np.ix_(rows, cols)]
        return self.factor[rows] @ self.factor[cols].T

    def columns(self, cols: Indices) -> Floats:
        return (self.factor[cols] @ self.factor.T if self._formed is None else self._formed[cols]).T

    def matmul(self, V: Floats) -> Floats:
        return self.factor @ (self.factor.T @ V) if self._formed is None else self._formed @ V
