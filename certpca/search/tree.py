"""Stage 3: hand out the open nodes, best bound first, to several threads, and give the ledger what they find.

Advances are taken in the order in which their nodes were handed out, so a search that ends before its time
limit is repeatable.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from certpca.budget import Budget
from certpca.core.steps import Close, Judge, Link
from certpca.findings import Bound
from certpca.instance import Problem
from certpca.ledger import Ledger
from certpca.primal import portfolio
from certpca.primal.solution import Solution
from certpca.search.flat import Cooled
from certpca.search.frontier import Frontier, highest_first
from certpca.search.settings import Settings
from certpca.search.tighten import Pause
from certpca.search.work import Advance, Opening, Waiting, work


class Search:
    """The search of a ledger's open nodes. `pca` is about the value of ordinary PCA."""

    def __init__(self, ledger: Ledger, pca: float | None = None, settings: Settings | None = None) -> None:
        self.ledger, self._settings = ledger, settings or Settings()
        self._frontier, self._visited = Frontier(self._settings.branching.memory, self._rank), 0
        origins = ledger.take_origins()
        for node in ledger.open:
            self._frontier.push(Waiting(node, self._start(origins.get(node)), pca=pca))

    @property
    def bound(self) -> Bound:
        return Bound(self.ledger.upper_bound, "verified", bool(self._frontier), self.ledger.node_count)

    def advance(self, budget: Budget) -> Bound:
        """Lower the bound until it meets the gap or the budget ends. It may be called again."""
        ledger, frontier, settings = self.ledger, self._frontier, self._settings.branching
        judge = ledger.judge.within(budget)
        tasks: deque[Callable[[], Advance]] = deque()
        ledger.report(budget)
        with ThreadPoolExecutor(budget.threads) as pool:
            while (has_more := frontier and not (budget.expired or self._gives_up())) or tasks:
                if not has_more or len(tasks) >= settings.ahead * max(2, budget.threads):
                    self._take(tasks.popleft()())
                    ledger.report(budget)
                elif not self._settles(waiting := frontier.pop()):
                    # A job that is alone runs here, since waking a thread can take as long as a small one.
                    job, is_alone = self._job(judge, waiting), budget.threads == 1 or not (tasks or frontier)
                    tasks.append(job if is_alone else pool.submit(job).result)
                    self._visited += not waiting.visited
                    if (
                        not waiting.visited
                        and self._visited >= settings.first_heuristic
                        and self._visited.bit_count() == 1
                    ):
                        seed = ledger.limits.seed + ledger.node_count
                        job = partial(_heuristic, ledger.problem, budget, seed, settings.effort)
                        tasks.append(job if budget.threads == 1 else pool.submit(job).result)
        return self.bound

    def _start(self, origin: Link | None) -> Opening | Cooled | Pause | None:
        """Of an open node that the search is given, from the last link that bounded it."""
        return Cooled.after(origin, self._settings) or (Opening() if self.ledger.node_count == 1 else None)

    def _gives_up(self) -> bool:
        return False

    def _rank(self, waiting: Waiting) -> Any:
        return highest_first(waiting)

    def _job(self, judge: Judge, waiting: Waiting) -> Callable[[], Advance]:
        return partial(work, judge, waiting, self.ledger.best, self._settings)

    def _settles(self, waiting: Waiting) -> bool:
        """Finish with the node if it needs no work, and say so."""
        if is_low := waiting.node.bound <= self.ledger.best.cutoff:
            self.ledger.apply(Close().link(self.ledger.judge, waiting.node))
        return is_low

    def _offer(self, solution: Solution) -> None:
        self.ledger.offer(solution)

    def _take(self, advance: Advance) -> None:
        self._offer(advance.solution)
        self.ledger.apply(*advance.links)
        for child in reversed(advance.children):
            self._frontier.push(child)


def _heuristic(problem: Problem, budget: Budget, seed: int, effort: int) -> Advance:
    return Advance((), portfolio(problem, budget, seed, effort))
