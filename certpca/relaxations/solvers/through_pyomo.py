"""Any solver that Pyomo reaches, through Pyomo's own interface to it."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.common.log import LoggingIntercept
from pyomo.core.expr import LinearExpression
from pyomo.opt import SolutionStatus
from pyomo.solvers.plugins.solvers.cplex_direct import CPLEXDirect
from pyomo.solvers.plugins.solvers.persistent_solver import PersistentSolver

from certpca.errors import InputError
from certpca.relaxations.program import Program
from certpca.relaxations.solvers.base import Run, Solver, SolverOutcome, failure, printing_to, watched
from certpca.relaxations.solvers.dialects import dialect, family

# Local solvers of nonlinear programs, and methods that only call other solvers.
_LOCAL = re.compile(r"ipopt|conopt|^scipy\.|^path$|gjh|multistart|trustregion|^mpec_|^gdpopt|^mindtpy|^py$")
_IN_PACKAGE = {
    "cplex": "cplex_direct",
    "xpress": "xpress_persistent_v2",
}  # the plain names run other programs
# These report the solver's own dual bound. Others may put the incumbent's value in its place.
_DUAL = re.compile(r"(cplex|scip|gurobi)_(direct|persistent)|(gurobi|xpress)_\w+_v2|appsi_(highs|gurobi)")
_EXHAUSTIVE = ("cbc", "glpk")  # allowed no gap, so "optimal" means that no node is left
_PRINTED = 1e-5  # the relative precision of a bound that Pyomo has read from a log
_FAILURES = ("infeasible", "unbounded", "infeasibleOrUnbounded", "invalidProblem", "licensingProblems")
_CAPABILITIES = {"integers": "integer", "cones": "quadratic_constraint", "sos2": "sos2"}


def knows(name: str) -> bool:
    return name in pyo.SolverFactory and not name.startswith("_")


def find(name: str) -> ThroughPyomo | None:
    """The solver, if it is installed."""
    if not knows(name):
        return None
    if _LOCAL.search(name):
        raise InputError(
            f"{name} finds only local optima, or may ignore integrality, so it bounds nothing. "
            "Use a solver such as scip."
        )
    interface = _IN_PACKAGE[name] if name in _IN_PACKAGE and find_spec(name) else name
    with printing_to(None), LoggingIntercept(module="pyomo"):
        solver = pyo.SolverFactory(interface)
        return ThroughPyomo(name, interface, solver) if solver.available(exception_flag=False) else None


class ThroughPyomo(Solver):
    def __init__(self, name: str, interface: str, solver: Any) -> None:
        self._name, self._interface, self._family = name, interface, family(name)
        self._version = ".".join(map(str, solver.version() or ())) or None
        # Pyomo's newer interfaces claim every capability.
        features = ["integers"] if self._family in ("highs", "cbc") else _CAPABILITIES
        claims = getattr(solver, "has_capability", lambda _: True)
        self.takes = [feature for feature in features if claims(_CAPABILITIES[feature])]

    def version(self) -> str | None:
        return self._version

    def check(self, options: Mapping[str, Any]) -> None:
        dialect(self._name).check(self._name, options)

    def solve(self, program: Program, run: Run) -> SolverOutcome:
        model = _restated(program, run)
        with printing_to(run.log), LoggingIntercept(module="pyomo"):
            try:
                results, said = self._call(model, run)
            except Exception as error:  # each interface lets its solver's own kinds through
                if run.budget.expired:
                    return SolverOutcome(math.inf, "stopped", True)
                raise failure(self._name, " ".join(str(error).split())[:300]) from error
            status, x = str(results.solver.termination_condition), None
            if status not in (*_FAILURES, "intermediateNonInteger") and len(results.solution):
                results.solver.status = pyo.SolverStatus.ok
                results.solution(0).status = SolutionStatus.feasible
                model.solutions.load_from(results)
                x = np.array([variable.value for variable in model.x.values()], float)
                x = np.where(np.isnan(x), np.clip(0, program.lower, program.upper), x)
        if "aborted" in said:  # CPLEX took Ctrl-C from Python
            run.budget.interrupt.set()
        timed_out = status == "maxTimeLimit" or (status != "optimal" and run.budget.expired)
        bound = math.inf if status in _FAILURES else self._bound(results.problem, status)
        if not timed_out and (status in _FAILURES or (bound == math.inf and x is None)):
            raise failure(self._name, said)
        return SolverOutcome(bound, said, timed_out, x=x)

    def _call(self, model: Any, run: Run) -> tuple[Any, str]:
        """Pyomo's results, and the status to report."""
        solver, spoken = pyo.SolverFactory(self._interface), dialect(self._name)
        options = spoken.settings(run)
        if self._family == "cplex":
            options = {name.replace(".", "_"): value for name, value in options.items()}
        if self._family == "scip":  # its interface can hang past the time limit while it logs
            options = {"display/verblevel": 0} | options
        if self._family == "glpk":  # its options are flags
            options = {name: "" if on is True else on for name, on in options.items() if on is not False}
        keywords = {"options": options, "tee": bool(run.log), "load_solutions": False}
        if not spoken.seconds and run.budget.remaining < math.inf:
            keywords["timelimit"] = math.ceil(run.budget.remaining)
        if self._family == "cplex":
            keywords["warmstart"] = True
        if isinstance(solver, PersistentSolver):
            solver.set_instance(model)
        call = partial(solver.solve, model, **keywords)
        if self._interface == _IN_PACKAGE["xpress"]:
            solver.set_instance(model)
            results = watched(run.budget, call, solver.get_xpress_problem().interrupt, rearm=True)
        else:
            results = call()
        if isinstance(solver, CPLEXDirect):  # Pyomo calls most of its stops an error
            return results, solver._solver_model.solution.get_status_string()
        return results, str(results.solver.termination_condition)

    def _bound(self, reported: Any, status: str) -> float:
        """The model is minimised, so Pyomo's lower bound is the dual one, and its upper the incumbent."""
        dual, incumbent = reported.lower_bound, reported.upper_bound
        if not isinstance(dual, int | float) or not abs(dual) < 1e19:
            return math.inf
        if _DUAL.fullmatch(self._interface) or (self._interface in _EXHAUSTIVE and status == "optimal"):
            return -dual
        padded = dual - _PRINTED * (1 + abs(dual))
        is_apart = isinstance(incumbent, int | float) and dual < incumbent - _PRINTED * (1 + abs(dual))
        return -padded if is_apart else math.inf


