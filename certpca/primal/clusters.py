"""Supports made of r separate clusters, which swaps cannot reach from one another.

A centre i explains s_ij = A_ij^2 / A_ii of feature j. At a price p for each feature taken, its cluster is
the j with s_ij > p, and is worth the sum of s_ij - p over them.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from certpca.arrays import Floats, Indices, largest
from certpca.budget import Budget
from certpca.core.problem import Problem
from certpca.primal.polish import climb, improve
from certpca.primal.pool import Pool
from certpca.primal.reading import CHUNK, affordable, first_distinct
from certpca.primal.scores import column_scores
from certpca.primal.solution import Solution


@dataclass(frozen=True)
class _Settings:
    rival: float = 0.8  # a centre's variance is at least this share of the k-th largest
    crowd: int = 2  # with fewer rivals than this many times k, or than a pool holds, variances find the pool
    entries: int = 60_000_000  # of A that are read at most, about half a second's worth
    listed: int = 2_000_000  # neighbours kept in all, which limits the centres at large k
    centres: int = 400  # that compete at one price
    prices: int = 8  # each makes the best clusters a different size, from k / 2r to k
    variants: int = 4  # supports at each price; a later one may not reuse an earlier one's weakest cluster
    rounds: int = 3  # of exchanging clusters, while that gains
    others: int = 8  # clusters tried in place of each one
    pool: int = 1500  # features held densely, unless one support needs more
    swapped: int = 16  # supports that go on from TPM to swaps
    improved: int = 4  # and from there to swaps with all features
    improved_entries: int = 90_000  # fewer where their k x k blocks would pass this size


_SETTINGS = _Settings()


class Lists(NamedTuple):
    """For each centre, the positions in `problem.free` of its largest s_ij, and those, decreasing."""

    near: Indices
    scores: Floats

    @staticmethod
    def of(near: Indices, scores: Floats) -> "Lists":
        """From lists in any order."""
        order = np.argsort(-scores, axis=1)
        return Lists(np.take_along_axis(near, order, axis=1), np.take_along_axis(scores, order, axis=1))


def crowd(problem: Problem) -> int:
    """How many free features rival the chosen variances, or 0 if so few that variances tell which to take."""
    variances, places = problem.instance.diagonal[problem.free], problem.k - len(problem.forced)
    rivals = int(np.count_nonzero(variances >= _SETTINGS.rival * np.partition(variances, -places)[-places]))
    return rivals * (rivals >= _SETTINGS.crowd * problem.k)


def clustered(problem: Problem, size: int, budget: Budget) -> tuple[Solution, Indices] | None:
    """The best support of clusters, and `size` free features to search further: its own and the best lists'.

    None where a few variances stand out, or time has ended.
    """
    places, variances = problem.k - len(problem.forced), problem.instance.diagonal[problem.free]
    if not 0 < places < len(variances) or problem.r == problem.k or budget.expired:
        return None
    if (rivals := crowd(problem)) < size:
        return None
    order = np.argsort(-variances, kind="stable")
    count = max(1, min(rivals, _SETTINGS.entries // problem.instance.d, _SETTINGS.listed // places))
    centres = order[np.linspace(0, rivals - 1, affordable(problem.instance, count, budget)).astype(np.intp)]
    lists = neighbour_lists(problem, problem.free[centres], places, budget)
    best = _best(problem, cluster_supports(problem, lists), budget)
    for _ in range(_SETTINGS.rounds if problem.r > 1 else 0):
        if budget.expired:
            break
        found = _best(problem, _exchanged(problem, lists, best), budget)
        if found.value <= best.value * (1 + 1e-9):
            break
        best = found
    ranked = lists.near[np.argsort(-lists.scores.sum(axis=1), kind="stable")].ravel()
    return best, first_distinct(
        [np.setdiff1d(best.support, problem.forced), problem.free[np.append(ranked, order)]], size
    )


def neighbour_lists(problem: Problem, centres: Indices, depth: int, budget: Budget) -> Lists:
    instance, parts = problem.instance, []
    for part in np.array_split(centres, min(len(centres), 1 + len(centres) * instance.d // CHUNK)):
        rows = instance.block(part, problem.free)
        near = largest(np.abs(rows), depth)
        scores = column_scores(
            np.take_along_axis(rows, near, axis=1), instance.diagonal[part], float(instance.magnitude.max())
        )
        parts.append(Lists.of(near, scores))
        if budget.expired:
            break
    return Lists(*map(np.vstack, zip(*parts, strict=True)))


def cluster_supports(problem: Problem, lists: Lists) -> list[Indices]:
    """A few supports at each price, as positions in `problem.free`."""
    places = lists.near.shape[1]
    sizes = np.geomspace(max(1, places / (2 * problem.r)), places, _SETTINGS.prices).round().astype(np.intp)
    prices = np.unique(lists.scores[:, sizes - 1].max(axis=0))
    return [support for price in prices for support in _supports(problem, lists, price)]


def _supports(problem: Problem, lists: Lists, price: float) -> list[Indices]:
    """Take r times the cluster that adds most to those before it, then the features best explained."""
    worth = np.maximum(lists.scores - price, 0).sum(axis=1)
    rows = largest(worth, min(len(worth), _SETTINGS.centres * problem.r))
    near, scores, found = lists.near[rows], lists.scores[rows], []
    barred = np.zeros(len(problem.free), bool)
    for _ in range(_SETTINGS.variants):
        explained, taken = np.zeros(len(problem.free)), barred.copy()
        for _ in range(problem.r):
            row = (np.maximum(scores - price, 0) * ~taken[near]).sum(axis=1).argmax()
            explained[near[row]] = np.maximum(explained[near[row]], scores[row])
            members = near[row, scores[row] >= price]
            taken[members] = True
        barred[members] = True
        found.append(np.sort(largest(explained, near.shape[1])))
    return found


def _exchanged(problem: Problem, lists: Lists, best: Solution) -> list[Indices]:
    """Supports in which one cluster of `best` gives way to another of its size."""
    members, V = best.support, best.loadings.copy()
    axes = []
    for _ in range(problem.r):  # pivoting finds a row of V in each cluster, however the components mix them
        axes.append(axis := V[np.square(V).sum(axis=1).argmax()].copy())
        V -= np.outer(V @ axis, axis / (axis @ axis))
    is_free = ~np.isin(members, problem.forced)
    labels = np.abs(best.loadings @ np.transpose(axes) / np.linalg.norm(axes, axis=1)).argmax(axis=1)[is_free]
    places, found = np.searchsorted(problem.free, members[is_free]), []
    for label in np.unique(labels):
        kept, size = places[labels != label], np.count_nonzero(labels == label)
        taken = np.zeros(len(problem.free), bool)
        taken[places] = True
        near, scores = lists.near[:, :size], lists.scores[:, :size]
        rows = largest(scores.sum(axis=1), min(len(near), _SETTINGS.centres * problem.r))
        near, scores = near[rows], scores[rows]
        for _ in range(_SETTINGS.others):
            row = (scores * ~taken[near]).sum(axis=1).argmax()
            taken[near[row]] = True
            if len(support := np.union1d(kept, near[row])) == len(places):
                found.append(support)
    return [places, *found]


def _best(problem: Problem, supports: list[Indices], budget: Budget) -> Solution:
    """The best solution that TPM and swaps reach from these positions in `problem.free`."""
    chosen = problem.free[np.unique(supports, axis=0)]
    while len(chosen) > 1 and len(np.unique(chosen)) > _SETTINGS.pool:
        chosen = chosen[::2]
    pool = Pool(problem, np.unique(chosen))
    starts = pool.positions(np.hstack([np.tile(problem.forced, (len(chosen), 1)), chosen]))
    improved = int(np.clip(_SETTINGS.improved_entries // problem.k**2, 1, _SETTINGS.improved))
    batch = climb(pool, pool.fit(starts), _SETTINGS.swapped, budget).best(pool.r, improved)
    found = (improve(problem, pool.features[support], budget) for support in batch.supports)
    return max(found, key=lambda solution: solution.value)
