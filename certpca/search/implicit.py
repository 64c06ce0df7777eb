"""Implicit multipliers for a working set of features, and their extension to all the others."""

from dataclasses import replace

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.budget import Budget
from certpca.certificate import Implicit, Node
from certpca.instance import Problem
from certpca.search.closed_forms import leading_factor
from certpca.search.descent import descend
from certpca.search.relaxation import Relaxation
from certpca.search.settings import DESCENT, EXTENSION

_ROWS = 1024  # of A, read between looks at the clock
_PAIRS = 20_000_000  # visited by the descent between looks at the clock


def by_descent(problem: Problem, node: Node, value: float, budget: Budget) -> tuple[Implicit, Floats]:
    """Multipliers of low rank for the node, and about their scores."""
    instance, k, features, n = problem.instance, problem.k, node.features, node.size
    rank = min(n, DESCENT.rank)
    unit = max(value, float(instance.magnitude[features].max())) / k or 1.0
    A = np.empty((n, n), np.float32)
    for top in range(0, n, _ROWS):
        budget.check()
        A[top : top + _ROWS] = instance.block(features[top : top + _ROWS], features) / unit
    peaks = np.maximum(A.max(axis=1), -A.min(axis=1))
    size = np.maximum(A.diagonal(), peaks**2 / (peaks.max() + 1e-20)) + 1e-6  # A_ii, if A is semidefinite

    x, rates = np.zeros((2, n + 1, 2 * rank + 2), np.float32)
    rates[:n, :-2] = np.sqrt(size / rank)[:, None]
    x[:n, :-2] = 0.02 * rates[:n, :-2] * np.random.default_rng(0).standard_normal((n, 2 * rank))
    x[:n, :rank] += DESCENT.first_factor * leading_factor(A, rank).T
    x[:n, -2] = np.log(DESCENT.first_tau * np.sqrt(size * np.sort(size)[-k]))
    x[:n, -1] = -np.log(size)
    x[n, 0] = DESCENT.first_t * k / problem.r
    rates[n, 0] = DESCENT.t_rate * k / problem.r
    scores = _descend(problem, node, A, np.zeros(n), x, rates, budget)
    return _implicit(x, unit, x[:n, :rank], x[:n, rank:-2]), scores * unit


def from_relaxation(relaxation: Relaxation, node: Node, budget: Budget) -> tuple[Implicit, Floats]:
    """Stage 2's Y, Z and t for the node, with thresholds and weights that split the pairs nearly as well."""
    problem, explicit, n = relaxation.problem, relaxation.multipliers(), node.size
    L, M = explicit.L, explicit.M
    Y = L @ L.T
    R = (
        (problem.instance.block(node.features, node.features) / explicit.unit).astype(np.float32)
        - Y
        + M @ M.T
    )
    x, rates = np.zeros((2, n + 1, 4), np.float32)
    x[n, 0] = explicit.t / explicit.unit
    pairs = np.abs(R - np.diag(R.diagonal()))
    x[:n, -2] = np.log(np.partition(pairs, n - problem.k, axis=1)[:, n - problem.k] + 1e-6)
    x[:n, -1] = -np.log(relaxation.z + 0.05)
    scores = _descend(problem, node, R, Y.diagonal().astype(np.float64), x, rates, budget)
    return _implicit(x, explicit.unit, L, M), scores * explicit.unit


