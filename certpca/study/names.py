"""Loading what a study names, and refusing the names and the options that nothing takes."""

import json
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

from certpca.errors import InputError
from certpca.primal import METHODS, check_method
from certpca.relaxations import BOUNDS, choose, option_names
from certpca.relaxations.choice import BUILDERS
from certpca.relaxations.solvers.catalog import SOLVER_PACKAGES, NotInstalled, find
from certpca.study.catalogue import Catalogue
from certpca.study.spec import Crossing, about_key

_PRIMALS = "portfolio", *METHODS
UNRELAXED = "search", "none"


def load_names(grid: Crossing, prefix: str, catalogue: Catalogue) -> None:
    """Load the plug-ins. Refuse a name that nothing has, which is a mistake and not a pairing to skip."""
    checks: list[tuple[str, Callable[[str, Catalogue], None]]] = [
        ("primals", _load_primal),
        ("primal_options", _load_primal),
        ("bounds", _load_bound),
        ("builders", lambda name, _: _one_of(name, BUILDERS)),
        ("solvers", _load_solver),
        ("solver_options", _load_solver),
    ]
    for key, check in checks:
        with about_key(prefix + key):
            for name in getattr(grid, key):
                check(name, catalogue)


def _load_primal(name: str, catalogue: Catalogue) -> None:
    if not catalogue.load("primal", name, _PRIMALS):
        _one_of(name, (*_PRIMALS, *catalogue.names("primal")))


def _load_bound(name: str, catalogue: Catalogue) -> None:
    if catalogue.load("bound", name, (*UNRELAXED, *BOUNDS)):
        option_names(catalogue.get("bound", name))  # which refuses what is no formulation
    else:
        _one_of(name, (*UNRELAXED, *BOUNDS, *catalogue.names("bound")))


def _load_solver(name: str, catalogue: Catalogue) -> None:
    catalogue.load("solver", name, SOLVER_PACKAGES)
    with suppress(NotInstalled):
        find(catalogue.get("solver", name))


def check_options(grid: Crossing, prefix: str, catalogue: Catalogue) -> None:
    """Refuse an option or a value that nothing takes, once all the study's names are loaded."""
    for primal, tables in grid.primal_options.items():
        with about_key(f"{prefix}primal_options.{primal}"):
            _check_plain(tables)
            if primal == "portfolio":
                raise InputError("The default portfolio takes no options.")
            for options in tables:
                check_method(catalogue.get("primal", primal), 1, options)
    for solver, tables in grid.solver_options.items():
        with about_key(f"{prefix}solver_options.{solver}"), suppress(NotInstalled):
            _check_plain(tables)
            engine, *_ = find(catalogue.get("solver", solver))[1].values()
            for options in tables:
                engine.check(options)
    bounds = [catalogue.get("bound", name) for name in (*BOUNDS, *catalogue.names("bound"))]
    for name, values in grid.options.items():
        with about_key(f"{prefix}options"):
            _one_of(name, sorted(set().union(*map(option_names, bounds))))
        for index, value in enumerate(values):
            with about_key(f"{prefix}options.{name}[{index}]"):
                _check_plain(value)
                _check_value([bound for bound in bounds if name in option_names(bound)], {name: value})


def _one_of(name: str, known: Collection[str]) -> None:
    if name not in known:
        raise InputError(f"{name[:100]!r} is not one of {', '.join(known)}.")


def _check_plain(options: Any) -> None:
    try:
        json.dumps(options, allow_nan=False)
    except (TypeError, ValueError):
        raise InputError(
            "Options are stored, so they must be texts, finite numbers, lists or tables."
        ) from None


def _check_value(bounds: list[Any], option: dict[str, Any]) -> None:
    """Raise unless one of the bounds takes it, with its default builder and solver."""
    for bound in bounds[1:]:
        with suppress(InputError):
            choose(bound, None, None, option)
            return
    choose(bounds[0], None, None, option)
