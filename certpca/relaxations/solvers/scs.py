"""SCS, a first-order method for continuous conic models."""

from __future__ import annotations

import signal

import numpy as np
import scs
from cvxpy.reductions.solvers.conic_solvers.scs_conif import dims_to_solver_dict

from certpca.budget import Budget
from certpca.relaxations.program import ConicProgram
from certpca.relaxations.solvers.base import SolverOutcome, failure, watched

_RESIDUAL_SHARE = 0.01  # of the tolerance: the bound adds up many residuals


def version() -> str:
    return scs.__version__


def _interrupt() -> None:
    """SCS listens to SIGINT alone. Pass a stop on as one, if it would be harmless once SCS has ended."""
    handler = signal.getsignal(signal.SIGINT)
    if handler is signal.SIG_IGN or (callable(handler) and handler is signal.getsignal(signal.SIGTERM)):
        signal.raise_signal(signal.SIGINT)


def solve(program: ConicProgram, budget: Budget, tolerance: float) -> SolverOutcome:
    accuracy = float(np.clip(_RESIDUAL_SHARE * tolerance, 1e-9, 1e-6))
    solver = scs.SCS(
        {"A": program.A, "b": program.b, "c": -program.c},
        dims_to_solver_dict(program.dims),
        verbose=False,
        eps_abs=accuracy,
        eps_rel=accuracy,
        time_limit_secs=min(max(budget.remaining, 1e-3), 1e9),
    )
    found = watched(budget, solver.solve, _interrupt)
    status, code = found["info"]["status"], found["info"]["status_val"]
    if code == scs.SIGINT:  # SCS takes Ctrl-C from Python, and discards its iterate
        budget.interrupt.set()
    if code not in (scs.SOLVED, scs.SOLVED_INACCURATE):
        if budget.expired:
            return SolverOutcome(np.inf, status, True)
        raise failure("SCS", status)
    bound = program.dual_bound(found["y"], code == scs.SOLVED)
    answer = found | {"y": program.unit * found["y"]}
    return SolverOutcome(bound, status, code != scs.SOLVED and budget.expired, answer=answer)
