"""Delimited text: CSV, TSV, and columns apart by semicolons, bars or spaces."""

import csv
import io
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from charset_normalizer import from_bytes

from certpca.errors import InputError
from certpca.io.formats import READERS
from certpca.io.grid import Grid, grid_of
from certpca.io.layout import find_table
from certpca.io.limits import check_sides, read_bytes
from certpca.io.spelling import decimal_mark, is_number
from certpca.io.table import Table
from certpca.options import Reading

_DELIMITERS = "\t;|, "  # on a tie the first wins: 1,5;2,5 has two numbers either way
_GEO_METADATA = ("!Series_", "!Sample_", "!series_matrix_")
_SAMPLE_LINES, _SAMPLE_WIDTH = 250, 4000


def _votes(row: list[str], delimiter: str) -> int:
    """The numbers at the ends of a row. Between tabs, 1,234,567 counts for as many as commas would make."""
    numbers = [cell.strip() for cell in row[:10] + row[10:][-10:] if is_number(cell)]
    if len(row) == 1 or delimiter in ", ":
        return len(numbers)
    return sum(max(1, cell.count(",") + cell.count(" ")) for cell in numbers)


class Text:
    """A text file, which can be gone through more than once."""

    def __init__(self, path: Path) -> None:
        self._path, self._raw = path, read_bytes(path)
        match = from_bytes(self._raw, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=100).best()
        self._encoding = "utf-8-sig" if match is None or match.encoding == "utf_8" else match.encoding
        self.size, self.start = len(self._raw), self._open().read(_SAMPLE_WIDTH) if match is not None else ""
        if match is None or "\0" in self.start:
            raise InputError(
                "It has bytes that are not text in UTF-8, UTF-16 or Windows-1252. The other formats are "
                f"known by their suffixes: {', '.join(READERS)}."
            )
        check_sides([self._raw.count(b"\n") or self._raw.count(b"\r")])

    def _open(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(io.BytesIO(self._raw), self._encoding, newline="")

    def rows(self, delimiter: str) -> Iterator[tuple[int, list[str]]]:
        """Each row's line number and cells."""
        lines = (
            (line.replace("\t", " ").strip().removeprefix("# ") for line in self._open())
            if delimiter == " "
            else self._open()
        )
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
        line = 1
        try:
            for row in reader:
                if not (row and row[0].startswith(_GEO_METADATA)):
                    yield line, row
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"Line {line} has a misplaced quote or an overlong cell: {error}.") from error

    def delimiter(self) -> str:
        """The one that cuts the first lines into the most numbers."""
        sample = [line[:_SAMPLE_WIDTH].strip("\r\n") for line in islice(self._open(), _SAMPLE_LINES)]

        def numbers(delimiter: str) -> int:
            lines = [line for line in sample if delimiter in line or delimiter == _DELIMITERS[0]]
            rows = (next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) for line in lines)
            return sum(_votes(row, delimiter) for row in rows)

        return max(_DELIMITERS, key=numbers)

    def grid(self, decimal: str | None) -> Grid:
        delimiter = self.delimiter()
        comma_in_cell = b"," in self._raw and (delimiter != "," or b'"' in self._raw)
        if decimal is None and (comma_in_cell or delimiter == ";"):
            decimal = decimal_mark(self.rows(delimiter), point_is_usual=delimiter != ";")
        return grid_of(self.rows(delimiter), decimal or ".", self._path)


def read_text(path: Path, options: Reading) -> Table:
    return find_table(Text(path).grid(options.decimal), options)
