"""A relaxation as a native Pyomo or CVXPY model, which can be changed, exported and solved."""

from __future__ import annotations

import math
import time
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from certpca.atomic import PathLike, replacing
from certpca.budget import Budget, Expired, available_cores
from certpca.core.problem import Features
from certpca.core.value import proven_value
from certpca.errors import InputError, SolverError
from certpca.findings import Bound
from certpca.instance import Instance, Problem
from certpca.ledger import Ledger
from certpca.options import Limits
from certpca.primal import portfolio
from certpca.process import catching_stops
from certpca.relaxations.choice import BOUNDS, RELAXATIONS, Choice, choose, is_verified, uses_solver
from certpca.relaxations.formulations.base import Formulation
from certpca.relaxations.formulations.diagonal import diagonal_bound
from certpca.relaxations.limits import MARGIN, check_size

_FORMULATIONS = {
    "sdp": "semidefinite:Sdp",
    "socp": "socip:Socp",
    "socip": "socip:Socip",
    "sdcip": "socip:Sdcip",
    "socip-impl": "socip:SocipImpl",
    "projector-sdp": "semidefinite:ProjectorSdp",
}
_BUILDERS = {"pyomo": "pyomo:PyomoBuilder", "cvxpy": "cvxpy:CvxpyBuilder"}
_CONIC_SOLVERS = ("clarabel", "scs")


def check(problem: Problem, choice: Choice, export: PathLike | None = None) -> None:
    """Raise `InputError` at once if the model is too large, or cannot be exported as asked."""
    check_size(problem, choice)
    if export is not None:
        _check_export(choice, export)


def compute(ledger: Ledger, budget: Budget, choice: Choice, export: PathLike | None = None) -> Bound:
    """The relaxation's own bound for a solve, within its budget. `export` is a model file to write first."""
    check(ledger.problem, choice, export)
    if not uses_solver(choice.name):
        return diagonal_bound(ledger, budget)
    # A file that was asked for is written whatever the time limit.
    model = Model(ledger, choice, replace(budget, seconds=math.inf) if export else budget)
    if export is not None and model._is_built:
        model._write(export, changed=False)
    return model._bound(choice, budget, ledger.limits.gap, changed=False)


def build(
    instance: Instance,
    k: int,
    r: int = 1,
    name: str = "socip-impl",
    *,
    builder: str | None = None,
    solver: str | None = None,
    include: Features = (),
    exclude: Features = (),
    symmetric: bool = False,
    **options: Any,
) -> Model:
    """The relaxation `name` as a native model, warm-started from the default solution method.

    `options` are encoding, N, top and without. `solver` is the default of `Model.solve`, and decides the
    default encoding. The cuts that break symmetry apply only while the model is unchanged, unless `symmetric`
    promises that the changes will hold however the columns of V are ordered and signed.
    """
    choice = choose(name, builder, solver, options)
    if not isinstance(symmetric, bool):
        raise InputError(f"symmetric must be True or False, not {symmetric!r}.")
    if not uses_solver(name):
        raise InputError(
            f"{name} is a formula. These have a model: {', '.join(filter(uses_solver, BOUNDS))}."
        )
    problem = Problem.of(instance, k, r, include, exclude)
    check(problem, choice)
    model = Model(Ledger(problem, Limits(), portfolio(problem, Budget(), 0)), choice, Budget())
    if not symmetric:
        model._builder.set_aside(model._formulation.symmetry_cuts)
    model._mark_unchanged()
    return model


