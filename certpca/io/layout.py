"""Which rows of a grid are the table: titles and a header stand above it, totals and remarks below."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from certpca.arrays import Floats
from certpca.errors import InputError, listing
from certpca.io import announced
from certpca.io.columns import CLASS_NAME, ID_NAME, MAYBE_CLASS
from certpca.io.facts import counts_up, distinct, whole, wholes
from certpca.io.grid import BLANK, GAP, NUMBER, WORD, Grid
from certpca.io.stream import Unstreamable, question, summed
from certpca.io.table import Table
from certpca.options import Reading

Mask = NDArray[np.bool_]

_MAX_HEAD = 200  # lines that may stand above the numbers
_ORDERED = 8  # this many cells are in order by chance once in 20,000 rows
_SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt|mean|average)\W*", re.IGNORECASE)


def find_table(grid: Grid, options: Reading) -> Table:
    """The numbers of a grid and their labels. Whatever else is there is named in the notes."""
    if found := announced.find_header(grid, options):
        return table_under(grid, found[1], replace(options, format=found[0]))
    numeric = _numeric(grid)
    start, headers = _head(grid, numeric)
    if len(starts := _table_starts(grid, numeric, start, headers)) > 1:
        return _one_of_several(grid, starts, options)
    header = (
        max(headers, key=lambda i: _rank(grid, i, numeric)) if len(headers) > 1 else next(iter(headers), None)
    )
    if options.header is False and header is not None:
        start, header = header, None
    elif header is None and (options.header or (options.header is None and _labels(grid, start, numeric))):
        start, header = start + 1, start
    levels = [] if header is None or options.transpose else _levels(grid, headers, header, numeric)
    if levels and start < len(grid.lines) and not grid.kinds[start, numeric].any():
        start += 1  # pandas gives the name of the index a row of its own
    stop = _foot(grid, start)
    if start >= stop:
        raise InputError("It has a header, but no rows of numbers under it.")
    if header is not None and options.transpose and not options.is_literal:
        start = header + 1  # the rows of words under the header describe the samples

    elif header is not None and options.transpose is None and not (levels or options.is_literal):
        _check_class_rows(grid, range(header + 1, start))

    outside = [i for i in (*range(start), *range(stop, len(grid.lines))) if i not in (header, *levels)]
    notes, body = _left_out(grid, outside), grid.rows(slice(start, stop))
    if header is None:
        return announced.table_of(body, None, options, notes)
    if options.header is None and not (grid.kinds[header, numeric] == WORD).any():
        notes.append(
            f"Read {grid.unit.lower()} {grid.lines[header]} as names. --no-header reads it as numbers."
        )
    names = _names(grid, header, body)
    if levels:
        names = [
            joined if number else name
            for name, joined, number in zip(names, _joined(grid, levels), numeric, strict=True)
        ]
    return announced.table_of(body, names, options, notes)


def table_under(
    grid: Grid, header: int, options: Reading, facts: Mapping[str, Callable[[], list[str]]] | None = None
) -> Table:
    """The table of a known format, whose header is this row."""
    stop = _foot(grid, header + 1)
    notes = _left_out(grid, list(range(stop, len(grid.lines))))
    body, above = grid.rows(slice(header + 1, stop)), grid.rows(slice(header))
    return announced.table_of(
        body, grid.row_texts(header), options, notes, above if header else None, facts=facts
    )


def _check_class_rows(grid: Grid, rows: range) -> None:
    for i in rows:
        if CLASS_NAME.fullmatch(label := grid.text(i, 0)) or MAYBE_CLASS.fullmatch(label):
            raise InputError(
                f"{grid.unit} {grid.lines[i]} gives each column a {label!r}, so the features may be in rows. "
                "Use --transpose if they are, or --no-transpose if each row is a sample."
            )


def _left_out(grid: Grid, rows: list[int]) -> list[str]:
    places = listing(f"{grid.lines[i]} ({next(filter(None, grid.row_texts(i)))[:40]})" for i in rows)
    return [f"{grid.unit}s left out, as outside the table: {places}."] if rows else []


def _numeric(grid: Grid) -> Mask:
    """The columns of numbers. Words above a column's first number are titles and names, and do not count."""
    if not (numbers := grid.count(NUMBER, axis=0)).any():
        raise InputError("It has no numbers.")
    is_number = grid.kinds[: _MAX_HEAD + 1] == NUMBER
    first = np.argmax(is_number, axis=0)
    above = (grid.kinds[: _MAX_HEAD + 1] == WORD) & (np.arange(len(is_number))[:, None] < first)
    words = grid.count(WORD, axis=0) - np.count_nonzero(above, axis=0)
    numeric = is_number.any(axis=0) & (numbers >= words)
    if not numeric.any():
        raise InputError("It has no column of numbers.")
    return np.asarray(numeric)


