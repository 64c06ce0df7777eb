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
from certpca.core.steps import Close
from certpca.findings import Bound
from certpca.instance import Problem
from certpca.ledger import Ledger
from certpca.primal import portfolio
from certpca.search.flat import Cooled
from certpca.search.frontier import Frontier, highest_first
from certpca.search.settings import Settings
from certpca.search.splitting import Start
from certpca.search.tighten import Pause
from certpca.search.work import Advance, Opening, Waiting, work


class Search:
    """The search of a ledger's open nodes. `pca` is about the value of ordinary PCA.

    Searches for several k each take a `share` of the memory, and pass on their `whole` as the next one's
    `neighbour`.
    """

    def __init__(
        self,
        ledger: Ledger,
        pca: float | None = None,
        settings: Settings | None = None,
        share: float = 1,
        neighbour: Start | None = None,
    ) -> None:
        self.ledger, self._settings = ledger, settings or Settings()
        self.whole: Start | None = None  # stage 2's state on all the features, after its first step
        self._frontier = Frontier(int(share * self._settings.branching.memory), self._rank)
        self._visited, self._wants_whole = 0, share < 1
        origins = ledger.take_origins()
        for node in ledger.open:
            start: Opening | Cooled | Pause | None = Opening() if ledger.node_count == 1 else None
            start = Cooled.after(origins.get(node), self._settings) or start
            if neighbour and neighbour.suits(ledger.problem, self._settings.tightening):
                start = Pause(neighbour)
            self._frontier.push(Waiting(node, start, pca=pca))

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
            while (has_more := frontier and not budget.expired) or tasks:
                if not has_more or len(tasks) >= settings.ahead * max(2, budget.threads):
                    self._take(tasks.popleft()())
                    ledger.report(budget)
                elif not self._settles(waiting := frontier.pop()):
                    hand_over = self._wants_whole and self._visited < 2
                    job = partial(work, judge, waiting, ledger.best, self._settings_for(waiting), hand_over)
                    # A job that is alone runs here, since waking a thread can take as long as a small one.
                    tasks.append(pool.submit(job).result if tasks or frontier else job)
                    self._visited += not waiting.visited
                    if (
                        not waiting.visited
                        and self._visited >= settings.first_heuristic
                        and self._visited.bit_count() == 1
                    ):
                        seed = ledger.limits.seed + ledger.node_count
                        tasks.append(
                            pool.submit(_heuristic, ledger.problem, budget, seed, settings.effort).result
                        )
        return self.bound

    def _rank(self, waiting: Waiting) -> Any:
        return highest_first(waiting)

    def _settings_for(self, waiting: Waiting) -> Settings:
        return self._settings

    def _settles(self, waiting: Waiting) -> bool:
        """Finish with the node if it needs no work, and say so."""
        if is_low := waiting.node.bound <= self.ledger.best.cutoff:
            self.ledger.apply(Close().link(self.ledger.judge, waiting.node))
        return is_low

    def _take(self, advance: Advance) -> None:
        self.ledger.offer(advance.solution)
        self.ledger.apply(*advance.links)
        for child in reversed(advance.children):
            self._frontier.push(child)
            if self._wants_whole and isinstance(child.start, Pause) and child.start.bounds:
                whole = len(child.start.start.features) == len(self.ledger.problem.allowed)
                self.whole, self._wants_whole = child.start.start if whole else None, False


def _heuristic(problem: Problem, budget: Budget, seed: int, effort: int) -> Advance:
    return Advance((), portfolio(problem, budget, seed, effort))
