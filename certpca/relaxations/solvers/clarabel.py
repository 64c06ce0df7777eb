"""Clarabel, an interior-point method for continuous conic models. CVXPY's own call cannot be stopped."""

from __future__ import annotations

from types import SimpleNamespace

import clarabel
import numpy as np
from cvxpy.reductions.solvers.conic_solvers.clarabel_conif import dims_to_solver_cones
from scipy import sparse

from certpca.errors import InputError
from certpca.relaxations.program import ConicProgram
from certpca.relaxations.solvers.base import Run, SolverOutcome, failure
from certpca.relaxations.solvers.dialects import DIALECTS

_LIMITS = ("MaxTime", "CallbackTerminated")
_STALLED = (
    "AlmostSolved",
    "MaxIterations",
    "InsufficientProgress",
    "NumericalError",
)  # multipliers still serve


def version() -> str:
    return clarabel.__version__


def solve(program: ConicProgram, run: Run) -> SolverOutcome:
    """Clarabel's own tolerance of 1e-8 is kept, as its last digits cost only a few steps."""
    settings = clarabel.DefaultSettings()
    for name, value in ({"verbose": bool(run.log)} | DIALECTS["clarabel"].settings(run)).items():
        try:
            setattr(settings, name, value)
        except (AttributeError, OverflowError, TypeError) as error:
            raise InputError(f"Clarabel refuses the option {name}={value}: {error}.") from error
    no_quadratic = sparse.csc_array((len(program.c), len(program.c)))
    cones = dims_to_solver_cones(program.dims)
    try:
        solver = clarabel.DefaultSolver(no_quadratic, -program.c, program.A, program.b, cones, settings)
    except Exception as error:  # it raises nothing narrower for a bad setting
        raise failure("Clarabel", str(error)) from error
    solver.set_termination_callback(lambda _: run.budget.expired)
    solver.print_to_buffer()
    found = solver.solve()
    run.write(solver.get_print_buffer())
    status, z = str(found.status), np.array(found.z)
    if status not in ("Solved", *_LIMITS, *_STALLED) or not np.isfinite(z).all():
        raise failure("Clarabel", status)
    raw = SimpleNamespace(
        status="Solved" if status == "Solved" else "AlmostSolved",
        x=np.array(found.x),
        z=z,
        obj_val=found.obj_val,
        solve_time=found.solve_time,
        iterations=found.iterations,
    )
    bound = program.dual_bound(z, status == "Solved")
    return SolverOutcome(bound, status, status in _LIMITS, answer=program.source.read(raw))
