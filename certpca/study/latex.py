"""A study's tables in LaTeX: floats that span the page, each cut to fit the narrowest usual one."""

import math
import re
import sys
from collections.abc import Iterator
from dataclasses import replace

from certpca.report.parts import TextTable
from certpca.report.text import printable
from certpca.study.comparison import all_tables, tally
from certpca.study.latex_text import FALLBACK, latex_text
from certpca.study.results import Study

# Lengths are in points, for Computer Modern at 8 pt on the page of a 10 pt article.
PAGE_WIDTH = 345
PADDING = 6  # between columns, and so not after the last
LEAST_WORDS_WIDTH = 84  # of a column of text that wraps, beside numbers
MOST_LINES = 46  # in one float, which leaves room for its caption
LONGEST_CELL = 600  # letters, so that one row fits a page
FLOATS_AT_ONCE = 16  # LaTeX holds only so many unplaced floats
_STYLE = rf"\centering\fontsize{{8}}{{9.5}}\selectfont\setlength{{\tabcolsep}}{{{PADDING / 2:g}pt}}"
_RAGGED = 1.3  # for the room that is lost at the ends of lines
_CLASSES = {
    2.9: ".,:;!'ilfj []-",
    3.4: "()rstI",
    4.3: "0123456789acegoz_*/",
    4.8: "bdhknpquvxy",
    7.1: "m%",
    8.8: "MW@",
}
_LETTER_WIDTHS = {letter: width for width, letters in _CLASSES.items() for letter in letters}


def _width(cell: str) -> float:
    """About the printed width, and rather more."""
    shown = re.sub(r"\\certpcaletter\{\w+\}", "[UU00000]", latex_text(cell))
    shown = re.sub(r"\\allowbreak\{\}|[{}]|\\ensuremath|\\(?![a-zA-Z])", "", shown)
    shown = re.sub(r"\\[a-zA-Z]+", "M", shown)
    return sum(_LETTER_WIDTHS.get(letter, 6.7) for letter in shown)


def _widths(table: TextTable) -> list[float]:
    return [max(map(_width, set(column))) + PADDING for column in zip(table.header, *table.rows, strict=True)]


def _across(table: TextTable) -> Iterator[TextTable]:
    """Even shares of the columns of numbers, each with all the columns of text, which come first."""
    widths, words = _widths(table), len(table.words)
    room = PAGE_WIDTH + PADDING - sum(min(width, LEAST_WORDS_WIDTH) for width in widths[:words])
    numbers = range(words, len(widths))
    for step in range(len(numbers), 0, -1):
        step = math.ceil(len(numbers) / math.ceil(len(numbers) / step))
        parts = [numbers[first : first + step] for first in range(0, len(numbers), step)]
        if all(sum(widths[i] for i in part) <= room for part in parts):
            break
    for part in parts if numbers else [numbers]:
        header, *rows = ([cells[i] for i in (*table.words, *part)] for cells in (table.header, *table.rows))
        yield replace(table, header=header, rows=[row for row in rows if any(row[words:]) or not part])


def _wrapped(table: TextTable) -> dict[int, float]:
    """The width of each column of text that must wrap. Narrow ones keep theirs, and the rest share alike."""
    widths = _widths(table)
    room = PAGE_WIDTH + PADDING - sum(widths[len(table.words) :])
    waiting = sorted(table.words, key=widths.__getitem__)
    while waiting and widths[waiting[0]] <= room / len(waiting):
        room -= widths[waiting.pop(0)]
    return {position: room / len(waiting) - PADDING for position in waiting}


def _lines(cell: str, width: float) -> int:
    return 1 if _width(cell) <= width else math.ceil(_RAGGED * _width(cell) / width)


def _down(table: TextTable, wrapped: dict[int, float]) -> Iterator[list[list[str]]]:
    """The rows of each float."""
    rows: list[list[str]] = []
    lines = 0
    for row in table.rows:
        own = max([1, *(_lines(row[i], width) for i, width in wrapped.items())])
        if rows and lines + own > MOST_LINES:
            yield rows
            rows, lines = [], 0
        rows.append(row)
        lines += own
    yield rows


def _tabular(table: TextTable, rows: list[list[str]], wrapped: dict[int, float]) -> list[str]:
    columns = ["l" if i in table.words else "r" for i in range(len(table.header))]
    for i, width in wrapped.items():  # a wider page gives its room to the text
        columns[i] = rf"p{{\dimexpr{width:.0f}pt+(\linewidth-{PAGE_WIDTH}pt)/{len(wrapped)}\relax}}"
    header, *body = (
        " & ".join(r"\raggedright " * (i in wrapped) + latex_text(cell) for i, cell in enumerate(cells))
        + r" \tabularnewline"
        for cells in (table.header, *rows)
    )
    opening = rf"\begin{{tabular}}{{@{{}}{''.join(columns)}@{{}}}}"
    return [opening, r"\toprule", header, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]


def _floats(whole: TextTable) -> Iterator[str]:
    cut = [[c if len(c) <= LONGEST_CELL else c[:LONGEST_CELL] + "..." for c in row] for row in whole.rows]
    caption = f"{whole.title}. {whole.note}".strip()
    for table in _across(replace(whole, rows=cut)):
        wrapped = _wrapped(table)
        for rows in _down(table, wrapped):
            head = r"\begin{table*}[tp]", rf"\caption{{{latex_text(caption)}}}\medskip", _STYLE
            yield "\n".join([*head, *_tabular(table, rows, wrapped), r"\end{table*}"])
            caption = f"{whole.title}, continued."


def latex(study: Study) -> str:
    parts = [f"% {printable(study.title)}\n% {tally(study)}\n% Needs \\usepackage{{booktabs}}.\n{FALLBACK}"]
    floats = [one for table in all_tables(study, sys.maxsize) for one in _floats(table)]
    for number, one in enumerate(floats, 1):
        parts += [one, *[r"\clearpage"] * (number % FLOATS_AT_ONCE == 0)]
    return "\n\n".join(parts) + "\n"
