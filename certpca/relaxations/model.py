"""A relaxation as a native Pyomo or CVXPY model, which can be changed, exported and solved."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from certpca.atomic import PathLike, check_writable, replacing
from certpca.budget import Budget, Expired
from certpca.core.problem import Features
from certpca.core.value import proven_value
from certpca.errors import InputError, PluginError, SolverError
from certpca.findings import Bound, ProofKind
from certpca.instance import Instance, Problem
from certpca.ledger import Ledger
from certpca.options import Limits
from certpca.primal import portfolio
from certpca.process import catching_stops
from certpca.relaxations.choice import BOUNDS, Choice, choose, formulation, load, solver_settings, uses_solver
from certpca.relaxations.limits import MARGIN
from certpca.relaxations.rounds import solve_in_rounds
from certpca.relaxations.solvers.base import EXPECTED, Run

_BUILDERS = {"pyomo": "pyomo:PyomoBuilder", "cvxpy": "cvxpy:CvxpyBuilder"}
_NEAR = 10 * MARGIN  # a bound that is relatively this near to the ceiling has gained nothing on it

Report = Callable[[float, int], None]  # takes a bound, and the nodes so far


def check(
    problem: Problem, choice: Choice, export: PathLike | None = None, log: PathLike | None = None
) -> None:
    """Raise `InputError` at once if the model is too large, or cannot be exported or logged as asked.

    The size of a screened model is known only later.
    """
    if not choice.options.get("screen"):
        with _blamed(choice):
            choice.formulation.check(problem, choice.name, choice.solver, choice.options)
    if export is not None:
        _check_export(choice, export)
    if log is not None and choice.solver is None:
        raise InputError(f"{choice.name} uses no solver, so there is no solver log.")
    for path in filter(None, (export, log)):
        check_writable(path)


def compute(
    ledger: Ledger,
    budget: Budget,
    choice: Choice,
    export: PathLike | None = None,
    log: PathLike | None = None,
    report: Report = lambda bound, nodes: None,
) -> Bound:
    """The relaxation's own bound for a solve, within its budget. `export` is a model file to write first."""
    check(ledger.problem, choice, export, log)
    # A file that was asked for is written whatever the time limit.
    model = Model(ledger, choice, replace(budget, seconds=math.inf) if export else budget)
    if export is not None and model._is_built:
        model._write(export, changed=False)
    return model._bound(choice, ledger.limits, budget, log, report, changed=False)


def build(
    instance: Instance,
    k: int,
    r: int = 1,
    name: Any = "socip-impl",
    *,
    builder: str | None = None,
    solver: Any = None,
    include: Features = (),
    exclude: Features = (),
    symmetric: bool = False,
    **options: Any,
) -> Model:
    """The relaxation `name` as a native model, warm-started from the default solution method.

    `options` are the relaxation's own. `solver` is the default of `Model.solve`, and decides the
    default encoding. The cuts that break symmetry apply only while the model is unchanged, unless `symmetric`
    promises that the changes will hold however the columns of V are ordered and signed.
    """
    choice = choose(name, builder, solver, options)
    if not isinstance(symmetric, bool):
        raise InputError(f"symmetric must be True or False, not {symmetric!r}.")
    if choice.solver is None:
        models = ", ".join(filter(uses_solver, BOUNDS))
        raise InputError(f"{choice.name} is a formula. These have a model: {models}.")
    if choice.options.get("screen"):
        raise InputError(
            "A model that can be changed cannot be screened: a change may need the features that screening "
            "drops. Give the option to certpca.solve."
        )
    return changeable(Problem.of(instance, k, r, include, exclude), choice, symmetric)


def changeable(problem: Problem, choice: Choice, symmetric: bool = False) -> Model:
    """The model of `build`."""
    check(problem, choice)
    model = Model(Ledger(problem, Limits(), portfolio(problem, Budget(), 0)), choice, Budget())
    if not symmetric:
        model._builder.set_aside(model._formulation.symmetry_cuts)
    model._mark_unchanged()
    return model


