"""The methods that `--primal` chooses: ours by name, or a plug-in."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from certpca import plugins
from certpca.budget import Budget, Expired
from certpca.core.separate.problem import Separate
from certpca.errors import InputError
from certpca.instance import Problem
from certpca.plugins import Plugin
from certpca.primal import local, spectral, thresholding
from certpca.primal.options import checked
from certpca.primal.outside import check_outside, run_outside
from certpca.primal.solution import Solution

# A method's options are its keyword arguments, apart from `seed` and `budget`.
_FUNCTIONS: dict[str, Callable[..., Solution]] = {
    "column-thresholding": thresholding.column_thresholding,
    "column-thresholding-normalized": thresholding.column_thresholding_normalized,
    "tpm": thresholding.tpm,
    "diagonal-thresholding": thresholding.diagonal_thresholding,
    "covariance-thresholding": spectral.covariance_thresholding,
    "spectral-projection": spectral.spectral_projection,
    "local-search": local.local_search,
    "block-spiked": local.block_spiked,
}
METHODS = tuple(_FUNCTIONS)

Primal = str | Callable[..., Any] | Plugin


def chosen_method(primal: Primal, problem: Problem, options: Mapping[str, Any] | None) -> str | Plugin | None:
    """The method, loaded and checked against the problem. None is the default portfolio."""
    if primal == "portfolio":
        if options:
            raise InputError("The default portfolio takes no options. Name a method with --primal.")
        return None
    method = _found(primal)
    if isinstance(problem, Separate):
        raise InputError(
            f"The method {str(method)!r} chooses shared features. With nonzeros, leave --primal out."
        )
    check_method(method, problem.r, options)
    return method


def _found(primal: Primal) -> str | Plugin:
    if isinstance(primal, str) and primal in METHODS:
        return primal
    if not plugins.is_plugin(primal, "primal"):
        known = ", ".join(("portfolio", *METHODS, *plugins.installed("primal")))
        raise InputError(f"There is no method {primal!r}. Use one of: {known}. Yours is module:function.")
    return plugins.load(primal, "primal")


def check_method(primal: Primal, r: int, options: Mapping[str, Any] | None = None) -> None:
    """Raise `InputError` for an unknown name, a bad option, or an r that the method refuses."""
    if isinstance(name := _found(primal), Plugin):
        return check_outside(name, options or {})
    known = [key for key in _parameters(name) if key not in ("problem", "seed", "budget")]
    for key, value in (options or {}).items():
        if key not in known:
            listed = f"Its options are: {', '.join(known)}." if known else "It takes none."
            raise InputError(f"The method {name} has no option {key!r}. {listed}")
        checked(key, value)
    if _FUNCTIONS[name] is thresholding.column_thresholding_normalized:
        thresholding.check_one_component(r)


def run_method(
    primal: Primal, problem: Problem, budget: Budget, seed: int = 0, options: Mapping[str, Any] | None = None
) -> Solution:
    """The solution of the method, as it gives it."""
    check_method(name := _found(primal), problem.r, options)
    if isinstance(name, Plugin):
        return run_outside(name, problem, budget, seed, options or {})
    context = {key: value for key, value in (("seed", seed), ("budget", budget)) if key in _parameters(name)}
    try:
        return _FUNCTIONS[name](problem.within(budget), **context, **(options or {}))
    except Expired:  # in a pass over much data
        return thresholding.diagonal_thresholding(problem)


def _parameters(name: str) -> Mapping[str, Any]:
    return inspect.signature(_FUNCTIONS[name]).parameters
