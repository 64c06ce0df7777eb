"""The search's way of compiling kernels, with a cache that watches this folder too."""

import hashlib
from collections.abc import Callable
from importlib.resources import files
from typing import Annotated, Any

import numba
from numpy.typing import NDArray

from certpca.search.kernels import jit

Matrix64 = Annotated[NDArray[Any], numba.float64[:, ::1]]
Integers = Annotated[NDArray[Any], numba.int64[::1]]
Supports = Annotated[NDArray[Any], numba.int64[:, ::1]]
Roles = Annotated[NDArray[Any], numba.int8[:, ::1]]

_SOURCES = sorted(file.read_bytes() for file in files(__package__).iterdir() if file.name.endswith(".py"))


def kernel(function: Callable[..., Any]) -> Any:
    function.__name__ += f"_{hashlib.sha256(b''.join(_SOURCES)).hexdigest()[:12]}"
    return jit.kernel(function)
