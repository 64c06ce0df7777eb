"""HiGHS, through highspy. It has no cones and no lazy constraints, so tangents are added between solves."""

from __future__ import annotations

from typing import Any

import highspy
import numpy as np
from scipy import sparse

from certpca.arrays import Floats
from certpca.budget import Budget
from certpca.errors import InputError
from certpca.relaxations.program import DROPPED, Program
from certpca.relaxations.solvers.base import SolverOutcome, failure, watched
from certpca.relaxations.solvers.tangents import Tangents

_VIOLATION = 1e-6  # the MIP feasibility tolerance: a tangent that is violated by less would change nothing
_ROOT_SHARE = 0.5  # of the time, the most that the continuous relaxation may take
_LIMITS = ("kTimeLimit", "kInterrupt")


def version() -> str:
    return highspy.Highs().version()


def solve(program: Program, budget: Budget, tolerance: float) -> SolverOutcome:
    """Refine the continuous relaxation, then in turn solve the MILP and refine with its integers fixed."""
    if program.sos2:
        raise InputError("HiGHS has no SOS-II. Write the model's sets in binaries, or use scip or gurobi.")
    master = _Master(program, budget, tolerance)
    if not program.integer.any():
        point = master.refine(budget, bounds=True)
    else:
        master.refine(budget.part(_ROOT_SHARE * budget.remaining), bounds=True)
        point = master.branch_and_cut()
    timed_out = master.status in _LIMITS
    return SolverOutcome(master.bound, master.status, timed_out, master.nodes, point)


class _Master:
    """The linear outer approximation. `bound` is the least dual bound of its rounds."""

    def __init__(self, program: Program, budget: Budget, tolerance: float) -> None:
        self.budget, self.tolerance, self.size = budget, tolerance, len(program.c)
        self.bound, self.status, self.nodes = np.inf, "kTimeLimit", 0
        self.tangents = Tangents(program)
        self.linear = linear = self.tangents.linear
        highs: Any = highspy.Highs()
        self.highs, self.is_mip = highs, False
        highs.HandleUserInterrupt = True
        settings = {
            "output_flag": False,
            "threads": budget.threads,
            "mip_rel_gap": 0,
            "mip_abs_gap": tolerance / 2,
        }
        for name, value in settings.items():
            highs.setOptionValue(name, value)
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
                if point is not None and (
                    best is None or linear.c[: self.size] @ (point - best[: self.size]) > 0
                ):
                    best = np.array(highs.getSolution().col_value)
            if best is not None and self.bound <= linear.c @ best + self.tolerance:
                self.status = "kOptimal"
                break
            self._set_integers(whole, linear.lower[whole], linear.upper[whole], integral=True)
            if best is not None:
                highs.setSolution(len(best), np.arange(len(best)), best)
            if self._run(self.budget) is None:
                break
            info = highs.getInfo()
            # A run that stopped before its root has a bound of 0 or an infinite one, of either sign.
            if (info.mip_node_count > 0 or self.status == "kOptimal") and np.isfinite(info.mip_dual_bound):
                self.bound, self.nodes = (
                    min(self.bound, info.mip_dual_bound),
                    self.nodes + info.mip_node_count,
                )
            if self.status != "kOptimal":
                break
            point = np.array(highs.getSolution().col_value)
            if not self._cut(point):
                best = point
                break
            values = point[whole].round()
        return None if best is None else best[: self.size]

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
        if self.status not in ("kOptimal", *_LIMITS) and not may_fail:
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
