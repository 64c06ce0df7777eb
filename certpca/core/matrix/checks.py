"""What an input array must satisfy, with the message when it does not."""

from decimal import Decimal
from typing import Any

import numpy as np

from certpca.arrays import Floats
from certpca.core.matrix.base import Namer
from certpca.core.rounding import LARGEST, SMALLEST
from certpca.errors import InputError

# Mirror cells may differ by this share of their scale: a few float32 roundings.
SYMMETRY_TOLERANCE = 1e-6
_TILE = 256

WHOLE = 2.0**53  # float64 holds every whole number up to here
ROUNDED = "Whole numbers past 2^53 would be rounded in float64. Subtract an offset first."


def is_sparse(array: Any) -> bool:
    return hasattr(array, "tocsc")


def check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2 or 0 in shape:
        raise InputError(f"Expected a 2-D array with at least one row and column, not shape {shape}.")


def check_type(dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "biuf":
        raise InputError(f"Expected an array of real numbers: its type is {dtype}.")


def check_samples(n: int) -> None:
    if n < 2:
        found = "1 sample" if n else "none"
        raise InputError(f"Data needs at least 2 samples (rows) to have a variance, and this has {found}.")


def is_rounded(cell: Any) -> bool:
    """Whether a number past 2^53, of any type or in plain digits, is other than its nearest float64."""
    exact = int(cell) if isinstance(cell, np.integer) else Decimal(cell) if isinstance(cell, str) else cell
    return bool(exact != float(cell))


def check_unchanged(given: Any, converted: Any) -> None:
    """Refuse an input that lost something on its way to `converted`: a mask, or the last digits of a number.

    Past 2^53, as in timestamps in nanoseconds, that rounding can be all of a column's variance.
    """
    if any(map(np.ma.is_masked, given if isinstance(given, list | tuple) else [given])):
        raise InputError("The array has masked cells. Make them NaN, and say what to do with missing=.")
    if getattr(given, "dtype", None) in (np.float64, np.float32) or not converted.size:
        return
    if is_sparse(given):
        given, converted = given.tocoo().data, given.tocoo().data.astype(np.float64)
    if np.fmax.reduce(converted, axis=None) < WHOLE and np.fmin.reduce(converted, axis=None) > -WHOLE:
        return
    large = np.isfinite(converted) & (np.abs(converted) >= WHOLE)
    if hasattr(given, "columns"):  # a frame keeps its types only column by column
        columns = given.iloc if hasattr(given, "iloc") else given
        parts = [np.asarray(columns[:, j])[large[:, j]] for j in np.flatnonzero(large.any(axis=0)).tolist()]
    else:
        parts = [np.asarray(given, None if hasattr(given, "dtype") else object)[large]]
    if any(part.dtype != np.float64 and any(map(is_rounded, part)) for part in parts):
        raise InputError(ROUNDED)


def real_array(array: Any) -> Floats:
    """`array` as a 2-D float64 array with the same numbers, which may share its memory."""
    try:
        if not (hasattr(array, "__array__") or isinstance(array, list | tuple | memoryview)):
            raise TypeError(f"it is of type {type(array).__name__}")  # NumPy would index it without end
        values = np.asarray(array)
        if values.dtype.kind not in "biufO":
            raise TypeError(f"its type is {values.dtype}")
        converted = values.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"Expected an array of real numbers: {error}.") from error
    check_shape(values.shape)
    check_unchanged(array, converted)
    return converted


def check_values(values: Floats, name: Namer) -> None:
    """Refuse NaN, infinity and scales past the limits."""
    size = float(np.maximum(values.max(), -values.min()))
    if not np.isfinite(size):
        raise not_finite(values, name)
    check_size(size)


def not_finite(values: Any, name: Namer, top: int = 0) -> InputError:
    """The error for the first such cell of a dense or sparse array, whose rows count from `top`."""
    if is_sparse(values):
        values = values.tocsr()
        cells = values.tocoo()
        first = np.argmin(np.isfinite(cells.data))
        row, column = cells.row[first], cells.col[first]
    else:
        row, column = np.unravel_index(np.argmin(np.isfinite(values)), values.shape)
    return InputError(
        f"Row {top + int(row)}, column {column} (counting from 0; feature {name(column)!r}) is "
        f"{values[row, column]}. NaN and infinity are not accepted. In data, missing= deals with NaN."
    )


def check_size(size: float) -> None:
    if size > LARGEST or 0 < size < SMALLEST:
        raise InputError(
            f"The largest entry has size {size:.3g}, outside {SMALLEST:g} to {LARGEST:g}. Rescale the input."
        )


def row_scales(A: Floats) -> Floats:
    """The largest absolute entry of each row."""
    return np.maximum(A.max(axis=1), -A.min(axis=1))


def asymmetric_cell(A: Floats) -> tuple[int, int] | None:
    """A cell (i, j), i < j, that differs from its mirror by more than rounding, or None."""
    root = np.sqrt(SYMMETRY_TOLERANCE * row_scales(A))
    for top in range(0, len(A), _TILE):
        for left in range(top, len(A), _TILE):
            rows, cols = slice(top, top + _TILE), slice(left, left + _TILE)
            differs = np.abs(A[rows, cols] - A[cols, rows].T) > np.outer(root[rows], root[cols])
            if differs.any():
                i, j = sorted(np.argwhere(differs)[0] + (top, left))
                return int(i), int(j)
    return None
