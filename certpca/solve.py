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
    """Choose k features for r shared components, and bound the best that any choice can do.

    With `nonzeros` in place of k, each component has its own features: as many as its count, or as one
    count that r components repeat. Each of `include` then goes to at least one of them. r defaults to the
    number of counts, or to 1. `rotate="varimax"` turns shared components within their span, to be read.

    Stops when (upper_bound - value) / |value| <= `gap`, after `time_limit` seconds (None for no limit),
    or at Ctrl-C, and returns a valid result in each case.

    `include`, `exclude` and `start` (a support to try first) list features by name or index.
    `primal` is a solution method, whose solution is then reported as it is: one of ours by name, or a
    function of your own, itself or as "module:function". `bound` is "search",
    "none", or a relaxation, which `builder`, `solver`, `options` and `export` (a model file) apply to.
    A relaxation or a solver may be your own too. The solver gets `solver_options`, by its own names, and
    `seed`, and writes to the file `solver_log`.
    `certificate` is a path to write, or True to keep the file's bytes in `result.certificate`. `audit`
    stores the solution that it judges there too, as `audited`.
    `resume` is an earlier certificate of this problem, to go on from. The clock starts once it is checked.
    `progress` is called as the search goes.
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
