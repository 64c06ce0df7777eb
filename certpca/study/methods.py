"""Crossing a grid's solution methods, bounds, builders, solvers and options."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from certpca import relaxations
from certpca.core.separate.problem import Separate
from certpca.errors import InputError
from certpca.findings import plain
from certpca.instance import Problem
from certpca.primal import check_method
from certpca.relaxations import BOUNDS, Choice, choose, option_names, uses_solver
from certpca.study.catalogue import Catalogue
from certpca.study.labels import option_words
from certpca.study.names import UNRELAXED
from certpca.study.records import Method
from certpca.study.spec import Crossing

_SHARED = {"gap", "time_limit", "threads", "grace", "memory_limit"}


def _axes(grid: Crossing, bound: Any) -> tuple[Sequence[Any], Sequence[Any], dict[str, list[Any]]]:
    """The builders, the solvers and the options that apply to `bound`."""
    if bound in UNRELAXED:
        return [None], [None], {}
    options = {name: values for name, values in grid.options.items() if name in option_names(bound)}
    if not uses_solver(bound):
        return [None], [None], options
    return grid.builders or [None], grid.solvers or [None], options


def count_methods(grid: Crossing, catalogue: Catalogue) -> int:
    """At most how many methods there are, without listing them."""
    primals = sum(len(grid.primal_options.get(primal, [{}])) for primal in grid.primals)
    tables = max(map(len, grid.solver_options.values()), default=1)
    axes = (_axes(grid, catalogue.get("bound", bound)) for bound in grid.bounds)
    return primals * tables * sum(math.prod(map(len, (*ways, *own.values()))) for *ways, own in axes)


def methods_of(grid: Crossing, catalogue: Catalogue) -> tuple[list[Method], list[tuple[str, str]]]:
    """The methods that can work, with their defaults filled in, and each pairing that cannot, with why."""
    methods, skipped = [], []
    for bound, builder, solver, options in _pairings(grid, catalogue):
        if bound not in UNRELAXED:
            try:
                choice = _chosen(bound, builder, solver, options, catalogue)
            except InputError as error:
                words = bound, builder, solver, *option_words(options)
                skipped.append((" ".join(filter(None, words)), str(error)))
                continue
            builder, solver = choice.builder, choice.solver
            # A plug-in's defaults may be any objects, and its fingerprint covers them.
            options = plain(
                {key: item for key, item in choice.options.items() if key in options or bound in BOUNDS}
            )
        shared = {"bound": bound, "builder": builder, "solver": solver, "options": options}
        shared |= grid.model_dump(include=_SHARED) | {"solver_log": bool(solver) and grid.solver_log}
        for settings, primal in itertools.product(grid.solver_options.get(solver, [{}]), grid.primals):
            own = catalogue.fingerprints(primal=primal, bound=bound, solver=solver)
            methods += [
                Method(primal=primal, primal_options=table, solver_options=settings, plugins=own, **shared)
                for table in grid.primal_options.get(primal, [{}])
            ]
    return methods, skipped


def _pairings(grid: Crossing, catalogue: Catalogue) -> Iterator[tuple[str, Any, Any, dict[str, Any]]]:
    for bound in grid.bounds:
        builders, solvers, options = _axes(grid, catalogue.get("bound", bound))
        for builder, solver, *values in itertools.product(builders, solvers, *options.values()):
            yield bound, builder, solver, dict(zip(options, values, strict=True))


def _chosen(
    bound: str, builder: str | None, solver: str | None, options: dict[str, Any], catalogue: Catalogue
) -> Choice:
    return choose(catalogue.get("bound", bound), builder, catalogue.get("solver", solver), options)


def unfit(method: Method, problem: Problem, name: str, catalogue: Catalogue) -> tuple[str, str] | None:
    """What to skip and why, if the method cannot take this problem of the instance called `name`."""
    try:
        what = f"{method.primal}, r = {problem.r}"
        if method.primal != "portfolio":
            check_method(catalogue.get("primal", method.primal), problem.r, method.primal_options)
        what = f"{method.bound if method.primal == 'portfolio' else method.primal}, nonzeros"
        if isinstance(problem, Separate) and (method.primal != "portfolio" or method.bound not in UNRELAXED):
            raise InputError("It has no form with a support for each component.")
        what = " ".join(filter(None, (method.bound, method.solver, f"on {name}, r = {problem.r}")))
        if method.bound not in UNRELAXED:
            choice = _chosen(method.bound, method.builder, method.solver, method.options, catalogue)
            relaxations.check(problem, choice)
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


def used_keys(methods: Sequence[Method], names: Mapping[str, str], catalogue: Catalogue) -> Iterator[str]:
    """The keys that these methods take, by the full `names` that they have in the study."""
    for method in methods:
        if method.bound not in UNRELAXED:
            yield from (
                f"{names['options']}.{key}" for key in option_names(catalogue.get("bound", method.bound))
            )
        yield f"{names['primal_options']}.{method.primal}"
        if method.solver:
            yield f"{names['solver_options']}.{method.solver}"
            yield from (names[key] for key in ("builders", "solvers", "solver_log"))
