"""Leading eigenpairs, for starting points and for comparison with dense PCA. No bound relies on them."""

from collections.abc import Callable
from functools import partial

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.budget import Budget, Expired
from certpca.instance import Instance, Problem

_DIRECT_ORDER = 200  # up to here a full decomposition is the quicker way
_MAX_BLOCKS = 25
_TOLERANCE = 1e-7
_RESIDUAL = 1e-5  # of a converged vector, relative to its value


def leading_factor(A: Floats, rank: int) -> Floats:
    """Rows F, largest first, with F'F near the part of A on its `rank` leading positive eigenvalues."""
    basis = np.random.default_rng(0).standard_normal((len(A), min(len(A), rank + 4)), dtype=np.float32)
    for _ in range(2):
        basis = np.linalg.qr(A @ basis)[0]
    values, vectors = np.linalg.eigh(basis.T @ A @ basis)
    return np.ascontiguousarray((basis @ vectors * np.sqrt(values.clip(0))).T[::-1][:rank])


def _lifted(V: Floats, features: Indices, d: int) -> Floats:
    """V on these rows of d, and zero on the others."""
    full = np.zeros((d, V.size // len(features)))
    full[features] = V.reshape(len(features), -1)
    return full


def leading_eigenpairs(
    instance: Instance, features: Indices, count: int, budget: Budget
) -> tuple[Floats, Floats]:
    """The `count` largest eigenvalues of A on the features, decreasing, and their vectors, by block Lanczos.

    The values are estimates from below, and rough ones if the budget ends first.
    """
    d, width = len(features), count + 4
    if d <= max(_DIRECT_ORDER, 4 * width):
        values, vectors = np.linalg.eigh(instance.block(features, features))
        return values[::-1][:count], vectors[:, ::-1][:, :count]
    block: Floats = np.random.default_rng(0).standard_normal((d, width))
    basis, projected, total = np.empty((d, 0)), np.empty((0, 0)), -np.inf
    for _ in range(min(_MAX_BLOCKS, d // width)):
        for _ in range(2):  # once is not enough where the block lies almost in the basis
            block = np.linalg.qr(block - basis @ (basis.T @ block))[0]
        basis = np.hstack([basis, block])
        block = instance.matmul(_lifted(block, features, instance.d))[features]
        projected = np.hstack([np.pad(projected, ((0, width), (0, 0))), basis.T @ block])
        values, vectors = np.linalg.eigh(projected, UPLO="U")
        previous, total = total, values[-count:].sum()
        if total - previous <= _TOLERANCE * abs(total) or budget.expired:
            break
    return values[::-1][:count], basis @ vectors[:, ::-1][:, :count]


def converged_eigenpairs(
    problem: Problem, multiply: Callable[[Floats], Floats], count: int, budget: Budget
) -> tuple[Floats, Floats]:
    """The `count` leading eigenvalues and d x count vectors of a matrix without the excluded features.

    `leading_eigenpairs` stops at a fixed depth, which is too soon where there is almost no eigengap, as for
    a baseline near its detection threshold. If the budget ends first, or the
    matrix is zero, the vectors are one step of the power method.
    """
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

    kept = problem.allowed
    size = len(kept)

    lifted = partial(_lifted, features=kept, d=problem.instance.d)

    def step(v: Floats) -> Floats:
        budget.check()
        return multiply(lifted(v))[kept]

    if size <= max(_DIRECT_ORDER, 4 * count):
        values, vectors = np.linalg.eigh(multiply(lifted(np.eye(size)))[kept])
        return values[-count:], lifted(vectors[:, -count:])
    start = np.random.default_rng(0).standard_normal((size, count))
    try:
        operator = LinearOperator((size, size), step, dtype=float)
        values, vectors = eigsh(operator, count, which="LA", v0=start[:, 0], tol=_RESIDUAL)
    except (Expired, ArpackError):
        values, vectors = np.ones(count), np.linalg.qr(multiply(lifted(start))[kept])[0]
    return values, lifted(vectors)
