"""How the kernels are compiled, and the array types of their signatures."""

import hashlib
import logging
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Annotated, Any, NamedTuple, get_origin, get_type_hints

import numba
import numpy as np
from numpy.typing import NDArray

Vector32 = Annotated[NDArray[Any], numba.float32[::1]]
Vector64 = Annotated[NDArray[Any], numba.float64[::1]]
Matrix32 = Annotated[NDArray[Any], numba.float32[:, ::1]]
Places = Annotated[NDArray[np.int32], numba.int32[::1]]
Offsets = Annotated[NDArray[Any], numba.int64[::1]]
Unsigned = Annotated[NDArray[Any], numba.uint32[::1]]  # as an index, it needs no test for a negative value

# No bound rests on a kernel, so they may reorder sums. NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "no_cfunc_wrapper": True,
}
_SCALARS = {bool: numba.boolean, int: numba.int64, float: numba.float64}


class Block(NamedTuple):
    """A node's problem: choose k rows of A, among them the first `fixed`, for r components."""

    A: Matrix32
    fixed: int
    k: int
    r: int


def _numba_type(hint: Any) -> Any:
    if get_origin(hint) is Annotated:
        return hint.__metadata__[0]
    if hint in _SCALARS:
        return _SCALARS[hint]
    numba.typeof(hint._make(hint._fields))  # its first look at a class is slow, and belongs to the loading
    return numba.types.BaseTuple.from_types(_types_in(hint), hint)


def _types_in(annotated: Any) -> tuple[Any, ...]:
    hints = get_type_hints(annotated, include_extras=True)
    return tuple(_numba_type(hint) for name, hint in hints.items() if name != "return")


@cache
def _sources() -> str:
    """A hash of this folder. Numba itself watches only a kernel's own file, not those that it calls."""
    sources = sorted(file.read_bytes() for file in files(__package__).iterdir() if file.name.endswith(".py"))
    return hashlib.sha256(b"".join(sources)).hexdigest()[:12]


@cache
def _say_why_slow() -> None:
    logging.getLogger("certpca").warning(
        "certpca cannot write its compiled code anywhere, so it compiles at every start, which is slow. "
        "Set NUMBA_CACHE_DIR to a writable folder."
    )


def kernel(function: Callable[..., Any]) -> Any:
    """Compile for the annotated types at import, so that no solve's clock pays, and keep the code on disk."""
    function.__qualname__ = f"{function.__name__}_{_sources()}"  # which names the cache's files
    try:
        return numba.njit([_types_in(function)], cache=True, **_OPTIONS)(function)
    except (RuntimeError, OSError):
        _say_why_slow()
        return numba.njit([_types_in(function)], **_OPTIONS)(function)


class OnDemand:
    """A kernel that few problems need, so that the others do not wait for it. `load` it before the clock."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.load = cache(lambda: kernel(function))

    def __call__(self, *arguments: Any) -> Any:
        return self.load()(*arguments)


def inner(function: Callable[..., Any]) -> Any:
    """A part of a kernel, compiled and cached with it."""
    options: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}
    return numba.njit(**options)(function)
