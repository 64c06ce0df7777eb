"""Solving a built model, again and again while its formulation has a cut."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from certpca.budget import Budget, Expired
from certpca.errors import InputError
from certpca.findings import Bound
from certpca.relaxations.choice import Choice
from certpca.relaxations.limits import MARGIN
from certpca.relaxations.solvers.base import Run, SolverOutcome


def solve_in_rounds(b: Any, choice: Choice, run: Run, cut: Callable[[], bool], whole: bool) -> Bound:
    """The least bound of the rounds. Here the tolerance and the reports of `run` are in the units of A."""
    b.budget = budget = run.budget
    bound, status, nodes, seconds = math.inf, "not started", None, 0.0

    def report(program: Any, found: float, more: int) -> None:
        run.report(_in_units(program, found), (nodes or 0) + more)

    try:
        while True:
            budget.check()
            name = choice.engine.cvxpy_name
            program = b.conic_program(name, whole, choice.engine.branches) if name else b.program(whole)
            budget.check()
            began, tolerance = time.perf_counter(), max(run.tolerance / program.unit, MARGIN)
            outcome = _solve(
                choice, program, replace(run, tolerance=tolerance, report=partial(report, program))
            )
            seconds += time.perf_counter() - began
            status, timed_out = outcome.status, outcome.timed_out
            nodes = nodes if outcome.nodes is None else (nodes or 0) + outcome.nodes
            bound = min(bound, _in_units(program, outcome.bound))
            if outcome.answer is not None:
                b.load_conic(outcome.answer)
            if outcome.x is not None:
                b.load(outcome.x)
            b.budget = Budget()  # a cut is added whole
            if timed_out or (outcome.x is None and outcome.answer is None) or not cut():
                break
            b.budget = budget
            run.report(bound, nodes or 0)
    except Expired:
        timed_out = True
    return Bound(bound, "solver", timed_out, nodes, native_status=status, solve_seconds=seconds)


def _in_units(program: Any, bound: float) -> float:
    return float(program.unit * (bound + MARGIN * (1 + abs(bound))) + program.offset)


def _solve(choice: Choice, program: Any, run: Run) -> SolverOutcome:
    """Refuse what the solver would ignore, as a changed model may hold more than its kind says."""
    solver = choice.engine
    if solver.cvxpy_name:  # CVXPY has done so
        return solver.solve(program, run)
    if program.sos2 and "sos2" not in solver.takes:
        raise InputError(f"{choice.solver} has no SOS-II. Write the model's sets in binaries, or use scip.")
    if program.integer.any() and "integers" not in solver.takes:
        raise InputError(f"{choice.solver} would ignore integrality. Use a solver such as scip.")
    if program.products and "cones" not in solver.takes:
        from certpca.relaxations.solvers.highs import solve_with

        return solve_with(solver, program, run)
    return solver.solve(program, run)
