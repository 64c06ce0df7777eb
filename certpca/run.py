"""The state that the methods of one solve share: the problem, the best solution and the proof."""

from __future__ import annotations

import threading
from collections.abc import Callable

from certpca.budget import Budget
from certpca.certificate import Proof, Writer, proven_value, relative_gap
from certpca.instance import Problem
from certpca.primal.solution import Solution
from certpca.result import Progress

_REPORT_EVERY = 0.02  # of the time so far, so that the history grows with its logarithm


class Run:
    """`best` is the best solution known, and `value` its proven value."""

    def __init__(
        self,
        problem: Problem,
        budget: Budget,
        best: Solution,
        gap: float = 1e-4,
        seed: int = 0,
        writer: Writer | None = None,
        progress: Callable[[Progress], None] | None = None,
    ) -> None:
        self.problem, self.budget, self.gap, self.seed = problem, budget, gap, seed
        self.proof = Proof(problem, budget, writer)
        self.best, self.value = best, proven_value(problem, best.support, best.loadings)
        self.history: list[Progress] = []
        self._progress = progress
        self._cutoff: tuple[Solution | None, float] = None, 0.0
        self._lock = threading.Lock()

    @property
    def cutoff(self) -> float:
        return self.cutoff_for(self.best)

    def cutoff_for(self, solution: Solution) -> float:
        """Given this solution, supports proved to be worth no more than the cutoff need no further look."""
        known = self._cutoff
        if known[0] is not solution:
            value = proven_value(self.problem, solution.support, solution.loadings)
            # The gap is spent a little short, so that dividing by the value cannot round past it. Where
            # the optimum is near 0, rounding alone keeps the gap open, and the search must still end.
            slack = max(0.999 * self.gap * abs(value), 8 * (solution.value - value))
            known = self._cutoff = solution, value + slack
        return known[1]

    def offer(self, solution: Solution) -> bool:
        """Keep the solution if it is better. Ties keep the earlier one, so that rounding picks no support."""
        if solution.value <= self.best.value + 1e-13 * abs(self.best.value):
            return False
        value = proven_value(self.problem, solution.support, solution.loadings)
        with self._lock:
            if better := value > self.value:
                self.best, self.value = solution, value
        return better

    def report(self, features_left: int) -> None:
        """Note the proof's state in the history and tell the caller, unless that was done a moment ago."""
        with self._lock:
            now = self.budget.elapsed
            if self.history and now < (1 + _REPORT_EVERY) * self.history[-1].seconds + 0.005:
                return
            bound = self.proof.upper_bound
            gap = relative_gap(self.value, bound)
            self.history.append(Progress(now, self.value, bound, gap, features_left, self.proof.node_count))
            if self._progress:
                self._progress(self.history[-1])
