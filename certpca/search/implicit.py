"""Implicit multipliers for a working set of features, and their extension to all the others."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from certpca.arrays import Floats, Indices
from certpca.core.node import Node
from certpca.core.steps import Implicit
from certpca.instance.spectrum import leading_factor
from certpca.search.case import Case
from certpca.search.kernels.descent import Adam, Pairs, Schedule, Unknowns, descend
from certpca.search.kernels.estimate import Terms
from certpca.search.kernels.jit import Block
from certpca.search.settings import Descent

OUTSIDER = 2.0**66  # its weight, so large that it carries the whole of a pair
_ROWS = 1024  # of A, read between looks at the clock
_PAIRS = 20_000_000  # visited by the descent between looks at the clock


def by_descent(case: Case, node: Node, prices: Floats | None = None) -> tuple[Implicit, Floats]:
    """Multipliers of low rank for the node, and about their scores with any `prices` of its features added.

    The roots of the prices stand as a frozen column of both L and M. They cancel in R, and add to the scores.
    """
    problem, settings, features, n = case.problem, case.settings.descent, node.features, node.size
    instance, k, steps = problem.instance, problem.k, settings.steps
    unit = max(case.best.value, float(instance.magnitude[features].max())) / k or 1.0
    A = np.empty((n, n), np.float32)
    for top in range(0, n, _ROWS):
        case.budget.check()
        A[top : top + _ROWS] = instance.block(features[top : top + _ROWS], features) / unit
    block = Block(A, len(node.forced), k, problem.r)
    adam, terms, level = _first(block, settings), Terms(*np.empty((4, n))), 1.0
    rank = adam.x.factors.shape[1] // 2
    if prices is not None:
        for column in rank - 1, 2 * rank - 1:
            adam.x.factors[:, column], adam.rates.factors[:, column] = np.sqrt(prices / unit), 0
    rates = np.append(np.geomspace(*settings.rates, steps - 1), 0)  # so that the last scores are those of x
    schedule = np.array([rates, np.geomspace(*settings.temperatures, steps), np.arange(1, steps + 1)])
    capacity = n * min(n // 2 + 2, 8 * k + 200)
    pairs = Pairs(np.empty(capacity, np.int32), np.empty(capacity, np.int32), np.empty(capacity, np.float32))
    for part in np.array_split(schedule, min(steps, 1 + steps * n * n // _PAIRS), axis=1):
        case.budget.check()
        level = descend(block, adam, Schedule(*part), settings.outsider / n, level, pairs, terms)
    L, M = (factor[:, : rank - (prices is not None)] for factor in np.hsplit(adam.x.factors, 2))
    tau, w = np.exp(adam.x.log_tau), np.exp(adam.x.log_w)
    return Implicit(float(adam.x.t[0]) * unit, unit, L, M, 0.0, np.zeros_like(w), tau, w), terms.c * unit


def _first(block: Block, settings: Descent) -> Adam:
    """Where the descent starts, and how fast each unknown moves."""
    A, n, ratio = block.A, len(block.A), block.k / block.r
    rank, peaks = min(n, settings.rank), np.maximum(A.max(axis=1), -A.min(axis=1))
    size = np.maximum(A.diagonal(), peaks**2 / (peaks.max() + 1e-20)) + 1e-6  # A_ii, if A is semidefinite
    scales = np.repeat(np.sqrt(size / rank)[:, None], 2 * rank, axis=1)
    factors = 0.02 * scales * np.random.default_rng(0).standard_normal(scales.shape)
    factors[:, :rank] += settings.first_factor * leading_factor(A, rank).T
    tau = settings.first_tau * np.sqrt(size * np.sort(size)[-block.k])

    def unknowns(*parts: ArrayLike) -> Unknowns:
        return Unknowns(*(np.array(part, np.float32) for part in parts))

    x = unknowns(factors, np.log(tau), -np.log(size), [settings.first_t * ratio])
    rates = unknowns(
        scales, np.full(n, settings.tau_rate), np.full(n, settings.w_rate), [settings.t_rate * ratio]
    )
    return Adam(x, rates, *(Unknowns(*map(np.zeros_like, x)) for _ in range(3)))


def extended(
    case: Case, inside: Indices, own: Implicit, scores: Floats, slack: float
) -> tuple[Implicit, Floats]:
    """Multipliers for the whole node, from `own` for those at the places `inside`, and about their scores.

    An outsider carries the whole of each pair that it shares with an insider, so the insiders' scores stay.
    Its own is then about |L_j|^2 + p |M_j|^2 + (sum of R_ij^2 over its partners i) / t, which ridge
    regression minimises. The estimate overlooks the pairs of two outsiders.
    """
    instance, k, features, settings = (
        case.problem.instance,
        case.problem.k,
        case.node.features,
        case.settings.extension,
    )
    n, size, rank = len(features), len(inside), own.L.shape[1]
    if size == n:
        return own, scores
    known = np.hstack([own.L, -own.M])
    chosen = scores >= np.sort(scores)[-k]
    weighted = known.T * np.where(chosen, 1.0, settings.rest * k / size)
    penalties = settings.ridge if own.M.shape[1] <= case.settings.descent.rank else settings.full_ridge
    ridge = np.repeat(penalties, (rank, own.M.shape[1])) * max(own.t / own.unit, 0.1)
    regression = np.linalg.solve(weighted @ known + np.diag(ridge), weighted).T.astype(np.float32)

    factors, tau, c = np.empty((n, known.shape[1]), np.float32), np.empty(n, np.float32), np.empty(n)
    w = np.full(n, OUTSIDER, np.float32)
    factors[inside], tau[inside], w[inside], c[inside] = np.hstack([own.L, own.M]), own.tau, own.w, scores
    outside = np.delete(np.arange(n), inside)
    for rows in np.array_split(outside, min(len(outside), 1 + n * size // _ROWS**2)):
        case.budget.check()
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
            settings.spend[0] * affordable, settings.spend[1] * affordable - burdens.max(axis=1)
        )
        tau[rows] = np.maximum(settings.caution * burdens[:, 0], spent)
        b2 = (np.maximum(burdens[:, 1:], tau[rows, None]) ** 2).sum(axis=1)
        c[rows] = (Y + (u + np.sqrt(u * u + b2)) / 2) * own.unit
    return replace(own, L=factors[:, :rank], M=factors[:, rank:], D=np.zeros_like(w), tau=tau, w=w), c