def _restated(program: Program, run: Run) -> Any:
    """The checked and scaled program as a Pyomo model, minimised, which every interface reads right.

    One more variable, an integer that can only be 0, makes it a MIP. Without one, interfaces report no dual
    bound, or the incumbent's value, even where there are special ordered sets.
    """
    model = pyo.ConcreteModel()
    model.x, model.zero = pyo.Var(range(len(program.c))), pyo.Var(domain=pyo.Integers, bounds=(0, 0))
    x = np.fromiter(model.x.values(), object)
    numbers = (part.tolist() for part in (program.integer, program.lower, program.upper, program.start))
    for variable, whole, low, high, start in zip(x, *numbers, strict=True):
        variable.domain, variable.bounds = pyo.Integers if whole else pyo.Reals, (low, high)
        variable.set_value(None if math.isnan(start) else start, skip_validation=True)

    def linear(places: Any, coefficients: Any) -> Any:
        """With `zero` in it, a row that has no term is still given to the solver."""
        terms = [*x[places], model.zero] if not coefficients.any() else list(x[places])
        return LinearExpression(linear_coefs=[*coefficients.tolist(), 1][: len(terms)], linear_vars=terms)

    costed = np.flatnonzero(program.c)
    model.objective = pyo.Objective(expr=linear(costed, -program.c[costed]) + model.zero)
    model.rows = pyo.ConstraintList()
    for i, (low, high) in enumerate(zip(program.row_lower.tolist(), program.row_upper.tolist(), strict=True)):
        run.budget.check()
        places, coefficients = program.row(i)
        if products := program.products.get(i):
            row = (products.weights * x[products.left] * x[products.right]).sum()
            row += linear(places, coefficients) if coefficients.any() else 0
        else:
            row = linear(places, coefficients)
        if low == high:
            model.rows.add(row == low)
        if -math.inf < low < high:
            model.rows.add(row >= low)
        if low < high < math.inf:
            model.rows.add(row <= high)
    sets = [list(x[members]) for members in program.sos2]
    if sets:
        model.sets = pyo.SOSConstraint(range(len(sets)), rule=lambda _, i: sets[i], sos=2)
    return model
