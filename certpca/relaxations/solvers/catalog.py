"""Finding a solver: one that is called directly, one that a layer reaches, or the user's own."""

from __future__ import annotations

from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from shutil import which
from typing import Any

from certpca import plugins
from certpca.errors import InputError
from certpca.relaxations.solvers.base import EXPECTED, FEATURES, Run, Solver, SolverOutcome
from certpca.relaxations.solvers.dialects import dialect

# The solvers that are tested, and the package or program that each needs.
SOLVER_PACKAGES = {
    "scip": "pyscipopt",
    "highs": "highspy",
    "gurobi": "gurobipy",
    "clarabel": "clarabel",
    "scs": "scs",
    "cplex": "cplex",
    "xpress": "xpress",
    "ecos": "ecos",
    "cbc": "cbc",
    "glpk": "glpsol",
}
_PROGRAMS = ("cbc", "glpk")
_DIRECT = {
    "scip": ("integers", "cones", "sos2"),
    "highs": ("integers", "cones"),  # by tangents of its own
    "gurobi": ("integers", "cones", "sos2"),
    "clarabel": ("cones", "semidefinite"),
}


class NotInstalled(InputError):
    """The solver's name is known, so a study skips it."""


class _Direct(Solver):
    """A module of this package, which is imported when it is first called."""

    def __init__(self, name: str) -> None:
        self._name, self.takes = name, _DIRECT[name]
        self.cvxpy_name = name if "semidefinite" in self.takes else None

    def version(self) -> str:
        return import_module(f"{__package__}.{self._name}").version()

    def check(self, options: Mapping[str, Any]) -> None:
        dialect(self._name).check(self._name, options, from_multipliers=bool(self.cvxpy_name))

    def solve(self, program: Any, run: Run) -> SolverOutcome:
        return import_module(f"{__package__}.{self._name}").solve(program, run)


class _Outside(Solver):
    """The user's class or object, with its faults reported as its own."""

    def __init__(self, plugin: plugins.Plugin) -> None:
        self._plugin, target = plugin, plugin.target
        with plugin.blamed():
            self._solver = target() if isinstance(target, type) else target
            self.takes = tuple(getattr(self._solver, "takes", ()))
        if not isinstance(self._solver, Solver) or not set(self.takes) <= set(FEATURES[:3]):
            raise InputError(
                f"The solver {plugin.name} must be a subclass of certpca.relaxations.Solver, or an object of "
                f"one, and its `takes` a tuple of some of {', '.join(FEATURES[:3])}."
            )

    def version(self) -> str | None:
        with self._plugin.blamed():
            return None if (version := self._solver.version()) is None else str(version)

    def check(self, options: Mapping[str, Any]) -> None:
        with self._plugin.blamed(InputError):
            self._solver.check(options)

    def solve(self, program: Any, run: Run) -> SolverOutcome:
        with self._plugin.blamed(*EXPECTED):
            found = self._solver.solve(program, run)
            if not isinstance(found, SolverOutcome):
                raise self._plugin.fault(f"returned a {type(found).__name__}, not a SolverOutcome.")
            return found.checked(len(program.c))


def is_installed(name: str) -> bool:
    """Of the solvers in `SOLVER_PACKAGES`."""
    return bool((which if name in _PROGRAMS else find_spec)(SOLVER_PACKAGES[name]))


def find(given: Any) -> tuple[str, dict[str, Solver]]:
    """The solver's name, and the way to it from each builder that has one. Only its layers are imported."""
    name = given.lower() if isinstance(given, str) else None
    if name not in SOLVER_PACKAGES and plugins.is_plugin(given, "solver"):
        plugin = plugins.load(given, "solver")
        return plugin.name, dict.fromkeys(("pyomo", "cvxpy"), _Outside(plugin))
    assert name is not None
    if name in _DIRECT or name == "scs":
        if not is_installed(name):
            raise _missing(name)
        if name != "scs":
            solver = _Direct(name)
            return name, dict.fromkeys(["cvxpy"] if solver.cvxpy_name else ["pyomo", "cvxpy"], solver)

    from certpca.relaxations.solvers import through_cvxpy

    conic = through_cvxpy.interfaces().get(name)
    ways: dict[str, Solver] = {}
    if conic and conic.is_installed():
        ways["cvxpy"] = through_cvxpy.ThroughCvxpy(conic)
        if "integers" not in ways["cvxpy"].takes:
            return name, ways

    from certpca.relaxations.solvers import through_pyomo

    if solver_in_pyomo := through_pyomo.find(name):
        # The matrix form serves a CVXPY model too, unless CVXPY's own call gives as much.
        own = {key: way for key, way in ways.items() if way.branches or "semidefinite" in way.takes}
        ways = dict.fromkeys(("pyomo", "cvxpy"), solver_in_pyomo) | own
    if ways:
        return name, ways
    if conic or through_pyomo.knows(name):
        raise _missing(name)
    raise InputError(
        f"There is no solver named {given[:100]!r}. Use one of {', '.join(SOLVER_PACKAGES)}, any other name "
        "that Pyomo or CVXPY has, or module:name for your own."
    )


def _missing(name: str) -> InputError:
    how = ""
    if name in SOLVER_PACKAGES:
        target = '".[gurobi]"' if name == "gurobi" else SOLVER_PACKAGES[name]
        how = f" ({target} is not on the path)" if name in _PROGRAMS else f" (pip install {target})"
    here = ", ".join(filter(is_installed, SOLVER_PACKAGES))
    return NotInstalled(f"The solver {name} is not installed{how}. These are: {here}.")
