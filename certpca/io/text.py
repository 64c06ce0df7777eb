"""Delimited text: CSV, TSV, and columns apart by semicolons, bars or spaces."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path

from certpca.errors import InputError
from certpca.io import tall
from certpca.io.decoding import decoded
from certpca.io.formats import READERS, read_as, suffix_of
from certpca.io.grid import Grid, grid_of
from certpca.io.layout import find_table
from certpca.io.limits import check_sides, measure, open_bytes
from certpca.io.spelling import decimal_mark, is_number, word_values
from certpca.io.table import Table
from certpca.options import Format, Reading

_DELIMITERS = "\t;|, "  # on a tie the first wins: 1,5;2,5 has two numbers either way
_GEO_METADATA = re.compile(r'"?!(Series_|Sample_|series_matrix_|dataset_table_end)')
_SAMPLE_LINES, _SAMPLE_WIDTH = 250, 4000
_PLAIN = Reading(format="table")
# What the first lines of a format with a reader of its own look like
_SIGNS: dict[Format, str] = {
    "arff": r'(?im)^[ \t"]*@relation\b',
    "soft": r'(?m)^"?\^(DATABASE|DATASET|SERIES|PLATFORM|SAMPLE) ?=',
    "geo": r'(?m)^"?!series_matrix_table_begin',
    "libsvm": r"\A(\s*#.*\n)*(\s*+[-+\d.,eE]*+([ \t]++qid:\d+)?([ \t]++\d++:[-+\d.eE]++)*+[ \t]*+(#.*)?\n)++\s*\Z",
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
        self.path, self.size, self.options = path, measure(path), options
        self.skipped = 0  # lines that stand before the table
        self._head = None if options.encoding else tall.head_of(path, self.size)
        self.sample = list(islice(self.lines(self._head and self._as_utf8(self._head)), _SAMPLE_LINES))
        self.start = "".join(line[:_SAMPLE_WIDTH] for line in self.sample)[:_SAMPLE_WIDTH]
        if "\0" in self.start:
            raise InputError(
                "It has bytes that are not text in UTF-8, UTF-16 or Windows-1252. Name its --encoding or its "
                f"--format. The other formats are known by their suffixes: {', '.join(READERS)}."
            )

    def _as_utf8(self, raw: bytes) -> bytes:
        return decoded(raw, self.options.encoding).encode()

    @cached_property
    def content(self) -> bytes:
        """All of it, in UTF-8."""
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
                self.sample = list(islice(self.lines(), self.skipped, self.skipped + _SAMPLE_LINES))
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
        quoting = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True, quoting=quoting)
        line = self.skipped + 1
        try:
            for row in reader:
                yield line, row if quoted else [cell.strip('"') for cell in row]
                line = self.skipped + reader.line_num + 1
        except csv.Error as error:
            if delimiter == "\t" and not quoted:  # a cell past the module's limit, which is global
                rest = enumerate(islice(self.lines(part), line - 1, None), line)
                yield from ((number, text.rstrip("\r\n").split("\t")) for number, text in rest)
                return
            raise _Misquoted(f"Line {line} has a misplaced quote or an overlong cell: {error}.") from error

    def delimiter(self) -> str:
        """One that cuts most of the first lines alike, or else the one that cuts them into the most numbers."""
        sample = [line[:_SAMPLE_WIDTH].strip("\r\n") for line in self.sample]

        def cut(lines: Iterable[str], delimiter: str) -> list[list[str]]:
            return [next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) for line in lines]

        def numbers(delimiter: str) -> int:
            lines = [line for line in sample if delimiter in line or delimiter == _DELIMITERS[0]]
            return sum(_votes(row, delimiter) for row in cut(lines, delimiter))

        def is_even(delimiter: str) -> bool:
            lines = [re.sub(r'"[^"]*"', "", line) for line in self.sample[-20:] if line.strip()]
            counts = sorted(line.count(delimiter) for line in lines)
            usual = counts[len(counts) // 2] if counts else 0
            return (
                usual > 1 and counts.count(usual) >= 0.8 * len(counts) and 2 * votes[delimiter] >= len(sample)
            )

        votes = {delimiter: numbers(delimiter) for delimiter in _DELIMITERS}
        best = max(votes, key=votes.__getitem__)
        if self.options.is_literal or best == "\t":
            return best
        # Lists inside cells, such as 12;40;7, may hold more numbers than the table does.
        rivals = "\t" if best != " " and is_even(best) else "\t;," if best != " " else "\t"
        return next(filter(is_even, rivals), best) if best != " " or not is_even(best) else best

    def grid(self, decimal: str | None) -> Grid:
        delimiter, words = self.delimiter(), word_values(self.options)
        if self._head and delimiter != " ":
            with suppress(InputError):  # whatever is wrong is found again below, and worded there
                mark = decimal or self._decimal(delimiter, self._as_utf8(self._head), True)

                def grid_of_part(raw: bytes) -> Grid:
                    return grid_of(self.rows(delimiter, self._as_utf8(raw)), mark, words, self.path)

                return tall.read(self.path, self._head, delimiter, mark, words, grid_of_part)

        def whole(quoted: bool) -> Grid:
            mark = decimal or self._decimal(delimiter, self.content, quoted)
            return grid_of(self.rows(delimiter, quoted=quoted), mark, words, self.path)

        try:
            return whole(quoted=True)
        except _Misquoted:
            if delimiter != "\t":
                raise
        return whole(quoted=False)  # between tabs, programs write quotes as they come

    def _decimal(self, delimiter: str, part: bytes, quoted: bool) -> str:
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
        names = (name for name, sign in _SIGNS.items() if re.search(sign, sample))
        name = next(names, None)
        return None if name == "libsvm" and not re.search(r"(?m)^[^#]*\d:", sample) else name


def read_text(path: Path, options: Reading) -> Table:
    text = Text(path, options)
    name = options.format or text.announced() or ("arff" if suffix_of(path) == ".arff" else None)
    if name in _SIGNS:
        return read_as(name, path if name == "mtx" else text, replace(options, format=name))
    return find_table(text.grid(options.decimal), options)
