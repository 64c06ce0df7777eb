"""The cells of a text file, a sheet or a data frame, each parsed, before anyone asks which are labels."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from certpca.arrays import Floats, Indices
from certpca.core.matrix.checks import WHOLE, is_rounded
from certpca.errors import InputError
from certpca.io.limits import check_cells, check_sides
from certpca.io.spelling import NO_WORDS, is_error, loses_digits, number, plain_numbers, stands_for_number
from certpca.io.stream import Stream, Unstreamable, mapped, question, texts_of

# A GAP is no number, but no sign of text either: NA, Inf, <0.1, or a number with the other decimal mark.
BLANK, GAP, NUMBER, WORD = range(4)
_BATCH = 2**16  # cells parsed in one call
_PROBED = 100
_IS_CODE = re.compile(r"[a-zA-Z]\D*+\d|\d++(?:[-:/]\d|[a-df-zA-DF-Z_])").match  # s17, 2024-01-31 or 3fa2
_BY_ROW = ("numbers", "kinds", "rounded", "origin", "lines", "lengths")


@dataclass(frozen=True, eq=False)
class Grid:
    """A rectangle of cells. Cell (i, j) is spelled `texts[j][origin[i]]`, or None for a plain number.

    With a `stream` of all its rows, the arrays hold only the first ones and, of a text, the last.
    """

    numbers: Floats
    kinds: NDArray[np.int8]
    texts: Any
    rounded: NDArray[np.bool_]  # whole numbers that float64 has changed, which may only serve as labels
    origin: Indices
    lines: Indices  # each row's place in the file, from 1
    lengths: Indices  # how many cells each row had there
    unit: str = "Line"
    stream: Stream | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.lines if self.stream is None else self.stream), self.kinds.shape[1]

    @cached_property
    def values(self) -> Any:
        """The numbers of all the rows."""
        return mapped(self, _numbers)

    def rows(self, which: Any) -> Grid:
        """Of a streamed text, a slice that lies among its first lines, or runs from those to its last."""
        grid = replace(self, **{part: getattr(self, part)[which] for part in _BY_ROW}, stream=None)
        if self.stream is None:
            return grid
        (start, stop, _), top = which.indices(len(self.lines)), len(self.stream.before[0].lines)
        if stop <= top:
            return grid
        if start >= top:
            raise Unstreamable("its table starts late")
        before, after = grid.rows(slice(top - start)), grid.rows(slice(top - start, None))
        return replace(grid, stream=replace(self.stream, before=(before,), after=(after,)))

    def text(self, i: int, j: int) -> str:
        return _spelled(self.texts[j][self.origin[i]], self.numbers[i, j])

    def row_texts(self, i: int) -> list[str]:
        return [self.text(i, j) for j in range(self.kinds.shape[1])]

    def column_texts(self, j: int) -> Sequence[str]:
        return texts_of(self, _column_texts, j)

    @cached_property
    def odd(self) -> Indices:
        """The columns with a cell that is no number. Most of a large table needs no closer look."""
        return np.flatnonzero((self.kinds != NUMBER).any(axis=0))

    @cached_property
    def worded(self) -> Indices:
        """The rows with a word."""
        return np.flatnonzero((self.kinds == WORD).any(axis=1))

    def count(self, kind: int, axis: int) -> Indices:
        return np.count_nonzero(self.kinds == kind, axis=1) if axis else _count(self, kind)

    @property
    def first_filled(self) -> int:
        """The first column that is not blank."""
        return int(np.argmax(self.count(NUMBER, 0) + self.count(WORD, 0) + self.count(GAP, 0) > 0))

    def describe(self, i: int, j: int, name: str = "") -> str:
        if self.stream is not None:
            block, i = self.stream.holding(i)
            return str(block.describe(i, j, name))
        content = "empty" if self.kinds[i, j] == BLANK else repr(self.text(i, j)[:60])
        content += ", a spreadsheet error" * is_error(self.text(i, j))
        return f"{self.unit} {self.lines[i]}, column {j + 1}{f' ({name})' if name else ''} is {content}"


def _numbers(grid: Grid) -> Floats:
    return grid.numbers


def _column_texts(grid: Grid, j: int) -> list[str]:
    return list(map(_spelled, grid.texts[j][grid.origin].tolist(), grid.numbers[:, j].tolist()))


@question(np.add)
def _count(grid: Grid, kind: int) -> Indices:
    counts = np.full(grid.kinds.shape[1], len(grid.kinds) * (kind == NUMBER))
    counts[grid.odd] = (grid.kinds[:, grid.odd] == kind).sum(axis=0, dtype=np.int32)
    return counts


def _spelled(cell: Any, value: float) -> str:
    return cell.strip() if isinstance(cell, str) else "" if math.isnan(value) else f"{value:.15g}"


def unspelled(n: int) -> NDArray[np.object_]:
    """The texts of a column of n plain numbers, in no memory."""
    return np.broadcast_to(np.array(None), n)


def parse(
    cells: Sequence[Any], decimal: str, words: Mapping[str, float]
) -> tuple[Floats, NDArray[np.int8], NDArray[np.object_], NDArray[np.bool_]]:
    """The first four fields of a `Grid`, for cells that are each a str or a float."""
    numbers = plain_numbers(cells, decimal)
    texts = np.array(cells, dtype=object)
    kinds = np.full(len(cells), NUMBER, dtype=np.int8)
    others = np.flatnonzero(~np.isfinite(numbers))
    kinds[others] = BLANK
    others = others[texts[others] != ""]
    if len(set(texts[others[:_PROBED]])) == _PROBED and not any(map(_IS_CODE, words)):  # names, all different
        codes = np.fromiter(map(bool, map(_IS_CODE, map(str, texts[others]))), bool)
        kinds[others[codes]], others = WORD, others[~codes]
    if distinct := list(set(texts[others])):  # each is judged, and held, once
        position = {cell: i for i, cell in enumerate(distinct)}
        which = np.array(list(map(position.get, texts[others])))
        pairs = (_judge(str(cell), decimal, words) for cell in distinct)
        judged = np.fromiter(chain.from_iterable(pairs), float).reshape(-1, 2)
        numbers[others], kinds[others] = judged[which].T
        texts[others] = np.array(distinct, dtype=object)[which]
    rounded = (np.abs(numbers) >= WHOLE) & (kinds == NUMBER)
    rounded[rounded] = [isinstance(cell, str) and loses_digits(cell, decimal) for cell in texts[rounded]]
    return numbers, kinds, texts, rounded


def _judge(cell: str, decimal: str, words: Mapping[str, float]) -> tuple[float, int]:
    if (bare := cell.strip().lower()) in words:
        return words[bare], GAP if math.isnan(words[bare]) else NUMBER
    if cell[:1].isalpha() or _IS_CODE(cell):  # most labels
        return math.nan, GAP if bare in NO_WORDS else WORD
    if math.isfinite(value := number(cell, decimal)):
        return value, NUMBER
    return math.nan, BLANK if not cell.strip() else GAP if stands_for_number(cell) else WORD


@dataclass(frozen=True)
class Coded:
    """A column as places among its distinct cells, each of which is then parsed once."""

    codes: Indices
    cells: Any

    def __len__(self) -> int:
        return len(self.codes)


@dataclass(frozen=True)
class Times:
    """A column of pandas' times. None is a number, and each is spelled only if it is asked for."""

    column: Any

    def __len__(self) -> int:
        return len(self.column)

    def __getitem__(self, rows: Any) -> Any:
        times = self.column.iloc[np.ravel(rows)]
        return np.where(times.isna(), "", times.map(str)).astype(object).reshape(np.shape(rows))[()]


