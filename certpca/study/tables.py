"""A study's tables in Markdown and in LaTeX."""

import re

from certpca.report.table import TextTable
from certpca.report.text import printable
from certpca.study.comparison import all_tables, tally
from certpca.study.results import Study

LONGEST_UNWRAPPED = 45  # letters in a LaTeX column, past which its lines are broken
_LATEX = str.maketrans(
    {letter: "\\" + letter for letter in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}"}
)


def _markdown_text(words: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&$~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(words))


def markdown_table(table: TextTable) -> str:
    """The heading, the table and its note."""
    rule = [":--" if position in table.words else "--:" for position in range(len(table.header))]
    lines = [list(map(_markdown_text, cells)) for cells in (table.header, *table.rows)]
    body = "\n".join(f"| {' | '.join(cells)} |" for cells in (lines[0], rule, *lines[1:]))
    return "\n\n".join(filter(None, [f"## {table.title}", body, _markdown_text(table.note)]))


def markdown(study: Study) -> str:
    parts = [f"# {_markdown_text(study.title)}", tally(study), *map(markdown_table, all_tables(study))]
    return "\n\n".join(parts) + "\n"


def _latex_text(words: str) -> str:
    return printable(words).translate(_LATEX)


def _latex_table(table: TextTable) -> str:
    wide = [any(len(row[i]) > LONGEST_UNWRAPPED for row in table.rows) for i in table.words]
    share = (0.8 if len(wide) == len(table.header) else 0.6) / len(wide)
    columns = "".join(rf"p{{{share:.2f}\linewidth}}" if wraps else "l" for wraps in wide)
    columns += "r" * (len(table.header) - len(wide))
    header, *rows = (" & ".join(map(_latex_text, cells)) + r" \\" for cells in (table.header, *table.rows))
    caption = _latex_text(f"{table.title}. {table.note}".strip())
    lines = [rf"\begin{{longtable}}{{{columns}}}", rf"\caption{{{caption}}} \\", r"\toprule", header]
    lines += [r"\midrule", r"\endfirsthead", r"\toprule", header, r"\midrule", r"\endhead", *rows]
    return "\n".join([*lines, r"\bottomrule", r"\end{longtable}"])


def latex(study: Study) -> str:
    head = f"% {printable(study.title)}\n% {tally(study)}\n% Needs \\usepackage{{booktabs,longtable}}."
    opening = r"\begingroup\footnotesize\setlength{\tabcolsep}{4pt}"
    return "\n\n".join([head, opening, *map(_latex_table, all_tables(study)), r"\endgroup"]) + "\n"
