"""The search over which features each component has. It splits on estimates, and proves when that pays."""

from __future__ import annotations

import heapq
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count
from typing import cast

from certpca import search
from certpca.budget import Budget
from certpca.core.separate.node import Assignment
from certpca.core.separate.problem import TOLERANCE, Separate
from certpca.core.steps import Close
from certpca.findings import Bound
from certpca.ledger import Ledger
from certpca.primal import portfolio
from certpca.primal.solution import Solution
from certpca.search.case import is_flat
from certpca.search.kernels.descent import descend
from certpca.separate.attempt import Attempt, Prover
from certpca.separate.pricing import Estimate
from certpca.separate.scout import Scout
from certpca.separate.settings import LIGHT, SETTINGS, WIDE, Settings
from certpca.separate.solutions import Finder


@dataclass(eq=False)
class _Open:
    node: Assignment
    estimate: Estimate
    unproved: int = 0  # splits since its bound was proved
    attempt: Attempt | None = None
    tries: int = 0  # estimates that were given up at this node
    proved: bool = False  # whether a proof has come as near to this estimate as it is worth


def load_kernels(problem: Separate) -> None:
    """Those that the searches of the inner problems load on demand."""
    if len(problem.allowed) > SETTINGS.priced.screening.enough:
        descend.load()
    search.load_kernels(problem.shared)
    search.load_kernels(replace(problem.shared, k=max(problem.nonzeros), r=1, include=()))


def _settings_for(problem: Separate) -> Settings:
    size, priced = len(problem.allowed), SETTINGS.priced
    if max(k**2 * math.comb(size, k) for k in set(problem.nonzeros)) <= SETTINGS.sizes.light:
        return LIGHT
    return WIDE if size > priced.screening.widest and is_flat(problem, priced.flatness) else SETTINGS


