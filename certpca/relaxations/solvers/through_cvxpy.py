"""Any conic solver that CVXPY reaches, through CVXPY's own interface to it."""

from __future__ import annotations

import math
import signal
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from functools import partial
from importlib import import_module
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.reductions.solvers.defines import SOLVER_MAP_CONIC

from certpca.relaxations.program import ConicProgram
from certpca.relaxations.solvers.base import Run, Solver, SolverOutcome, failure, printing_to, watched
from certpca.relaxations.solvers.dialects import dialect

_RESIDUAL_SHARE = 0.01  # of the tolerance: the bound adds up many residuals
# CVXPY does not pass on a solver's own status, so these read it from the raw answer.
_STATUSES: dict[str, Callable[[Any], str]] = {
    "scs": lambda raw: raw["info"]["status"],
    "ecos": lambda raw: raw["info"]["infostring"],
    "cplex": lambda raw: raw["model"].solution.get_status_string(),
}


def interfaces() -> dict[str, Any]:
    return {name.lower(): interface for name, interface in SOLVER_MAP_CONIC.items()}


class ThroughCvxpy(Solver):
    """The bound comes from the multipliers. Only CPLEX's raw answer holds the bound of its tree."""

    def __init__(self, interface: Any) -> None:
        self._name = self.cvxpy_name = interface.name().lower()
        self._modules, self.branches = interface.REQUIRED_MODULES, self._name == "cplex"
        cones = {cone.__name__ for cone in interface.SUPPORTED_CONSTRAINTS}
        takes = {
            "integers": interface.MIP_CAPABLE,
            "cones": "SOC" in cones,
            "semidefinite": bool(cones & {"PSD", "SvecPSD"}),
        }
        self.takes = [feature for feature, taken in takes.items() if taken]

    def version(self) -> str | None:
        return getattr(import_module(self._modules[0]), "__version__", None) if self._modules else None

    def check(self, options: Mapping[str, Any]) -> None:
        dialect(self._name).check(self._name, options, from_multipliers=not self.branches)

    def solve(self, program: ConicProgram, run: Run) -> SolverOutcome:
        name, budget = self._name, run.budget
        call = partial(program.source.solve, bool(run.log), self._settings(run))
        try:
            with printing_to(run.log) if run.log or name != "scs" else nullcontext():
                raw = watched(budget, call, _interrupt) if name == "scs" else call()
            answer = program.source.read(raw)
            status = _STATUSES[name](raw) if name in _STATUSES else answer.status
        except Exception as error:  # each interface lets its solver's own kinds through
            raise failure(name, " ".join(str(error).split())[:300]) from error
        if "interrupt" in status.lower() or "aborted" in status:  # the solver took Ctrl-C from Python
            budget.interrupt.set()
        timed_out = "time limit" in status or (budget.expired and answer.status != cp.OPTIMAL)
        solved = answer.status in cp.settings.SOLUTION_PRESENT
        if not (solved or timed_out):
            raise failure(name, status)
        bound, nodes = math.inf, None
        if solved and self.branches:
            tree = raw["model"].solution
            lowest, nodes = tree.MIP.get_best_objective(), tree.progress.get_num_nodes_processed()
            bound = -lowest if abs(lowest) < 1e19 else math.inf
        elif solved and (z := program.source.multipliers(answer)) is not None:
            bound = program.dual_bound(z, answer.status == cp.OPTIMAL)
        return SolverOutcome(bound, status, timed_out, nodes, answer=answer if solved else None)

    def _settings(self, run: Run) -> dict[str, Any]:
        settings = dialect(self._name).settings(run)
        if self._name == "scs":
            accuracy = float(np.clip(_RESIDUAL_SHARE * run.tolerance, 1e-9, 1e-6))
            return {"eps_abs": accuracy, "eps_rel": accuracy} | settings
        if self._name == "cplex":
            return {"cplex_params": {name.replace("_", "."): value for name, value in settings.items()}}
        return settings


def _interrupt() -> None:
    """SCS listens to SIGINT alone. Pass a stop on as one, if it would be harmless once SCS has ended."""
    handler = signal.getsignal(signal.SIGINT)
    if handler is signal.SIG_IGN or (callable(handler) and handler is signal.getsignal(signal.SIGTERM)):
        signal.raise_signal(signal.SIGINT)
