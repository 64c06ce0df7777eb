"""HiGHS, through highspy. It has no cones and no lazy constraints, so tangents are added between solves.

Any other solver that lacks cones takes its place in the integer solves.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import highspy
import numpy as np
from scipy import sparse

from certpca.arrays import Floats, Indices
from certpca.budget import Budget, Expired
from certpca.errors import InputError
from certpca.relaxations.program import DROPPED, Program
from certpca.relaxations.solvers.base import Run, Solver, SolverOutcome, failure, watched
from certpca.relaxations.solvers.dialects import DIALECTS
from certpca.relaxations.solvers.tangents import Tangents

_VIOLATION = 1e-6  # the MIP feasibility tolerance: a tangent that is violated by less would change nothing
_ROOT_SHARE = 0.5  # of the time, the most that the continuous relaxation may take
_LIMITS = ("kTimeLimit", "kInterrupt")
_ENDINGS = ("kOptimal", "kIterationLimit", "kSolutionLimit", *_LIMITS)


def version() -> str:
    return highspy.Highs().version()


def solve(program: Program, run: Run) -> SolverOutcome:
    """Refine the continuous relaxation, then in turn solve the MILP and refine with its integers fixed."""
    master, budget = _Master(program, run), run.budget
    if not program.integer.any():
        point = master.refine(budget, bounds=True)
    else:
        master.refine(budget.part(_ROOT_SHARE * budget.remaining), bounds=True)
        point = master.branch_and_cut()
    timed_out = master.status in _LIMITS
    return SolverOutcome(master.bound, master.status, timed_out, master.nodes, point)


def solve_with(solver: Solver, program: Program, run: Run) -> SolverOutcome:
    """The same for a linear solver. HiGHS only finds the tangents: every bound is the other solver's."""
    master = _Guest(solver, program, run)
    master.refine(run.budget.part(_ROOT_SHARE * run.budget.remaining), bounds=False)
    if program.integer.any():  # some have no bound to give when they are stopped in their tree
        master.branch(np.empty(0, np.intp), None)
    point, last = master.branch_and_cut(), master.last
    timed_out = last.timed_out or master.status in _LIMITS
    return SolverOutcome(master.bound, last.status, timed_out, master.nodes or last.nodes, point)


