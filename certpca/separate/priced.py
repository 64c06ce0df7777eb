"""The stages of the search at r = 1, for features with prices: screen, tighten, branch."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields, replace
from functools import partial
from typing import cast

import numpy as np

from certpca.arrays import Floats, Indices, largest
from certpca.budget import Budget, Expired
from certpca.core.node import Evaluation, Node
from certpca.core.separate.priced import PRICED_STEPS, Exhaustion, Priced, PricedBranch, exhaustion_entries
from certpca.core.steps import Bounding, Judge
from certpca.errors import Rejected
from certpca.findings import Bound
from certpca.ledger import Ledger
from certpca.primal.incumbent import Incumbent
from certpca.primal.solution import Solution, fit
from certpca.search import compact, implicit
from certpca.search.case import Case
from certpca.search.floors import try_spectral
from certpca.search.kernels.douglas_rachford import Controls
from certpca.search.settings import Settings
from certpca.search.splitting import Splitting, Start
from certpca.search.tighten import Pause, tighten
from certpca.search.tree import Search
from certpca.search.work import Advance, Waiting
from certpca.separate.kernels.priced import estimate_priced, iterate_priced
from certpca.separate.kernels.sparse_vectors import FORCED, Rules, Vectors, climb_each
from certpca.separate.settings import Sizes


class PricedCase(Case):
    """`best.value` includes the prices, and `best.cutoff` keeps its distance above that."""

    def __init__(self, judge: Judge, node: Node, best: Incumbent, settings: Settings) -> None:
        super().__init__(judge, node, best, settings)
        self.prices = cast(Priced, judge.problem).prices

    def tighten(self, step: Bounding, grace: float = 0) -> Evaluation:
        priced = cast(type[Bounding], PRICED_STEPS[step.name])
        return super().tighten(
            priced(**{item.name: getattr(step, item.name) for item in fields(step)}), grace
        )

    def branch(self, feature: int) -> tuple[Node, ...]:
        self.links.append(PricedBranch(feature, np.empty(0, np.intp)).link(self.judge, self.node))
        return self.links[-1].children

    def try_support(self, support: Indices) -> None:
        self.best = _offered(self.best, fit(self.problem.instance, support, 1), self.prices)


def _offered(best: Incumbent, solution: Solution, prices: Floats) -> Incumbent:
    value = solution.value + float(prices[solution.support].sum())
    return (
        replace(best, solution=solution, value=value, cutoff=value + best.slack)
        if value > best.value
        else best
    )


class PricedSplitting(Splitting):
    def __init__(self, case: Case, node: Node, start: Start) -> None:
        super().__init__(case, node, start)
        self._prices = cast(PricedCase, case).prices[node.features] / self.frame.unit

    def _iterate(self, controls: Controls, steps: int) -> None:
        if self._fresh:
            super()._iterate(controls, 1)
        iterate_priced(self._block, self._state, self._weights, controls, steps, self._prices)

    def _estimate(self) -> float:
        return estimate_priced(self._block, self._state, self._weights, self._t, self._terms, self._prices)

    def round(self, bound: float) -> None:
        """Climb from the support with the largest z."""
        A, fixed, k, _ = self._block
        roles, A = np.zeros((1, len(A)), np.int8), A.astype(np.float64)
        roles[0, :fixed] = FORCED
        S = np.array([largest(self._state.z + roles[0], k)], np.int64)
        x = np.linalg.eigh(A[np.ix_(S[0], S[0])])[1][None, :, -1].copy()
        counts, value = np.array([k], np.int64), np.empty(1)
        climb_each(
            A, A[:, :0].copy(), self._prices, Rules(counts, roles), Vectors(S, x, 0 * counts), counts, value
        )
        if value[0] * self.frame.unit + self.frame.shift > self._case.best.value:
            self._case.try_support(np.sort(self.node.features[S[0]]))


class PricedSearch(Search):
    """The search of a ledger's priced problem. It gives up once a support lifts the cutoff past `ceiling`."""

    def __init__(self, ledger: Ledger, settings: Settings, sizes: Sizes, priority: Floats) -> None:
        branching = replace(settings.branching, first_heuristic=sys.maxsize)  # the portfolio knows no prices
        super().__init__(ledger, settings=replace(settings, branching=branching))
        self.ceiling, self._priority, self._exhausted = math.inf, priority, sizes.exhausted
        self._threaded = ledger.judge.root.size >= sizes.threaded

    def advance(self, budget: Budget) -> Bound:
        return super().advance(budget if self._threaded else replace(budget, threads=1))

    def _gives_up(self) -> bool:
        return self.ledger.best.cutoff > self.ceiling

    def _job(self, judge: Judge, waiting: Waiting) -> Callable[[], Advance]:
        return partial(self._visit, judge, waiting, self.ledger.best)

    def _offer(self, solution: Solution) -> None:
        self.ledger.best = _offered(self.ledger.best, solution, cast(Priced, self.ledger.problem).prices)

    def _visit(self, judge: Judge, waiting: Waiting, best: Incumbent) -> Advance:
        case, halves = PricedCase(judge, waiting.node, best, self._settings), []
        with suppress(Expired):
            case.budget.check()
            waiting, feature = self._work(case, waiting)
            if feature is not None:
                halves = [Waiting(half, waiting.start, waiting.depth + 1) for half in case.branch(feature)]
        children = halves or ([] if case.closed else [replace(waiting, node=case.node)])
        return Advance(tuple(case.links), case.best.solution, tuple(children))

    def _work(self, case: PricedCase, waiting: Waiting) -> tuple[Waiting, int | None]:
        """Take the node one stage on. Returns where its work goes on, and a feature to branch on, if any."""
        settings, before = self._settings.screening, case.node.size
        if exhaustion_entries(case.problem.k, case.node) <= self._exhausted:
            _exhaust(case)
        if case.closed:
            return waiting, None
        if not case.undecided:
            case.try_support(case.node.forced)
            try_spectral(case)
            if not case.closed:
                case.close()
        elif isinstance(waiting.start, Pause):
            if pause := tighten(case, waiting.start, waiting.depth, hand_over=True, kind=PricedSplitting):
                return replace(waiting, start=pause), pause.feature
        else:
            scores = _screen(case, self._priority) if before > settings.enough else None
            if case.undecided and (scores is None or case.node.size > settings.progress * before):
                if scores is not None and case.node.size > max(
                    settings.direct, settings.per_k * case.problem.k
                ):
                    return waiting, int(case.node.free[scores[case.node.free].argmax()])
                return replace(waiting, start=Pause(Start.cold(case, case.node))), None
        return waiting, None


