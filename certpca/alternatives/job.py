"""Two proofs in turn: a solve's, of the optimum, and the sorter's, of what lies within the margin."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from numbers import Real
from typing import Any, cast

import numpy as np

from certpca.alternatives.edge import Edge
from certpca.alternatives.lists import lists_of, supports_of
from certpca.alternatives.settings import SETTINGS
from certpca.approach import Approach
from certpca.atomic import PathLike
from certpca.budget import Budget
from certpca.certificate import Spool, Stated, Writer, claim_of, spooling
from certpca.conclusion import GRACE, conclude, pca_value
from certpca.core.margin import Lists, Survey
from certpca.core.problem import Features, Problem
from certpca.core.steps import Link
from certpca.errors import InputError, Unsaved
from certpca.findings import Bound, Progress
from certpca.instance import Instance
from certpca.ledger import Ledger
from certpca.options import Limits
from certpca.primal.incumbent import Incumbent
from certpca.process import catching_stops, one_blas_thread
from certpca.result import AlternativesResult
from certpca.rotation import Rotation, check_rotation

WITHIN = 0.01


def alternatives(
    instance: Instance,
    k: int | None = None,
    r: int = 1,
    *,
    within: float = WITHIN,
    nonzeros: Any = None,
    gap: float = Limits.gap,
    time_limit: float | None = Limits.time_limit,
    threads: int | None = Limits.threads,
    seed: int = Limits.seed,
    include: Features = (),
    exclude: Features = (),
    rotate: Rotation | None = None,
    certificate: PathLike | bool | None = None,
    progress: Callable[[Progress], None] | None = None,
) -> AlternativesResult:
    """Solve, and prove which features are in all, some or none of the supports near the optimum.

    A support of k features is near if it explains at least `optimum - within * abs(optimum)`. What is not
    settled after `time_limit` seconds, or at Ctrl-C, is `undecided`. The other keywords mean what they do in
    `solve`, but `nonzeros` is refused.
    """
    check_question(k, within, nonzeros)
    check_rotation(rotate, False)
    limits = Limits(gap, time_limit, threads, seed)
    problem = Problem.of(instance, cast(int, k), r, include, exclude)
    target = None if isinstance(certificate, bool) else certificate or None
    with ExitStack() as stack:
        spool = stack.enter_context(spooling(target))
        Approach(problem, seed).load()
        stack.enter_context(one_blas_thread())
        budget = limits.budget()
        stack.enter_context(catching_stops(budget))
        inquiry = _Inquiry(problem, limits, float(within), budget, spool, bool(certificate), progress)
        inquiry.run()
        result, lists = inquiry.conclusion()
        best = Stated(result.support, result.loadings, result.value)
        result = result.rotated(rotate, budget.with_grace(GRACE))
        if certificate:
            claim = claim_of(problem, best, inquiry.upper_bound) | {"alternatives": lists.as_json()}
            try:
                result = replace(result, certificate=inquiry.write(target, claim))
            except InputError as error:
                raise Unsaved(str(error), result) from error
    return replace(result, seconds=budget.elapsed)


def check_question(k: int | None, within: float, nonzeros: Any) -> None:
    if nonzeros is not None:
        raise InputError("Alternatives are proved only for components that share their features. Give k.")
    if k is None:
        raise InputError("Give k, the number of features to choose.")
    if isinstance(within, bool) or not isinstance(within, Real) or not 0 <= within < 1:
        raise InputError(f"within must be a fraction from 0 to below 1, such as 0.01 for 1%, not {within!r}.")


class _Solve:
    """A search for the optimum, and its proof."""

    def __init__(self, ledger: Ledger, writer: Writer, pca: float | None) -> None:
        from certpca.search import Search

        self.ledger, self.writer, self.search = ledger, writer, Search(ledger, pca)


class _Inquiry:
    """A later solve is one with a narrower gap, for witnesses at the very edge of the margin."""

    def __init__(
        self,
        problem: Problem,
        limits: Limits,
        within: float,
        budget: Budget,
        spool: Spool,
        recorded: bool,
        progress: Callable[[Progress], None] | None,
    ) -> None:
        from certpca.alternatives.sorter import Sorter

        self._problem, self._limits, self._budget, self._progress = problem, limits, budget, progress
        self._spool, self._recorded, self._pca = spool, recorded, pca_value(problem, budget)
        self._survey, self._writer = Survey(), Writer(spool)
        self._solves: list[_Solve] = []
        solution = Approach(problem, limits.seed).solution(budget)
        ledger = Ledger(problem, limits, solution, self._record, self._report)
        ledger.best = Edge.of(problem, within, solution)
        self._sorter = Sorter(ledger)
        self._begin_solve(limits.gap)

    @property
    def _tightest(self) -> _Solve:
        return min(self._solves, key=lambda solve: solve.ledger.upper_bound)

    @property
    def upper_bound(self) -> float:
        return self._tightest.ledger.upper_bound

    def _record(self, number: int, link: Link) -> None:
        self._survey.note(number, link)
        if self._recorded:
            self._writer.record(number, link)

    def _report(self, state: Progress) -> None:
        """The sorter's nodes, beside the bound on the optimum."""
        if self._progress:
            bounded = self._tightest.ledger.history[-1]
            self._progress(
                replace(state, value=bounded.value, upper_bound=bounded.upper_bound, gap=bounded.gap)
            )

    def _begin_solve(self, gap: float) -> None:
        problem, solution, writer = self._problem, self._sorter.edge.solution, Writer(self._spool)
        record, progress = writer.record if self._recorded else None, None if self._solves else self._progress
        ledger = Ledger(problem, self._limits, solution, record, progress)
        ledger.best = Incumbent.of(problem, gap, solution)
        ledger.report(self._budget)
        self._solves.append(_Solve(ledger, writer, self._pca))

    def run(self) -> None:
        """The two take turns, each with a share of the time left, until both have ended."""
        budget, sorter = self._budget, self._sorter
        least = SETTINGS.least_turn * budget.remaining

        def turn(share: float) -> Budget:
            return budget.part(max(share * budget.remaining, least))

        while True:
            solve = self._solves[-1]
            is_open = solve.search.advance(
                turn(SETTINGS.solving) if sorter.bound.timed_out else budget
            ).timed_out
            sorter.offer(solve.ledger.best.solution)
            sorter.upper_bound = self.upper_bound
            sorter.advance(turn(SETTINGS.sorting[not is_open]))
            solve.ledger.offer(sorter.edge.solution)
            if budget.expired or not (is_open or self._narrows() or sorter.bound.timed_out):
                return

    def _narrows(self) -> bool:
        """Begin a solve with a narrower gap, if that could make a witness sure, and say so."""
        edge, last = self._sorter.edge, self._solves[-1].ledger.best
        reached = np.append(self._sorter.witnesses.reached.min(axis=0), edge.value)
        doubtful = reached[(edge.hopeful <= reached) & (reached < edge.sure(self.upper_bound))]
        if not len(doubtful):
            return False
        gap = edge.slack_for(float(doubtful.min())) / (abs(edge.value) or np.inf)
        if narrower := Incumbent.of(self._problem, gap, edge.solution).slack < 0.9 * last.slack:
            self._begin_solve(gap)
        return narrower

    def conclusion(self) -> tuple[AlternativesResult, Lists]:
        sorter, solves, names = self._sorter, self._solves, self._problem.instance.feature_names
        edge, witnesses, sure = sorter.edge, sorter.witnesses, sorter.edge.sure(self.upper_bound)
        lists = lists_of(edge, sure, witnesses, self._survey, sorter.ledger.open)
        supports, values = supports_of(edge, sure, witnesses, lists)
        searches = [solves[-1].search.bound, sorter.bound]
        is_cut_short = any(bound.timed_out for bound in searches)
        nodes = sum(ledger.node_count for ledger in (sorter.ledger, *(solve.ledger for solve in solves)))
        found = Bound(self.upper_bound, "verified", is_cut_short, nodes)
        solved = conclude(solves[0].ledger, self._budget, edge.solution, found, self._pca)
        if len(lists.undecided) and solved.status == "optimal":
            solved = replace(solved, status="time_limit" if self._budget.expired else "finished")
        listed = {key: getattr(lists, key) for key in ("always", "sometimes", "undecided")}
        listed |= {f"{key}_features": [names[i] for i in features] for key, features in listed.items()}
        is_hopeful = witnesses.reached.min(axis=0) >= edge.hopeful
        result = AlternativesResult(
            **vars(solved),
            **listed,
            within=lists.within,
            tolerance=edge.tolerance(self.upper_bound),
            tentative=lists.undecided[is_hopeful[lists.undecided]],
            supports=supports,
            support_values=values,
        )
        return result, lists

    def write(self, target: PathLike | None, claim: dict[str, Any]) -> PathLike | bytes:
        return self._tightest.writer.write(target, claim, self._writer)