def _parsed(column: Any, decimal: str, words: Mapping[str, float]) -> Sequence[Any]:
    if isinstance(column, Times):
        return np.nan, np.where(column.column.isna(), BLANK, WORD), column, False
    if isinstance(column, Coded):
        return [field[column.codes] for field in _parsed(column.cells, decimal, words)]
    cells = [
        cell if type(cell) is float and cell == cell else "" if cell is None else str(cell)
        for cell in column.tolist()
    ]
    return parse(cells, decimal, words)


def unusual(numbers: Floats) -> NDArray[np.bool_]:
    """In one pass, the columns that may have a gap or a number past 2^53."""
    return np.asarray(~(np.einsum("ij,ij->j", numbers, numbers) < WHOLE**2))


def grid_of_columns(columns: Any, decimal: str, words: Mapping[str, float], top: int, unit: str) -> Grid:
    """Arrays of numbers or of objects (None is missing), `Coded` or `Times`, after `top` rows of the file."""
    n, d = shape = len(columns[0]), len(columns)
    kinds, rounded = np.full(shape, NUMBER, np.int8, order="F"), np.zeros(shape, bool, order="F")
    texts: list[Any] = [unspelled(n)] * d
    plain = np.ones(d, bool)
    is_block = isinstance(columns, np.ndarray)  # of numbers, which need no copy if they are float64
    numbers = columns.T.astype(np.float64, copy=False) if is_block else np.empty(shape, order="F")
    for j, column in enumerate(() if is_block else columns):
        plain[j] = not isinstance(column, Coded | Times) and column.dtype.kind in "iuf"
        if plain[j]:
            numbers[:, j] = column
        else:
            numbers[:, j], kinds[:, j], texts[j], rounded[:, j] = _parsed(column, decimal, words)
    for j in np.flatnonzero(plain & unusual(numbers)).tolist():
        kinds[np.isnan(numbers[:, j]), j], kinds[np.isinf(numbers[:, j]), j] = BLANK, GAP
        large = np.isfinite(numbers[:, j]) & (np.abs(numbers[:, j]) >= WHOLE)
        if (column := columns[j]).dtype != np.float64 and large.any():
            rounded[large, j] = list(map(is_rounded, column[large]))
            texts[j] = np.where(large, column.astype(str), None)
    return Grid(numbers, kinds, texts, rounded, np.arange(n), np.arange(n) + top + 1, np.full(n, d), unit)


