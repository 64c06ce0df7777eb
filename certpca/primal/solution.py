"""A feasible solution, and the best one on a given support."""

from dataclasses import dataclass

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.instance import Instance


@dataclass(frozen=True, eq=False)
class Solution:
    """k sorted features, their k x r orthonormal loadings V, and the diagonal of V'AV, decreasing."""

    support: Indices
    loadings: Floats
    explained_variance: Floats

    @property
    def value(self) -> float:
        """Tr(V'AV) as computed. `proven_value` rounds it down safely."""
        return float(self.explained_variance.sum())


def with_stable_signs(V: Floats) -> Floats:
    """V with the largest loading of each column positive. Of loadings that tie, the first decides."""
    size = np.abs(V)
    first = np.argmax(size >= (1 - 1e-9) * size.max(axis=0), axis=0)
    return V * np.where(V[first, np.arange(V.shape[1])] < 0, -1.0, 1.0) + 0.0


def fit(instance: Instance, support: Indices, r: int) -> Solution:
    """The r leading eigenvectors of A on `support`."""
    support = np.sort(support)
    values, vectors = np.linalg.eigh(instance.block(support, support))
    return Solution(support, with_stable_signs(vectors[:, ::-1][:, :r]), values[::-1][:r].copy())


def ritz(blocks: Floats, basis: Floats, count: int, skip: int = 0) -> tuple[Floats, Floats]:
    """The leading Ritz vectors and values of each block in its basis, orthogonal to the first `skip`."""
    Q = np.linalg.qr(basis)[0][..., skip:]
    values, vectors = np.linalg.eigh(Q.mT @ (blocks @ Q))
    return Q @ vectors[..., ::-1][..., :count], values[..., ::-1][..., :count]


def in_span(instance: Instance, support: Indices, basis: Floats) -> Solution:
    """The solution that spans the columns of `basis`, whose rows follow the sorted `support`."""
    V, values = ritz(instance.block(support, support), basis, basis.shape[1])
    return Solution(support, with_stable_signs(V), values.copy())


def as_given(instance: Instance, support: Indices, V: Floats) -> Solution:
    """The loadings as they are."""
    return Solution(support, V, np.einsum("ij,ij->j", V, instance.block(support, support) @ V))
