"""What an input array must satisfy, with the message when it does not."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from certpca.arrays import Floats
from certpca.errors import InputError
from certpca.instance.rounding import LARGEST, SMALLEST

# Mirror cells may differ by this share of their scale: a few float32 roundings.
SYMMETRY_TOLERANCE = 1e-6
_TILE = 256


def is_sparse(array: Any) -> bool:
    return hasattr(array, "tocsc")


def check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2 or 0 in shape:
        raise InputError(f"Expected a 2-D array with at least one row and column, not shape {shape}.")


def check_integers(values: Any) -> None:
    """Refuse whole numbers that float64 would round, such as timestamps in nanoseconds."""
    if values.dtype.kind in "iu" and values.size and max(int(values.max()), -int(values.min())) > 2**53:
        raise InputError("Whole numbers past 2^53 would be rounded in float64. Subtract an offset first.")


def real_array(array: Any) -> Floats:
    """`array` as a 2-D float64 array, which may share its memory."""
    if np.ma.is_masked(array):
        raise InputError("The array has masked cells. Missing values are never imputed.")
    try:
        values = np.asarray(array)
        if values.dtype.kind not in "biufO":
            raise TypeError(f"its type is {values.dtype}")
        converted = values.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"Expected an array of real numbers: {error}.") from error
    check_shape(values.shape)
    check_integers(values)
    return converted


def check_values(values: Any, names: Sequence[str]) -> None:
    """Refuse NaN, infinity and scales past the limits, in a dense or a sparse array."""
    high, low = float(values.max()), float(values.min())
    if not (np.isfinite(high) and np.isfinite(low)):
        if is_sparse(values):
            cells = values.tocoo()
            first = np.argmin(np.isfinite(cells.data))
            row, column = cells.row[first], cells.col[first]
        else:
            row, column = np.unravel_index(np.argmin(np.isfinite(values)), values.shape)
        raise InputError(
            f"Row {row}, column {column} (counting from 0; feature {names[column]!r}) is "
            f"{values[row, column]}. NaN and infinity are not accepted, and nothing is imputed."
        )
    size = max(high, -low)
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
