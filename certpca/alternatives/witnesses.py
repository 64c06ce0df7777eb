"""Supports near the best one: for each feature, the best that is known with it and the best without it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from certpca.alternatives.settings import SETTINGS
from certpca.arrays import Floats, Indices
from certpca.budget import Budget
from certpca.core.margin import witness_value
from certpca.core.rounding import SOLVING
from certpca.instance import Problem
from certpca.primal import Solution, improve, portfolio
from certpca.primal.scores import gains


class Witnesses:
    """Every value here is proved by the core. Supports are kept from the level `hopeful` up (see `Edge`)."""

    def __init__(self, problem: Problem) -> None:
        self.problem, d = problem, problem.instance.d
        self.values: list[float] = []
        self.top, self.top_value = problem.forced, -np.inf
        self.spare, self.spare_value = problem.forced[:0], -np.inf  # k - 1 features that any other completes
        self.reached = np.full((2, d), -np.inf)  # the best value with each feature, and without it
        self.promise = np.full(d, -np.inf)  # about the best that a swap has brought each feature in at
        self._supports: list[Indices] = []
        self._holders = np.zeros(
            (2, d), np.intp
        )  # the places of the supports that reach it; -1 for the spare
        self._tried: set[bytes] = set()
        self._explored: set[bytes] = set()
        self.aim(np.inf, np.inf)

    def aim(self, hopeful: float, sure: float) -> None:
        """Set the levels. `seen` marks the features of the hopeful supports, and `steady` those of all."""
        self._hopeful, self._sure = hopeful, sure
        self.seen = self.reached[0] >= hopeful
        self.steady = self.seen & (self.reached[1] < hopeful)

    def at(self, places: Indices) -> Indices:
        """Supports as rows, by their places in `values`."""
        return np.array([self._supports[place] for place in places], np.intp).reshape(-1, self.problem.k)

    def holding(self, features: Indices) -> Indices:
        """The places of the best supports with and without each of these features, apart from the spare."""
        return np.setdiff1d(self._holders[:, features], [-1])

    def _raise(self, value: float, holder: int, shown: np.ndarray) -> None:
        """`shown` marks the features that a support of this value has, and in its second row lacks."""
        shown &= self.reached < value
        self.reached[shown], self._holders[shown] = value, holder
        self.aim(self._hopeful, self._sure)

    def _admit(self, support: Indices) -> None:
        support = np.sort(support)
        if (key := support.tobytes()) in self._tried:
            return
        self._tried.add(key)
        if (value := witness_value(self.problem, support, SOLVING)) >= self._hopeful:
            has = np.bincount(support, minlength=self.problem.instance.d) > 0
            self._raise(value, len(self.values), np.array([has, ~has]))
            self._supports.append(support)
            self.values.append(value)
            if value > self.top_value:
                self.top, self.top_value = support, value

    def hunt(self, start: Indices, forced: Indices, barred: Indices, budget: Budget) -> None:
        """Search locally among the supports that have all of `forced` and none of `barred`."""
        self._consider(improve(self._restricted(forced, barred), start, budget), budget)

    def solve_without(self, barred: Indices, budget: Budget, seed: int) -> None:
        """The same from many starts, since the best support without a feature may be another cluster."""
        self._consider(
            portfolio(self._restricted(self.problem.forced, barred), budget, seed, SETTINGS.effort), budget
        )

    def _restricted(self, forced: Indices, barred: Indices) -> Problem:
        include, exclude = sorted(forced.tolist()), sorted({*self.problem.exclude, *barred.tolist()})
        return replace(self.problem, include=tuple(include), exclude=tuple(exclude))

    def _consider(self, found: Solution, budget: Budget) -> None:
        if found.value >= self._hopeful:
            self.explore(found.support, budget)

    def explore(self, support: Indices, budget: Budget, runners_up: int = 0) -> None:
        """Admit the support, each swap from it that would show something new, and the `runners_up` best."""
        if (key := support.tobytes() + bytes(runners_up > 0)) in self._explored:
            return
        problem, is_new = self.problem, ~self.seen
        self._admit(support)
        members, others = np.setdiff1d(support, problem.forced), np.setdiff1d(problem.free, support)
        if not len(members) or not len(others) or budget.expired:
            return
        rows, block = problem.instance.block(support, others), problem.instance.block(support, support)
        members = members[np.argsort(worth_of(block, problem.r)[np.searchsorted(support, members)])]
        is_asked = is_new[members] | (self.reached[1, members] < self._sure)
        is_asked[: SETTINGS.leaving] = True
        top, leaving = np.full(len(others), -np.inf), np.zeros(len(others), np.intp)
        for member in members[is_asked]:
            if budget.expired:
                return
            stays = support != member
            hopes = self._hopes(support[stays], block[np.ix_(stays, stays)], rows[stays], others)
            if hopes.max() > self.top_value or self._is_news(hopes.max(), self.reached[1, member]):
                self._admit(np.append(support[stays], others[hopes.argmax()]))
            leaving[hopes > top] = member
            np.maximum(top, hopes, out=top)
        self.promise[others] = np.maximum(self.promise[others], top)
        order, is_wanted = np.argsort(-top), self._is_news(top, self.reached[0, others])
        is_wanted[order[:runners_up]] = top[order[:runners_up]] >= self._hopeful
        for at in order[is_wanted[order]]:
            if budget.expired or len(self.values) * problem.k > SETTINGS.entries:
                return
            self._admit(np.append(support[support != leaving[at]], others[at]))
        self._explored.add(key)

    def _is_news(self, hoped: Floats, known: Floats) -> np.ndarray:
        return np.logical_or(*((known < level) & (level <= hoped) for level in (self._hopeful, self._sure)))

    def _hopes(self, rest: Indices, block: Floats, rows: Floats, others: Indices) -> Floats:
        """A little over the value of k - 1 features with each of the others. They may become the spare."""
        r, diagonal = self.problem.r, self.problem.instance.diagonal[others]
        if len(rest) < r:
            return block.trace() + diagonal
        values, vectors = np.linalg.eigh(block)
        values, vectors = values[::-1][:r], vectors[:, ::-1][:, :r]
        if values.sum() >= max(self._hopeful, self.spare_value):
            self._try_spare(rest)
        return values.sum() + SETTINGS.optimism * gains(values, vectors.T @ rows, diagonal)

    def _try_spare(self, rest: Indices) -> None:
        if (value := witness_value(self.problem, rest, SOLVING)) > self.spare_value:
            self.spare, self.spare_value = rest, value
            shown = np.zeros(self.reached.shape, bool)
            shown[0, self.problem.allowed] = True
            self._raise(value, -1, shown)


def worth_of(block: Floats, r: int) -> Floats:
    """About what each feature of a support adds to its value."""
    values, vectors = np.linalg.eigh(block)
    return vectors[:, -r:] ** 2 @ np.abs(values[-r:])