def _table_starts(grid: Grid, numeric: Mask, start: int, headers: list[int]) -> list[int]:
    """Where each table starts. A later one has a header that repeats the first, or stands apart."""
    words = (grid.kinds[grid.worded][:, numeric] == WORD).sum(axis=1)
    starts, spaced = [0], 2 * np.count_nonzero(np.diff(grid.lines) > 1) > len(grid.lines)
    for i in grid.worded[2 * words > np.count_nonzero(numeric)][:_MAX_HEAD].tolist():
        if i <= start or not (grid.kinds[i + 1 : i + 2] == NUMBER).any():
            continue
        if 2 * _rank(grid, i, numeric)[0] <= np.count_nonzero(numeric):
            continue  # classes or units, which repeat
        top = i
        while top > start and not np.isin(grid.kinds[top - 1], (NUMBER, GAP)).any():
            top -= 1
        apart = (top < i and np.count_nonzero(grid.kinds[top]) == 1) or (
            not spaced and grid.lines[i] - grid.lines[top - 1] > i - top + 1
        )
        if top > start and (apart or (headers and grid.row_texts(i) == grid.row_texts(headers[0]))):
            starts.append(top)
    return starts


def _one_of_several(grid: Grid, starts: list[int], options: Reading) -> Table:
    if grid.stream is not None:
        raise Unstreamable("it has several tables")
    keys = [str(number) for number in range(1, len(starts) + 1)]
    if options.key not in keys:
        places = (
            f"{key} from {grid.unit.lower()} {grid.lines[i]} ({next(filter(None, grid.row_texts(i)))[:50]})"
            for key, i in zip(keys, starts, strict=True)
        )
        raise InputError(
            f"A second table starts at {grid.unit.lower()} {grid.lines[starts[1]]}. "
            f"Pick one by its number, with --key: {listing(places)}."
        )
    rows = slice(*[*starts, None][int(options.key) - 1 :][:2])
    return replace(find_table(grid.rows(rows), replace(options, key=None)), key=options.key)


def _rank(grid: Grid, i: int, numeric: Mask) -> tuple[int, int]:
    """Names are all different, unlike units or classes. Of two such rows, a blank line ends a title."""
    names = {grid.text(i, j) for j in np.flatnonzero(numeric).tolist()} - {""}
    return len(names), int(grid.lines[i] - i)


def _levels(grid: Grid, headers: list[int], best: int, numeric: Mask) -> list[int]:
    """The rows of a header that tells the columns apart only as a whole, as Close over AAA does."""
    if len(headers) < 2 or _rank(grid, best, numeric)[0] == np.count_nonzero(numeric):
        return []
    names = np.array(_joined(grid, headers))[numeric]
    return headers if len(set(names)) == len(names) else []


def _joined(grid: Grid, levels: list[int]) -> list[str]:
    """A merged cell in an upper level is blank after its first column."""

    def spread(left: str, cell: str) -> str:
        return cell or left

    upper = [list(accumulate(grid.row_texts(i), spread)) for i in levels[:-1]]
    return [" ".join(filter(None, parts)) for parts in zip(*upper, grid.row_texts(levels[-1]), strict=True)]


def _head(grid: Grid, numeric: Mask) -> tuple[int, list[int]]:
    """The first row that may be numbers, and the rows of words above it that may be its header."""
    kinds = grid.kinds[:_MAX_HEAD]
    words, numbers, gaps = ((kinds[:, numeric] == kind).sum(axis=1) for kind in (WORD, NUMBER, GAP))
    filled, width = (kinds != BLANK).sum(axis=1), np.count_nonzero(numeric)
    opens_with_word = kinds[np.arange(len(kinds)), np.argmax(kinds != BLANK, axis=1)] == WORD
    covers = 2 * (words + numbers + gaps) >= width
    names = (words > numbers) & covers & ((filled > 1) | (kinds.shape[1] <= 2))
    # Short lines, such as "Exported,2024" or the sizes in a GCT file, are remarks if a header follows.
    remark = 2 * filled < kinds.shape[1] + 2 * opens_with_word
    title = opens_with_word & (numbers + gaps == 0)

    headers: list[int] = []
    for i in range(len(kinds)):
        if names[i] and not (headers and numbers[i] and words[headers[-1]] >= words[i]):
            headers.append(i)
        elif headers and not numbers[i] and (words[i] > 1 or _lacks_label(grid, i, numeric)):
            headers.append(i)  # units, with a dash where there is none
        elif not (title[i] or (remark[i] and not headers)):
            break
    return headers[-1] + 1 if headers else int(np.argmin(title)), headers


def _lacks_label(grid: Grid, i: int, numeric: Mask) -> bool:
    """Whether row i has no label, though the last row has."""
    return bool(not grid.kinds[i, ~numeric].any() and (grid.kinds[-1, ~numeric] == WORD).any())


