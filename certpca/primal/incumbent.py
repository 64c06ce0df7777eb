"""The best solution known, and the cutoff that it gives."""

from __future__ import annotations

from dataclasses import dataclass

from certpca.core.value import proven_value
from certpca.instance import Problem
from certpca.primal.solution import Solution


@dataclass(frozen=True, eq=False)
class Incumbent:
    """`value` is proved. Supports that are proved to be worth at most `cutoff` need no further look."""

    problem: Problem
    gap: float
    solution: Solution
    value: float
    cutoff: float

    @staticmethod
    def of(problem: Problem, gap: float, solution: Solution) -> Incumbent:
        value = proven_value(problem, solution.support, solution.loadings)
        # The gap is spent a little short, so that dividing by the value cannot round past it. Where the
        # optimum is near 0, rounding alone keeps the gap open.
        slack = max(0.999 * gap * abs(value), 8 * (solution.value - value))
        return Incumbent(problem, gap, solution, value, value + slack)

    @property
    def slack(self) -> float:
        return self.cutoff - self.value

    def offered(self, solution: Solution) -> Incumbent:
        """The better of the two. Ties keep this one, so that rounding picks no support."""
        if solution.value <= self.solution.value + 1e-13 * abs(self.solution.value):
            return self
        other = self.of(self.problem, self.gap, solution)
        return other if other.value > self.value else self
