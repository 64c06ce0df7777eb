"""Value and bound for each of several k, within one time limit."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from itertools import islice, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from certpca.approach import Approach, solutions_along
from certpca.atomic import PathLike, check_writable
from certpca.budget import Budget
from certpca.certificate import Writer, spooling
from certpca.conclusion import GRACE, certified, conclude, pca_value
from certpca.core.problem import Features
from certpca.core.replay import claimed_problem
from certpca.core.separate.problem import Separate, check_sizes, problem_of
from certpca.core.stored import MALFORMED, read_claim, reason_of
from certpca.errors import InputError, Unsaved
from certpca.findings import Progress
from certpca.instance import Instance, Problem
from certpca.ledger import Ledger
from certpca.options import Limits
from certpca.primal import Primal, chosen_method, run_method
from certpca.process import catching_stops, one_blas_thread
from certpca.result import PathResult
from certpca.rotation import Rotation, check_rotation

if TYPE_CHECKING:
    from certpca.search.several import OneOfSeveral
    from certpca.separate.tree import SeparateSearch

MAX_SIZES = 500  # each holds a search
_FIRST_SLICE = 2.0  # seconds; a k's slices double, so that work cut short is soon done whole


def path(
    instance: Instance,
    ks: Iterable[int] | None = None,
    r: int = 1,
    *,
    nonzeros: Iterable[int] | None = None,
    rotate: Rotation | None = None,
    gap: float = Limits.gap,
    time_limit: float | None = Limits.time_limit,
    threads: int | None = Limits.threads,
    seed: int = Limits.seed,
    include: Features = (),
    exclude: Features = (),
    primal: Primal = "portfolio",
    primal_options: Mapping[str, Any] | None = None,
    certificate: PathLike | bool | None = None,
    progress: Callable[[int, Progress], None] | None = None,
) -> PathResult:
    """Solve for each k. Neighbours share solutions, multipliers and bounds, and the widest gap gets the time.

    With `nonzeros` in place of `ks`, it solves for each of those counts, which all r components have.
    `certificate` is a folder, which gets k<K>.cert or nonzeros<N>.cert for each, or True to keep each in its
    result. The other keywords are those of `solve`.
    """
    problems = _problems(instance, ks, r, nonzeros, include, exclude)
    chosen = chosen_method(primal, problems[0], primal_options)
    check_rotation(rotate, nonzeros is not None)
    limits, targets = Limits(gap, time_limit, threads, seed), _targets(certificate, problems)
    approaches = [Approach.of(problem, seed) for problem in problems]
    approaches[0].load()

    budget = limits.budget()
    with catching_stops(budget), one_blas_thread(), spooling(targets[0]) as spool:
        named = [
            run_method(chosen, each, budget, seed, primal_options) if chosen else None for each in problems
        ]
        writers = [Writer(spool) for _ in problems]
        *_, solutions = solutions_along(approaches, budget)
        ledgers = [
            Ledger(
                problem,
                limits,
                solution,
                writer.record if certificate else None,
                progress and partial(progress, _size(problem)),
            )
            for problem, solution, writer in zip(problems, solutions, writers, strict=True)
        ]
        for ledger, own in zip(ledgers, named, strict=True):
            ledger.offer(own or ledger.best.solution)
        pca = pca_value(problems[0], budget)
        schedule = _Schedule(ledgers, approaches, budget, pca, share_bounds=not certificate)
        results = []
        for ledger, own, search, seconds in zip(
            ledgers, named, schedule.run(), schedule.seconds, strict=True
        ):
            result = conclude(ledger, budget, own or ledger.best.solution, search.bound, pca)
            result = replace(result, primal=str(chosen or primal))
            proved = result.gap is not None and result.gap <= gap  # before any Ctrl-C
            results.append(replace(result, status="optimal" if proved else result.status, seconds=seconds))
        grace = budget.with_grace(GRACE)
        shown = [result.rotated(rotate, grace) for result in results]
        try:
            for place, result in enumerate(results if certificate else ()):
                result = certified(result, problems[place], writers[place], targets[place])
                shown[place] = replace(shown[place], certificate=result.certificate)
        except InputError as error:
            raise Unsaved(str(error), PathResult(shown, budget.elapsed)) from error
    return PathResult(shown, budget.elapsed)


def _problems(
    instance: Instance, ks: Any, r: int, nonzeros: Any, include: Features, exclude: Features
) -> list[Problem]:
    check_sizes(ks, nonzeros)
    name, sizes = ("k", ks) if nonzeros is None else ("nonzeros", nonzeros)
    listed = list(islice(sizes, MAX_SIZES + 1)) if isinstance(sizes, Iterable) else []
    if not 1 <= len(listed) <= MAX_SIZES:
        raise InputError(f"A path takes 1 to {MAX_SIZES} values of {name}, such as range(2, 41).")
    if nonzeros is None:
        first = Problem.of(instance, listed[0], r, include, exclude)
        problems = [replace(first, k=k) for k in listed]
    else:
        own = cast(Separate, problem_of(instance, None, r, listed[:1], include, exclude))
        problems = [replace(own, nonzeros=(count,) * own.r) for count in listed]
    return sorted({_size(problem): problem for problem in problems}.values(), key=_size)


def _size(problem: Problem) -> int:
    return problem.nonzeros[0] if isinstance(problem, Separate) else problem.k


def _targets(folder: PathLike | bool | None, problems: list[Problem]) -> list[Path | None]:
    """Each k's file. A folder that would be left with another input's or problem's certificate is refused."""
    if isinstance(folder, bool | None):
        return [None for _ in problems]
    stem = "nonzeros" if isinstance(problems[0], Separate) else "k"
    try:
        Path(folder).mkdir(exist_ok=True)
        present = {file for file in Path(folder).iterdir() if re.fullmatch(rf"{stem}\d+\.cert", file.name)}
    except (OSError, TypeError) as error:
        raise InputError(f"Cannot write {folder}: a path's certificates need a folder ({error}).") from error
    targets, first = [Path(folder) / f"{stem}{_size(problem)}.cert" for problem in problems], problems[0]
    for file in sorted(present.difference(targets)):
        try:
            asked = {"r": first.r, "include": first.include, "exclude": first.exclude}
            claimed_problem(first.instance, read_claim(file), **asked)
        except MALFORMED as error:
            raise InputError(
                f"{file} would stay beside this path's certificates. {reason_of(error)} "
                "Remove it, or choose another folder."
            ) from error
    for file in present.intersection(targets):
        check_writable(file)
    return [*targets]


