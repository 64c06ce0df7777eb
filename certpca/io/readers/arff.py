"""Weka's ARFF, dense and sparse. Numeric attributes are the features."""

import re
from collections.abc import Iterator

from certpca.errors import InputError
from certpca.io.announced import table_of
from certpca.io.grid import grid_of
from certpca.io.limits import check_cells
from certpca.io.readers.text import Text
from certpca.io.spelling import word_values
from certpca.io.table import Table
from certpca.options import Reading

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)")
_TOKEN = re.compile(rf"{_QUOTED}|%.*|[{{}},]|[^\s,{{}}%]+")
_NUMERIC = ("numeric", "real", "integer")


def _bare(token: str) -> str:
    return re.sub(r"\\(.)", r"\1", token[1:-1]) if token[0] in "'\"" and token[-1] == token[0] else token


def read_arff(text: Text, options: Reading) -> Table:
    lines = ((number, line.strip()) for number, line in enumerate(text.lines(), 1))
    names: list[str] = []
    zeros, declared = [], {}
    for number, line in lines:
        if line.lower().startswith("@data"):
            break
        if not line.lower().startswith("@attribute"):
            continue
        if not (match := _ATTRIBUTE.match(line)) or match[2].lower().startswith("relational"):
            raise InputError(f"Line {number} is no attribute that is numeric, nominal, a string or a date.")
        nominal = match[2].startswith("{")
        if not match[2].lower().startswith(_NUMERIC):
            declared[len(names)] = "as nominal" if nominal else "as text"
        names.append(_bare(match[1]))
        zeros.append(_bare([*_TOKEN.findall(match[2]), "?"][1]) if nominal else "0")
    if not names:
        raise InputError("It has no @attribute before @data. If it is not ARFF, use --format text.")
    sparse_rows = len(re.findall(rb"[\r\n][ \t]*+\{", text.content))
    check_cells((sparse_rows, len(names)), text.path, itemsize=16)
    body = grid_of(_rows(lines, zeros), ".", word_values(options), text.path)
    return table_of(body, names, options, [], declared=declared)


def _rows(lines: Iterator[tuple[int, str]], zeros: list[str]) -> Iterator[tuple[int, list[str]]]:
    """`zeros` is what a sparse row leaves out: 0, or a nominal attribute's first value."""
    for number, line in lines:
        cells = line.split(",")
        if len(cells) != len(zeros) or not line or re.search(r"""['"{%]""", line):
            tokens = [token for token in _TOKEN.findall(line) if token != "," and token[0] != "%"]
            if not tokens:
                continue
            if len(tokens) > 3 and tokens[-3] == "{":
                raise InputError(f"Line {number} has a weight, and samples cannot be weighted.")
            cells = _filled(tokens, zeros) if tokens[0] == "{" else list(map(_bare, tokens))
        if len(cells) != len(zeros):
            raise InputError(
                f"Line {number} does not have one value for each of the {len(zeros):,} attributes."
            )
        yield number, cells


def _filled(tokens: list[str], zeros: list[str]) -> list[str]:
    """The cells of a sparse row, or none if it is malformed."""
    if tokens[-1] != "}" or len(tokens) % 2:
        return []
    cells = zeros.copy()
    for index, value in zip(tokens[1:-1:2], tokens[2:-1:2], strict=True):
        if not (index.isdecimal() and len(index) < 10 and int(index) < len(cells)):
            return []
        cells[int(index)] = _bare(value)
    return cells
