"""Value and bound for each of several k, within one time limit."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from certpca.atomic import PathLike
from certpca.budget import Budget
from certpca.errors import InputError
from certpca.instance import Instance, Problem
from certpca.instance.problem import Features
from certpca.primal import improve, portfolio, resize
from certpca.primal.solution import Solution
from certpca.result import RESULT_FORMAT, Progress, Result
from certpca.run import Run
from certpca.solve import Record, checked_budget, conclude, dense_value, keeping, working

if TYPE_CHECKING:
    from certpca.search import Search

MAX_SIZES = 500  # each holds a search, and an open file if it is certified
_FRESH = 2.0  # the portfolio starts afresh when k has grown by this factor
_FIRST_SLICE = 0.5  # seconds; a k's slices double, so that work cut short is soon done whole


@dataclass(frozen=True, eq=False)
class PathResult:
    """One result for each k, in increasing order of k. It also iterates and indexes as that list."""

    results: list[Result]
    seconds: float

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    def __getitem__(self, position: int) -> Result:
        return self.results[position]

    def to_dict(self) -> dict[str, Any]:
        """The JSON object, in plain Python types."""
        results = [result.to_dict() for result in self.results]
        return {"format_version": RESULT_FORMAT, "seconds": self.seconds, "results": results}

    def _repr_html_(self) -> str:
        from certpca.report import notebook_html

        return notebook_html(self)


def path(
    instance: Instance,
    ks: Iterable[int],
    r: int = 1,
    *,
    gap: float = 1e-4,
    time_limit: float | None = 60,
    threads: int | None = None,
    seed: int = 0,
    include: Features = (),
    exclude: Features = (),
    certificate: PathLike | None = None,
    progress: Callable[[int, Progress], None] | None = None,
) -> PathResult:
    """Solve for each k. Neighbours share solutions, multipliers and bounds, and the widest gap gets the time.

    `certificate` is a folder, which gets k<K>.cert for each k. The other keywords are those of `solve`.
    """
    problems = _problems(instance, ks, r, include, exclude)
    checked_budget(gap, time_limit, threads, seed)
    records = _records(certificate, problems)
    import certpca.search  # noqa: F401 (its kernels load before the clock starts)

    budget = checked_budget(gap, time_limit, threads, seed)
    done: list[PathResult] = []
    with keeping(done), working(budget), ExitStack() as files:
        for record in records:
            files.enter_context(record.open())
        runs = [
            Run(problem, budget, best, gap, seed, record.writer, progress and partial(progress, problem.k))
            for problem, best, record in zip(
                problems, _solutions(problems, budget, seed), records, strict=True
            )
        ]
        dense = dense_value(instance, problems[0].r, budget)
        schedule = _Schedule(runs, budget, share_bounds=certificate is None)
        schedule.run()
        results = []
        for run, search, seconds, bound, record in zip(
            runs, schedule.searches, schedule.seconds, schedule.bounds(), records, strict=True
        ):
            result = conclude(run, run.best, replace(search.bound, upper_bound=bound), dense)
            status = (
                "optimal" if result.gap is not None and result.gap <= gap else result.status
            )  # before Ctrl-C
            results.append(replace(result, status=status, seconds=seconds, certificate=record.content))
        done.append(PathResult(results, budget.elapsed))
        for run, result, record in zip(runs, results, records, strict=True):
            record.finish(run.problem, result)
    return done[0]


def _problems(
    instance: Instance, ks: Iterable[int], r: int, include: Features, exclude: Features
) -> list[Problem]:
    listed = list(islice(ks, MAX_SIZES + 1)) if isinstance(ks, Iterable) else []
    if not 1 <= len(listed) <= MAX_SIZES:
        raise InputError(f"A path takes 1 to {MAX_SIZES} values of k, such as range(2, 41).")
    first = Problem.of(instance, listed[0], r, include, exclude)
    problems = [Problem.of(instance, k, r, first.include, first.exclude) for k in listed]
    return sorted({problem.k: problem for problem in problems}.values(), key=lambda problem: problem.k)


def _records(folder: PathLike | None, problems: list[Problem]) -> list[Record]:
    if folder is None:
        return [Record(None) for _ in problems]
    try:
        Path(folder).mkdir(exist_ok=True)
    except (OSError, TypeError) as error:
        raise InputError(f"Cannot write {folder}: a path's certificates need a folder ({error}).") from error
    return [Record(Path(folder) / f"k{problem.k}.cert") for problem in problems]


def _adapted(problem: Problem, neighbour: Solution, budget: Budget) -> Solution:
    return improve(problem, resize(problem, neighbour.support), budget)


def _solutions(problems: list[Problem], budget: Budget, seed: int) -> list[Solution]:
    """A first solution for each k: grown from the one below, and now and then from the portfolio."""
    solutions: list[Solution] = []
    fresh = 0
    for position, problem in enumerate(problems):
        solutions.append(
            _adapted(problem, solutions[-1], budget) if position else portfolio(problem, budget, seed)
        )
        if (
            position
            and not budget.expired
            and (problem.k >= _FRESH * problems[fresh].k or problem is problems[-1])
        ):
            fresh, better = position, portfolio(problem, budget, seed)
            # A better family of solutions may reach back to the smaller k.
            for below in range(position, -1, -1):
                if better.value <= solutions[below].value + 1e-12 * abs(better.value):
                    break
                solutions[below] = better
                better = _adapted(problems[below - 1], better, budget) if below else better
    return solutions


class _Schedule:
    """Gives each k a first turn, and then each turn to the k whose gap is widest."""

    def __init__(self, runs: list[Run], budget: Budget, share_bounds: bool) -> None:
        self._runs, self._budget, self._share_bounds = runs, budget, share_bounds
        self.searches: list[Search] = []
        self.seconds = [0.0] * len(runs)

    def run(self) -> None:
        from certpca.search import Search

        runs, start = self._runs, None
        for position, run in enumerate(runs):
            self.searches.append(search := Search(run, share=1 / min(len(runs), 8), neighbour=start))
            self._turn(position, min(_FIRST_SLICE, self._budget.remaining / (2 * (len(runs) - position))))
            start, search.root_start = search.root_start, None
        while not self._budget.expired:
            gaps = [
                (bound - run.value) / (abs(run.value) or 1)
                if run.proof.open and bound > run.cutoff
                else -math.inf
                for run, bound in zip(runs, self.bounds(), strict=True)
            ]
            if max(gaps) == -math.inf:
                break
            widest = gaps.index(max(gaps))
            self._turn(widest, max(_FIRST_SLICE, self.seconds[widest]))

    def bounds(self) -> list[float]:
        """Each k's bound. The optimum grows with k, so a larger k's holds too, but in another certificate."""
        bounds = [run.proof.upper_bound for run in self._runs]
        for position in range(len(bounds) - 2, -1, -1) if self._share_bounds else ():
            bounds[position] = min(bounds[position : position + 2])
        return bounds

    def _turn(self, position: int, seconds: float) -> None:
        run, began = self._runs[position], self._budget.elapsed
        before = run.best
        run.budget = run.proof.budget = self._budget.part(seconds)
        self.searches[position].advance()
        self.seconds[position] += self._budget.elapsed - began
        if run.best is not before:
            for step in -1, 1:
                other, best = position + step, run.best
                while 0 <= other < len(self._runs):
                    best = _adapted(self._runs[other].problem, best, self._budget)
                    if not self._runs[other].offer(best):
                        break
                    other += step
