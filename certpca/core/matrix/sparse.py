"""The covariance of sparse data, which stays sparse."""

from typing import Any

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.core.matrix.base import Covariance, Namer
from certpca.core.matrix.checks import check_shape, check_unchanged, check_values
from certpca.core.matrix.data import centred, check_samples, scales, stated_error
from certpca.core.matrix.digest import digest_by_blocks, digest_in_a_row
from certpca.errors import InputError


class SparseCovariance(Covariance):
    """A = GG' - mm', where row i of G is column i of X, scaled, and m is the row sums over sqrt(n).

    A column that is at least half zeros loses at most one bit to that subtraction, and has at most n / 2
    terms in its sums. The others are centred beforehand, which at most doubles their storage.
    """

    def __init__(self, X: Any, standardize: bool, name: Namer) -> None:
        from scipy import sparse

        check_shape(X.shape)
        if X.dtype.kind not in "biuf":
            raise InputError(f"Expected an array of real numbers: its type is {X.dtype}.")
        self.shape, self.standardized = X.shape, standardize
        n = X.shape[0]
        check_samples(n)
        X = X.tocsc(copy=True)
        X.sum_duplicates()
        G = sparse.csr_array(X.T, dtype=np.float64)
        check_unchanged(X.data, G.data)
        del X
        G.eliminate_zeros()
        check_values(G.T, name)
        self._digests = {1: digest_in_a_row(G.indptr, G.indices, G.data), 2: digest_by_blocks(G.T.tocsr())}

        self.mean = G.sum(axis=1) / n
        full = 2 * np.diff(G.indptr) > n
        exponent = np.frexp(abs(G).max(axis=1).toarray().ravel())[1]
        rows, exponent[full], self.mean[full] = centred(G[full].toarray().T, standardize)
        G = G[~full]
        G.data = np.ldexp(G.data, -np.repeat(exponent[~full], np.diff(G.indptr)))
        order = np.argsort(np.concatenate([np.flatnonzero(~full), np.flatnonzero(full)]))
        G = sparse.vstack([G, sparse.csr_array(rows)], format="csr")[order]
        squares = G.multiply(G).sum(axis=1) - G.sum(axis=1) ** 2 / n
        factors, self.deviation = scales(squares, exponent, n, standardize)
        G.data *= np.repeat(factors, np.diff(G.indptr))

        self._G, self._m = G, G.sum(axis=1) / np.sqrt(n)
        self.diagonal = G.multiply(G).sum(axis=1) - self._m**2
        self.constant = np.flatnonzero((squares == 0) & standardize)
        self.relative_error, self.magnitude = stated_error(self.diagonal, squares > 0, n)

    def factor(self, rows: Indices) -> Floats:
        return self._G[rows].toarray() - self._m[rows, None] / np.sqrt(self.shape[0])

    def samples(self, rows: Indices) -> Any:
        return self._G.T.tocsr()[rows] * np.sqrt(self.shape[0] - 1)

    def block(self, rows: Indices, cols: Indices) -> Floats:
        return (self._G[rows] @ self._G[cols].T).toarray() - np.outer(self._m[rows], self._m[cols])

    def columns(self, cols: Indices) -> Floats:
        return (self._G @ self._G[cols].T).toarray() - np.outer(self._m, self._m[cols])

    def matmul(self, V: Floats) -> Floats:
        return self._G @ (self._G.T @ V) - np.outer(self._m, self._m @ V)
