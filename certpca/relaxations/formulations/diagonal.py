"""Baseline-1: the k largest diagonal entries, plus (k - r) sigma where only A + sigma I is semidefinite."""

from __future__ import annotations

from certpca.budget import Budget, Expired
from certpca.core.matrix.base import Covariance
from certpca.instance import Problem
from certpca.instance.spectrum import converged_eigenpairs
from certpca.ledger import Ledger
from certpca.multipliers import diagonal
from certpca.relaxations.formulations.base import Formulation, best_sum


class Diagonal(Formulation):
    kind, verified = "formula", True

    def ceiling(self, budget: Budget) -> float:
        ledger = self.ledger
        try:
            sigma = _shift(ledger, budget)
        except Expired:
            return ledger.upper_bound
        ledger.tighten(diagonal(self.d, sigma))
        own = best_sum(ledger.problem.instance.diagonal[self.features], self.forced, self.k)
        return max(float(own) + (self.k - self.r) * sigma, ledger.upper_bound)


def _shift(ledger: Ledger, budget: Budget) -> float:
    """Nearly the least sigma >= 0 for which A + sigma I can be proved semidefinite."""
    if isinstance(ledger.problem.instance.matrix, Covariance):
        return 0.0
    shifts = ledger.judge.shifts
    if shifts.prove(room := 2 * shifts.rounding(), budget):
        return room
    sigma = max(0.0, -_least_eigenvalue(ledger.problem, budget))
    room = 2 * shifts.rounding(sigma)
    while not shifts.prove(sigma + room, budget):
        room = max(10 * room, 1e-3 * sigma)
    return sigma + room


def _least_eigenvalue(problem: Problem, budget: Budget) -> float:
    """From the leading one of I - A / scale, which is away from 0, where no relative tolerance is met."""
    instance = problem.instance
    scale = instance.magnitude[problem.allowed].max()
    values, _ = converged_eigenpairs(problem, lambda V: V - instance.matmul(V) / scale, 1, budget)
    return float(scale * (1 - values[0]))
