"""The methods that `--primal NAME` chooses."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from certpca.budget import Budget
from certpca.errors import InputError
from certpca.instance import Problem
from certpca.primal import local, spectral, thresholding
from certpca.primal.options import checked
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


def check_method(name: str, r: int, options: Mapping[str, Any] | None = None) -> None:
    """Raise `InputError` for an unknown name, a bad option, or an r that the method refuses."""
    if name not in METHODS:
        raise InputError(f"There is no method {name!r}. Use one of: portfolio, {', '.join(METHODS)}.")
    known = [key for key in _parameters(name) if key not in ("problem", "seed", "budget")]
    for key, value in (options or {}).items():
        if key not in known:
            listed = f"Its options are: {', '.join(known)}." if known else "It takes none."
            raise InputError(f"The method {name} has no option {key!r}. {listed}")
        checked(key, value)
    if _FUNCTIONS[name] is thresholding.column_thresholding_normalized:
        thresholding.check_one_component(r)


def run_method(
    name: str, problem: Problem, budget: Budget, seed: int = 0, options: Mapping[str, Any] | None = None
) -> Solution:
    """The solution of the named method, as it gives it."""
    check_method(name, problem.r, options)
    context = {key: value for key, value in (("seed", seed), ("budget", budget)) if key in _parameters(name)}
    return _FUNCTIONS[name](problem, **context, **(options or {}))


def _parameters(name: str) -> Mapping[str, Any]:
    return inspect.signature(_FUNCTIONS[name]).parameters
