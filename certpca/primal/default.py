"""The default solution: column thresholding from many columns, TPM with r components, then swaps."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from certpca.arrays import Floats, Indices, largest
from certpca.budget import Budget, last_in_time
from certpca.instance import Problem
from certpca.primal.clusters import Lists, cluster_supports, clustered, crowd
from certpca.primal.moves import grow
from certpca.primal.polish import climb, improve
from certpca.primal.pool import Batch, Pool
from certpca.primal.reading import (
    affordable,
    affordable_pool,
    first_distinct,
    neighbours_by_promise,
    threshold,
)
from certpca.primal.scores import column_scores
from certpca.primal.solution import Solution, fit


@dataclass(frozen=True)
class _Settings:
    pool: int = 600  # features held densely, unless k needs more: 3 MB, which stays in cache
    columns: int = 256  # columns read in a round to choose a pool, where the features do not all fit
    rival: float = 0.8  # or all whose variance is this share of the k-th largest, as after standardising
    entries: int = 60_000_000  # but then no more entries than this, about half a second's worth
    starts: int = 24  # supports in a batch
    batch_entries: int = 400_000  # fewer where their k x k blocks would pass this size
    share: float = 0.25  # of the time, that clusters may take, since a bound must follow
    regrown: int = 4  # further rounds on the pool of clusters, at r > 1: cheap beside reading A for it
    swapped: int = 4  # of a batch, the best few go on from TPM to swaps, which cost more


_SETTINGS = _Settings()


def portfolio(problem: Problem, budget: Budget, seed: int = 0, effort: int = 1) -> Solution:
    """A good feasible solution, from `effort` rounds of starts. Only `budget` can make two runs differ.

    The first round thresholds the most promising columns. Each later one thresholds random columns,
    grows supports from pairs of features, and regrows parts of the best support so far.
    """
    support = threshold(problem, problem.instance.diagonal)
    found = last_in_time(_rounds(problem.within(budget), support, budget, seed, effort))
    return found or fit(problem.whole.instance, support, problem.r)


def _rounds(problem: Problem, support: Indices, budget: Budget, seed: int, effort: int) -> Iterator[Solution]:
    rng, places = np.random.default_rng(seed), problem.k - len(problem.forced)
    if problem.r == problem.k or places in (0, len(problem.free)) or budget.expired:
        return
    size = affordable_pool(problem, max(_SETTINGS.pool, 3 * places // 2), budget)
    whole = Pool(problem, problem.free) if len(problem.free) <= size else None
    share = budget.part(_SETTINGS.share * budget.remaining)
    flat = None if whole else clustered(problem, size, share)
    if flat:
        yield (solution := flat[0])
        pool = Pool(problem, flat[1])
        best = pool.positions(solution.support)
        for turn in range(1 + _SETTINGS.regrown * (problem.r > 1)):
            best = _round(pool, best, turn == 0, rng, share)
        yield (solution := improve(problem, pool.features[best], share))
        support = solution.support
    for turn in range(bool(flat), effort):
        pool = whole or Pool(problem, _promising(problem, support, size, turn == 0, rng, budget))
        support = pool.features[_round(pool, pool.positions(support), turn == 0, rng, budget)]
        if whole is None:
            yield (solution := improve(problem, support, budget))
            support = solution.support
        if budget.expired:
            break
    if whole and problem.r > 1 and crowd(problem) and not budget.expired:
        support = whole.features[_or_clusters(problem, whole, whole.positions(support), budget)]
    if whole:
        yield fit(problem.instance, support, problem.r)


def best_among(problem: Problem, free: Indices, best: Indices, budget: Budget) -> Indices:
    """The best support that a few rounds find on these free features and those of `best`."""
    pool = Pool(problem, np.union1d(free, np.setdiff1d(best, problem.forced)))
    places, rng = pool.positions(best), np.random.default_rng(0)
    for turn in range(1 + _SETTINGS.regrown):
        places = _round(pool, places, turn == 0, rng, budget)
    return np.sort(pool.features[places])


def _round(pool: Pool, best: Indices, first: bool, rng: np.random.Generator, budget: Budget) -> Indices:
    """The best support that one round finds, which is `best` if it finds no better."""
    count = int(np.clip(_SETTINGS.batch_entries // pool.k**2, _SETTINGS.swapped, _SETTINGS.starts))
    scores = column_scores(pool.A, pool.diagonal, 1.0)
    starts = np.vstack([best, _thresholded(pool, scores, count - 1, first, rng)])
    found = [climb(pool, pool.fit(starts), _SETTINGS.swapped, budget)]
    if not first and not budget.expired:
        found.append(climb(pool, grow(pool, _pairs(pool, scores, count, rng), budget), count // 2, budget))
    if not first and not budget.expired:
        parts = _parts(pool, scores, _winner(pool, found), count, rng)
        found.append(climb(pool, grow(pool, parts, budget), count // 2, budget))
    return _winner(pool, found)


def _or_clusters(problem: Problem, pool: Pool, best: Indices, budget: Budget) -> Indices:
    """`best`, or a better support of r separate clusters, on a pool of all the features."""
    places = pool.k - pool.forced
    scores = column_scores(pool.A, pool.diagonal, 1.0)[pool.forced :, pool.forced :]
    near = largest(scores, places)
    free = pool.forced + np.unique(
        cluster_supports(problem, Lists.of(near, np.take_along_axis(scores, near, axis=1))), axis=0
    )
    starts = np.hstack([np.tile(np.arange(pool.forced), (len(free), 1)), free])
    return _winner(pool, [pool.fit(best[None]), climb(pool, pool.fit(starts), _SETTINGS.swapped, budget)])


def _winner(pool: Pool, batches: list[Batch]) -> Indices:
    top = max(batches, key=lambda batch: batch.totals(pool.r).max())
    return top.supports[top.totals(pool.r).argmax()]


def _promise(scores: Floats, k: int) -> Floats:
    """The sum of the k largest scores of each column: for a semidefinite A, a value that it can reach."""
    return np.partition(scores, -k, axis=1)[:, -k:].sum(axis=1)


def _leaders(scores: Floats, k: int, count: int) -> Indices:
    """The most promising columns, with those first that no better column's support holds."""
    order = np.argsort(-_promise(scores, k), kind="stable")
    covered = np.zeros(len(scores), dtype=bool)
    leaders: list[int] = []
    while len(leaders) < count and not covered.all():
        leaders.append(j := order[covered[order].argmin()])
        covered[largest(scores[j], k)] = covered[j] = True
    return np.concatenate([leaders, order[~np.isin(order, leaders)]])


