"""Crossing a grid's solution methods, bounds, builders, solvers and options."""

import itertools
import json
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from certpca import plugins, relaxations
from certpca.core.separate.problem import Separate
from certpca.errors import InputError
from certpca.findings import plain
from certpca.instance import Problem
from certpca.primal import METHODS, check_method
from certpca.relaxations import BOUNDS, choose, option_names, uses_solver
from certpca.relaxations.choice import BUILDERS, SOLVER_PACKAGES
from certpca.study.catalogue import Catalogue
from certpca.study.labels import option_words
from certpca.study.records import Method
from certpca.study.spec import Crossing, about_key, key_error

_SHARED = {"gap", "time_limit", "threads", "grace", "memory_limit"}
_UNRELAXED = "search", "none"


def check_names(grid: Crossing, prefix: str, catalogue: Catalogue) -> None:
    """Load the plug-ins. Refuse a name or a value that nothing takes, for it is no pairing to skip."""
    primals = ("portfolio", *METHODS)
    for key in "primals", "primal_options":
        for name in getattr(grid, key):
            with about_key(prefix + key):
                catalogue.load("primal", name, primals)
                if catalogue.get("primal", name) == name:
                    _one_of(name, primals[key != "primals" :], *plugins.installed("primal"))
    known: dict[str, Collection[str]] = {
        "bounds": (*_UNRELAXED, *BOUNDS),
        "builders": BUILDERS,
        "solvers": SOLVER_PACKAGES,
        "solver_options": SOLVER_PACKAGES,
        "options": sorted({option for bound in BOUNDS for option in option_names(bound)}),
    }
    for key, names in known.items():
        for name in getattr(grid, key):
            with about_key(prefix + key):
                _one_of(name, names)
    for primal, tables in grid.primal_options.items():
        for options in tables:
            with about_key(f"{prefix}primal_options.{primal}"):
                _check_plain(options)
                check_method(catalogue.get("primal", primal), 1, options)
    for name, values in grid.options.items():
        for index, value in enumerate(values):
            if fault := _option_fault(name, value):
                raise key_error(f"{prefix}options.{name}[{index}]", fault)


def _one_of(name: str, known: Collection[str], *more: str) -> None:
    if name not in known:
        raise InputError(f"{name[:100]!r} is not one of {', '.join((*known, *more))}.")


def _check_plain(options: Mapping[str, Any]) -> None:
    try:
        json.dumps(options, allow_nan=False)
    except (TypeError, ValueError):
        raise InputError(
            "Options are stored, so they must be texts, finite numbers, lists or tables."
        ) from None


def _option_fault(name: str, value: Any) -> str | None:
    """Why no bound takes this value, even with its default builder and solver."""
    fault = None
    for bound in BOUNDS:
        if name in option_names(bound):
            try:
                choose(bound, None, None, {name: value})
            except InputError as error:
                fault = str(error)
            else:
                return None
    return fault


def _axes(grid: Crossing, bound: str) -> dict[str, list[Any]]:
    """The lists that apply to `bound`."""
    if bound not in BOUNDS or not uses_solver(bound):
        return {}
    axes = {name: values for name, values in grid.options.items() if name in option_names(bound)}
    return {"builder": grid.builders or [None], "solver": grid.solvers or [None], **axes}


def count_methods(grid: Crossing) -> int:
    """At least how many methods there are before any is skipped, without listing them."""
    primals = sum(len(grid.primal_options.get(primal, [{}])) for primal in grid.primals)
    tables = max(map(len, grid.solver_options.values()), default=1)
    return primals * tables * sum(math.prod(map(len, _axes(grid, bound).values())) for bound in grid.bounds)


def methods_of(grid: Crossing, catalogue: Catalogue) -> tuple[list[Method], list[tuple[str, str]]]:
    """The methods that can work, with their defaults filled in, and each pairing that cannot, with why."""
    methods, skipped = [], []
    for bound, builder, solver, options in _pairings(grid):
        if bound in BOUNDS:
            try:
                choice = choose(bound, builder, solver, options)
            except InputError as error:
                words = bound, builder, solver, *option_words(options)
                skipped.append((" ".join(filter(None, words)), str(error)))
                continue
            builder, solver, options = choice.builder, choice.solver, plain(choice.options)
        shared = {"bound": bound, "builder": builder, "solver": solver, "options": options}
        shared |= grid.model_dump(include=_SHARED) | {"solver_log": bool(solver) and grid.solver_log}
        for settings, primal in itertools.product(grid.solver_options.get(solver, [{}]), grid.primals):
            own = catalogue.fingerprints(primal=primal, bound=bound, solver=solver)
            methods += [
                Method(primal=primal, primal_options=table, solver_options=settings, plugins=own, **shared)
                for table in grid.primal_options.get(primal, [{}])
            ]
    return methods, skipped


def _pairings(grid: Crossing) -> Iterator[tuple[str, Any, Any, dict[str, Any]]]:
    for bound in grid.bounds:
        axes = _axes(grid, bound)
        for values in itertools.product(*axes.values()):
            options = dict(zip(axes, values, strict=True))
            yield bound, options.pop("builder", None), options.pop("solver", None), options


def unfit(method: Method, problem: Problem, name: str, catalogue: Catalogue) -> tuple[str, str] | None:
    """What to skip and why, if the method cannot take this problem of the instance called `name`."""
    try:
        what = f"{method.primal}, r = {problem.r}"
        if method.primal != "portfolio":
            check_method(catalogue.get("primal", method.primal), problem.r, method.primal_options)
        what = f"{method.bound if method.primal == 'portfolio' else method.primal}, nonzeros"
        if isinstance(problem, Separate) and (method.primal != "portfolio" or method.bound not in _UNRELAXED):
            raise InputError("It has no form with a support for each component.")
        what = " ".join(filter(None, (method.bound, method.solver, f"on {name}, r = {problem.r}")))
        if method.bound not in _UNRELAXED:
            relaxations.check(problem, choose(method.bound, method.builder, method.solver, method.options))
    except InputError as error:
        return what, str(error)
    return None


def optional_keys(grid: Crossing) -> list[str]:
    """The keys that the grid sets, of those that only some methods take."""
    tables = [
        f"{key}.{name}"
        for key in ("options", "primal_options", "solver_options")
        for name in getattr(grid, key)
    ]
    return tables + [key for key in ("builders", "solvers", "solver_log") if getattr(grid, key)]


def used_keys(methods: Sequence[Method], names: Mapping[str, str]) -> Iterator[str]:
    """The keys that these methods take, by the full `names` that they have in the study."""
    for method in methods:
        yield from (f"{names['options']}.{option}" for option in method.options)
        yield f"{names['primal_options']}.{method.primal}"
        if method.solver:
            yield f"{names['solver_options']}.{method.solver}"
            yield from (names[key] for key in ("builders", "solvers", "solver_log"))