class Model:
    """Made by `build`. Row i of its variables is the feature `features[i]`; `start` is the warm start."""

    def __init__(self, ledger: Ledger, choice: Choice, budget: Budget) -> None:
        self.choice, self.start, self.features = choice, ledger.best.solution, ledger.judge.root.features
        self._builder = _load("builders", _BUILDERS[str(choice.builder)])(choice.name, budget)
        began = time.perf_counter()
        self._formulation: Formulation = _load("formulations", _FORMULATIONS[choice.name])(
            ledger, **choice.options
        )
        try:
            self._formulation.write(self._builder, self.start)
            self._is_built = True
        except Expired:
            self._is_built = False
        self._build_seconds = time.perf_counter() - began
        self._original: Any = None

    @property
    def native(self) -> Any:
        """The `ConcreteModel` or `Problem`. Change the first in place; assign a new one for the second."""
        return self._builder.native

    @native.setter
    def native(self, model: Any) -> None:
        if self.choice.builder == "pyomo":
            raise InputError("A Pyomo model is changed in place, not replaced.")
        if not isinstance(model, type(self.native)):
            raise InputError(f"The native model must be a CVXPY Problem, not {type(model).__name__}.")
        self._builder.native = model

    @property
    def variables(self) -> dict[str, Any]:
        """By name: CVXPY variables, or NumPy arrays of Pyomo variables."""
        return self._builder.variables

    def add(self, *constraints: Any) -> None:
        """Add constraints written in the builder's own terms."""
        for constraint in constraints:
            self._builder.add(constraint)

    def export(self, path: PathLike) -> None:
        """Write the model as it is now, as an .lp or .mps file."""
        _check_export(self.choice, path)
        self._write(path, self._is_changed())

    def solve(
        self,
        solver: str | None = None,
        time_limit: float | None = Limits.time_limit,
        gap: float = Limits.gap,
        threads: int | None = None,
    ) -> Bound:
        """The solver's dual bound on the native objective. The variables take its best point, if it has one.

        An unchanged model gives a bound on the optimum of sparse PCA, as `certpca.solve` does. A changed one
        gives a bound over the solutions on at most k features that satisfy the changes: `proof` is "solver",
        nothing is checked against a feasible value, and there may be no bound at a limit.
        """
        seconds, cores = math.inf if time_limit is None else time_limit, available_cores()
        if not (seconds >= 0 and gap >= 0 and (threads is None or threads >= 1)):
            raise InputError("The time limit and the gap must be at least 0, and threads at least 1.")
        choice = choose(
            self.choice.name, self.choice.builder, solver or self.choice.solver, self.choice.options
        )
        check(self._formulation.ledger.problem, choice)
        changed = self._is_changed()
        budget = Budget(seconds, min(threads or cores, cores))
        try:
            with catching_stops(budget):
                return self._bound(choice, budget, gap, changed)
        finally:
            if not changed:
                self._mark_unchanged()  # the cuts of sdcip are part of the relaxation

    def _mark_unchanged(self) -> None:
        self._original = self._builder.snapshot()

    def _is_changed(self) -> bool:
        return self._builder.snapshot() != self._original

    def _write(self, path: PathLike, changed: bool) -> None:
        from certpca.relaxations.export import write

        self._builder.budget = Budget()
        with replacing(path) as draft:
            write(self._builder.program(whole=not changed), draft)

    def _bound(self, choice: Choice, budget: Budget, gap: float, changed: bool) -> Bound:
        """Solve within a budget, and check the answer."""
        formulation, start = self._formulation, self.start
        solver = import_module(f"certpca.relaxations.solvers.{choice.solver}")
        value = proven_value(formulation.ledger.problem, start.support, start.loadings)
        began = time.perf_counter()
        try:
            found = self._rounds(solver, str(choice.solver), budget, gap, abs(value), changed)
        except SolverError as error:
            if not changed:
                raise
            raise SolverError(
                f"{error} The changes to the model may have made it infeasible or unbounded."
            ) from error
        upper_bound = math.inf if found.upper_bound is None else found.upper_bound
        if not changed:
            upper_bound = float(formulation.conclude(self._builder if self._is_built else None, upper_bound))
            if not upper_bound >= value:
                raise SolverError(
                    f"{choice.solver} failed: its bound, {upper_bound:.10g}, is below the feasible value "
                    f"{value:.10g}. Its status was {found.native_status!r}."
                )
        verified = not changed and is_verified(choice.name)
        return replace(
            found,
            upper_bound=upper_bound if math.isfinite(upper_bound) else None,
            proof="verified" if verified else "solver" if math.isfinite(upper_bound) else "none",
            builder=choice.builder,
            solver=choice.solver,
            solver_version=solver.version(),
            build_seconds=self._build_seconds + time.perf_counter() - began - (found.solve_seconds or 0),
        )

    def _rounds(
        self, solver: Any, name: str, budget: Budget, gap: float, size: float, changed: bool
    ) -> Bound:
        """Solve, and again for as long as the formulation has a cut. Every round's bound is valid."""
        b = self._builder
        b.budget = budget
        bound, status, nodes, seconds = math.inf, "not started", None, 0.0
        try:
            while True:
                budget.check()
                program = b.conic_program(name) if name in _CONIC_SOLVERS else b.program(whole=not changed)
                began = time.perf_counter()
                outcome = solver.solve(program, budget, max(gap * size / program.unit, MARGIN))
                seconds += time.perf_counter() - began
                status, timed_out = outcome.status, outcome.timed_out
                nodes = None if outcome.nodes is None else (nodes or 0) + outcome.nodes
                padded = outcome.bound + MARGIN * (1 + abs(outcome.bound))
                bound = min(bound, float(program.unit * padded + program.offset))
                if outcome.answer is not None:
                    b.load_conic(outcome.answer)
                if outcome.x is not None:
                    b.load(outcome.x)
                b.budget = Budget()  # a cut is added whole
                if timed_out or not self._formulation.cut(b, gap):
                    break
                b.budget = budget
        except Expired:
            timed_out = True
        known = bound if bound < math.inf else None
        return Bound(known, "solver", timed_out, nodes, native_status=status, solve_seconds=seconds)


def _check_export(choice: Choice, path: PathLike) -> None:
    from certpca.relaxations.export import FORMATS

    linear = [name for name, relaxation in RELAXATIONS.items() if relaxation.kind in ("conic", "integer")]
    if choice.name not in linear:
        raise InputError(f"{choice.name} cannot be written as LP or MPS. These can: {', '.join(linear)}.")
    if Path(path).suffix not in FORMATS:
        raise InputError(f"Cannot export to {path}: the name must end in .lp or .mps.")


def _load(package: str, place: str) -> Any:
    """The class at "module:name", imported only now."""
    module, name = place.split(":")
    return getattr(import_module(f"certpca.relaxations.{package}.{module}"), name)
