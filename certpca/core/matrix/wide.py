"""The covariance of a few dense samples of many features, which is never formed."""

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.core.matrix.base import Covariance, Namer
from certpca.core.matrix.checks import check_values
from certpca.core.matrix.digest import digest_of_dense
from certpca.core.matrix.scaling import is_constant, magnitudes, scales, stated_error


class Wide(Covariance):
    """A = GG', where row i of G is column i of X, centred and scaled.

    Subtracting the first sample before the mean makes the error independent of the mean's size. An error in
    a mean moves its column along the ones, to which centred columns are orthogonal, so it is of second order.
    Each column is brought to order 1 first, so that nothing underflows.
    """

    def __init__(self, X: Floats, standardize: bool, name: Namer) -> None:
        self.shape, self.standardized, n = X.shape, standardize, len(X)
        check_values(X, name)
        self._digests = {version: digest_of_dense(X, version) for version in (1, 2)}  # X is not kept
        G = np.subtract(X.T, X[0][:, None], order="C")
        spread = np.maximum(G.max(axis=1), -G.min(axis=1))
        G[is_constant(spread, X[0], standardize)] = 0
        exponent = np.frexp(spread)[1]
        np.ldexp(G, -exponent[:, None], out=G)
        offset = G.mean(axis=1)
        G -= offset[:, None]
        self.mean, squares = X[0] + np.ldexp(offset, exponent), np.einsum("ij,ij->i", G, G)
        factors, self.deviation = scales(squares, exponent, n, standardize)
        G *= factors[:, None]
        self._G, self.diagonal = G, np.einsum("ij,ij->i", G, G)
        self.constant = np.flatnonzero((squares == 0) & standardize)
        self.relative_error = stated_error(n)
        self.magnitude = magnitudes(self.diagonal, squares > 0, self.relative_error)

    def digest(self, version: int) -> str:
        return self._digests[version]

    def factor(self, rows: Indices) -> Floats:
        return self._G[rows]

    def scores(self, support: Indices, loadings: Floats) -> Floats:
        return self._G[support].T @ loadings * np.sqrt(self.shape[0] - 1)

    def samples(self, rows: Indices) -> Floats:
        return self._G[:, rows].T * np.sqrt(self.shape[0] - 1)

    def block(self, rows: Indices, cols: Indices) -> Floats:
        return self._G[rows] @ self._G[cols].T

    def columns(self, cols: Indices) -> Floats:
        return (self._G[cols] @ self._G.T).T

    def matmul(self, V: Floats) -> Floats:
        return self._G @ (self._G.T @ V)
