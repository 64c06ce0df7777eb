"""Data frames, in memory and from files, by the same rules as a text table."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from certpca.core.matrix.checks import WHOLE
from certpca.errors import InputError
from certpca.io.announced import table_of
from certpca.io.columns import TEXT
from certpca.io.facts import wholes
from certpca.io.grid import WORD, Coded, Grid, Times, grid_of_columns
from certpca.io.spelling import word_values
from certpca.io.stream import Source, Stream, mapped, texts_of
from certpca.io.table import Table
from certpca.options import Reading


@dataclass(frozen=True, eq=False, kw_only=True)
class Framed(Grid):
    """The cells of a frame, or of some of its rows, and what it says of them."""

    names: Sequence[str]
    classes: Sequence[int]  # columns that are no measurements, even if their classes are called 1 and 2
    index: Any  # the rows' names, or an array of their numbers, or None
    is_indexed: bool  # whether the index is the first column, as in a text table


def table_of_frame(frame: Any, options: Reading, names: Sequence[str] | None = None) -> Table:
    """A frame of pandas, Polars or Arrow. The index of one from pandas names the rows."""
    return _table(options, framed(frame, options, names))


def table_of_columns(
    names: Sequence[str],
    columns: Sequence[Any],
    options: Reading,
    classes: Sequence[int] = (),
    index: list[str] | None = None,
) -> Table:
    """Columns that are arrays of numbers, or of objects with None for missing."""
    return _table(options, framed_columns(names, columns, options, classes, index))


def table_of_frames(source: Source, options: Reading) -> Table:
    """A source whose blocks are `framed`."""
    return Table(Stream(source), rules=partial(_table, options))


def framed(
    frame: Any, options: Reading, names: Sequence[str] | None = None, top: int = 0, texts: Container[str] = ()
) -> Framed:
    """`top` rows come before these. The columns in `texts` are categories only to save memory."""
    index, heading, classes = None, "", []
    if hasattr(frame, "iloc"):
        types = list(frame.dtypes)
        coded = [j for j, dtype in enumerate(types) if dtype.kind == "O" and dtype.name == "category"]
        classes = [j for j in coded if frame.columns[j] not in texts]
        alike = len(set(types)) == 1 and isinstance(types[0], np.dtype) and types[0].kind in "iuf"
        columns = frame.to_numpy().T if alike else [_of_pandas(column) for _, column in frame.items()]
        numbered = frame.index.dtype.kind in "iu" and frame.index.name is None
        index = np.asarray(frame.index) if numbered else list(map(_label, frame.index))
        heading, given = _label(frame.index.name or ""), list(map(_label, frame.columns.tolist()))
    else:
        given = list(getattr(frame, "column_names", frame.columns))
        columns = [_of_arrow(frame[name]) for name in given]
    if names is not None and len(names) != len(given):
        raise InputError(f"There are {len(names)} feature names for {len(given)} features.")
    return framed_columns(names or given, columns, options, classes, index, heading, top)


def _label(label: Any) -> str:
    """The levels of a MultiIndex are joined, as the rows of a header are."""
    return " ".join(filter(None, map(str, label))) if isinstance(label, tuple) else str(label)


def _of_pandas(column: Any) -> Any:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
        return column.to_numpy()
    if column.dtype.kind == "f":
        return column.to_numpy(np.float64, na_value=np.nan)
    if column.dtype.kind in "mM":
        return Times(column)
    if column.dtype.kind == "b" or column.dtype.name == "category":
        codes, cells = column.factorize()  # a gap has the code -1
        return Coded(codes, np.append(cells.to_numpy(object), np.array([None])))
    return np.where(column.isna(), None, column.to_numpy(object))


def _of_arrow(column: Any) -> Any:
    """Integers with gaps stay integers, where NumPy would round them."""
    array = column.to_numpy()
    if array.dtype.kind in "iu" or (array.dtype.kind == "f" and not (np.abs(array) >= WHOLE).any()):
        return array
    return np.fromiter(column.to_pylist() if hasattr(column, "to_pylist") else column.to_list(), object)


def framed_columns(
    names: Sequence[str],
    columns: Any,
    options: Reading,
    classes: Sequence[int],
    index: Any,
    heading: str = "",
    top: int = 0,
) -> Framed:
    if not len(columns) or not (n := len(columns[0])):
        raise InputError("It is empty.")
    if is_indexed := isinstance(index, list) and not options.is_literal:
        names, columns, classes = [heading, *names], [np.full(n, np.nan), *columns], [j + 1 for j in classes]
    grid = grid_of_columns(columns, options.decimal or ".", word_values(options), top, "Row")
    if is_indexed:
        grid.texts[0], grid.kinds[:, 0] = np.array(index, object), WORD
    return Framed(**vars(grid), names=names, classes=classes, index=index, is_indexed=is_indexed)


def _table(options: Reading, cells: Any) -> Table:
    body: Framed = replace(cells.head, stream=cells) if isinstance(cells, Stream) else cells
    declared = dict.fromkeys(body.classes, TEXT)
    if body.is_indexed:
        options, declared[0] = replace(options, row_names=options.row_names is not False), ""
    table = table_of(body, body.names, options, [], declared=declared)
    if body.index is None or body.is_indexed or body.shape[0] != table.values.shape[0]:
        return table
    if isinstance(body.index, np.ndarray):  # numbers yield to a column of text, and 0, 1, 2, ... say nothing
        numbers = wholes(mapped(body, _index_numbers), 0)
        is_usual = numbers and numbers.counts_up and not numbers.first and not options.transpose
        if is_usual or (table.row_names and table.corner):
            return table
    return replace(table, row_names=texts_of(body, _index_texts))


def _index_numbers(body: Framed) -> Any:
    return body.index[:, None].astype(np.float64)


def _index_texts(body: Framed) -> list[str]:
    return list(map(str, body.index))
