"""The main job: a solution, a bound on the optimum, and the proof."""

from __future__ import annotations

import io
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from certpca import primal as methods
from certpca.atomic import PathLike, check_writable
from certpca.budget import Budget, available_cores
from certpca.certificate import Writer, proven_value, relative_gap, writing
from certpca.errors import InputError, Unsaved
from certpca.instance import Instance, Problem
from certpca.instance.problem import Features, feature_indices
from certpca.instance.spectrum import leading_eigenpairs
from certpca.primal.solution import Solution
from certpca.result import Bound, Progress, Result, Status
from certpca.run import Run

MIN_GAP = 1e-9


def solve(
    instance: Instance,
    k: int,
    r: int = 1,
    *,
    gap: float = 1e-4,
    time_limit: float | None = 60,
    threads: int | None = None,
    seed: int = 0,
    include: Features = (),
    exclude: Features = (),
    primal: str = "portfolio",
    primal_options: Mapping[str, Any] | None = None,
    bound: str = "search",
    builder: str | None = None,
    solver: str | None = None,
    options: Mapping[str, Any] | None = None,
    export: PathLike | None = None,
    start: Features | None = None,
    certificate: PathLike | bool | None = None,
    progress: Callable[[Progress], None] | None = None,
) -> Result:
    """Choose k features for r shared components, and bound the best that any choice can do.

    Stops when (upper_bound - value) / |value| <= `gap`, after `time_limit` seconds (None for no limit),
    or at Ctrl-C, and returns a valid result in each case.

    `include`, `exclude` and `start` (a support to try first) list features by name or index.
    `primal` names a solution method, whose solution is then reported as it is. `bound` is "search",
    "none", or a relaxation, which `builder`, `solver`, `options` and `export` (a model file) apply to.
    `certificate` is a path to write, or True to keep the file's bytes in `result.certificate`.
    `progress` is called as the search goes, possibly from another thread.
    """
    checked_budget(gap, time_limit, threads, seed)
    problem = Problem.of(instance, k, r, include, exclude)
    if primal != "portfolio":
        methods.check_method(primal, problem.r, primal_options)
    elif primal_options:
        raise InputError("The default portfolio takes no options. Name a method with --primal.")
    compute = _bounding_method(problem, bound, builder, solver, options, export, bool(certificate))
    hint = np.array(() if start is None else feature_indices(instance, start), dtype=np.intp)
    record = Record(certificate)

    budget = checked_budget(gap, time_limit, threads, seed)  # the clock starts once the method is loaded
    done: list[Result] = []
    with keeping(done), working(budget), record.open():
        named = None
        if primal == "portfolio":
            best = methods.portfolio(problem, budget, seed)
        else:
            best = named = methods.run_method(primal, problem, budget, seed, primal_options)
        run = Run(problem, budget, best, gap, seed, record.writer, progress)
        if named and bound != "none":  # a good solution makes for a quick and tight bound
            run.offer(methods.portfolio(problem, budget, seed))
        if len(hint):
            run.offer(methods.improve(problem, methods.resize(problem, hint), budget))
        dense = dense_value(instance, problem.r, budget)
        found = compute(run)
        done.append(replace(conclude(run, named or run.best, found, dense), primal=primal, bound=bound))
        record.finish(problem, done[0])
    return replace(done[0], certificate=record.content, seconds=budget.elapsed)


def checked_budget(gap: float, time_limit: float | None, threads: int | None, seed: int) -> Budget:
    """The budget of a run that starts now, once its limits are found to make sense."""
    if not isinstance(gap, Real) or not MIN_GAP <= gap < math.inf:
        raise InputError(f"The gap must be a fraction of at least {MIN_GAP:g}, such as 1e-4, not {gap!r}.")
    if time_limit is not None and not (isinstance(time_limit, Real) and float(time_limit) >= 0):
        raise InputError(f"The time limit must be a number of seconds, at least 0, not {time_limit!r}.")
    if threads is not None and (not isinstance(threads, Integral) or threads < 1):
        raise InputError(f"The number of threads must be a whole number, at least 1, not {threads!r}.")
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"The seed must be a whole number, at least 0, not {seed!r}.")
    cores = available_cores()
    return Budget(math.inf if time_limit is None else float(time_limit), min(cores, int(threads or cores)))


@contextmanager
def working(budget: Budget) -> Iterator[None]:
    """Catch Ctrl-C, and keep BLAS to one thread: the search brings its own."""
    with budget.catching_interrupt(), threadpool_limits(1):
        yield


