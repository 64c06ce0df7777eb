"""Wang and Dey's local search, from random supports or from their start for block-spiked covariances.

The algorithms are numbered as in the appendix of "Upper bounds for Model-Free Row-Sparse Principal
Component Analysis".
"""

from collections.abc import Iterator

import numpy as np

from certpca.arrays import Indices
from certpca.budget import Budget
from certpca.instance import Problem
from certpca.primal.options import checked
from certpca.primal.reading import threshold
from certpca.primal.solution import Solution, fit
from certpca.primal.spectral import thresholded_weights

_LEAST_RISE = 1e-12  # a smaller relative rise is taken for rounding
_RESTART_WORK, _MAX_RESTARTS = 1000, 100  # the default is this work over k: a run takes about k epochs


def epochs(problem: Problem, support: Indices) -> Iterator[Solution]:
    """Algorithm 1: the fit of a feasible `support`, then the better solution after each exchange.

    Removing row i of V lowers Tr(V'AV) by  2 V_i.(AV)_i - A_ii |V_i|^2.  Placing it at j, with the better
    sign, raises it by  2 |V_i.((AV)_j - A_ji V_i)| + A_jj |V_i|^2.  The row that is cheapest to remove
    goes to its best place, if that gains more than it lost, and V is refitted.
    """
    instance, diagonal = problem.instance, problem.instance.diagonal
    current = fit(instance, support, problem.r)
    yield current
    S = current.support.copy()  # in the order of `rows`
    rows = instance.columns(S).T
    closed, forced = np.zeros(instance.d, dtype=bool), np.isin(S, problem.forced)
    closed[[*S, *problem.exclude]] = True
    while not (closed.all() or forced.all()):
        V = current.loadings[np.searchsorted(current.support, S)]
        AV, weight = rows.T @ V, (V * V).sum(axis=1)
        reduced = np.where(forced, np.inf, 2 * (V * AV[S]).sum(axis=1) - diagonal[S] * weight)
        out = int(reduced.argmin())
        raised = 2 * np.abs(AV @ V[out] - weight[out] * rows[out]) + weight[out] * diagonal
        into = int(np.where(closed, -np.inf, raised).argmax())
        if raised[into] - reduced[out] <= _LEAST_RISE * np.abs(current.explained_variance).sum():
            return
        closed[S[out]], closed[into] = False, True
        S[out], rows[out] = into, instance.columns(np.array([into]))[:, 0]
        previous, current = current, fit(instance, S, problem.r)
        if current.value <= previous.value:
            return
        yield current


def _last_epoch(problem: Problem, support: Indices, budget: Budget) -> Solution:
    for solution in epochs(problem, support):  # noqa: B007 (the last one is the result)
        if budget.expired:
            break
    return solution


def local_search(
    problem: Problem, *, restarts: int | None = None, seed: int = 0, budget: Budget | None = None
) -> Solution:
    """Algorithm 1 from `restarts` uniformly random supports: the best result."""
    budget, rng = budget or Budget(), np.random.default_rng(seed)
    usual = min(_MAX_RESTARTS, 1 + _RESTART_WORK // problem.k)
    restarts = usual if restarts is None else checked("restarts", restarts)
    best = None
    for _ in range(restarts):
        found = _last_epoch(problem, threshold(problem, rng.random(problem.instance.d)), budget)
        if best is None or found.value > best.value:
            best = found
        if budget.expired:
            break
    assert best is not None
    return best


def block_spiked(
    problem: Problem,
    *,
    rank: int | None = None,
    mode: str = "soft",
    tau: float | None = None,
    budget: Budget | None = None,
) -> Solution:
    """Algorithm 1 from the start of Algorithm 2, for a low-rank block beside a block of larger variances.

    Covariance thresholding finds the 2k features of both blocks. The k largest variances among them are
    the second block. The start is the first if r is at most its `rank`, and otherwise the second. With
    no `rank` given, it is the block of larger value.
    """
    instance, k, budget = problem.instance, problem.k, budget or Budget()
    rank = None if rank is None else checked("rank", rank)
    size = min(2 * k, instance.d - len(problem.exclude))
    weights = thresholded_weights(problem, min(size, k + (rank or problem.r)), size, mode, tau, budget)
    union = threshold(problem, weights, size)
    variances = np.full(instance.d, -np.inf)
    variances[union] = instance.diagonal[union]
    second = threshold(problem, variances)
    others = np.zeros(instance.d)
    others[union], others[second] = 2, 1
    first = threshold(problem, others)
    if rank is None:
        start = max(first, second, key=lambda support: fit(instance, support, problem.r).value)
    else:
        start = first if problem.r <= rank else second
    return _last_epoch(problem, start, budget)
