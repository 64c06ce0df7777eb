"""The search for one of several k, which take turns and share the memory."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from certpca.budget import Budget
from certpca.core.steps import Judge, Link
from certpca.findings import Bound
from certpca.ledger import Ledger
from certpca.search.flat import Cooled
from certpca.search.settings import Settings
from certpca.search.splitting import Start
from certpca.search.tighten import Pause
from certpca.search.tree import Search
from certpca.search.work import Advance, Opening, Waiting, work

_DEEP = 8  # searches that are expected to have a large tree at once


def share_of(count: int) -> float:
    """Of the memory for waiting nodes, for each of so many searches."""
    return 1 / min(count, _DEEP)


class OneOfSeveral(Search):
    """Each of `count` searches passes on its `whole` as the next one's `neighbour`."""

    def __init__(self, ledger: Ledger, pca: float | None, count: int, neighbour: Start | None) -> None:
        self.whole: Start | None = None  # stage 2's state on all the features, after its first step
        self._neighbour, self._wants_whole, self._budget = neighbour, count > 1, Budget()
        self._strips = Settings.whitening.memory / count
        branching = replace(Settings.branching, memory=int(share_of(count) * Settings.branching.memory))
        super().__init__(ledger, pca, Settings(branching=branching))
        self._neighbour = None

    def advance(self, budget: Budget) -> Bound:
        self._budget = budget
        return super().advance(budget)

    def _start(self, origin: Link | None) -> Opening | Cooled | Pause | None:
        if self._neighbour and self._neighbour.suits(self.ledger.problem, self._settings.tightening):
            return Pause(self._neighbour)
        return super()._start(origin)

    def _job(self, judge: Judge, waiting: Waiting) -> Callable[[], Advance]:
        hand_over = self._wants_whole and self._visited < 2
        return partial(work, judge, waiting, self.ledger.best, self._settings, hand_over)

    def _take(self, advance: Advance) -> None:
        super()._take(replace(advance, children=tuple(map(self._lightened, advance.children))))
        for child in advance.children:
            if self._wants_whole and isinstance(child.start, Pause) and child.start.bounds:
                whole = len(child.start.start.features) == len(self.ledger.problem.allowed)
                self.whole, self._wants_whole = child.start.start if whole else None, False

    def _lightened(self, waiting: Waiting) -> Waiting:
        """Between its turns, an annealing keeps its copy of A only if every search could keep one."""
        start = waiting.start
        if self._budget.expired and isinstance(start, Cooled) and start.held > self._strips:
            return replace(waiting, start=replace(start, ground=None))
        return waiting
