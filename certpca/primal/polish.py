"""From a given support to a better one, or to one of the right size."""

from collections.abc import Iterator

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.budget import Budget, last_in_time
from certpca.instance import Problem
from certpca.primal.moves import ascend, power_move, swap_move, weakest
from certpca.primal.pool import Batch, Pool
from certpca.primal.reading import product, threshold
from certpca.primal.scores import gains
from certpca.primal.solution import Solution, fit

_OUTSIDERS = 128  # features pooled beside a support, at least: four times what one swap looks at
_POWER_STEPS = 30  # TPM has nearly always stopped by then
# A swap costs about k^2 and a new pool more. Past a few hundred features, where each gains least, these
# bound how many are tried.
_SWAP_WORK, _POOL_WORK = 20_000_000, 1_000_000


def climb(pool: Pool, batch: Batch, keep: int, budget: Budget) -> Batch:
    """TPM from every support, then swap local search from the `keep` best."""
    batch = ascend(pool, batch, power_move, _POWER_STEPS, budget).best(pool.r, keep)
    return ascend(pool, batch, swap_move, min(10 * pool.k, _SWAP_WORK // pool.k**2), budget)


def _gains(problem: Problem, solution: Solution) -> Floats:
    """The gain of every feature, and infinity for those of the solution."""
    instance = problem.instance
    AV = product(instance, solution.support, solution.loadings)
    scores = gains(solution.explained_variance, AV.T, instance.diagonal)
    scores[solution.support] = np.inf
    return scores


def improve(problem: Problem, support: Indices, budget: Budget) -> Solution:
    """TPM steps, then swap local search, from a support of size k. Never worse than its own fit.

    A support that breaks the problem's constraints is first made to meet them.
    """
    best = fit(problem.instance, resize(problem, support), problem.r)
    return last_in_time(_ascent(problem.within(budget), best, budget)) or best


def _ascent(problem: Problem, best: Solution, budget: Budget) -> Iterator[Solution]:
    allowed = len(problem.forced) + len(problem.free)
    size = min(allowed, problem.k + max(_OUTSIDERS, problem.k // 2))
    for _ in range(3 + _POOL_WORK // problem.k**2):
        if budget.expired:
            break
        near = problem.free if size == allowed else threshold(problem, _gains(problem, best), size)
        pool = Pool(problem, np.setdiff1d(near, problem.forced, assume_unique=True))
        start = Batch(pool.positions(best.support)[None], best.loadings[None], best.explained_variance[None])
        guess = np.concatenate([pool.spread(start), pool.A[None, start.supports[0, :1]]], axis=1)
        found = np.sort(pool.features[climb(pool, pool.fit(start.supports, guess), 1, budget).supports[0]])
        if np.array_equal(found, best.support):
            break
        trial = fit(problem.instance, found, problem.r)
        if trial.value <= best.value:
            break
        yield (best := trial)
        if size == allowed:
            break


def resize(problem: Problem, support: Indices) -> Indices:
    """A feasible sorted support, from any features, by greedy removal or growth.

    A large difference is closed a quarter at a time.
    """
    support = np.asarray(support, dtype=np.intp)
    if problem.include or problem.exclude:
        support = np.concatenate([problem.forced, np.setdiff1d(support, problem.exclude)])
    support, k = np.unique(support), problem.k
    if not len(support):
        support = threshold(problem, problem.instance.diagonal, 1)
    while len(support) < k:
        scores = _gains(problem, fit(problem.instance, support, problem.r))
        step = max(1, min(k - len(support), len(support)) // 4)
        support = threshold(problem, scores, len(support) + step)
    if len(support) > k:
        pool = Pool(problem, np.setdiff1d(support, problem.forced))
        batch = pool.fit(np.arange(pool.size)[None])
        while (size := batch.supports.shape[1]) > k:
            kept = np.delete(batch.supports, weakest(pool, batch, max(1, (size - k) // 4))[0], axis=1)
            batch = pool.fit(kept, pool.spread(batch))
        support = np.sort(pool.features[batch.supports[0]])
    return support
