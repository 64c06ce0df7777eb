"""Which relaxations exist, which builders and solvers take them, and their options."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from certpca import plugins
from certpca.errors import InputError
from certpca.relaxations.formulations.base import NEEDS, Formulation
from certpca.relaxations.solvers.base import Solver
from certpca.relaxations.solvers.catalog import NotInstalled, find

BUILDERS = ("pyomo", "cvxpy")
ENCODINGS = ("native", "binary", "log")
_FORMULATIONS = {
    "diagonal": "diagonal:Diagonal",
    "sdp": "semidefinite:Sdp",
    "socp": "socip:Socp",
    "socip": "socip:Socip",
    "sdcip": "socip:Sdcip",
    "socip-impl": "socip:SocipImpl",
    "projector-sdp": "semidefinite:ProjectorSdp",
}
BOUNDS = tuple(_FORMULATIONS)
_LACKS = {
    "integers": "would ignore integrality",
    "cones": "has no cones",
    "semidefinite": "has no semidefinite constraints",
    "sos2": "has no native SOS-II",
}


@dataclass(frozen=True)
class Choice:
    """A relaxation with a builder, a solver and options that work together. Make one with `choose`.

    `engine` is the way to the solver. `plugin` is set if the formulation is the user's own.
    """

    name: str
    builder: str | None
    solver: str | None
    options: dict[str, Any]
    formulation: type[Formulation]
    plugin: plugins.Plugin | None = None
    engine: Solver = field(default_factory=Solver)
    solver_options: dict[str, Any] = field(default_factory=dict)


def is_known(bound: Any) -> bool:
    """Whether it names a relaxation, or is meant as one of the user's own."""
    return bound in BOUNDS or plugins.is_plugin(bound, "bound")


def formulation(bound: Any) -> tuple[type[Formulation], plugins.Plugin | None]:
    """The class that `bound` names or is, and the plug-in if it is not ours."""
    if bound in BOUNDS or not is_known(bound):
        return load("formulations", _FORMULATIONS[_one_of("relaxation", bound, BOUNDS)]), None
    plugin = plugins.load(bound, "bound")
    found = plugin.target
    if not (isinstance(found, type) and issubclass(found, Formulation)):
        raise InputError(f"The bound {plugin.name} must be a subclass of certpca.relaxations.Formulation.")
    if found.kind not in NEEDS or not isinstance(found.options, Mapping):
        raise InputError(
            f"The `kind` of {plugin.name} must be one of {', '.join(NEEDS)}, and its `options` a dict."
        )
    return found, plugin


def load(package: str, place: str) -> Any:
    """The class at "module:name" in one of our packages, imported only now."""
    module, name = place.split(":")
    return getattr(import_module(f"certpca.relaxations.{package}.{module}"), name)


def option_names(bound: Any) -> frozenset[str]:
    """The options that the relaxation takes."""
    return frozenset(_defaults(formulation(bound)[0]))


def uses_solver(bound: Any) -> bool:
    """Whether the relaxation needs a builder and a solver."""
    return formulation(bound)[0].kind != "formula"


def is_verified(bound: Any) -> bool:
    """Whether the relaxation means to take its bound through the trusted core, and so has a certificate."""
    return formulation(bound)[0].verified


def choose(
    bound: Any,
    builder: str | None = None,
    solver: Any = None,
    options: Mapping[str, Any] | None = None,
    solver_options: Mapping[str, Any] | None = None,
) -> Choice:
    """Check a request and fill in its defaults, without building anything.

    `bound` and `solver` are each a name, a `module:name`, a loaded plug-in, or the class or object itself.
    """
    cls, plugin = formulation(bound)
    name = plugin.name if plugin else bound
    builder = None if builder is None else _one_of("builder", str(builder).lower(), BUILDERS)
    given = {key: _option(name, cls, key, value) for key, value in (options or {}).items()}
    values = _defaults(cls) | given
    if cls.kind == "formula":
        if solver is not None:
            with suppress(NotInstalled):
                find(solver)  # it is not used, but a wrong name is still a mistake
        if solver_options:
            raise InputError(f"{name} uses no solver, so it takes no solver option.")
        return Choice(name, None, None, _stated(values), cls, plugin)
    needs = [*NEEDS[cls.kind], *(["sos2"] if values.get("encoding") == "native" else [])]
    builder, solver, engine = _way(name, builder, _default(cls, builder) if solver is None else solver, needs)
    if "encoding" in values and values["encoding"] is None:
        values["encoding"] = "log" if _lacking(builder, engine, ["sos2"]) else "native"
    return Choice(
        name, builder, solver, _stated(values), cls, plugin, engine, solver_settings(engine, solver_options)
    )


