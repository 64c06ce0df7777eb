"""How the search's kernels are compiled."""

from collections.abc import Callable
from typing import Any

import numba

# No bound rests on a kernel, so they may reorder sums. NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "no_cfunc_wrapper": True,
}


def kernel(signature: str) -> Callable[[Callable[..., Any]], Any]:
    """Compile at import, so that no solve's clock pays for it, and keep the result on disk."""

    def compiled(function: Callable[..., Any]) -> Any:
        try:
            return numba.njit(signature, cache=True, **_OPTIONS)(function)
        except (RuntimeError, OSError):  # no folder can hold the cache
            return numba.njit(signature, **_OPTIONS)(function)

    return compiled


def inner(function: Callable[..., Any]) -> Any:
    """A part of a kernel, compiled and cached with it."""
    options: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}
    return numba.njit(**options)(function)