def _exhaust(case: PricedCase) -> None:
    """Close a small node by trying all its supports. That fails only where rounding outweighs the slack."""
    for is_second in False, True:
        if is_second:
            supports, blocks = Exhaustion.blocks(case.judge, case.node)
            case.try_support(np.sort(supports[np.linalg.eigvalsh(blocks)[:, -1].argmax()]))
        step = Exhaustion(case.best.value + case.best.slack / 64)
        with suppress(Rejected):
            case.tighten(replace(step, level=step.level + 2 * step.rounding(case.judge, case.node)))
            return


def _screen(case: PricedCase, priority: Floats) -> Floats:
    """Stage 1 on the features of highest priority. Returns the score of each of the problem's features."""
    node, fixed, k = case.node, len(case.node.forced), case.problem.k
    size = min(node.size, max(case.settings.screening.widest, 2 * k))
    inside = np.concatenate([np.arange(fixed), fixed + np.sort(largest(priority[node.free], size - fixed))])
    sample = replace(node, free=node.features[inside[fixed:]])
    step, scores = implicit.by_descent(case, sample, case.prices[sample.features])
    level = float(np.sort(scores[fixed:])[fixed - k])
    excess = max(Evaluation.of(case.problem, sample, scores, step.t).bound - case.cutoff, 0)
    step = implicit.extended(case, inside, step, scores, level - excess if level > excess else level / 2)[0]
    tolerance, every = case.settings.compacting.tolerance * min(excess, level / 2), np.zeros(len(priority))
    every[node.features] = case.tighten(compact.rounded(step, tolerance, k, case.settings.compacting)).scores
    return every