class Model:
    """Made by `build`. Row i of its variables is the feature `features[i]`; `start` is the warm start.

    `history` has the seconds and the bound at each fall of the bound in the last `solve`.
    """

    def __init__(self, ledger: Ledger, choice: Choice, budget: Budget) -> None:
        self.choice, self.start, self.features = choice, ledger.best.solution, ledger.judge.root.features
        self.history: list[tuple[float, float]] = []
        self._ledger, self._is_built = ledger, False
        self._builder: Any = choice.builder and load("builders", _BUILDERS[choice.builder])(
            choice.name, budget
        )
        began = time.perf_counter()
        with _blamed(choice):
            self._formulation = choice.formulation(ledger, **choice.options)
            self._ceiling = float(self._formulation.ceiling(budget))
            with suppress(Expired):
                if choice.builder:
                    self._formulation.write(self._builder, self.start)
                    self._is_built = True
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
        solver: Any = None,
        time_limit: float | None = Limits.time_limit,
        gap: float = Limits.gap,
        threads: int | None = None,
        *,
        seed: int = Limits.seed,
        solver_options: Mapping[str, Any] | None = None,
        solver_log: PathLike | None = None,
    ) -> Bound:
        """The solver's dual bound on the native objective. The variables take its best point, if it has one.

        An unchanged model gives a bound on the optimum of sparse PCA, as `certpca.solve` does. A changed one
        gives a bound over the solutions on at most k features that satisfy the changes: `proof` is "solver",
        nothing is checked against a feasible value, and there may be no bound at a limit.
        """
        if not gap >= 0:
            raise InputError("The gap must be at least 0.")
        limits, own = Limits(max(gap, 1e-9), time_limit, threads, seed), self.choice
        if solver is None:
            choice = replace(own, solver_options=solver_settings(own.engine, solver_options))
        else:
            choice = choose(own.plugin or own.name, own.builder, solver, own.options, solver_options)
        check(self._ledger.problem, choice, log=solver_log)
        changed, budget = self._is_changed(), limits.budget()
        self.history = []

        def report(bound: float, _: int) -> None:
            self.history.append((budget.elapsed, bound))

        try:
            with catching_stops(budget):
                return self._bound(choice, limits, budget, solver_log, report, changed)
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

    def _bound(
        self,
        choice: Choice,
        limits: Limits,
        budget: Budget,
        log: PathLike | None,
        report: Report,
        changed: bool,
    ) -> Bound:
        """Solve within a budget, and check the answer."""
        ledger, b = self._ledger, self._builder
        value = proven_value(ledger.problem, self.start.support, self.start.loadings)
        floor, ceiling = (-math.inf, math.inf) if changed else (value, self._ceiling)
        least = math.inf

        def note(bound: float, nodes: int) -> None:
            nonlocal least
            if floor <= bound < least:
                report(least := bound, nodes)

        def cut() -> bool:
            with _blamed(choice):
                return self._formulation.cut(b, limits.gap)

        if not ceiling >= floor:
            raise _false(choice, ceiling, value, "its ceiling")
        if choice.solver is None:
            finite = ceiling if ceiling < math.inf else None
            return Bound(finite, self._proof(ceiling, changed), budget.expired)
        note(ceiling, 0)
        run = Run(budget, limits.gap * abs(value), limits.seed, choice.solver_options, _begin(log), note)
        began = time.perf_counter()
        try:
            found = solve_in_rounds(b, choice, run, cut, whole=not changed)
        except SolverError as error:
            if isinstance(error, PluginError):
                raise
            given = f" Its options were {', '.join(run.options)}." if run.options else ""
            doubt = " The changes to the model may have made it infeasible or unbounded." if changed else ""
            raise SolverError(f"{error}{given}{doubt}") from error
        bound = cast(float, found.upper_bound)
        if self._is_built and not changed:
            with _blamed(choice):
                bound = float(self._formulation.conclude(b, bound))
            if not bound >= floor:
                raise _false(choice, bound, value, f"with the status {found.native_status!r}, its bound")
        # A solver that ends with no bound proves nothing, and the ceiling is not passed off as its work.
        if bound < math.inf or found.timed_out or choice.formulation.verified:
            bound = min(bound, ceiling)
        note(bound, found.nodes or 0)
        return replace(
            found,
            upper_bound=bound if bound < math.inf else None,
            proof=self._proof(bound, changed),
            at_ceiling=math.inf > bound >= ceiling - _NEAR * abs(ceiling),
            builder=choice.builder,
            solver=choice.solver,
            solver_version=choice.engine.version(),
            build_seconds=self._build_seconds + time.perf_counter() - began - (found.solve_seconds or 0),
        )

    def _proof(self, bound: float, changed: bool) -> ProofKind:
        """A formulation's word is not enough: the core must have proved as much."""
        if bound == math.inf:
            return "none"
        is_proved = not changed and self.choice.formulation.verified and self._ledger.upper_bound <= bound
        return "verified" if is_proved else "solver"


def _blamed(choice: Choice) -> AbstractContextManager[None]:
    return choice.plugin.blamed(*EXPECTED) if choice.plugin else nullcontext()


def _false(choice: Choice, bound: float, value: float, what: str) -> SolverError:
    who = " on ".join(filter(None, (choice.name, choice.solver)))
    return SolverError(f"{who} failed: {what}, {bound:.10g}, is below the feasible value {value:.10g}.")


def _begin(log: PathLike | None) -> Path | None:
    """An empty log. It then grows in place, so that it can be watched, and outlasts a failure."""
    if log is None:
        return None
    with replacing(log):
        return Path(log).resolve()


def _check_export(choice: Choice, path: PathLike) -> None:
    from certpca.relaxations.export import FORMATS

    kinds = "conic", "integer"
    if choice.formulation.kind not in kinds:
        linear = ", ".join(name for name in BOUNDS if formulation(name)[0].kind in kinds)
        raise InputError(f"{choice.name} cannot be written as LP or MPS. These can: {linear}.")
    if choice.options.get("screen"):
        raise InputError("A screened model cannot be exported: its file alone would bound nothing.")
    if Path(path).suffix not in FORMATS:
        raise InputError(f"Cannot export to {path}: the name must end in .lp or .mps.")
