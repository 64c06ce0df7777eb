"""Baseline-1: the k largest diagonal entries, plus (k - r) sigma where only A + sigma I is semidefinite."""

from __future__ import annotations

from certpca.budget import Budget, Expired
from certpca.core.matrix.base import Covariance
from certpca.findings import Bound
from certpca.instance import Problem
from certpca.instance.spectrum import converged_eigenpairs
from certpca.ledger import Ledger
from certpca.multipliers import diagonal
from certpca.relaxations.formulations.base import best_sum


def diagonal_bound(ledger: Ledger, budget: Budget) -> Bound:
    problem, root = ledger.problem, ledger.judge.root
    try:
        sigma = _shift(ledger, budget)
    except Expired:
        return Bound(ledger.upper_bound, "verified", timed_out=True)
    ledger.tighten(diagonal(root.size, sigma))
    own = best_sum(problem.instance.diagonal[root.features], len(root.forced), problem.k)
    return Bound(max(float(own) + (problem.k - problem.r) * sigma, ledger.upper_bound), "verified")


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
