"""The covariance of dense data. It is never formed when it would be the larger array."""

from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.core.matrix.base import Covariance, Namer
from certpca.core.matrix.checks import check_values, real_array
from certpca.core.matrix.digest import digest_of_dense
from certpca.core.rounding import SMALLEST, TINY, gamma
from certpca.errors import InputError


class Centred(NamedTuple):
    """Column j of the data, less its mean, is row j of `rows` times 2^exponent_j."""

    rows: Floats
    exponent: Indices
    mean: Floats


def check_samples(n: int) -> None:
    if n < 2:
        raise InputError("Data needs at least 2 samples (rows) to have a variance, and this has 1 sample.")


def centred(X: Floats, standardize: bool) -> Centred:
    """The columns of X, centred, and each brought to order 1 by a power of two, so that nothing underflows.

    Subtracting the first sample before the mean makes the error independent of the mean's size, and a
    constant column exactly zero. Before standardising, so is one that varies only in its last bits.
    """
    G = np.subtract(X.T, X[0][:, None], order="C")
    spread = np.maximum(G.max(axis=1, initial=0), -G.min(axis=1, initial=0))
    if standardize:
        G[spread * 2.0**50 <= np.abs(X[0])] = 0
    exponent = np.frexp(spread)[1]
    np.ldexp(G, -exponent[:, None], out=G)
    offset = G.mean(axis=1)
    G -= offset[:, None]
    return Centred(G, exponent, X[0] + np.ldexp(offset, exponent))


def scales(squares: Floats, exponent: Indices, n: int, standardize: bool) -> tuple[Floats, Floats]:
    """For centred rows with these sums of squares: the factors that make their Gram matrix A, and the
    deviations that the columns are thereby divided by."""
    varies, deviation = squares > 0, np.ones(len(squares))
    if not standardize:
        if varies.any() and np.ldexp(squares, 2 * exponent).max() < (n - 1) * SMALLEST**2:
            raise InputError(f"Every variance is below {SMALLEST**2:g}. Rescale the input.")
        return np.ldexp(1 / np.sqrt(n - 1), exponent), deviation
    least = np.finfo(np.float64).smallest_subnormal
    deviation[varies] = np.maximum(np.ldexp(np.sqrt(squares / (n - 1)), exponent), least)[varies]
    return np.divide(1, np.sqrt(squares), out=np.zeros_like(squares), where=varies), deviation


def stated_error(diagonal: Floats, varies: np.ndarray, n: int) -> tuple[float, Floats]:
    """The relative error and the magnitudes, which are the same for dense and for sparse data.

    An error in a mean moves its column along the ones, to which centred columns are orthogonal, so it
    enters only through the second term.
    """
    error = gamma(5 * n + 48) + 3 * n * gamma(n + 2) ** 2
    return error, diagonal * (1 + 2 * error) + TINY * varies


class DenseCovariance(Covariance):
    """A = GG', where row i of G is column i of X, centred and scaled."""

    def __init__(self, X: Any, standardize: bool, name: Namer) -> None:
        X = real_array(X)
        self.shape, self.standardized = X.shape, standardize
        n = len(X)
        check_samples(n)
        check_values(X, name)
        with ThreadPoolExecutor(2) as pool:  # X is not kept, so its hashes are taken now, beside the centring
            digests = {version: pool.submit(digest_of_dense, X, version) for version in (1, 2)}
            G, exponent, self.mean = centred(X, standardize)
            squares = np.einsum("ij,ij->i", G, G)
            factors, self.deviation = scales(squares, exponent, n, standardize)
            G *= factors[:, None]
        self._digests = {version: digest.result() for version, digest in digests.items()}
        self._G, self.diagonal = G, np.einsum("ij,ij->i", G, G)
        self.constant = np.flatnonzero((squares == 0) & standardize)
        self.relative_error, self.magnitude = stated_error(self.diagonal, squares > 0, n)

    @cached_property
    def _formed(self) -> Floats | None:
        """A itself, where it is no larger than the data."""
        return self._G @ self._G.T if self.shape[1] <= self.shape[0] else None

    def factor(self, rows: Indices) -> Floats:
        return self._G[rows]

    def samples(self, rows: Indices) -> Floats:
        return self._G[:, rows].T * np.sqrt(self.shape[0] - 1)

    def block(self, rows: Indices, cols: Indices) -> Floats:
        if self._formed is not None:
            return self._formed[np.ix_(rows, cols)]
        return self._G[rows] @ self._G[cols].T

    def columns(self, cols: Indices) -> Floats:
        return (self._G[cols] @ self._G.T if self._formed is None else self._formed[cols]).T

    def matmul(self, V: Floats) -> Floats:
        return self._G @ (self._G.T @ V) if self._formed is None else self._formed @ V
