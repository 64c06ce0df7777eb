"""What finds solutions and what searches for bounds, for either problem."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.budget import Budget
from certpca.core.problem import Problem
from certpca.core.separate.problem import Separate
from certpca.ledger import Ledger
from certpca.primal import fit, improve, portfolio, resize
from certpca.primal.solution import Solution

if TYPE_CHECKING:
    from certpca.search import Search
    from certpca.search.several import OneOfSeveral
    from certpca.search.splitting import Start
    from certpca.separate.solutions import Finder
    from certpca.separate.tree import SeparateSearch


class Approach:
    """For components that share their features."""

    afresh = 2.0  # along a range of k, the factor of growth after which `solution` is called again

    def __init__(self, problem: Problem, seed: int) -> None:
        self.problem, self.seed = problem, seed

    @staticmethod
    def of(problem: Problem, seed: int) -> Approach:
        return (_Separately if isinstance(problem, Separate) else Approach)(problem, seed)

    def load(self) -> None:
        """Load the search's kernels, so that no solve's clock pays for that."""
        from certpca.search import load_kernels

        load_kernels(self.problem)

    def solution(self, budget: Budget) -> Solution:
        return portfolio(self.problem, budget, self.seed)

    def near(self, support: Indices, loadings: Floats | None, budget: Budget) -> Solution:
        """A good solution from any features, and perhaps loadings on them."""
        return improve(self.problem, resize(self.problem, support), budget)

    def search(self, ledger: Ledger, pca: float | None, recorded: bool) -> Search | SeparateSearch:
        from certpca.search import Search

        return Search(ledger, pca)

    def one_of(
        self, count: int, ledger: Ledger, pca: float | None, recorded: bool, neighbour: Start | None
    ) -> OneOfSeveral | SeparateSearch:
        """The search for one of `count` problems, which take turns."""
        from certpca.search.several import OneOfSeveral

        return OneOfSeveral(ledger, pca, count, neighbour)


class _Separately(Approach):
    """For a support for each component."""

    problem: Separate

    def __init__(self, problem: Problem, seed: int) -> None:
        super().__init__(problem, seed)
        self._made: Finder | None = None
        import certpca.separate.solutions  # noqa: F401 (its kernels load before any clock starts)

    def load(self) -> None:
        from certpca.separate.tree import load_kernels

        load_kernels(self.problem)

    def _finder(self, budget: Budget) -> Finder:
        from certpca.separate.settings import SETTINGS
        from certpca.separate.solutions import Finder

        self._made = self._made or Finder(self.problem, SETTINGS.solutions, self.seed, budget)
        return self._made

    def solution(self, budget: Budget) -> Solution:
        from certpca.separate.settings import SETTINGS

        (finder := self._finder(budget)).search(
            budget.part(SETTINGS.solutions.first_share * budget.remaining)
        )
        return finder.solution

    def near(self, support: Indices, loadings: Floats | None, budget: Budget) -> Solution:
        problem, finder = self.problem, self._finder(budget)
        if (allowed := np.isin(support, problem.allowed)).any():
            if loadings is None:
                support, allowed = np.sort(support[allowed]), allowed[allowed]
                loadings = fit(problem.instance, support, min(problem.r, len(support))).loadings
            finder.try_solution(support[allowed], loadings[allowed], budget)
        return finder.solution

    def search(self, ledger: Ledger, pca: float | None, recorded: bool) -> SeparateSearch:
        return self.one_of(1, ledger, pca, recorded, None)

    def one_of(
        self, count: int, ledger: Ledger, pca: float | None, recorded: bool, neighbour: Start | None
    ) -> SeparateSearch:
        from certpca.search.several import share_of
        from certpca.separate.tree import SeparateSearch

        return SeparateSearch(ledger, self._finder, pca, recorded, share_of(count))


def _adapted(approach: Approach, neighbour: Solution, budget: Budget) -> Solution:
    return approach.near(neighbour.support, neighbour.loadings, budget)


def solutions_along(approaches: list[Approach], budget: Budget) -> Iterator[list[Solution]]:
    """After each rising k, the solutions so far: each grown from the one below, or from the portfolio."""
    solutions: list[Solution] = []
    fresh = 0
    for position, approach in enumerate(approaches):
        solutions.append(_adapted(approach, solutions[-1], budget) if position else approach.solution(budget))
        if (
            position
            and not budget.expired
            and (
                approach.problem.k >= approach.afresh * approaches[fresh].problem.k
                or approach is approaches[-1]
            )
        ):
            fresh, better = position, approach.solution(budget)
            # A better family of solutions may reach back to the smaller k.
            for below in range(position, -1, -1):
                if better.value <= solutions[below].value + 1e-12 * abs(better.value):
                    break
                solutions[below] = better
                better = _adapted(approaches[below - 1], better, budget) if below else better
        yield solutions.copy()
