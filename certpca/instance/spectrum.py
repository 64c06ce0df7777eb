"""Approximate leading eigenpairs of A, for starting points and for comparison with dense PCA."""

import numpy as np

from certpca.arrays import Floats
from certpca.budget import Budget
from certpca.instance.base import Instance

_DIRECT_ORDER = 200  # up to here a full decomposition is the quicker way
_MAX_BLOCKS = 25
_TOLERANCE = 1e-7


def leading_eigenpairs(instance: Instance, count: int, budget: Budget) -> tuple[Floats, Floats]:
    """The `count` largest eigenvalues, decreasing, and their vectors, by block Lanczos.

    The values are estimates from below, and rough ones if the budget ends first. No bound relies on them.
    """
    d, width = instance.d, count + 4
    if d <= max(_DIRECT_ORDER, 4 * width):
        values, vectors = np.linalg.eigh(instance.dense())
        return values[::-1][:count], vectors[:, ::-1][:, :count]
    block: Floats = np.random.default_rng(0).standard_normal((d, width))
    basis, projected, total = np.empty((d, 0)), np.empty((0, 0)), -np.inf
    for _ in range(min(_MAX_BLOCKS, d // width)):
        for _ in range(2):  # once is not enough where the block lies almost in the basis
            block = np.linalg.qr(block - basis @ (basis.T @ block))[0]
        basis = np.hstack([basis, block])
        block = instance.matmul(block)
        projected = np.hstack([np.pad(projected, ((0, width), (0, 0))), basis.T @ block])
        values, vectors = np.linalg.eigh(projected, UPLO="U")
        previous, total = total, values[-count:].sum()
        if total - previous <= _TOLERANCE * abs(total) or budget.expired:
            break
    return values[::-1][:count], basis @ vectors[:, ::-1][:, :count]
