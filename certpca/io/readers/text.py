"""Delimited text: CSV, TSV, and columns apart by semicolons, bars or spaces."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path

from certpca.errors import InputError
from certpca.io.announced import format_of
from certpca.io.decoding import NOT_TEXT, decoded
from certpca.io.grid import Grid, grid_of
from certpca.io.layout import find_table
from certpca.io.limits import check_bytes, check_sides, open_bytes, suffix_of
from certpca.io.readers import tall
from certpca.io.readers.formats import READERS, read_as
from certpca.io.spelling import check_points, decimal_mark, is_number, word_values
from certpca.io.stream import shown
from certpca.io.table import Table
from certpca.options import Format, Reading

_DELIMITERS = "\t;|, "  # on a tie the first wins: 1,5;2,5 has two numbers either way
_GEO_METADATA = re.compile(r'"?!(Series_|Sample_|series_matrix_|dataset_table_end)')
_SAMPLE_LINES, _SAMPLE_WIDTH = 250, 4000
_COUNTED = 20  # lines whose delimiters are counted to their ends
_PLAIN = Reading(format="table")
# What the first lines of a format with a reader of its own look like
_SIGNS: dict[Format, str] = {
    "arff": r'(?im)^[ \t"]*@relation\b',
    "soft": r'(?m)^"?\^(DATABASE|DATASET|SERIES|PLATFORM|SAMPLE) ?=',
    "geo": r'(?m)^"?!(Series_title|series_matrix_table_begin)',
    "libsvm": r"\A(?=(#.*\n|[^:\n]*+\n)*+.*\d:)"  # one pair at least, and nothing but pairs after a class
    r"([ \t]*+[-+\d.,eE]*+([ \t]++qid:\d+)?([ \t]++\d++:[-+\d.eE]++)*+[ \t]*+(#.*)?\n)++\Z",
    "mtx": r"\A%%MatrixMarket",
}


class _Misquoted(InputError):
    pass


def _votes(row: list[str], delimiter: str) -> int:
    """The numbers at the ends of a row. Between tabs, 1,234,567 counts for as many as commas would make."""
    numbers = [cell.strip() for cell in row[:10] + row[10:][-10:] if is_number(cell)]
    if len(row) == 1 or delimiter in ", ":
        return len(numbers)
    return sum(max(1, cell.count(",") + cell.count(" ")) for cell in numbers)


class Text:
    """A text file, which can be gone through more than once. A tall one is never held whole."""

    def __init__(self, path: Path, options: Reading = _PLAIN) -> None:
        self.path, self.options, self._survey = path, options, tall.survey(path)
        self.size = self._survey.size
        self.skipped = 0  # lines that stand before the table
        self._head = None if options.encoding else self._survey.head or None
        self._take_sample()
        if "\0" in self.start:
            raise InputError(f"{NOT_TEXT} These suffixes name a format: {', '.join(READERS)}.")

    def _take_sample(self) -> None:
        lines = islice(self.lines(self._head and self._as_utf8(self._head)), self.skipped, None)
        self.sample: list[str] = []
        self._last: deque[str] = deque(maxlen=_COUNTED)
        for line in islice(lines, _SAMPLE_LINES):
            self.sample.append(line[:_SAMPLE_WIDTH])
            self._last.append(line)
        self.start = "".join(self.sample)[:_SAMPLE_WIDTH]

    def _as_utf8(self, raw: bytes) -> bytes:
        return decoded(raw, self.options.encoding).encode()

    @cached_property
    def content(self) -> bytes:
        """All of it, in UTF-8."""
        check_bytes(self.size, self.path)
        with open_bytes(self.path) as file:
            content = self._as_utf8(file.read())
        check_sides([content.count(b"\n") or content.count(b"\r")])
        return content

    def lines(self, part: bytes | None = None) -> Iterator[str]:
        return io.TextIOWrapper(io.BytesIO(part or self.content), "utf-8", newline="")

    def skip_to(self, mark: str) -> list[str]:
        """Start the table after the first line with this mark, and return the lines up to there."""
        preamble = []
        for line in self.lines():
            preamble.append(line)
            if line.lstrip('"').startswith(mark):
                self.skipped, self._head = len(preamble), None
                self._take_sample()
                return preamble
        return []

    def rows(
        self, delimiter: str, part: bytes | None = None, quoted: bool = True
    ) -> Iterator[tuple[int, list[str]]]:
        """Each row's line number and cells."""
        lines: Iterable[str] = (
            "" if _GEO_METADATA.match(line) else line for line in islice(self.lines(part), self.skipped, None)
        )
        if delimiter == " ":
            lines = (line.replace("\t", " ").strip().removeprefix("# ") for line in lines)
        elif (bare := b'"' not in (part or self.content)) or not quoted:  # several times as fast as csv
            for number, text in enumerate(lines, self.skipped + 1):
                row = text.rstrip("\r\n").split(delimiter)
                yield number, row if bare else [cell.strip('"') for cell in row]
            return
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
        line = self.skipped + 1
        try:
            for row in reader:
                yield line, row
                line = self.skipped + reader.line_num + 1
        except csv.Error as error:
            raise _Misquoted(f"Line {line} has a misplaced quote or an overlong cell: {error}.") from error

    @cached_property
    def delimiter(self) -> str:
        """The one that cuts the first lines into the most numbers, unless another cuts them more evenly."""
        sample = [line.strip("\r\n") for line in self.sample]

        def numbers(delimiter: str) -> int:
            lines = [line for line in sample if delimiter in line or delimiter == _DELIMITERS[0]]
            rows = (next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) for line in lines)
            return sum(_votes(row, delimiter) for row in rows)

        def is_even(delimiter: str) -> bool:
            lines = (re.sub(r'"[^"]*"', "x", line) if '"' in line else line for line in self._last)
            counts = sorted(line.count(delimiter) for line in lines if line.strip()) or [0]
            usual = counts[len(counts) // 2]
            return usual > 1 and counts.count(usual) >= 0.8 * len(counts) and numbers(delimiter) > 0

        best = max(_DELIMITERS, key=numbers)
        if self.options.is_literal or best == "\t":
            return best
        if any(format_of(next(csv.reader([line])), self.options) for line in sample[:3] if "\t" not in line):
            return ","  # as a spreadsheet saves a known format again
        # Lists inside cells, such as 12;40;7, may hold more numbers than the table does.
        rival = next(filter(is_even, "\t" if best == " " else "\t;,".replace(best, "")), best)
        tabs_alone = rival == "\t" and best != " " and f"{best}\t" not in sample[-1]
        return rival if rival != best and (tabs_alone or not is_even(best)) else best

    def grid(self, decimal: str | None) -> Grid:
        """All the cells, in memory."""
        cells = self.cells(decimal)
        return self.checked(cells if cells.stream is None else cells.stream.whole(), decimal)

    def checked(self, grid: Grid, decimal: str | None) -> Grid:
        if not (decimal or self.delimiter in ",;" or self.options.is_literal):
            check_points(grid.values[:2000, :200])
        return grid

    def cells(self, decimal: str | None) -> Grid:
        """All the cells, which are streamed if the file is tall."""
        if self._head:
            with suppress(InputError):  # whatever is wrong is found again below, and worded there
                mark = decimal or self._decimal(self._as_utf8(self._head), True)
                readers = partial(self._part, mark), partial(self._loaded, decimal)
                words = word_values(self.options)
                return tall.streamed(self.path, self._survey, self.delimiter, mark, words, *readers)
        return self._loaded(decimal)

    def _part(self, mark: str, raw: bytes) -> Grid:
        rows = self.rows(self.delimiter, self._as_utf8(raw))
        return grid_of(rows, mark, word_values(self.options), self.path)

    def _loaded(self, decimal: str | None) -> Grid:
        delimiter, words = self.delimiter, word_values(self.options)

        def whole(quoted: bool) -> Grid:
            mark = decimal or self._decimal(self.content, quoted)
            rows = shown(self.rows(delimiter, quoted=quoted), self.content.count(b"\n") + 1, lambda _: 1)
            return grid_of(rows, mark, words, self.path)

        try:
            return whole(quoted=True)
        except _Misquoted:
            if delimiter != "\t":
                raise
        return whole(quoted=False)  # between tabs, programs write quotes as they come

    def _decimal(self, part: bytes, quoted: bool) -> str:
        delimiter = self.delimiter
        if delimiter == "," and b'""ImportId""' in part[: 2**22]:
            return "."  # Qualtrics writes the choices 1 and 3 as "1,3"
        if delimiter == ";" or (b"," in part and (delimiter != "," or b'"' in part)):
            return decimal_mark(self.rows(delimiter, part, quoted), point_is_usual=delimiter != ";")
        return "."

    def announced(self) -> Format | None:
        """A line that is cut short loses its last word, which may be half of one."""
        lines = (
            line.rstrip() if len(line) < _SAMPLE_WIDTH else line[:_SAMPLE_WIDTH].rpartition(" ")[0]
            for line in self.sample
        )
        sample = "\n".join(lines) + "\n"
        return next((name for name, sign in _SIGNS.items() if re.search(sign, sample)), None)


def read_text(path: Path, options: Reading) -> Table:
    text = Text(path, options)
    name = options.format or text.announced() or ("arff" if suffix_of(path) == ".arff" else None)
    if name in _SIGNS:
        return read_as(name, path if name == "mtx" else text, replace(options, format=name))
    cells = text.cells(options.decimal)
    return Table(cells, rules=lambda grid: find_table(text.checked(grid, options.decimal), options))
