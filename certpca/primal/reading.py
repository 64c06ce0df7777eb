"""Reading A through a few of its columns, and choosing features within a problem's constraints."""

from contextlib import suppress

import numpy as np

from certpca.arrays import Floats, Indices, largest
from certpca.budget import Budget, Expired
from certpca.instance import Instance, Problem
from certpca.primal.scores import column_scores

CHUNK = 2**21  # entries of A to hold at a time: 16 MB, and a few hundredths of a second to compute
_SHARE, _LONG = 0.3, 15.0  # of the time left, or of so many seconds, goes on a heuristic's columns
_LEAST = 8  # columns
_FEW = 32  # from data, more columns than this cost more than a product with all of A
_PAIR = 1e-10  # seconds that a sample adds to an entry of a block, with room to spare


def affordable(instance: Instance, count: int, budget: Budget) -> int:
    """How many of `count` columns to read: fewer where each takes a pass over much data."""
    cost = instance.matrix.column_cost
    return min(count, max(_LEAST, int(_seconds(budget) / cost))) if cost else count


def affordable_pool(problem: Problem, size: int, budget: Budget) -> int:
    """The same for the order of a block."""
    matrix = problem.instance.matrix
    most = np.sqrt(_seconds(budget) / (_PAIR * matrix.shape[0])) if matrix.column_cost else size
    return min(size, max(2 * problem.k, _LEAST**2, int(most)))


def _seconds(budget: Budget) -> float:
    return _SHARE * min(budget.remaining, _LONG) * budget.threads


def product(instance: Instance, support: Indices, V: Floats) -> Floats:
    """A[:, support] @ V."""
    if not instance.matrix.is_held and len(support) > _FEW:
        lifted = np.zeros((instance.d, V.shape[1]))
        lifted[support] = V
        return instance.matmul(lifted)
    step = max(1, CHUNK // instance.d)
    total = instance.columns(support[:step]) @ V[:step]
    for top in range(step, len(support), step):
        total += instance.columns(support[top : top + step]) @ V[top : top + step]
    return total


def neighbours_by_promise(
    instance: Instance,
    read: Indices,
    among: Indices,
    depth: int,
    k: int,
    budget: Budget,
    least: float = -np.inf,
) -> Indices:
    """The `depth` best features of each column that is read, the columns with the best k first.

    Reading ends with the budget, or after a column whose variance is below `least`.
    """
    step, scale = max(1, CHUNK // instance.d), float(instance.magnitude.max())
    neighbours: list[Indices] = [np.empty((0, depth), np.intp)]
    promise: list[Floats] = [np.empty(0)]
    with suppress(Expired):
        for top in range(0, len(read), step):
            rows = instance.within(budget).columns(cols := read[top : top + step]).T
            rows = rows if len(among) == instance.d else rows[:, among]
            scores = column_scores(rows, instance.diagonal[cols], scale)
            neighbours.append(largest(scores, depth).copy())
            promise.append(np.sort(np.take_along_axis(scores, neighbours[-1], axis=1))[:, -k:].sum(axis=1))
            if budget.expired or instance.diagonal[cols[-1]] < least:
                break
    return among[np.vstack(neighbours)[np.argsort(-np.concatenate(promise), kind="stable")].ravel()]


def first_distinct(lists: list[Indices], count: int) -> Indices:
    listed = np.concatenate(lists)
    return listed[np.sort(np.unique(listed, return_index=True)[1])[:count]]


def threshold(problem: Problem, scores: Floats, count: int | None = None) -> Indices:
    """The included features and the free ones of largest score, sorted: k in all, or `count`."""
    count = problem.k if count is None else count
    if not problem.include and not problem.exclude:
        return np.sort(largest(scores, count))
    chosen = problem.free[largest(scores[problem.free], count - len(problem.forced))]
    return np.sort(np.concatenate([problem.forced, chosen]))
