"""The tasks of tuning. Each fits some of the samples, and sees the others only to score them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import astuple, dataclass, field
from typing import NamedTuple, cast

import numpy as np

from certpca.approach import Approach
from certpca.arrays import Floats, Indices
from certpca.budget import Budget
from certpca.core.matrix.base import Covariance
from certpca.core.separate.problem import Separate
from certpca.instance import Instance, Problem
from certpca.likelihood import HeldOut, Training
from certpca.primal.solution import Solution
from certpca.tuning.samples import Drawn
from certpca.tuning.shortlist import Shortlist

_STARTS = 5  # of the folds' solutions, that are refitted to all the samples


class Pair(NamedTuple):
    """A point of the grid. `size` is k, or the count of each component."""

    size: int
    r: int


class Fit(NamedTuple):
    """A solution, with two numbers for each held-out sample."""

    solution: Solution
    log_likelihoods: Floats
    cross_terms: Floats


class Rivals(NamedTuple):
    """The held-out log-likelihoods of noise alone, and of ordinary PCA for each r."""

    noise: Floats
    dense: dict[int, Floats]


@dataclass(frozen=True)
class Question:
    """What is asked of every set of samples."""

    separate: bool
    include: tuple[int, ...]
    exclude: tuple[int, ...]

    def problem(self, instance: Instance, pair: Pair) -> Problem:
        if self.separate:
            return Separate(instance, 0, 0, self.include, self.exclude, nonzeros=(pair.size,) * pair.r)
        return Problem(instance, *pair, self.include, self.exclude)


class _Fold(NamedTuple):
    training: Instance
    shortlist: Shortlist
    held: HeldOut


@dataclass(frozen=True)
class Fitter:
    """What the tasks share. `folds` has the fold of each sample, and `widest` is the grid's last pair."""

    drawn: Drawn
    folds: Indices
    standardize: bool
    question: Question
    widest: Pair
    seed: int
    _latest: dict[int, _Fold] = field(default_factory=dict)  # tasks come fold by fold

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_latest": {}}

    def prepare(self, budget: Budget) -> None:
        """Load what the first fit would."""
        if self.question.separate:
            import certpca.separate.solutions  # noqa: F401

    def along(self, budget: Budget, fold: int, pairs: Sequence[Pair]) -> dict[Pair, Fit]:
        """The fits for rising sizes at one r: those that the budget allows, and at least the first."""
        training, shortlist, held = self._fold(fold, budget)
        found = shortlist.along([self.question.problem(training, pair) for pair in pairs], self.seed, budget)
        return {
            pair: Fit(solution, held.log_likelihoods(solution), held.cross_terms(solution))
            for pair, solution in zip(pairs, found, strict=False)
        }

    def rivals(self, budget: Budget, fold: int, ranks: Sequence[int]) -> Rivals:
        _, shortlist, held = self._fold(fold, budget)
        allowed, V, values = astuple(shortlist.pca)
        dense = {r: held.log_likelihoods(Solution(allowed, V[:, :r], values[:r])) for r in ranks}
        return Rivals(held.log_likelihoods(None), dense)

    def chosen_by_all(self, budget: Budget, pair: Pair, starts: Sequence[Solution]) -> Indices:
        """The features that a solve starts from, unless the folds' solutions lead to better ones."""
        problem = self._problem(np.ones(len(self.folds), bool), pair)
        approach, found = Approach.of(problem, self.seed), []
        for start in starts[:_STARTS]:
            found.append(approach.near(start.support, start.loadings, budget))
            if budget.expired:
                break
        else:
            found.append(approach.solution(budget))
        return max(found, key=lambda solution: solution.value).support

    def chosen_by(self, budget: Budget, rows: np.ndarray, pair: Pair) -> Indices:
        """The features that the samples of this mask choose by themselves."""
        problem = self._problem(rows, pair)
        return Shortlist(problem, budget).along([problem], self.seed, budget)[0].support

    def _problem(self, rows: np.ndarray, pair: Pair) -> Problem:
        self._latest.clear()
        return self.question.problem(Instance.from_data(self.drawn.split(rows)[0], self.standardize), pair)

    def _fold(self, fold: int, budget: Budget) -> _Fold:
        if fold not in self._latest:
            self._latest.clear()
            kept, held = self.drawn.split(self.folds != fold)
            training = Instance.from_data(kept, self.standardize)
            self._latest[fold] = _Fold(
                training,
                Shortlist(self.question.problem(training, self.widest), budget),
                HeldOut(held, Training.of(cast(Covariance, training.matrix))),
            )
        return self._latest[fold]