def _batches(rows: Iterable[tuple[int, list[Any]]]) -> Iterator[tuple[list[Any], Indices, Indices]]:
    """Runs of whole rows: their cells end to end, their line numbers and their lengths."""
    cells: list[Any] = []
    lines, lengths = [], []
    for line, row in rows:
        if row:
            cells += row
            lines.append(line)
            lengths.append(len(row))
        if len(cells) >= _BATCH:
            yield cells, np.array(lines), np.array(lengths)
            cells, lines, lengths = [], [], []
    if cells:
        yield cells, np.array(lines), np.array(lengths)


def grid_of(
    rows: Iterable[tuple[int, list[Any]]],
    decimal: str,
    words: Mapping[str, float],
    path: Path,
    unit: str = "Line",
) -> Grid:
    """Numbered rows of any lengths as a rectangle, without the blank ones."""
    parts: list[tuple[Any, ...]] = []
    height = width = 0
    for cells, lines, lengths in _batches(rows):
        height, width = height + len(lines), max(width, int(lengths.max()))
        check_sides((height, width))
        check_cells((height, width), path, itemsize=16)
        numbers, kinds, texts, rounded = parse(cells, decimal, words)
        if parts:  # only labels need their spelling (007, 1e5), and they are at the top or the left
            spare = (kinds == NUMBER) & ~rounded
            spare[np.cumsum(lengths) - lengths] = False
            texts[spare] = None
        parts.append((numbers, kinds, texts, rounded, lines, lengths))
    if not parts:
        raise InputError("It is empty.")
    lines, lengths = (np.concatenate([part[which] for part in parts]) for which in (-2, -1))
    shape, top = (height, width), 0
    blank = (
        np.full(shape, np.nan),
        np.zeros(shape, np.int8),
        np.full(shape, "", object),
        np.zeros(shape, bool),
    )
    grid = Grid(blank[0], blank[1], blank[2].T, blank[3], np.arange(height), lines, lengths, unit)
    parts.reverse()
    while parts:
        *flat, _, lengths = parts.pop()
        present = np.arange(width) < lengths[:, None]
        for whole, part in zip(blank, flat, strict=True):
            whole[top : top + len(lengths)][present] = part
        top += len(lengths)
    filled = grid.kinds.any(axis=1)
    return grid if filled.all() else grid.rows(filled)