class SeparateSearch:
    """The search of a ledger's open nodes, highest proved bound first. `kept` says that they are recorded.

    `pca` is about the value of ordinary PCA. Searches for several problems each take a `share` of the memory.
    """

    whole = None  # it has no multipliers for a neighbour

    def __init__(
        self,
        ledger: Ledger,
        finder_for: Callable[[Budget], Finder],
        pca: float | None,
        kept: bool,
        share: float = 1,
    ) -> None:
        self._settings = settings = _settings_for(cast(Separate, ledger.problem))
        self.ledger, self._finder_for = ledger, finder_for
        self._prover, self._room = Prover(ledger, settings, kept, pca), share * settings.branching.memory
        ledger.take_origins()  # so that it keeps no more of them
        self._unseen = sorted(cast(list[Assignment], ledger.open), key=lambda node: node.bound)
        self._heap: list[tuple[float, float, int, _Open]] = []
        self._ages, self._splits, self._fresh = count(), 0, True
        self._shared: Solution | None = None
        self._has_shared, self._largest = False, max((node.size for node in self._unseen), default=0)

    @property
    def bound(self) -> Bound:
        is_open = any(node.bound > self._cutoff for node in self.ledger.open)
        return Bound(self.ledger.upper_bound, "verified", is_open, self.ledger.node_count)

    def advance(self, budget: Budget) -> Bound:
        """Lower the bound until it meets the gap or the budget ends. It may be called again."""
        ledger, heap, unseen = self.ledger, self._heap, self._unseen
        self._scout = Scout(ledger, self._finder_for(budget), self._settings)
        ledger.report(budget)
        if self._fresh and unseen and not budget.expired:
            effort, self._fresh = self._settings.branching.first_effort, False
            self._scout.look(budget.part(budget.remaining / 10), effort, ledger.best.solution)
        while (heap or unseen) and not budget.expired:
            if unseen and (not heap or unseen[-1].bound >= -heap[0][0]):
                following = [self._opened(unseen.pop(), budget)]
            else:
                item = heapq.heappop(heap)[-1]
                self._room += item.estimate.nbytes
                following = self._work(item, budget)
            for item in following:
                if self._room < 0:
                    item.estimate, item.attempt = item.estimate.thinned(), None
                self._room -= item.estimate.nbytes
                heapq.heappush(heap, (-item.node.bound, -self._hope(item), next(self._ages), item))
            ledger.report(budget)
        return self.bound

    @property
    def _cutoff(self) -> float:
        """The ledger's, unless the tolerance of the problem keeps every bound above that."""
        best, problem = self.ledger.best, self.ledger.problem
        size = problem.r * problem.k * float(problem.instance.magnitude[best.solution.support].max())
        return max(best.cutoff, best.value + self._settings.proving.blur * TOLERANCE * size)

    def _hope(self, item: _Open) -> float:
        return self._scout.hope(item.node, item.estimate)

    def _work(self, item: _Open, budget: Budget) -> list[_Open]:
        """Take the node one stage on, and return what is then open in its place."""
        ledger, node, settings, cutoff = self.ledger, item.node, self._settings, self._cutoff
        if node.bound > cutoff:
            gain = node.bound - max(self._hope(item), cutoff)
            worth = settings.proving.worth / max(1, item.unproved / settings.proving.stale)
            if gain >= worth * (node.bound - cutoff) and not item.proved:
                self._prove(item, budget)
                return [item]
            if (children := self._split(item, budget)) is not None:
                return children
            if item.tries < settings.proving.last_tries:  # only better multipliers can do more
                item.estimate = self._scout.improved(
                    node, item.estimate, settings.pricing.root_rounds, budget
                )
                item.tries, item.attempt = item.tries + 1, None
                self._prove(item, budget)
                return [item]
        ledger.apply(Close().link(ledger.judge, node))
        return []

    def _split(self, item: _Open, budget: Budget) -> list[_Open] | None:
        """The children, or None if there is nothing to decide or no room for them."""
        settings, node = self._settings.branching, item.node
        if (len(self._heap) + len(self._unseen) + 3) * (self._largest + 100) > settings.open_size:
            return None
        if (split := self._scout.split(node, item.estimate, settings.candidates, budget)) is None:
            return None
        self.ledger.apply(split.link)
        self._splits += 1
        self._largest = max([self._largest, *(child.size for child in split.link.children)])
        if self._splits.bit_count() == 1 and self._splits >= settings.first_look:
            self._scout.look(budget, settings.effort)
        children = zip(cast(list[Assignment], split.link.children), split.estimates, strict=True)
        return [_Open(child, estimate, item.unproved + 1) for child, estimate in children]

    def _opened(self, node: Assignment, budget: Budget) -> _Open:
        """A node with no parent to take an estimate from. A root gets the bounds that need no tuning."""
        scout, pricing, proving = self._scout, self._settings.pricing, self._settings.proving
        item, is_root = _Open(node, scout.first(node, 0.0)), self.ledger.node_count == 1
        if (pca := self._prover.pca) is not None and pca - self._cutoff <= proving.near_pca * abs(pca):
            self._share(item, node.bound, budget.part(proving.first_slice))
        if (
            is_root
            and scout.ground.size < len(self.ledger.problem.allowed)
            and self._hope(item) < item.node.bound
        ):
            share = budget.part(min(proving.plain_share * budget.remaining, proving.side_seconds))
            attempt = self._attempt(item, math.inf)
            self._advance(item, attempt, share)
            item.estimate = scout.knowing(item.node, item.estimate, attempt.solutions)
        if min(self._hope(item), item.node.bound) > self._cutoff:
            start, rounds = (
                scout.first(node, pricing.first_share),
                pricing.root_rounds if is_root else pricing.rounds,
            )
            tuned = scout.improved(node, start, rounds, budget.part(budget.remaining / 3))
            item.estimate = tuned if tuned.bound < item.estimate.bound else item.estimate
        share = budget.part(min(proving.shared_share * budget.remaining, proving.side_seconds))
        self._share(item, min(self._hope(item), item.node.bound), share)
        return item

    def _share(self, item: _Open, level: float, budget: Budget) -> None:
        """Try the shared problem at the root, once, if its best solution lies well below this level."""
        cutoff, ledger = self._cutoff, self.ledger
        if level <= cutoff or self._has_shared or ledger.node_count > 1 or budget.expired:
            return
        if self._shared is None:
            self._shared = portfolio(self._scout.ground.problem.shared, budget, ledger.limits.seed)
            self._scout.look(budget, 0, self._shared)
        if level - max(self._shared.value, cutoff) > self._settings.proving.worth * (level - cutoff):
            slack, self._has_shared = self._slack(self._shared.value, level), True
            self._advance(item, self._prover.sharing(item.node, self._shared.support, slack), budget)

    def _slack(self, hope: float, bound: float) -> float:
        """How far above its estimate a proof may end, at a node with this bound.

        An estimate below the cutoff may use the whole distance. Any other may use a little of its gain,
        or more where the estimates of other nodes are higher.
        """
        settings, value, cutoff = self._settings.proving, self.ledger.best.value, self._cutoff
        if hope < cutoff - settings.narrow * (cutoff - value):
            return settings.spent * (cutoff - hope)
        highest = min(-min((entry[1] for entry in self._heap), default=-hope), bound)
        own = min(settings.loose * max(bound - hope, 0), settings.loosest * (hope - value))
        return max(own, settings.behind * (highest - hope))

    def _attempt(self, item: _Open, surprise: float) -> Attempt:
        slack = self._slack(self._hope(item), item.node.bound)
        return self._prover.deflating(item.node, self._scout.ground, item.estimate, slack, surprise)

    def _advance(self, item: _Open, attempt: Attempt, budget: Budget) -> None:
        attempt.advance(budget)
        if link := attempt.link(self.ledger, item.node):
            self.ledger.apply(link)
            item.node, item.unproved = cast(Assignment, link.children[0]), 0

    def _prove(self, item: _Open, budget: Budget) -> None:
        """Give the node's attempt its next slice of time, and learn from the supports that it finds."""
        settings, before = self._settings.proving, item.node.bound
        patient = item.tries >= settings.refutations
        attempt = item.attempt or self._attempt(item, math.inf if patient else settings.surprise)
        seconds = settings.first_slice * 2**attempt.slices
        if not attempt.slices:
            seconds = min(seconds, max(budget.remaining / 2, seconds / 8))
        self._advance(item, attempt, budget.part(seconds))
        if not (ended := attempt.finished or attempt.refuted):
            self._share(item, item.node.bound, budget.part(settings.first_slice))
        item.attempt, item.proved = None if ended else attempt, attempt.finished and item.node.bound >= before
        if ended and any(part.surprise > 0 for part in attempt.parts):
            item.estimate = self._scout.knowing(item.node, item.estimate, attempt.solutions)
        if attempt.refuted:
            item.tries, item.proved = item.tries + 1, False
            item.estimate = self._scout.improved(
                item.node, item.estimate, self._settings.pricing.rounds, budget
            )
