"""The main job: a solution, a bound on the optimum, and the proof."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from certpca import primal as methods
from certpca.approach import Approach
from certpca.atomic import PathLike
from certpca.bounds import Request, bounding_method
from certpca.certificate import Stated, Writer, spooling
from certpca.conclusion import GRACE, certified, conclude, pca_value
from certpca.core.problem import Features, feature_indices
from certpca.core.separate.problem import Counts, problem_of
from certpca.errors import InputError, Unsaved
from certpca.findings import Progress
from certpca.instance import Instance
from certpca.ledger import Ledger
from certpca.options import Limits
from certpca.primal.solution import Solution
from certpca.process import catching_stops, one_blas_thread
from certpca.result import Result
from certpca.resume import Earlier
from certpca.rotation import Rotation, check_rotation

_WORTH_A_THREAD = 1000  # features from which ordinary PCA runs beside the solution method


def solve(
    instance: Instance,
    k: int | None = None,
    r: int | None = None,
    *,
    nonzeros: Counts | None = None,
    rotate: Rotation | None = None,
    gap: float = Limits.gap,
    time_limit: float | None = Limits.time_limit,
    threads: int | None = Limits.threads,
    seed: int = Limits.seed,
    include: Features = (),
    exclude: Features = (),
    primal: methods.Primal = "portfolio",
    primal_options: Mapping[str, Any] | None = None,
    bound: Any = "search",
    builder: str | None = None,
    solver: Any = None,
    options: Mapping[str, Any] | None = None,
    solver_options: Mapping[str, Any] | None = None,
    solver_log: PathLike | None = None,
    export: PathLike | None = None,
    start: Features | None = None,
    resume: PathLike | bytes | None = None,
    certificate: PathLike | bool | None = None,
    audited: Stated | None = None,
    progress: Callable[[Progress], None] | None = None,
) -> Result:
    """Choose k features for r components, and bound the best that any choice can do.

    It stops at `gap`, at `time_limit` or at Ctrl-C, and returns a valid result in each case.

    Parameters
    ----------
    instance
        From `load`, `Instance.from_data` or `Instance.from_matrix`.
    k
        The number of features, which all components share.
    r
        The number of components. It defaults to 1, or to the number of counts in `nonzeros`.
    nonzeros
        In place of k: how many features each component has of its own. One count is repeated r times.
    rotate
        "varimax" makes shared components easier to read. The value and the bound are unchanged.
    gap
        Stop once `(upper_bound - value) / abs(value)` is this or less.
    time_limit
        Seconds, or None for no limit.
    threads
        None is every core.
    seed
        Seeds the search for a solution, and any solver.
    include, exclude
        Features to force in or keep out: names, 0-based indices, patterns or "@list.txt". A number that is
        also another feature's name is refused: write "3" for the name, or "index:3".
    primal, primal_options
        The solution method and its settings. Other than the default, its solution is reported as it is.
        See docs/solution-methods.md and docs/plugins.md.
    bound
        "search", "none", or a relaxation, which may be your own.
    builder, solver, options, export
        For a relaxation: "pyomo" or "cvxpy", its solver, its settings, and a model file to write.
        See models/README.md.
    solver_options, solver_log
        The solver's settings, by its own names, and a file for its log.
    start
        Features to try first.
    resume
        An earlier certificate of this problem to go on from, as a path or bytes. The clock starts once it is
        checked.
    certificate
        A path to write the proof to, or True to keep its bytes in `result.certificate`.
    audited
        For `audit`, which stores the solution that it judges in the certificate.
    progress
        Called with a `Progress` as the search goes, possibly from another thread.

    Raises
    ------
    InputError
        For bad input.
    SolverError
        If an external solver fails.
    Unsaved
        If the certificate could not be written. Its `result` holds the work.
    """
    limits = Limits(gap, time_limit, threads, seed)
    problem = problem_of(instance, k, r, nonzeros, include, exclude)
    chosen = methods.chosen_method(primal, problem, primal_options)
    check_rotation(rotate, nonzeros is not None)
    if resume is not None and bound != "search":
        raise InputError(f"Only the bound 'search' can be resumed, not {bound!r}.")
    approach = Approach.of(problem, seed)
    asked = Request(bound, builder, solver, options, solver_options, solver_log, export)
    bound, method = bounding_method(approach, asked, bool(certificate))
    hint = np.array(() if start is None else feature_indices(instance, start), dtype=np.intp)
    earlier = None if resume is None else Earlier(problem, resume)
    target = None if isinstance(certificate, bool) else certificate or None

    with ExitStack() as stack:
        stack.enter_context(one_blas_thread())
        spool = stack.enter_context(spooling(target))

        def opened(solution: Solution) -> tuple[Ledger, Writer]:
            writer = Writer(spool)
            return Ledger(problem, limits, solution, writer.record if certificate else None, progress), writer

        if earlier:
            ledger, writer = opened(earlier.solution)
            earlier_bound = earlier.hand_to(ledger)
        budget = limits.budget()
        stack.enter_context(catching_stops(budget))
        pool = stack.enter_context(ThreadPoolExecutor(1))
        pca: Callable[[], float | None] = cache(partial(pca_value, problem, budget))
        if budget.threads > 1 and instance.d >= _WORTH_A_THREAD:
            pca = pool.submit(pca).result
        named = methods.run_method(chosen, problem, budget, seed, primal_options) if chosen else None
        if not earlier:
            ledger, writer = opened(named or approach.solution(budget))
        if named:
            ledger.offer(named)
        if named and bound != "none" and not earlier:  # a good solution makes for a quick and tight bound
            ledger.offer(approach.solution(budget))
        if len(hint):
            ledger.offer(approach.near(hint, None, budget))
        if audited and nonzeros is not None:
            ledger.offer(approach.near(audited.support, audited.loadings, budget))
        found = method(ledger, budget, pca())
        if earlier and earlier_bound < ledger.upper_bound:  # a tighter gap reopened more than it has closed
            ledger, writer = opened(ledger.best.solution)
            earlier.hand_to(ledger, whole=True)
            found = replace(found, upper_bound=ledger.upper_bound, nodes=ledger.node_count)
        result = conclude(ledger, budget, named or ledger.best.solution, found, pca())
        result = replace(result, primal=str(chosen or primal), bound=bound)
        shown = result.rotated(rotate, budget.with_grace(GRACE))
        try:
            result = certified(result, problem, writer, target, audited) if certificate else result
        except InputError as error:
            raise Unsaved(str(error), shown) from error
    return replace(shown, certificate=result.certificate, seconds=budget.elapsed)
