"""Large text with many rows. Polars parses its middle, block by block, in the types that its first rows have.

Polars rounds correctly, as the reader of cells does. It gains nothing on wide tables, and takes longer to
import than a small file does to read.
"""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from certpca.core.matrix.checks import WHOLE
from certpca.errors import InputError
from certpca.io.grid import BLANK, NUMBER, WORD, Grid, parse
from certpca.io.limits import check_cells, check_sides, open_bytes

LEAST_BYTES = 2**24
END_LINES = 300  # titles, headers and totals stand among this many lines at either end
BLOCK_BYTES = 2**22
_LONGEST_LINE = 2**15
_FEW_COLUMNS = 20
_NULLS = ["NA", "N/A", "null", "NULL", "?"]


class Irregular(InputError):
    """The middle of the file is unlike its first rows, so each cell must be judged."""


def head_of(path: Path, size: int) -> bytes | None:
    """The first lines, if the file is large, tall, and not in UTF-16."""
    if size < LEAST_BYTES:
        return None
    with open_bytes(path) as file:
        lines = list(islice(iter(lambda: file.readline(_LONGEST_LINE), b""), END_LINES))
    head = b"".join(lines)
    return head if head.count(b"\n") == END_LINES and b"\0" not in head else None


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


def _parsed_blocks(path: Path, cuts: list[int], parse_block: Callable[[bytes], Any]) -> Iterator[Any]:
    """Runs of whole lines. Each is parsed while the one before it is stored and the next is read."""
    with open_bytes(path) as file, ThreadPoolExecutor(2) as pool:
        file.seek(cuts[0])
        pending = []
        for start, stop in pairwise(cuts):
            pending.append(pool.submit(parse_block, file.read(stop - start)))
            if len(pending) > 2:
                yield pending.pop(0).result()
        yield from (future.result() for future in pending)


def _survey(path: Path, start: int) -> tuple[int, list[int], bytes]:
    """The number of lines before the last few, the places that cut them into blocks, and those last few."""
    lines, cuts, buffer = 0, [start], bytearray(min(BLOCK_BYTES, 2**18))  # it stays in the cache
    with open_bytes(path) as file:
        while size := file.readinto(buffer):
            lines += int(np.count_nonzero(np.frombuffer(buffer, np.uint8, size) == ord("\n")))
            if (end := buffer.rfind(b"\n", 0, size) + 1) and file.tell() - size + end >= cuts[
                -1
            ] + BLOCK_BYTES:
                cuts.append(file.tell() - size + end)
        file.seek(max(0, file.tell() - END_LINES * _LONGEST_LINE))
        _, *last = file.read().rsplit(b"\n", END_LINES)
        tail = b"\n".join(last)
        stop = file.tell() - len(tail)
    return lines - len(last) + 1, [*(cut for cut in cuts if cut < stop), stop], tail


def read(
    path: Path,
    start: bytes,
    delimiter: str,
    decimal: str,
    words: Mapping[str, float],
    grid_of: Callable[[bytes], Grid],
) -> Grid:
    """The grid that `grid_of` would make of the whole file, whose first lines are `start`."""
    import polars

    lines, cuts, ending = _survey(path, len(start))
    head, tail = grid_of(start), grid_of(ending)
    width, top = head.kinds.shape[1], len(head.lines)
    height = top + lines - END_LINES + len(tail.lines)
    check_sides((height, width))
    check_cells((height, width), path, itemsize=16)
    if len(cuts) < 2 or tail.kinds.shape[1] != width or (head.lengths[top // 2 :] != width).any():
        raise Irregular
    kinds, first = head.kinds[top // 2 :], head.numbers[top // 2 :, 0]
    spelled = (kinds == WORD).any(axis=0) | ~(kinds == NUMBER).any(axis=0) | head.rounded.any(axis=0)
    spelled |= [
        any(str(cell).isalpha() and cell not in _NULLS for cell in column[top // 2 :])
        for column in head.texts
    ]
    spelled[0] |= (first % 1 == 0).all()  # labels such as 007
    if np.count_nonzero(spelled) > max(_FEW_COLUMNS, width / 2):  # words are judged cell by cell in any case
        raise Irregular
    schema = {str(j): polars.String if spelled[j] else polars.Float64 for j in range(width)}
    texts = [
        np.empty(height, object)
        if spelled[j]
        else _Ends(head.texts[j][head.origin], tail.texts[j][tail.origin], height)
        for j in range(width)
    ]
    grid = Grid(
        np.empty((height, width), order="F"),
        np.full((height, width), NUMBER, np.int8, order="F"),
        texts,
        np.zeros((height, width), bool, order="F"),
        np.arange(height),
        np.concatenate([head.lines, np.arange(END_LINES, lines) + 1, tail.lines + lines]),
        np.concatenate([head.lengths, np.full(lines - END_LINES, width), tail.lengths]),
    )
    bottom = height - len(tail.lines)
    for end, rows in (head, slice(top)), (tail, slice(bottom, None)):
        grid.numbers[rows], grid.kinds[rows], grid.rounded[rows] = end.numbers, end.kinds, end.rounded
        for j in np.flatnonzero(spelled).tolist():
            grid.texts[j][rows] = end.texts[j][end.origin]
    nulls = {str(j): _NULLS[0] for j in np.flatnonzero(~spelled)} if spelled.any() else _NULLS

    def parse_block(block: bytes) -> Any:
        if decimal == "," and b"." in block:  # Polars would take either mark
            raise Irregular
        try:
            return polars.read_csv(
                block,
                has_header=False,
                separator=delimiter,
                schema=schema,
                null_values=nulls,
                decimal_comma=decimal == ",",
            )
        except polars.exceptions.PolarsError as error:
            raise Irregular from error

    for frame in _parsed_blocks(path, cuts, parse_block):
        if top + frame.height > bottom:
            raise Irregular
        rows = slice(top, top := top + frame.height)
        for j, column in enumerate(frame.iter_columns()):
            if spelled[j]:
                cells = parse(column.fill_null("").to_list(), decimal, words)
                grid.numbers[rows, j], grid.kinds[rows, j], grid.texts[j][rows], grid.rounded[rows, j] = cells
            else:
                _fill(grid, rows, j, column.to_numpy())
    if top != bottom or not grid.kinds.any(axis=1).all():  # a line break inside quotes, or a blank line
        raise Irregular
    return grid


def _fill(grid: Grid, rows: slice, j: int, numbers: Any) -> None:
    grid.numbers[rows, j] = numbers
    if not -WHOLE < numbers.min() <= numbers.max() < WHOLE:
        if (np.abs(numbers) >= WHOLE).any():  # only its digits tell whether it was rounded
            raise Irregular
        grid.kinds[rows, j][np.isnan(numbers)] = BLANK