def _descend(
    problem: Problem, node: Node, A: Floats, offset: Floats, x: Floats, rates: Floats, budget: Budget
) -> Floats:
    """Run the whole schedule on `x`, in place, and return its scores."""
    n, k, steps, floor = node.size, problem.k, DESCENT.steps, DESCENT.outsider / node.size
    rates[:n, -2:] = DESCENT.tau_rate, DESCENT.w_rate
    schedule = np.empty((steps, 3))
    schedule[:, 0] = np.append(np.geomspace(*DESCENT.rates, steps - 1), 0)  # the last scores are those of x
    schedule[:, 1] = np.geomspace(*DESCENT.temperatures, steps)
    schedule[:, 2] = np.arange(1, steps + 1)
    moments, c = np.zeros((2, *x.shape), np.float32), np.ones(n + 1)
    capacity = n * min(n // 2 + 2, 8 * k + 200)
    ends, entries = np.empty((capacity, 2), np.int32), np.empty(capacity, np.float32)
    for part in np.array_split(schedule, min(steps, 1 + steps * n * n // _PAIRS)):
        budget.check()
        descend(A, offset, len(node.forced), k, problem.r, floor, x, moments, rates, ends, entries, part, c)
    return c[:n]


def _implicit(x: Floats, unit: float, L: Floats, M: Floats) -> Implicit:
    tau, w = np.exp(x[:-1, -2:].T)
    return Implicit(float(x[-1, 0]) * unit, unit, 0.0, L, M, np.zeros_like(w), tau, w)


def extended(
    problem: Problem,
    features: Indices,
    inside: Indices,
    own: Implicit,
    scores: Floats,
    slack: float,
    budget: Budget,
) -> tuple[Implicit, Floats]:
    """Multipliers for all the features, from `own` for those at the places `inside`, and about their scores.

    An outsider carries the whole of each pair that it shares with an insider, so the insiders' scores stay.
    Its own is then about |L_j|^2 + p |M_j|^2 + (sum of R_ij^2 over its partners i) / t, which ridge
    regression minimises. The estimate overlooks the pairs of two outsiders.
    """
    instance, k, n, size, rank = problem.instance, problem.k, len(features), len(inside), own.L.shape[1]
    if size == n:
        return own, scores
    known = np.hstack([own.L, -own.M])
    chosen = scores >= np.sort(scores)[-k]
    weighted = known.T * np.where(chosen, 1.0, EXTENSION.rest * k / size)
    penalties = EXTENSION.ridge if own.M.shape[1] <= DESCENT.rank else EXTENSION.full_ridge
    ridge = np.repeat(penalties, (rank, own.M.shape[1])) * max(own.t / own.unit, 0.1)
    regression = np.linalg.solve(weighted @ known + np.diag(ridge), weighted).T.astype(np.float32)

    factors, tau, c = np.empty((n, known.shape[1]), np.float32), np.empty(n, np.float32), np.empty(n)
    w = np.full(n, 1e20, np.float32)
    factors[inside], tau[inside], w[inside], c[inside] = np.hstack([own.L, own.M]), own.tau, own.w, scores
    outside = np.delete(np.arange(n), inside)
    for rows in np.array_split(outside, min(len(outside), 1 + n * size // _ROWS**2)):
        budget.check()
        R = (instance.block(features[rows], features[inside]) / own.unit).astype(np.float32)
        factors[rows] = fitted = R @ regression
        R -= fitted @ known.T
        burdens = np.partition(2 * np.abs(R) - own.tau, size - k, axis=1)[:, size - k :].clip(0)
        Y, Z = (fitted[:, :rank] ** 2).sum(axis=1), (fitted[:, rank:] ** 2).sum(axis=1)
        u = (instance.diagonal[features[rows]] - own.t) / own.unit - Y + Z
        # A higher threshold hides more of the unseen pairs. phi(u, b) = y at b^2 = 4 y (y - u).
        y = np.maximum(slack / own.unit - Y, 1e-3)
        affordable = np.sqrt(4 * y * (y - np.minimum(u, 0)) / max(k - 1, 1))
        spent = np.maximum(
            EXTENSION.spend[0] * affordable, EXTENSION.spend[1] * affordable - burdens.max(axis=1)
        )
        tau[rows] = np.maximum(EXTENSION.caution * burdens[:, 0], spent)
        b2 = (np.maximum(burdens[:, 1:], tau[rows, None]) ** 2).sum(axis=1)
        c[rows] = (Y + (u + np.sqrt(u * u + b2)) / 2) * own.unit
    return replace(own, L=factors[:, :rank], M=factors[:, rank:], D=np.zeros_like(w), tau=tau, w=w), c
