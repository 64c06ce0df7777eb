"""Crossing a grid's solution methods, bounds, builders, solvers and options."""

import itertools
import math
from collections.abc import Collection, Iterator
from typing import Any

from certpca.errors import InputError
from certpca.findings import plain
from certpca.primal import METHODS, check_method
from certpca.relaxations import BOUNDS, choose, option_names, uses_solver
from certpca.relaxations.choice import BUILDERS, SOLVER_PACKAGES
from certpca.study.labels import option_words
from certpca.study.records import Method
from certpca.study.spec import Crossing, key_error

_SHARED = {"gap", "time_limit", "threads", "grace", "memory_limit"}
_KNOWN: dict[str, Collection[str]] = {
    "primals": ("portfolio", *METHODS),
    "primal_options": METHODS,
    "bounds": ("search", "none", *BOUNDS),
    "builders": BUILDERS,
    "solvers": SOLVER_PACKAGES,
    "options": sorted({option for bound in BOUNDS for option in option_names(bound)}),
}


def check_names(grid: Crossing, prefix: str) -> None:
    """Refuse a name or a value that nothing takes, which is a mistake and not a pairing to skip."""
    for key, names in _KNOWN.items():
        for name in getattr(grid, key):
            if name not in names:
                raise key_error(prefix + key, f"{name[:100]!r} is not one of {', '.join(names)}.")
    for primal, options in grid.primal_options.items():
        if fault := primal_fault(primal, 1, options):
            raise key_error(f"{prefix}primal_options.{primal}", fault)
    for name, values in grid.options.items():
        for index, value in enumerate(values):
            if fault := _option_fault(name, value):
                raise key_error(f"{prefix}options.{name}[{index}]", fault)


def primal_fault(name: str, r: int, options: dict[str, Any]) -> str | None:
    try:
        if name != "portfolio":
            check_method(name, r, options)
    except InputError as error:
        return str(error)
    return None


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
    """How many methods there are before any is skipped, without listing them."""
    return len(grid.primals) * sum(math.prod(map(len, _axes(grid, bound).values())) for bound in grid.bounds)


def methods_of(grid: Crossing) -> tuple[list[Method], list[tuple[str, str]]]:
    """The methods that can work, with their defaults filled in, and each pairing that cannot, with why."""
    methods, skipped = [], []
    shared = grid.model_dump(include=_SHARED)
    for bound, builder, solver, options in _pairings(grid):
        if bound in BOUNDS:
            try:
                choice = choose(bound, builder, solver, options)
            except InputError as error:
                words = bound, builder, solver, *option_words(options)
                skipped.append((" ".join(filter(None, words)), str(error)))
                continue
            builder, solver, options = choice.builder, choice.solver, plain(choice.options)
        pairing = {"bound": bound, "builder": builder, "solver": solver, "options": options}
        for primal in grid.primals:
            own = grid.primal_options.get(primal, {})
            methods.append(Method(primal=primal, primal_options=own, **pairing, **shared))
    return methods, skipped


def _pairings(grid: Crossing) -> Iterator[tuple[str, Any, Any, dict[str, Any]]]:
    for bound in grid.bounds:
        axes = _axes(grid, bound)
        for values in itertools.product(*axes.values()):
            options = dict(zip(axes, values, strict=True))
            yield bound, options.pop("builder", None), options.pop("solver", None), options