@contextmanager
def keeping(done: list[Any]) -> Iterator[None]:
    """Hand over the result in `done`, if there is one yet, with a failure to write its certificate."""
    try:
        yield
    except InputError as error:
        if done:
            raise Unsaved(str(error), done[0]) from error
        raise


class Record:
    """Where a run's certificate goes: to a path, to memory (True), or nowhere."""

    def __init__(self, certificate: PathLike | bool | None) -> None:
        self._target = io.BytesIO() if certificate is True else certificate or None
        self.writer: Writer | None = None

    @contextmanager
    def open(self) -> Iterator[None]:
        with nullcontext() if self._target is None else writing(self._target) as self.writer:
            yield

    def finish(self, problem: Problem, result: Result) -> None:
        if self.writer and result.upper_bound is not None:
            self.writer.finish(problem, result.support, result.loadings, result.value, result.upper_bound)

    @property
    def content(self) -> PathLike | bytes | None:
        return self._target.getvalue() if isinstance(self._target, io.BytesIO) else self._target


def _bounding_method(
    problem: Problem,
    name: str,
    builder: str | None,
    solver: str | None,
    options: Mapping[str, Any] | None,
    export: PathLike | None,
    certified: bool,
) -> Callable[[Run], Bound]:
    if name in ("search", "none"):
        if builder or solver or options or export:
            raise InputError(
                f"The bound {name!r} uses no builder, solver, model option or export. "
                "Name a relaxation with --bound, such as socip-impl."
            )
        if name == "search":
            from certpca.search import search

            return search
        if certified:
            raise InputError("With the bound 'none' there is nothing to certify.")
        return lambda run: Bound(None, "none", run.budget.expired)

    from certpca import relaxations

    if name not in relaxations.BOUNDS:
        known = ", ".join(("search", "none", *relaxations.BOUNDS))
        raise InputError(f"There is no bound named {name!r}. Use one of: {known}.")
    choice = relaxations.choose(name, builder, solver, options)
    if certified and not relaxations.is_verified(name):
        verified = ", ".join(filter(relaxations.is_verified, relaxations.BOUNDS))
        raise InputError(
            f"The bound {name!r} rests on a solver's tolerance, so it has no certificate. "
            f"These have one: search, {verified}."
        )
    relaxations.check(problem, choice, export)
    if export is not None:
        check_writable(export)
    return lambda run: relaxations.compute(run, choice, export)


def dense_value(instance: Instance, r: int, budget: Budget) -> float | None:
    """What r unrestricted components explain, unless finding out would take a real share of the budget."""
    share = budget.part(min(2.0, 0.1 * budget.remaining + 0.1))
    values = leading_eigenpairs(instance, r, share)[0]
    return None if share.expired else float(values.sum())


def conclude(run: Run, solution: Solution, found: Bound, dense: float | None) -> Result:
    """The result of a run that has ended, named as a default one."""
    problem, instance = run.problem, run.problem.instance
    value = proven_value(problem, solution.support, solution.loadings)
    upper_bound = found.upper_bound
    gap = relative_gap(value, upper_bound)
    status: Status = "time_limit" if found.timed_out else "finished"
    if gap is not None and gap <= run.gap:
        status = "optimal"
    if run.budget.interrupted:
        status = "interrupted"
    trace = float(instance.diagonal.sum())
    left = max((node.size for node in run.proof.open.values()), default=problem.k)
    last = Progress(run.budget.elapsed, value, upper_bound, gap, left, found.nodes or 0)
    return Result(
        value=value,
        gap=gap,
        status=status,
        k=problem.k,
        r=problem.r,
        support=solution.support,
        features=[instance.feature_names[i] for i in solution.support],
        loadings=solution.loadings,
        explained_variance=solution.explained_variance,
        explained_variance_ratio=(
            solution.explained_variance / trace if trace > 0 and np.all(instance.diagonal >= 0) else None
        ),
        dense_pca_ratio=min(1.0, value / dense) if dense is not None and min(value, dense) > 0 else None,
        seconds=last.seconds,
        input=instance.source,
        include=problem.include,
        exclude=problem.exclude,
        primal="portfolio",
        bound="search",
        recovery=None if instance.truth is None else methods.recovery(instance.truth, solution),
        history=[*run.history, last],
        **{key: item for key, item in vars(found).items() if key != "timed_out"},
    )
