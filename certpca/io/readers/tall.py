"""Large text with many rows. Polars parses its middle, block by block, in the types that its first rows have.

Polars rounds correctly, as the reader of cells does. It gains nothing on wide tables, and takes longer to
import than a small file does to read.
"""

import os
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from certpca.core.matrix.checks import WHOLE
from certpca.io.grid import NUMBER, WORD, Grid, grid_of_columns, unusual
from certpca.io.limits import OPENERS, check_bytes, check_cells, check_sides, open_bytes
from certpca.io.stream import Source, Stream, Unstreamable
from certpca.report.live import show_reading

LEAST_BYTES = 2**24
END_LINES = 300  # titles, headers and totals stand among this many lines at either end
BLOCK_BYTES = 2**22
_PIECE = 2**18  # it stays in the cache while its lines are counted
_LONGEST_LINE = 2**15
_NULLS = ["NA", "N/A", "null", "NULL", "?"]


class Place(NamedTuple):
    """The start of a line: how many bytes and lines come before it."""

    offset: int
    line: int


class Survey(NamedTuple):
    """A file's size once decompressed. If it is large and tall: its ends, and where to cut the rest."""

    size: int
    head: bytes = b""
    tail: bytes = b""
    cuts: Sequence[Place] = ()


def survey(path: Path) -> Survey:
    """One pass, which keeps only the ends."""
    last: deque[bytes] = deque(maxlen=END_LINES * _LONGEST_LINE // _PIECE + 1)
    with open_bytes(path) as file:
        head = b"".join(islice(iter(lambda: file.readline(_LONGEST_LINE), b""), END_LINES))
        cuts, size, lines = [Place(len(head), END_LINES)], len(head), head.count(b"\n")
        is_tall = lines == END_LINES and b"\0" not in head  # UTF-16 has those
        while piece := file.read(min(_PIECE, BLOCK_BYTES)):
            lines += int(np.count_nonzero(np.frombuffer(piece, np.uint8) == ord("\n")))
            if size >= cuts[-1].offset + BLOCK_BYTES and (end := piece.rfind(b"\n") + 1):
                cuts.append(Place(size + end, lines))
                check_bytes(size, path, loaded=not is_tall)
                show_reading(os.lseek(file.fileno(), 0, os.SEEK_CUR), path.stat().st_size)
            elif size - cuts[-1].offset > 2 * BLOCK_BYTES:  # a line with no end
                check_bytes(size, path)
            size += len(piece)
            last.append(piece)
    show_reading(1, 1)
    check_bytes(size, path, loaded=not is_tall)
    if not is_tall or size < LEAST_BYTES:
        return Survey(size)
    _, *ending = b"".join(last).rsplit(b"\n", END_LINES)
    tail = b"\n".join(ending)
    stop = Place(size - len(tail), lines - len(ending) + 1)
    if len(ending) < END_LINES:
        return Survey(size)
    return Survey(size, head, tail, [*(cut for cut in cuts if cut < stop), stop])


@dataclass(frozen=True, eq=False)
class _Middle:
    """Reads the lines between the ends. Whatever would change how the ends are read is `Unstreamable`."""

    path: Path
    delimiter: str
    decimal: str
    words: Mapping[str, float]
    by_cells: Callable[[bytes], Grid]
    spelled: NDArray[np.bool_]  # the columns that Polars leaves as text
    numeric: NDArray[np.bool_]

    def blocks(self, parts: Sequence[tuple[Place, Place]], by_cells: bool = False) -> Iterator[Grid]:
        with open_bytes(self.path) as file:
            file.seek(parts[0][0].offset)
            for start, stop in parts:
                block = file.read(stop.offset - start.offset)
                grid = None if by_cells else self._by_polars(block, start.line)
                grid = grid or self._by_cells(block, start.line)
                span = f"lines {start.line + 1:,} to {stop.line:,}"
                if grid.shape != (stop.line - start.line, len(self.spelled)) or not grid.kinds.any(1).all():
                    raise Unstreamable(f"{span} have a blank line, a longer one, or a line break in a cell")
                words = grid.kinds[:, grid.odd[self.numeric[grid.odd]]] == WORD
                if (2 * words.sum(axis=1) > self.numeric.sum()).any():
                    raise Unstreamable(f"{span} have a row of words, which may head another table")
                yield grid

    def _by_polars(self, block: bytes, top: int) -> Grid | None:
        import polars

        if self.decimal == "," and b"." in block:  # Polars would take either mark
            return None
        if self.delimiter == " " and (b"  " in block or b"\t" in block):  # it would part cells at each space
            return None
        schema = {str(j): polars.String if text else polars.Float64 for j, text in enumerate(self.spelled)}
        nulls = {str(j): _NULLS[0] for j in np.flatnonzero(~self.spelled)} if self.spelled.any() else _NULLS
        has_nulls = any(initial in block for initial in b"Nn?")  # looking for them slows Polars by a quarter
        try:
            frame = polars.read_csv(
                block,
                has_header=False,
                separator=self.delimiter,
                schema=schema,
                null_values=nulls if has_nulls else None,
                decimal_comma=self.decimal == ",",
            )
        except polars.exceptions.PolarsError:
            return None
        columns = [column.to_numpy() for column in frame] if self.spelled.any() else frame.to_numpy().T
        grid = grid_of_columns(columns, self.decimal, self.words, top, "Line")
        # Only its digits tell whether a number this large was rounded.
        return (
            None if (np.abs(grid.numbers[:, unusual(grid.numbers) & ~self.spelled]) >= WHOLE).any() else grid
        )

    def _by_cells(self, block: bytes, top: int) -> Grid:
        try:
            block.decode()
            grid = self.by_cells(block)
        except ValueError as error:
            raise Unstreamable(f"after line {top:,} it is not UTF-8, or has a stray quote") from error
        return replace(grid, lines=grid.lines + top)


def streamed(
    path: Path,
    found: Survey,
    delimiter: str,
    decimal: str,
    words: Mapping[str, float],
    by_cells: Callable[[bytes], Grid],
    irregular: Callable[[], Grid],
) -> Grid:
    """The grid that `by_cells` would make of the whole file. `irregular` loads it so, if need be."""
    head, tail = by_cells(found.head), by_cells(found.tail)
    tail = replace(tail, lines=tail.lines + found.cuts[-1].line)
    (top, width), parts = head.shape, list(pairwise(found.cuts))
    heights = [stop.line - start.line for start, stop in parts]
    check_cells((sum(heights), width), path, itemsize=16, loaded=False)
    kinds, first = head.kinds[top // 2 :], head.numbers[top // 2 :, 0]
    spelled = (kinds == WORD).any(axis=0) | ~(kinds == NUMBER).any(axis=0) | head.rounded.any(axis=0)
    spelled |= [
        any(str(cell).isalpha() and cell not in _NULLS for cell in column[top // 2 :])
        for column in head.texts
    ]
    spelled[0] |= (first % 1 == 0).all()  # labels such as 007
    if not parts or tail.shape[1] != width or (head.lengths[top // 2 :] != width).any():
        raise Unstreamable("its lines differ in length")
    numeric = (kinds == NUMBER).sum(axis=0) >= np.maximum(1, (kinds == WORD).sum(axis=0))
    middle = _Middle(path.absolute(), delimiter, decimal, words, by_cells, spelled, numeric)

    def whole() -> Grid:
        check_sides([height := top + sum(heights) + tail.shape[0]])
        check_cells((height, width), path, itemsize=16)
        try:
            return _stacked(head, source.shown(), tail, height)
        except Unstreamable:
            return irregular()

    source = Source(parts, heights, sum(heights) * width, middle.blocks, whole, path)
    source.splits, source.spell = path.suffix.lower() not in OPENERS, partial(middle.blocks, by_cells=True)
    ends = _stacked(head, iter(()), tail, top + tail.shape[0])
    return replace(ends, stream=Stream(source, before=(head,), after=(tail,)))


@dataclass(frozen=True)
class _Ends:
    """The texts of a column whose middle is plain numbers."""

    head: Any
    tail: Any
    height: int

    def __getitem__(self, rows: Any) -> Any:
        rows = np.asarray(rows)
        cells, late = np.full(rows.shape, None), rows - (self.height - len(self.tail))
        cells[rows < len(self.head)] = self.head[rows[rows < len(self.head)]]
        cells[late >= 0] = self.tail[late[late >= 0]]
        return cells[()]


def _stacked(head: Grid, middle: Iterator[Grid], tail: Grid, height: int) -> Grid:
    shape, top = (height, head.shape[1]), 0
    ends = [
        _Ends(a[head.origin], b[tail.origin], height) for a, b in zip(head.texts, tail.texts, strict=True)
    ]
    grid = Grid(
        np.empty(shape, order="F"),
        np.empty(shape, np.int8, order="F"),
        ends,
        np.empty(shape, bool, order="F"),
        np.arange(height),
        np.empty(height, int),
        np.empty(height, int),
    )
    for block in chain([head], middle, [tail]):
        rows = slice(top, top := top + block.shape[0])
        for name in "numbers", "kinds", "rounded", "lines", "lengths":
            getattr(grid, name)[rows] = getattr(block, name)
        for j, texts in enumerate(() if block is head or block is tail else block.texts):
            if texts.strides != (0,):  # not `unspelled`
                grid.texts[j] = grid.texts[j][grid.origin] if isinstance(ends[j], _Ends) else grid.texts[j]
                grid.texts[j][rows] = texts[block.origin]
    return grid