class _Schedule:
    """Gives each k a first turn, and then each turn to the k whose gap is widest."""

    def __init__(
        self,
        ledgers: list[Ledger],
        approaches: list[Approach],
        budget: Budget,
        pca: float | None,
        share_bounds: bool,
    ) -> None:
        self._approaches = approaches
        self._ledgers, self._budget, self._pca, self._share_bounds = ledgers, budget, pca, share_bounds
        self._searches: list[OneOfSeveral | SeparateSearch] = []
        self.seconds = [0.0] * len(ledgers)

    def run(self) -> list[OneOfSeveral | SeparateSearch]:
        ledgers, start = self._ledgers, None
        for position, ledger in enumerate(ledgers):
            search = self._approaches[position].one_of(
                len(ledgers), ledger, self._pca, not self._share_bounds, start
            )
            self._searches.append(search)
            self._turn(position, min(_FIRST_SLICE, self._budget.remaining / (2 * (len(ledgers) - position))))
            start, search.whole = search.whole, None
        while max(gaps := self._gaps()) > -math.inf and not self._budget.expired:
            widest = gaps.index(max(gaps))
            self._turn(widest, max(_FIRST_SLICE, self.seconds[widest]))
        return self._searches

    def _gaps(self) -> list[float]:
        """Of the k that are still open, once each has taken over the bound of the k above it."""
        for larger, smaller in pairwise(reversed(self._ledgers)) if self._share_bounds else ():
            smaller.adopt(larger)
        return [
            (bound - ledger.best.value) / (abs(ledger.best.value) or 1)
            if ledger.open and (bound := ledger.upper_bound) > ledger.best.cutoff
            else -math.inf
            for ledger in self._ledgers
        ]

    def _turn(self, position: int, seconds: float) -> None:
        ledger, began = self._ledgers[position], self._budget.elapsed
        before = ledger.best
        self._searches[position].advance(self._budget.part(seconds))
        self.seconds[position] += self._budget.elapsed - began
        for step in (-1, 1) if ledger.best is not before else ():
            other, best = position + step, ledger.best.solution
            while 0 <= other < len(self._ledgers):
                best = self._approaches[other].near(best.support, best.loadings, self._budget)
                if not self._ledgers[other].offer(best):
                    break
                other += step
