"""Whether a table is a matrix or data, and the ways in which people write a matrix down."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from certpca.core.matrix.checks import is_sparse
from certpca.errors import InputError, listing
from certpca.io.stream import question
from certpca.io.table import Table
from certpca.options import Kind

_SAMPLE = 400  # rows and columns that are enough to tell a matrix from data
_CLOSE = 0.02  # mirror cells this close, relative to their size, were meant to be equal


def interpret(table: Table, kind: Kind | None) -> Table:
    """`table` with its kind settled. A matrix has its rows in the order of its columns, and both halves."""
    if kind != "data" and names_agree(table):
        table, kind = _aligned(table), "matrix"
    n, d = table.values.shape
    if kind == "data" or n != d:
        return replace(table, kind=kind or "data")
    if (mirrored := _mirrored(table)) is not None:
        return mirrored
    if kind == "matrix" or meant_symmetric(table.values):
        return replace(table, kind="matrix")
    return replace(
        table, kind="data", notes=(*table.notes, "Square but far from symmetric, so read as data.")
    )


def names_agree(table: Table) -> bool:
    """Whether most rows are named after columns. Numbers do not count: they label data in the same way."""
    if table.row_names is None or table.column_names is None:
        return False
    if max(table.values.shape) >= 2 * min(table.values.shape):
        return False
    shared = {name for name in set(table.row_names) & set(table.column_names) if not name.isdecimal()}
    return 2 * len(shared) > max(table.values.shape)


def _aligned(table: Table) -> Table:
    rows, columns = list(table.row_names or ()), list(table.column_names or ())
    if len(rows) != len(columns):
        raise InputError(
            f"Its rows and columns share names, as in a matrix, but it is {len(rows)} x {len(columns)}. "
            f"On one side only: {listing(map(repr, sorted(set(rows) ^ set(columns)))) or 'a repeat'}. "
            "Leave that out with --drop, or use --input data if the rows are samples."
        )
    position = {name: i for i, name in enumerate(rows)}
    if rows == columns or len(position) < len(rows) or position.keys() != set(columns):
        return table
    order = [position[name] for name in columns]
    describe = table.describe
    return replace(
        table,
        values=table.values[order],
        row_names=columns,
        notes=(*table.notes, "Put the rows in the order of the columns."),
        describe=describe and (lambda i, j: describe(order[i], j)),
    )


def _mirrored(table: Table) -> Table | None:
    """The whole matrix, if one half of the table is blank."""
    M = table.values
    if is_sparse(M) or len(M) < 2:
        return None
    for half, written in ("lower", M), ("upper", M.T):
        if np.isnan(written[0, -1]) and all(np.isnan(row[i + 1 :]).all() for i, row in enumerate(written)):
            kept = np.tri(len(M), dtype=bool) if half == "lower" else np.tri(len(M), dtype=bool).T
            check_filled(replace(table, values=np.where(kept, M, 0.0)))
            notes = (*table.notes, f"Mirrored the {half} triangle.")
            return replace(table, values=np.where(kept, M, M.T), kind="matrix", notes=notes)
    return None


def meant_symmetric(M: Any) -> bool:
    """Whether M is a matrix, perhaps mistyped: most mirror cells agree, or one half is all zeros."""
    if not is_sparse(M):
        step = -(-len(M) // _SAMPLE)
        M = M[::step, ::step]
    M = M.astype(np.float64)
    size = abs(M) + abs(M.T)
    differing = (abs(M - M.T) > _CLOSE * size).sum()
    filled = (size != 0).sum() - np.count_nonzero(M.diagonal())
    offsets = np.subtract(*M.nonzero())
    return bool(differing <= max(2, filled / 2) or (offsets >= 0).all() or (offsets <= 0).all())


class _Unfilled(NamedTuple):
    rows: int
    cells: int = 0
    first: tuple[float, float, float] = (math.inf,) * 3  # its row and column in the file, and its value
    flipped: bool = False

    def joined(self, later: "_Unfilled") -> "_Unfilled":
        i, j, value = later.first
        moved = (i, j + self.rows, value) if self.flipped else (i + self.rows, j, value)
        return _Unfilled(
            self.rows + later.rows, self.cells + later.cells, min(self.first, moved), self.flipped
        )


@question(_Unfilled.joined)
def _unfilled(X: Any, flipped: bool) -> _Unfilled:
    if is_sparse(X) or X.dtype.kind != "f" or (finite := np.isfinite(X.T if flipped else X)).all():
        return _Unfilled(X.shape[0], flipped=flipped)
    i, j = map(int, np.unravel_index(np.argmin(finite), finite.shape))
    cells = finite.size - int(np.count_nonzero(finite))
    return _Unfilled(len(X), cells, (i, j, X[j, i] if flipped else X[i, j]), flipped)


def check_filled(table: Table, advice: str = "") -> None:
    """Refuse a missing or infinite cell, naming its place in the file."""
    found = _unfilled(table.values, getattr(table.values, "flipped", False))
    if not found.cells:
        return
    i, j = map(int, found.first[:2])
    names = table.column_names or table.feature_names or ()
    name = f"; {names[j]!r}" if len(names) == table.values.shape[1] else ""
    plain = f"Row {i}, column {j} (counting from 0{name}) is {found.first[2]}"
    raise InputError(
        f"{table.describe(i, j) if table.describe else plain}. Every cell must be a finite number."
        f"{f' Other such cells: {found.cells - 1:,}.' if found.cells > 1 else ''}{advice}"
    )
