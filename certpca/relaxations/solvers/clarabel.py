"""Clarabel, an interior-point method for continuous conic models."""

from __future__ import annotations

from types import SimpleNamespace

import clarabel
import numpy as np
from cvxpy.reductions.solvers.conic_solvers.clarabel_conif import dims_to_solver_cones
from scipy import sparse

from certpca.budget import Budget
from certpca.relaxations.program import ConicProgram
from certpca.relaxations.solvers.base import SolverOutcome, failure

_LIMITS = ("MaxTime", "CallbackTerminated")
_STALLED = (
    "AlmostSolved",
    "MaxIterations",
    "InsufficientProgress",
    "NumericalError",
)  # multipliers still serve


def version() -> str:
    return clarabel.__version__


def solve(program: ConicProgram, budget: Budget, tolerance: float) -> SolverOutcome:
    """Clarabel's own tolerance of 1e-8 is kept, as its last digits cost only a few steps."""
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.max_threads = False, budget.threads
    no_quadratic = sparse.csc_array((len(program.c), len(program.c)))
    cones = dims_to_solver_cones(program.dims)
    solver = clarabel.DefaultSolver(no_quadratic, -program.c, program.A, program.b, cones, settings)
    solver.set_termination_callback(lambda _: budget.expired)
    found = solver.solve()
    status, z = str(found.status), np.array(found.z)
    if status not in ("Solved", *_LIMITS, *_STALLED) or not np.isfinite(z).all():
        raise failure("Clarabel", status)
    answer = SimpleNamespace(
        status="Solved" if status == "Solved" else "AlmostSolved",
        x=np.array(found.x),
        z=program.unit * z,
        obj_val=program.unit * found.obj_val,
        solve_time=found.solve_time,
        iterations=found.iterations,
    )
    return SolverOutcome(program.dual_bound(z, status == "Solved"), status, status in _LIMITS, answer=answer)
