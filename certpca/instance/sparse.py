"""An instance given as sparse data, which stays sparse."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.errors import InputError
from certpca.instance.base import Instance, Source, digest_of
from certpca.instance.checks import check_integers, check_shape, check_values
from certpca.instance.data import centred, check_samples, check_spread, column_scales
from certpca.instance.rounding import TINY, gamma


class SparseInstance(Instance):
    """A = GG' - mm', where row i of G is column i of X, scaled, and m is the row sums over sqrt(n).

    A column that is at least half zeros loses at most one bit to that subtraction. The others are centred
    beforehand, which at most doubles their storage.
    """

    semidefinite = True

    def __init__(self, X: Any, names: Iterable[Any] | None, standardize: bool) -> None:
        from scipy import sparse

        check_shape(X.shape)
        if X.dtype.kind not in "biuf":
            raise InputError(f"Expected an array of real numbers: its type is {X.dtype}.")
        X = X.tocsc()
        check_integers(X.data)
        n, d = X.shape
        super().__init__(Source("data", (n, d), standardize), names)
        check_samples(n)
        G = sparse.csr_array(X.T.astype(np.float64), copy=True)
        G.sum_duplicates()
        G.eliminate_zeros()
        check_values(G.T, self.feature_names)
        self._digest = digest_of(G.indptr, G.indices, G.data)

        full = 2 * np.diff(G.indptr) > n
        centred_rows, centring_error = centred(G[full].toarray().T, standardize)
        order = np.argsort(np.concatenate([np.flatnonzero(~full), np.flatnonzero(full)]))
        G = sparse.vstack([G[~full], sparse.csr_array(centred_rows)], format="csr")[order]
        counts = np.diff(G.indptr)
        if standardize:  # powers of two bring each row to order 1, so that its norm cannot underflow
            G.data = np.ldexp(G.data, -np.repeat(np.frexp(abs(G).max(axis=1).toarray().ravel())[1], counts))
            self._note_constant(np.flatnonzero(counts == 0))
        squares = G.multiply(G).sum(axis=1) - G.sum(axis=1) ** 2 / n
        G.data *= np.repeat(column_scales(squares, n, standardize), counts)

        self._G = G
        self._m = G.sum(axis=1) / np.sqrt(n)
        uncentred = G.multiply(G).sum(axis=1)
        self.diagonal = uncentred - self._m**2
        check_spread(self.diagonal, G.nnz > 0)
        self.relative_error = 5 * centring_error + 12 * gamma(n + 8)
        self.magnitude = uncentred * (1 + 2 * self.relative_error) + TINY * (counts > 0)

    @property
    def digest(self) -> str:
        return self._digest

    def block(self, rows: Indices, cols: Indices) -> Floats:
        return (self._G[rows] @ self._G[cols].T).toarray() - np.outer(self._m[rows], self._m[cols])

    def columns(self, cols: Indices) -> Floats:
        return (self._G @ self._G[cols].T).toarray() - np.outer(self._m, self._m[cols])

    def matmul(self, V: Floats) -> Floats:
        return self._G @ (self._G.T @ V) - np.outer(self._m, self._m @ V)