def _favouring_first(size: int, shape: tuple[int, ...], rng: np.random.Generator) -> Indices:
    """Random ranks below `size`, each as likely as 1 / (rank + 1)."""
    return ((size + 1) ** rng.random(shape)).astype(np.intp).clip(1, size) - 1


def _thresholded(pool: Pool, scores: Floats, count: int, first: bool, rng: np.random.Generator) -> Indices:
    """Supports from column thresholding, each of r columns at once."""
    leaders = _leaders(scores, max(2, pool.k // pool.r), count // 2)
    ranks = _favouring_first(count if first and count < pool.size else pool.size, (count, pool.r), rng)
    if first:
        ranks[:, 0] = np.arange(count) % (pool.size if pool.r == 1 else min(pool.size, count // 2 + 1))
    return pool.threshold(scores[leaders[ranks]].max(axis=1), pool.k)


def _pairs(pool: Pool, scores: Floats, count: int, rng: np.random.Generator) -> Indices:
    """The included features with a random pair: a promising column and one of its largest entries."""
    columns = np.argsort(-_promise(scores, 2), kind="stable")[_favouring_first(pool.size, (count,), rng)]
    noisy = scores[columns] * rng.uniform(0.5, 1, (count, pool.size))
    noisy[np.arange(count), columns] = np.finfo(float).max
    return pool.threshold(noisy, min(pool.k, pool.forced + 2))


def _parts(pool: Pool, scores: Floats, best: Indices, count: int, rng: np.random.Generator) -> Indices:
    """Parts of `best`, each without the members most like a random one, and with a few like an outsider."""
    places = pool.k - pool.forced
    dropped = int(rng.integers(1, max(1, 2 * places // 3), endpoint=True))
    added = int(rng.integers(min(2, dropped), dropped, endpoint=True))
    keep = np.full((count, pool.size), -np.inf)
    keep[:, best] = -scores[rng.choice(best, count)][:, best] * rng.random((count, pool.k))
    kept = pool.threshold(keep, pool.k - dropped)
    near = scores[np.argsort(-_promise(scores, added))[_favouring_first(pool.size, (count,), rng)]]
    np.put_along_axis(near, kept, np.inf, axis=1)
    return pool.threshold(near, pool.k - dropped + added)


def _promising(
    problem: Problem, best: Indices, size: int, first: bool, rng: np.random.Generator, budget: Budget
) -> Indices:
    """`size` free features: those of `best`, and the largest entries of the most promising columns read.

    The columns are those of largest variance, which later rounds see through more and more noise.
    """
    instance, free = problem.instance, problem.free
    variances, scale = instance.diagonal[free], float(instance.magnitude.max())
    noise = (1e-9 if first else rng.random()) * np.ptp(variances) + 1e-9 * scale
    by_variance = free[np.argsort(-variances, kind="stable")[:size]]
    rivals = np.count_nonzero(variances >= _SETTINGS.rival * instance.diagonal[by_variance[: problem.k][-1]])
    count = max(_SETTINGS.columns, min(int(rivals), _SETTINGS.entries // instance.d))
    count = affordable(instance, count, budget)
    chosen = free[np.argsort(-variances - noise * rng.random(len(free)))[:count]]
    chosen = np.concatenate([problem.forced[: _SETTINGS.columns], chosen])
    near = neighbours_by_promise(instance, chosen, free, min(size, 3 * problem.k), problem.k, budget)
    return first_distinct(
        [np.setdiff1d(best, problem.forced), by_variance[: size // 4], near, by_variance], size
    )
