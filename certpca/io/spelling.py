"""Numbers as people and spreadsheets write them: 1234.5, 1.234,5, $1,234.50, 12%, .45**."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import numpy as np
from fastnumbers import try_array

from certpca.arrays import Floats
from certpca.core.matrix.checks import is_rounded
from certpca.errors import InputError
from certpca.options import Reading

_PLAIN = str.maketrans("\u2212\u2013\u00a0\u202f\u2009\u2019", "--   '", "$\u20ac\u00a3\u00a5")
_PATTERNS = {
    mark: re.compile(
        rf"([-+]?)([1-9]\d{{0,2}}(?:[{group}' ]\d{{3}})+|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}}|\d*)"
        rf"(?:[{mark}](\d*))?(?:[eE]([-+]?\d{{1,4}}))? ?(%?)\**"
    )
    for mark, group in ((".", ","), (",", "."))
}
_MISSING = {"na", "n/a", "n.a.", "nan", "<na>", "null", "none", "", ".", "?", "\u2014"}
NO_WORDS = _MISSING | {"inf", "infinity"}
_HEDGED = re.compile(r"[(<>\u2264\u2265] ?[\d.,]+\)?|[\d.,]+-")  # (1.5), <0.1, 1.5-
_VOTES_A_ROW, _VOTES = 20, 400


def number(cell: str, decimal: str) -> float:
    """The nearest float64 to the number that `cell` spells, or NaN."""
    match = _PATTERNS[decimal].fullmatch(cell.translate(_PLAIN).strip())
    if not match or not (match[2] or match[3]):
        return math.nan
    sign, whole, fraction, exponent, percent = match.groups("")
    digits = "".join(filter(str.isdecimal, whole))
    return float(f"{sign}{digits}.{fraction}e{int(exponent or 0) - 2 * len(percent)}")


def loses_digits(cell: str, decimal: str) -> bool:
    """Whether float64 changes a number past 2^53 that is written out in full, with no exponent."""
    match = _PATTERNS[decimal].fullmatch(cell.translate(_PLAIN).strip())
    if not match:  # a plain number in another spelling, such as with a long exponent
        return False
    _, whole, fraction, exponent, percent = match.groups("")
    return not (exponent or percent) and is_rounded(f"{''.join(filter(str.isdecimal, whole))}.{fraction}")


def plain_numbers(cells: Sequence[Any], decimal: str) -> Floats:
    """`number` for many cells at once, but NaN for any with more than a sign, a mark and an exponent."""
    if decimal == ",":
        cells = [c if not isinstance(c, str) else "" if "." in c else c.replace(",", ".") for c in cells]
    return np.asarray(try_array(cells, on_fail=math.nan, allow_underscores=False))


def is_number(cell: str) -> bool:
    """Whether `cell` is a number with either decimal mark."""
    if cell.removeprefix("-").replace(".", "", 1).isdecimal():  # most cells
        return True
    return not (math.isnan(number(cell, ".")) and math.isnan(number(cell, ",")))


def is_error(cell: str) -> bool:
    """Whether `cell` is a spreadsheet's error, such as #DIV/0!."""
    return cell.upper() == "#N/A" or (cell.startswith("#") and cell.endswith(("!", "?")))


def is_missing(cell: str) -> bool:
    bare = cell.translate(_PLAIN).strip().lower()
    return bare.lstrip("+-") in _MISSING or is_error(bare)


def stands_for_number(cell: str) -> bool:
    """Whether a cell that did not parse belongs among numbers all the same, as NA, Inf and <0.1 do."""
    bare = cell.translate(_PLAIN).strip().lower()
    return (
        is_missing(cell) or bare.lstrip("+-") in NO_WORDS or bool(_HEDGED.fullmatch(bare)) or is_number(cell)
    )


def word_values(options: Reading) -> dict[str, float]:
    """The words, in lower case, that are read as numbers or as missing."""
    truth = {} if options.is_literal else {"true": 1.0, "false": 0.0}
    return truth | {code.strip().lower(): math.nan for code in options.listed("na") if not is_number(code)}


def check_points(numbers: Floats) -> None:
    """Refuse counts such as 133 and 1.032 in one column, whose points may group thousands."""
    pointed = np.isfinite(numbers) & (numbers % 1 != 0)
    marked = np.abs(numbers[pointed])
    if not len(marked) or marked.min() < 1 or marked.max() > 1000 or (marked.round(3) != marked).any():
        return
    beside = np.abs(numbers[pointed.any(axis=0) & (numbers % 1 == 0)])
    if (
        len(beside) >= max(3, len(marked) / 2)
        and 10 * marked.min() < np.median(beside) <= beside.max() < 1000
    ):
        raise InputError(
            f"It has {numbers[pointed][0]:.3f} among far larger whole numbers, so the point may group "
            "thousands. Name the decimal mark with --decimal . or --decimal ,"
        )


def decimal_mark(rows: Iterable[tuple[int, Sequence[Any]]], point_is_usual: bool) -> str:
    """The mark that most of the first telling cells have. 0,954 tells, and 1,954 does not."""
    votes: Counter[str] = Counter()
    doubtful = None
    for line, row in rows:
        marked = (cell for cell in row if isinstance(cell, str) and ("," in cell or "." in cell))
        for cell in islice(marked, _VOTES_A_ROW):
            marks = [mark for mark in ".," if not math.isnan(number(cell, mark))]
            if len(marks) == 1:
                votes[marks[0]] += 1
            elif marks and ("," in cell or not point_is_usual):
                doubtful = doubtful or (line, cell)
            elif marks:
                votes["."] += 1
        if votes.total() >= _VOTES:
            break
    if doubtful and not votes:
        raise InputError(
            f"Line {doubtful[0]} has {doubtful[1]!r}, where the mark may start decimals or group thousands, "
            "and no other cell settles it. Name the decimal mark with --decimal . or --decimal ,"
        )
    return "," if votes[","] > votes["."] else "."
