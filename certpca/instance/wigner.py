"""A spiked Wigner matrix whose entries are drawn only when they are read."""

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.core.matrix.base import Matrix
from certpca.core.matrix.dense import MAX_ORDER
from certpca.core.matrix.digest import digest_of_dense
from certpca.core.rounding import gamma
from certpca.errors import InputError

_LARGEST_NOISE = 12.0  # sqrt(2) times the normal quantile of the smallest uniform number, 2^-53
_TILE = 128  # a square of this side stays in cache while it is drawn


def _normals(key: np.uint64, places: Indices) -> Floats:
    """The standard normal numbers at these places of a stream: SplitMix64, then the normal quantile."""
    from scipy.special import ndtri

    z = places.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + key
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        z ^= z >> np.uint64(shift)
        z *= np.uint64(factor)
    z ^= z >> np.uint64(31)
    return ndtri(((z >> np.uint64(12)).view(np.int64) + 0.5) * 2.0**-52)


class Wigner(Matrix):
    """A = beta uu' + W, where W is symmetric and normal, with variance 2 on the diagonal and 1 off it.

    Each entry is a function of the key and its position, so the order of reading changes nothing and a
    method that reads a few columns costs O(d). `dense` and `matmul` draw the whole matrix, and keep it.
    """

    kind = "matrix"

    def __init__(self, u: Floats, beta: float, key: np.uint64) -> None:
        self.d, self.shape = len(u), (len(u), len(u))
        self._u, self._beta, self._key = u, beta, key
        self._A: Floats | None = None
        self._all = np.arange(self.d)
        self.diagonal = self._entries(self._all, self._all)
        self.magnitude = (beta * u**2 + _LARGEST_NOISE) * (1 + gamma(8))
        self.relative_error = gamma(2)

    def _entries(self, i: Indices, j: Indices) -> Floats:
        W = _normals(self._key, np.maximum(i, j).astype(np.int64) * self.d + np.minimum(i, j))
        W[i == j] *= np.sqrt(2)
        W += self._beta * (self._u[i] * self._u[j])
        return W

    def digest(self, version: int) -> str:
        return digest_of_dense(self.dense(), version)

    def block(self, rows: Indices, cols: Indices) -> Floats:
        return self._entries(rows[:, None], cols) if self._A is None else self._A[np.ix_(rows, cols)]

    def columns(self, cols: Indices) -> Floats:
        return (self.block(cols, self._all) if self._A is None else self._A[cols]).T

    def matmul(self, V: Floats) -> Floats:
        return self.dense() @ V

    def dense(self) -> Floats:
        if self._A is None:
            if self.d > MAX_ORDER:
                raise InputError(f"A whole matrix may have {MAX_ORDER:,} rows, not {self.d:,}.")
            A = np.empty((self.d, self.d))
            for top in range(0, self.d, _TILE):
                for left in range(top, self.d, _TILE):
                    rows, cols = slice(top, top + _TILE), slice(left, left + _TILE)
                    tile = self.block(self._all[rows], self._all[cols])
                    A[rows, cols], A[cols, rows] = tile, tile.T
            A.flags.writeable = False
            self._A = A
        return self._A
