"""The best solution known, and the levels that a margin sets below it."""

from __future__ import annotations

from dataclasses import dataclass

from certpca.core.margin import cutoff_of, level_of, noise_of, tolerance_of
from certpca.core.value import proven_value
from certpca.instance import Problem
from certpca.primal.incumbent import Incumbent
from certpca.primal.solution import Solution


@dataclass(frozen=True, eq=False)
class Edge(Incumbent):
    """An incumbent whose cutoff lies below its value, by the margin `gap`."""

    noise: float

    @staticmethod
    def of(problem: Problem, gap: float, solution: Solution) -> Edge:
        value = proven_value(problem, solution.support, solution.loadings)
        return Edge(problem, gap, solution, value, cutoff_of(value, gap), noise_of(problem, value))

    @property
    def slack(self) -> float:
        """Twins may cost a quarter of this, so that a support which no bound discards is still `hopeful`."""
        return self.noise / 2

    @property
    def hopeful(self) -> float:
        """The least value of a witness, if this solution turns out to be the optimum."""
        return self.cutoff - self.noise / 4

    def tolerance(self, upper_bound: float) -> float:
        return tolerance_of(self.problem, self.value, upper_bound)

    def sure(self, upper_bound: float) -> float:
        """The same, whatever the optimum is. Some tolerance is left over, since another machine's differs."""
        return max(self.hopeful, level_of(upper_bound, self.gap, 0.99 * self.tolerance(upper_bound)))

    def slack_for(self, value: float) -> float:
        """How near to this solution a bound must come, for a hopeful value to be sure."""
        return (value - self.cutoff + 0.9 * self.noise) / 2
