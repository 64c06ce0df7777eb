"""Which relaxations exist, which builders and solvers take them, and their options."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, Literal

from certpca.errors import InputError

Kind = Literal["formula", "conic", "integer", "semidefinite"]

BUILDERS = ("pyomo", "cvxpy")
SOLVER_PACKAGES = {
    "scip": "pyscipopt",
    "highs": "highspy",
    "gurobi": "gurobipy",
    "clarabel": "clarabel",
    "scs": "scs",
}
ENCODINGS = ("native", "binary", "log")
DEFAULTS: dict[str, Any] = {"N": 40, "top": 3, "without": ()}  # N and the size of J+ are the paper's

_INTEGER_PAIRS = tuple((builder, solver) for solver in ("scip", "highs", "gurobi") for builder in BUILDERS)
_NATIVE_SOS_PAIRS = (("pyomo", "scip"), ("pyomo", "gurobi"))
# The first pair that fits what the user asked for is the default.
PAIRS: dict[Kind, tuple[tuple[str, str], ...]] = {
    "formula": (),
    "conic": (("cvxpy", "clarabel"), ("cvxpy", "scs"), *_INTEGER_PAIRS),
    "integer": _INTEGER_PAIRS,
    "semidefinite": (("cvxpy", "scs"), ("cvxpy", "clarabel")),
}


@dataclass(frozen=True)
class Relaxation:
    """What a solver must handle, the options, and the cuts that `without` may name."""

    kind: Kind
    options: tuple[str, ...] = ()
    cuts: tuple[str, ...] = ()


_SOCIP = Relaxation("integer", ("encoding", "N", "without"), ("unit-norm",))
RELAXATIONS = {
    "diagonal": Relaxation("formula"),
    "sdp": Relaxation("semidefinite"),
    "socp": Relaxation("conic"),
    "socip": _SOCIP,
    "sdcip": _SOCIP,
    "socip-impl": Relaxation(
        "integer",
        ("encoding", "N", "top", "without"),
        ("theta", "theta-xi", "diagonal", "variance", "unit-norm", "order", "sign"),
    ),
    "projector-sdp": Relaxation("semidefinite"),
}
BOUNDS = tuple(RELAXATIONS)


@dataclass(frozen=True)
class Choice:
    """A relaxation with a builder, a solver and options that work together. Make one with `choose`."""

    name: str
    builder: str | None
    solver: str | None
    options: dict[str, Any]


def option_names(name: str) -> frozenset[str]:
    """The options that the relaxation takes."""
    return frozenset(_relaxation(name).options)


def uses_solver(name: str) -> bool:
    """Whether the relaxation needs a builder and a solver."""
    return _relaxation(name).kind != "formula"


def is_verified(name: str) -> bool:
    """Whether the relaxation's bound goes through the trusted core, and so has a certificate."""
    return _relaxation(name).kind in ("formula", "semidefinite")


def choose(
    name: str, builder: str | None = None, solver: str | None = None, options: Mapping[str, Any] | None = None
) -> Choice:
    """Check a request and fill in its defaults, without building anything."""
    relaxation = _relaxation(name)
    builder = None if builder is None else _one_of("builder", str(builder).lower(), BUILDERS)
    solver = None if solver is None else _one_of("solver", str(solver).lower(), SOLVER_PACKAGES)
    given = {key: _option(name, key, value) for key, value in (options or {}).items()}
    if not uses_solver(name):
        return Choice(name, None, None, {})
    pair = _pair(name, builder, solver, given.get("encoding") == "native")
    values = DEFAULTS | {"encoding": "native" if pair in _NATIVE_SOS_PAIRS else "log"} | given
    return Choice(name, *pair, {key: values[key] for key in relaxation.options})


def _relaxation(name: str) -> Relaxation:
    return RELAXATIONS[_one_of("relaxation", name, BOUNDS)]


def _one_of(what: str, value: Any, allowed: Iterable[str]) -> str:
    if value not in tuple(allowed):
        raise InputError(f"There is no {what} named {value!r}. Use one of: {', '.join(allowed)}.")
    return str(value)


def _option(name: str, key: str, value: Any) -> Any:
    """The checked value of an option, which may be given as text."""
    relaxation = RELAXATIONS[name]
    if key not in relaxation.options:
        takes = ", ".join(relaxation.options) or "none"
        raise InputError(f"{name} has no option {key!r}. Its options are: {takes}.")
    if key == "encoding":
        return _one_of("encoding", value, ENCODINGS)
    if key == "without":
        listed = value if isinstance(value, list | tuple | set | frozenset) else str(value).split(",")
        names = {str(cut).strip() for cut in listed} - {""}
        return tuple(sorted(_one_of(f"cut of {name}", cut, relaxation.cuts) for cut in names))
    if not (str(value).isdecimal() and len(str(value)) < 10 and int(value) > 0):
        raise InputError(f"The option {key} must be a whole number from 1 to 999,999,999, not {value!r}.")
    return int(value)


def _pair(name: str, builder: str | None, solver: str | None, native_sos: bool) -> tuple[str, str]:
    """The first (builder, solver) that takes the model and is what was asked for."""
    pairs = _NATIVE_SOS_PAIRS if native_sos else PAIRS[RELAXATIONS[name].kind]
    installed = [pair for pair in pairs if find_spec(SOLVER_PACKAGES[pair[1]])]
    working = f"These work here: {', '.join(' with '.join(pair) for pair in installed) or 'none'}."
    fitting = [pair for pair in pairs if builder in (None, pair[0]) and solver in (None, pair[1])]
    if not fitting:
        asked = " with ".join(part for part in (builder, solver) if part)
        if native_sos:
            raise InputError(f"{asked} has no native SOS-II. {working} Or use the encoding binary or log.")
        raise InputError(f"{asked} cannot take {name}. {working}")
    if fitting[0] not in installed:
        missing = fitting[0][1]
        target = '".[gurobi]"' if missing == "gurobi" else SOLVER_PACKAGES[missing]
        raise InputError(f"The solver {missing} is not installed (pip install {target}). {working}")
    return fitting[0]
