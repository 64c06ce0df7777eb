"""Data frames, in memory and from files, by the same rules as a text table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from certpca.core.matrix.checks import WHOLE, is_rounded
from certpca.errors import InputError
from certpca.io.announced import table_of
from certpca.io.columns import TEXT
from certpca.io.grid import BLANK, GAP, NUMBER, WORD, Grid, parse, unspelled
from certpca.io.spelling import word_values
from certpca.io.table import Table
from certpca.options import Reading


def table_of_frame(frame: Any, options: Reading, names: Sequence[str] | None = None) -> Table:
    """A frame of pandas, Polars or Arrow. The index of one from pandas names the rows."""
    index, classes, numbered = None, [], False
    if hasattr(frame, "iloc"):
        types = list(frame.dtypes)
        classes = [j for j, dtype in enumerate(types) if dtype.name == "category"]
        alike = len(set(types)) == 1 and isinstance(types[0], np.dtype) and types[0].kind in "iuf"
        columns = list(frame.to_numpy().T) if alike else [_of_pandas(column) for _, column in frame.items()]
        numbered = frame.index.dtype.kind in "iu" and frame.index.name is None
        if not numbered or options.transpose or not np.array_equal(frame.index, np.arange(len(frame))):
            index = _label(frame.index.name or ""), list(map(_label, frame.index))
        given = list(map(_label, frame.columns))
    else:
        given = list(getattr(frame, "column_names", frame.columns))
        columns = [_of_arrow(frame[name]) for name in given]
    if names is not None and len(names) != len(given):
        raise InputError(f"There are {len(names)} feature names for {len(given)} features.")
    return table_of_columns(names or given, columns, options, classes, index, numbered)


def _label(label: Any) -> str:
    """The levels of a MultiIndex are joined, as the rows of a header are."""
    return " ".join(filter(None, map(str, label))) if isinstance(label, tuple) else str(label)


def _of_pandas(column: Any) -> Any:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
        return column.to_numpy()
    if column.dtype.kind == "f":
        return column.to_numpy(np.float64, na_value=np.nan)
    return np.where(column.isna(), None, column.to_numpy(object))


def _of_arrow(column: Any) -> Any:
    """Integers with gaps stay integers, where NumPy would round them."""
    array = column.to_numpy()
    if array.dtype.kind in "iu" or (array.dtype.kind == "f" and not (np.abs(array) >= WHOLE).any()):
        return array
    return np.fromiter(column.to_pylist() if hasattr(column, "to_pylist") else column.to_list(), object)


def table_of_columns(
    names: Sequence[str],
    columns: Sequence[Any],
    options: Reading,
    classes: Sequence[int] = (),
    index: tuple[str, list[str]] | None = None,
    numbered: bool = False,
) -> Table:
    """Columns that are arrays of numbers, or of objects with None for missing.

    The columns in `classes` are no measurements, even if their classes are called 1 and 2. `index` is the
    heading of the row names and those names, which yield to a column of text if the rows are just `numbered`.
    """
    if not len(columns) or not (n := len(columns[0])):
        raise InputError("It is empty.")
    # In front, the index is what the first column of a text table is.
    shift = int(index is not None and not numbered and not options.is_literal)
    shape = n, len(columns) + shift
    numbers, kinds = np.full(shape, np.nan, order="F"), np.full(shape, NUMBER, np.int8, order="F")
    texts: list[Any] = [unspelled(n)] * shape[1]
    rounded = np.zeros(shape, bool, order="F")
    words, plain = word_values(options), np.zeros(shape[1], bool)
    for j, column in enumerate(columns, shift):
        if column.dtype.kind in "iuf":
            numbers[:, j], plain[j] = column, True
        else:
            cells = [
                cell if type(cell) is float and cell == cell else "" if cell is None else str(cell)
                for cell in column.tolist()
            ]
            numbers[:, j], kinds[:, j], texts[j], rounded[:, j] = parse(cells, options.decimal or ".", words)
    for j in np.flatnonzero(plain & ~(np.abs(numbers) < WHOLE).all(axis=0)).tolist():
        kinds[np.isnan(numbers[:, j]), j], kinds[np.isinf(numbers[:, j]), j] = BLANK, GAP
        if (column := columns[j - shift]).dtype != np.float64:
            large = np.isfinite(numbers[:, j]) & (np.abs(numbers[:, j]) >= WHOLE)
            rounded[large, j], texts[j] = (
                list(map(is_rounded, column[large])),
                np.where(large, column.astype(str), None),
            )
    if index and shift:
        names, texts[0], kinds[:, 0] = [index[0], *names], np.array(index[1], object), WORD
    body = Grid(
        numbers, kinds, texts, rounded, np.arange(n), np.arange(1, n + 1), np.full(n, shape[1]), "Row"
    )
    declared = {j + shift: TEXT for j in classes}
    if shift:
        options, declared[0] = replace(options, row_names=options.row_names is not False), ""
    table = table_of(body, names, options, [], declared=declared)
    if (
        index
        and not shift
        and not (numbered and table.row_names and table.corner)
        and len(index[1]) == len(table.values)
    ):
        return replace(table, row_names=index[1])
    return table
