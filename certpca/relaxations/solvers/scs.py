"""SCS, a first-order method for continuous conic models."""

from __future__ import annotations

import io
from contextlib import redirect_stdout

import numpy as np
import scs
from cvxpy.reductions.solvers.conic_solvers.scs_conif import dims_to_solver_dict

from certpca.budget import Budget
from certpca.relaxations.program import ConicProgram
from certpca.relaxations.solvers.base import Outcome, failure

_RESIDUAL_SHARE = 0.01  # of the tolerance: the bound adds up many residuals


def version() -> str:
    return scs.__version__


def solve(program: ConicProgram, budget: Budget, tolerance: float) -> Outcome:
    accuracy = float(np.clip(_RESIDUAL_SHARE * tolerance, 1e-9, 1e-6))
    solver = scs.SCS(
        {"A": program.A, "b": program.b, "c": -program.c},
        dims_to_solver_dict(program.dims),
        verbose=False,
        eps_abs=accuracy,
        eps_rel=accuracy,
        time_limit_secs=min(max(budget.remaining, 1e-3), 1e9),
    )
    with redirect_stdout(io.StringIO()):  # it announces a failure even when not verbose
        found = solver.solve()
    status, code = found["info"]["status"], found["info"]["status_val"]
    if code == scs.SIGINT:  # SCS takes Ctrl-C from Python, and discards its iterate
        budget.interrupt.set()
    if code not in (scs.SOLVED, scs.SOLVED_INACCURATE):
        if budget.expired:
            return Outcome(np.inf, status, True)
        raise failure("SCS", status)
    bound = program.dual_bound(found["y"], code == scs.SOLVED)
    answer = found | {"y": program.unit * found["y"]}
    return Outcome(bound, status, code != scs.SOLVED and budget.expired, answer=answer)