def _labels(grid: Grid, top: int, numeric: Mask) -> bool:
    """Whether row `top`, which is mostly numbers, is a header: of wavelengths, years or gene numbers."""
    if top + 1 >= len(grid.lines):
        return False
    columns = np.flatnonzero(numeric)
    kinds, first = grid.kinds[top, columns], grid.first_filled
    row, below = grid.numbers[top, columns], grid.numbers[top + 1 :][:50, columns]
    labels = row[kinds == NUMBER]
    differ = len(np.unique(labels)) == len(labels) > 0
    corner, body = grid.text(top, first), grid.rows(slice(top + 1, None))
    if differ and (not corner or _is_short(grid, top, body) or ID_NAME.fullmatch(corner)):
        side = wholes(body.values, first)
        if not numeric[first] or (side and distinct(body.values, first) == side.numbers):
            return True
    if differ and kinds[0] == WORD and np.array_equal(labels, body.numbers[:, first]):
        return True
    if len(labels) == len(row) and counts_up(row) and row[0] in (0, 1) and len(row) > 1:
        square = len(grid.lines) - top == len(row) and np.array_equal(row, grid.numbers[top:, columns[0]])
        return not square and (row[0] == 0 or len(row) >= _ORDERED or not whole(below))
    if (kinds == WORD).any():
        j = int(columns[np.argmax(kinds == WORD)])
        raise InputError(
            f"{grid.describe(top, j)}, in a row of numbers. Use --header if that row holds names, "
            "or --no-header if it is a sample."
        )
    if differ and _stands_out(labels, below[:, kinds == NUMBER]) and len(grid.lines) - top != len(row):
        raise InputError(
            f"{grid.unit} {grid.lines[top]} ({listing(grid.row_texts(top)[:4])}, ...) is numbers, but unlike "
            "the rows under it. Use --header if it holds names, or --no-header if it is a sample."
        )
    return False


def _stands_out(row: Floats, below: Floats) -> bool:
    """Whether `row` alone is in order, is all whole, or lies far outside the range of every column."""

    def ordered(rows: Floats) -> Mask:
        steps = np.diff(rows)
        return np.asarray((steps > 0).all(axis=-1) | (steps < 0).all(axis=-1))

    if not np.isfinite(below).all():
        return False
    if len(row) >= _ORDERED and ordered(row) and not ordered(below).any():
        return True
    if len(row) >= 3 and whole(row) and np.mean(below % 1 != 0) > 0.8 and len(below) >= 3:
        return True
    low, high = below.min(axis=0), below.max(axis=0)
    return len(below) >= 5 and len(row) >= 3 and bool((np.abs(row / 3 - low / 3) > high - low).all())


def _is_short(grid: Grid, header: int, body: Grid) -> bool:
    """Whether the header lacks a cell for the row names, as R's write.table has it."""
    length = grid.lengths[header]
    if body.lengths.max() != length + 1:
        return False
    last = body.kinds[:, length] != BLANK
    triangle = len(last) == length and body.lengths[0] == 2
    return bool(2 * last.sum() > len(last) or (triangle and last[-1]))


def _names(grid: Grid, header: int, body: Grid) -> list[str]:
    names = grid.row_texts(header)
    names[0] = names[0].removeprefix("# ")  # as numpy.savetxt writes it
    return ["", *names[:-1]] if _is_short(grid, header, body) else names


def _foot(grid: Grid, start: int) -> int:
    """The row after the last sample. Only remarks and rows that do sum up the others come later."""
    stop = len(grid.lines)
    while stop > start + 1 and len(grid.lines) - stop < _MAX_HEAD and _is_footer(grid, start, stop - 1):
        stop -= 1
    return stop


def _is_footer(grid: Grid, start: int, i: int) -> bool:
    kinds = grid.kinds[i]
    first = int(np.argmax(kinds != BLANK))
    if kinds[first] != WORD:
        return False
    label, numbers = grid.text(i, first), kinds == NUMBER
    if not numbers.any() and not (kinds == GAP).any():
        # A sample with no values has a name, where a remark has several words or stands apart.
        apart = grid.lines[i] > grid.lines[i - 1] + 1 or grid.lengths[i] < grid.lengths[i - 1]
        return len(kinds) > 1 and bool(apart or label.startswith("#") or ":" in label or label.count(" ") > 1)
    if not _SUMMARY.fullmatch(label) or not numbers.any():
        return False
    stop = i - bool(i - start > 1 and _SUMMARY.fullmatch(grid.text(i - 1, first)))
    n, totals, sizes = _totals(grid.rows(slice(start, stop)).values[:, numbers])
    return any(
        np.mean(np.abs(grid.numbers[i, numbers] - summary) <= 0.01 * sizes / n) > 0.75
        for summary in (totals, totals / n)
    )


@question(summed)
def _totals(X: Any) -> tuple[int, Floats, Floats]:
    return len(X), X.sum(axis=0), np.abs(X).sum(axis=0)