class _Master:
    """The linear outer approximation. `bound` is the least dual bound of its rounds."""

    def __init__(self, program: Program, run: Run) -> None:
        self.budget, self.tolerance, self.size = run.budget, run.tolerance, len(program.c)
        self.report = run.report
        self.bound, self.status, self.nodes = np.inf, "kTimeLimit", 0
        self.tangents = Tangents(program)
        self.linear = linear = self.tangents.linear
        highs: Any = highspy.Highs()
        self.highs, self.is_mip = highs, False
        highs.HandleUserInterrupt = True
        settings = DIALECTS["highs"].settings(replace(run, tolerance=run.tolerance / 2))
        for name, value in ({"output_flag": bool(run.log), "log_to_console": False} | settings).items():
            if highs.setOptionValue(name, value) == highspy.HighsStatus.kError:
                raise InputError(f"HiGHS refuses the option {name}={value}.")
        if run.log:
            highs.setOptionValue("log_file", str(run.log))
        highs.cbMipInterrupt.subscribe(lambda event: self._note(event.data_out))
        count = len(linear.c)
        highs.addVars(count, linear.lower, linear.upper)
        highs.changeColsCost(count, np.arange(count), linear.c)
        highs.changeObjectiveSense(highspy.ObjSense.kMaximize)
        self._add(linear.A, linear.row_lower, linear.row_upper)
        self._add(self.tangents.first(), -np.inf, 0.0)

    def refine(self, budget: Budget, bounds: bool) -> Floats | None:
        """Solve the LP and add tangents until none is violated. With `bounds`, its values are bounds."""
        while self._run(budget, may_fail=not bounds) == "kOptimal":
            point = np.array(self.highs.getSolution().col_value)
            if bounds:
                self.bound = min(self.bound, self.highs.getObjectiveValue())
                self.report(self.bound, self.nodes)
            if not self._cut(point):
                return point[: self.size]
        return None

    def branch_and_cut(self) -> Floats | None:
        highs, linear = self.highs, self.linear
        whole = np.flatnonzero(linear.integer)
        best = None
        # A change to the model may have left the warm start fractional, or outside its bounds.
        values = np.clip(linear.start.round(), np.ceil(linear.lower), np.floor(linear.upper))[whole]
        while True:
            if not np.isnan(values).any():
                self._set_integers(whole, values, values, integral=False)
                point = self.refine(self.budget, bounds=False)
                # Only the other solver knows of special ordered sets, which this point may break.
                if (
                    point is not None
                    and not linear.sos2
                    and (best is None or linear.c[: self.size] @ (point - best[: self.size]) > 0)
                ):
                    best = np.array(highs.getSolution().col_value)
            if best is not None and self.bound <= linear.c @ best + self.tolerance:
                self.status = "kOptimal"
                break
            if (point := self.branch(whole, best)) is None:
                break
            self.report(self.bound, self.nodes)
            if not self._cut(point):
                best = point
                break
            values = point[whole].round()
        return None if best is None else best[: self.size]

    def branch(self, whole: Indices, best: Floats | None) -> Floats | None:
        """Solve the MILP and take its bound. Returns its optimal point, if there was time to find one."""
        highs = self.highs
        self._set_integers(whole, self.linear.lower[whole], self.linear.upper[whole], integral=True)
        if best is not None:
            highs.setSolution(len(best), np.arange(len(best)), best)
        if self._run(self.budget) is None:
            return None
        info = highs.getInfo()
        # A run that stopped before its root has a bound of 0 or an infinite one, of either sign.
        if (info.mip_node_count > 0 or self.status == "kOptimal") and np.isfinite(info.mip_dual_bound):
            self.bound, self.nodes = min(self.bound, info.mip_dual_bound), self.nodes + info.mip_node_count
        return np.array(highs.getSolution().col_value) if self.status == "kOptimal" else None

    def _note(self, state: Any) -> None:
        if state.mip_node_count > 0 and np.isfinite(state.mip_dual_bound):
            self.report(state.mip_dual_bound, self.nodes + state.mip_node_count)

    def _run(self, budget: Budget, may_fail: bool = False) -> str | None:
        """HiGHS's status, or None if there was no time to start."""
        if budget.expired:
            self.status = "kInterrupt" if budget.interrupted else "kTimeLimit"
            return None
        # The limit of an LP counts from the first run, and that of a MIP from its own start.
        self.highs.setOptionValue(
            "time_limit", budget.remaining + (0 if self.is_mip else self.highs.getRunTime())
        )
        watched(budget, self._run_with_new_threads, self.highs.cancelSolve)
        self.status = self.highs.getModelStatus().name
        if self.status not in _ENDINGS and not may_fail:
            raise failure("HiGHS", self.status)
        return self.status

    def _run_with_new_threads(self) -> None:
        highspy.Highs.resetGlobalScheduler(True)  # else a change in `threads` fails
        self.highs.run()

    def _cut(self, point: Floats) -> bool:
        rows = self.tangents.at(point, 2 * _VIOLATION)
        self._add(rows, -np.inf, 0.0)
        return rows.shape[0] > 0

    def _set_integers(self, columns: Any, lower: Floats, upper: Floats, integral: bool) -> None:
        self.is_mip = integral
        self.highs.changeColsBounds(len(columns), columns, lower, upper)
        self.highs.changeColsIntegrality(len(columns), columns, np.full(len(columns), integral, np.uint8))

    def _add(self, rows: sparse.csr_array, lower: Any, upper: Any) -> None:
        """Add rows, each widened by the most that its dropped coefficients could contribute."""
        small = rows.copy()
        small.data = np.where(np.abs(rows.data) <= DROPPED, np.abs(rows.data), 0)
        small.eliminate_zeros()
        room = small @ np.maximum(-self.linear.lower, self.linear.upper)
        added = self.highs.addRows(
            len(room), lower - room, upper + room, rows.nnz, rows.indptr[:-1], rows.indices, rows.data
        )
        if added == highspy.HighsStatus.kError:
            raise failure("HiGHS", "it refused a row")


class _Guest(_Master):
    """`last` is the other solver's latest outcome."""

    def __init__(self, solver: Solver, program: Program, run: Run) -> None:
        self.solver, self.run, self.last = solver, run, SolverOutcome(np.inf, "not started")
        super().__init__(program, Run(run.budget, run.tolerance, report=run.report))

    def branch(self, whole: Indices, best: Floats | None) -> Floats | None:
        lp, linear = self.highs.getLp(), self.linear
        entries, by_row = lp.a_matrix_, lp.a_matrix_.format_ == highspy.MatrixFormat.kRowwise
        stored = sparse.csr_array if by_row else sparse.csc_array
        milp = replace(
            linear,
            A=stored((entries.value_, entries.index_, entries.start_), (lp.num_row_, lp.num_col_)).tocsr(),
            row_lower=np.array(lp.row_lower_),
            row_upper=np.array(lp.row_upper_),
            integer=np.isin(np.arange(lp.num_col_), whole),
            start=linear.start if best is None else best,
            names=[*linear.names, *(f"square[{j}]" for j in range(self.size, lp.num_col_))],
            row_names=[
                *linear.row_names,
                *(f"tangent[{i}]" for i in range(len(linear.row_names), lp.num_row_)),
            ],
        )
        try:
            self.budget.check()
            found = self.solver.solve(milp, replace(self.run, tolerance=self.tolerance / 2))
        except Expired:
            self.status = "kTimeLimit"
            return None
        self.bound, self.nodes = min(self.bound, found.bound), self.nodes + (found.nodes or 0)
        stalled, self.last = np.all(found.x == self.last.x), found
        self.report(self.bound, self.nodes)
        return None if found.timed_out or found.bound == np.inf or stalled else found.x