def _defaults(cls: type[Formulation]) -> dict[str, Any]:
    """A bound that has a certificate could not be the larger of two, as a screened one is."""
    return dict(cls.options) | ({} if cls.kind == "formula" or cls.verified else {"screen": None})


def _stated(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def _one_of(what: str, value: Any, allowed: Iterable[str]) -> str:
    if value not in tuple(allowed):
        raise InputError(f"There is no {what} named {value!r}. Use one of: {', '.join(allowed)}.")
    return str(value)


def _option(name: str, cls: type[Formulation], key: str, value: Any) -> Any:
    """The checked value of an option, which may be given as text. One of the user's own is taken as it is."""
    if key not in _defaults(cls):
        raise InputError(
            f"{name} has no option {key!r}. Its options are: {', '.join(_defaults(cls)) or 'none'}."
        )
    if key == "encoding":
        return _one_of("encoding", value, ENCODINGS)
    if key == "without":
        listed = value if isinstance(value, list | tuple | set | frozenset) else str(value).split(",")
        names = {str(cut).strip() for cut in listed} - {""}
        return tuple(sorted(_one_of(f"cut of {name}", cut, cls.cuts) for cut in names))
    if key == "screen":
        return _one_of("value of screen", str(value).lower(), ("true", "false")) == "true" or None
    if key not in ("N", "top", "rank"):
        return value
    if not (str(value).isdecimal() and len(str(value)) < 10 and int(value) > 0):
        raise InputError(f"The option {key} must be a whole number from 1 to 999,999,999, not {value!r}.")
    return int(value)


def solver_settings(engine: Solver, given: Mapping[str, Any] | None) -> dict[str, Any]:
    """The user's options for the solver, once it has checked them."""
    if not isinstance(given, Mapping | None) or not all(isinstance(key, str) for key in given or ()):
        raise InputError("The solver options must be a dict of the solver's own names and their values.")
    engine.check(given or {})
    return dict(given or {})


def _default(cls: type[Formulation], builder: str | None) -> str:
    if cls.kind == "semidefinite":
        return "scs"
    return "clarabel" if cls.kind == "conic" and builder != "pyomo" else "scip"


def _lacking(builder: str, engine: Solver, needs: Iterable[str]) -> str | None:
    """The first need that the pair cannot meet. Tangents stand in for the cones of a `Program`."""
    takes = {*engine.takes, *(() if engine.cvxpy_name else ("cones",))}
    takes -= {"sos2" if builder == "cvxpy" else "semidefinite"}
    return next((need for need in needs if need not in takes), None)


def _way(name: str, builder: str | None, solver: Any, needs: list[str]) -> tuple[str, str, Solver]:
    """The first builder that was asked for, and whose way to the solver takes the model."""
    solver, ways = find(solver)
    working = [key for key in BUILDERS if key in ways and not _lacking(key, ways[key], needs)]
    if fitting := [key for key in working if builder in (None, key)]:
        return fitting[0], solver, ways[fitting[0]]
    builder = builder or next(iter(ways))
    need = _lacking(builder, ways[builder], needs) if builder in ways else None
    why = f"it {_LACKS[need]}" if need else f"{builder} does not reach it"
    other = "scs or clarabel, with cvxpy" if "semidefinite" in needs else "scip"
    advice = f"Use the builder {working[0]}" if working else f"Use a solver such as {other}"
    advice += ", or the encoding binary or log" if need == "sos2" else ""
    raise InputError(f"{builder} with {solver} cannot take {name}: {why}. {advice}.")
