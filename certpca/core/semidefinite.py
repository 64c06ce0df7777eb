"""Rump's test: a Cholesky factorisation that succeeds with room to spare proves a matrix semidefinite."""

from collections.abc import Callable

import numpy as np

from certpca.arrays import Floats
from certpca.budget import Budget
from certpca.core.matrix.base import Covariance
from certpca.core.problem import Problem
from certpca.core.rounding import TINY, gamma

_PANEL = 256  # columns between looks at the clock
MAX_DATA_ORDER = 10_000  # of a factorisation for data, which unlike a matrix may be far smaller than that
MAX_SHIFTS = 16  # values of sigma proved in one proof, since each takes a factorisation


def can_factor(problem: Problem, order: int) -> bool:
    return order <= MAX_DATA_ORDER or problem.instance.matrix.is_held


def factorises(block: Callable[[slice, slice], Floats], order: int, shift: float, budget: Budget) -> bool:
    """Whether Cholesky's method ends with finite numbers on the matrix of these blocks, plus `shift` I."""
    done: list[Floats] = []  # each panel of the factor, from below its diagonal block down
    for left in range(0, order, _PANEL):
        budget.check()
        width = min(_PANEL, order - left)
        panel = block(slice(left, order), slice(left, left + width))
        panel[np.diag_indices(width)] += shift
        for earlier in done:
            panel -= earlier[-len(panel) :] @ earlier[-len(panel) :][:width].T
        try:
            corner = np.linalg.cholesky(panel[:width])
        except np.linalg.LinAlgError:
            return False
        if not np.isfinite(corner).all():  # LAPACK reports success on NaN
            return False
        if width < len(panel):
            from scipy.linalg import solve_triangular

            done.append(solve_triangular(corner, panel[width:].T, lower=True, check_finite=False).T)
    return True


class Shifts:
    """The least sigma for which A + sigma I is known to be semidefinite on the features not excluded."""

    def __init__(self, problem: Problem, margin: float) -> None:
        self._problem, self._margin, self._proved = problem, margin, 0
        self._trace = float(problem.instance.magnitude[problem.allowed].sum())  # at least the norm of A
        self._least = 0.0 if isinstance(problem.instance.matrix, Covariance) else 2 * self._trace

    def rounding(self, sigma: float = 0.0) -> float:
        """The most that rounding, in A and in its factorisation, can move an eigenvalue of A + sigma I."""
        order = len(self._problem.allowed)
        relative = self._problem.instance.relative_error + 2 * gamma(order + 8)
        return self._margin * (relative * (self._trace + order * abs(sigma)) + TINY)

    def prove(self, sigma: float, budget: Budget) -> bool:
        """Whether A + sigma I is proved semidefinite. False proves nothing."""
        features, instance = self._problem.allowed, self._problem.instance

        def block(rows: slice, cols: slice) -> Floats:
            return instance.block(features[rows], features[cols])

        possible = self._proved < MAX_SHIFTS and can_factor(self._problem, len(features))
        shift = sigma - self.rounding(sigma)
        if sigma < self._least and possible and factorises(block, len(features), shift, budget):
            self._least, self._proved = min(sigma, self._least), self._proved + 1
        return sigma >= self._least
