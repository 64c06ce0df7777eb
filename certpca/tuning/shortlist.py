"""The solutions of a whole grid on one training set, from one reading of its covariance."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from certpca.approach import Approach, solutions_along
from certpca.arrays import Floats, Indices, largest, places_of
from certpca.budget import Budget
from certpca.core.separate.problem import Separate
from certpca.instance import Instance, Problem
from certpca.instance.spectrum import leading_eigenpairs
from certpca.primal import improve
from certpca.primal.clusters import neighbour_lists
from certpca.primal.reading import first_distinct
from certpca.primal.solution import Solution

_SIZE = 600  # features, unless k needs more: as many as the solution methods search whole
_ENTRIES = 60_000_000  # of A that are read at most, about half a second's worth
_SECONDS = 1.5  # for those, where each is a sum over many samples
_LISTED = 2_000_000  # neighbours kept in all
_RIVAL = 0.5  # past the first `_SIZE`, a centre has at least this share of the k-th largest variance
_SCALES = 4  # sizes of cluster that are looked for


class _Unaided(Approach):
    """With no search to mend a poor solution, it starts afresh more often.

    One fold that misses a group is enough to make the right pair lose.
    """

    afresh = 1.3


class Shortlist:
    """A on the features that could matter to any problem up to the `widest`, held densely."""

    def __init__(self, widest: Problem, budget: Budget) -> None:
        size = max(_SIZE, 3 * widest.k // 2)
        self._widest, self._budget = widest, budget
        self._is_whole = len(widest.free) <= size
        free = widest.free if self._is_whole else self._promising(size)
        self._features = np.union1d(widest.forced, free)
        A = widest.instance.block(self._features, self._features)
        self._unit = float(np.abs(A).max()) or 1.0
        self._part = Instance.from_matrix((A + A.T) / (2 * self._unit))

    @cached_property
    def pca(self) -> Solution:
        """Ordinary PCA on the allowed features, with the widest problem's r."""
        problem = self._widest
        values, V = leading_eigenpairs(problem.instance, problem.allowed, problem.r, self._budget)
        return Solution(problem.allowed, V, values)

    def along(self, problems: Sequence[Problem], seed: int, budget: Budget) -> list[Solution]:
        """For rising sizes at one r: those that the budget allows, and at least the first."""
        include = tuple(places_of(problems[0].forced, self._features).tolist())
        within = [replace(problem, instance=self._part, include=include, exclude=()) for problem in problems]
        approach = Approach.of if isinstance(within[0], Separate) else _Unaided
        found = _in_time(solutions_along([approach(problem, seed) for problem in within], budget), budget)
        return [self._widened(*own, budget) for own in zip(problems, found, strict=False)]

    def _widened(self, problem: Problem, solution: Solution, budget: Budget) -> Solution:
        """In the instance's own terms. Shared features then go on to swaps with all the others."""
        support = self._features[solution.support]
        if self._is_whole or isinstance(problem, Separate) or budget.expired:
            return Solution(support, solution.loadings, solution.explained_variance * self._unit)
        return improve(problem, support, budget)

    def _promising(self, size: int) -> Indices:
        """`size` free features: the largest variances, and the best clusters of several sizes."""
        problem, instance, depth = self._widest, self._widest.instance, max(self._widest.k, 2)
        variances = instance.diagonal[problem.free]
        order = np.argsort(-variances, kind="stable")
        rivals = int(np.count_nonzero(variances >= _RIVAL * variances[order[depth - 1]]))
        most = min(
            _ENTRIES // instance.d, _LISTED // depth, int(_SECONDS / max(instance.matrix.column_cost, 1e-9))
        )
        centres: Indices = order[: max(_SIZE, rivals)]
        if len(centres) > max(_SIZE, most):  # variances cannot tell which to read, but ordinary PCA may
            weights = np.abs(self.pca.loadings[places_of(problem.free, problem.allowed)])
            centres = _in_turn([order, *np.argsort(-weights.T, kind="stable")], max(_SIZE, most))
        near, scores = neighbour_lists(problem, problem.free[centres], depth, self._budget)
        widths = np.unique(np.geomspace(min(3, depth), depth, _SCALES).round().astype(np.intp))
        clusters = [_covering(near[:, :width], scores[:, :width], len(order), size) for width in widths]
        return problem.free[_in_turn([order, *clusters], size)]


def _in_turn(rankings: Sequence[Indices], count: int) -> Indices:
    """The first distinct features, when each ranking gives its next in turn."""
    turns = np.concatenate([np.arange(len(ranking)) for ranking in rankings])
    return first_distinct([np.concatenate(rankings)[np.argsort(turns, kind="stable")]], count)


def _in_time(stages: Iterator[list[Solution]], budget: Budget) -> list[Solution]:
    """The last that was finished within the budget, or else the first."""
    found = next(stages)
    while not budget.expired and (later := next(stages, None)):
        found = found if budget.expired else later
    return found


def _covering(near: Indices, scores: Floats, d: int, size: int) -> Indices:
    """About `size` features: again and again, the cluster whose features not yet taken score most."""
    rows = largest(scores.sum(axis=1), min(len(near), 2 * size))
    near, scores, taken, found = near[rows], scores[rows], np.zeros(d, bool), []
    for _ in range(1 + size // near.shape[1]):
        members = near[(scores * ~taken[near]).sum(axis=1).argmax()]
        found.append(members[~taken[members]])
        taken[members] = True
    return np.concatenate(found)
