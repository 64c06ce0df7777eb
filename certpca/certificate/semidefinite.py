"""Rump's test: a Cholesky factorisation that succeeds with room to spare proves a matrix semidefinite."""

import numpy as np

from certpca.arrays import Indices
from certpca.budget import Budget
from certpca.instance import Instance
from certpca.instance.rounding import TINY, gamma

_PANEL = 256  # columns between looks at the clock


def rounding_shift(instance: Instance, features: Indices, sigma: float = 0.0) -> float:
    """The most that rounding, in A and in its factorisation, can move an eigenvalue of A + sigma I."""
    trace = float(instance.magnitude[features].sum()) + len(features) * sigma
    return (instance.relative_error + 2 * gamma(len(features) + 8)) * trace + TINY


def is_semidefinite(
    instance: Instance, features: Indices, sigma: float, budget: Budget, margin: float = 1
) -> bool:
    """Whether A + sigma I is proved positive semidefinite on `features`. False proves nothing."""
    if instance.semidefinite:
        return sigma >= 0
    n = len(features)
    if sigma >= 2 * instance.magnitude[features].sum():  # that sum is at least the norm of A
        return True
    shift = sigma - margin * rounding_shift(instance, features, sigma)
    factor = np.zeros((n, n))
    for left in range(0, n, _PANEL):
        budget.check()
        right = min(n, left + _PANEL)
        width = right - left
        panel = instance.block(features[left:], features[left:right])
        panel[np.diag_indices(width)] += shift
        panel -= factor[left:, :left] @ factor[left:right, :left].T
        try:
            corner = np.linalg.cholesky(panel[:width])
        except np.linalg.LinAlgError:
            return False
        if not np.isfinite(corner).all():  # LAPACK reports success on NaN
            return False
        if right < n:
            from scipy.linalg import solve_triangular

            below = solve_triangular(corner, panel[width:].T, lower=True, check_finite=False)
            factor[right:, left:right] = below.T
    return True
