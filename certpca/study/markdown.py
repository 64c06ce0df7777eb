"""A study's tables in Markdown."""

import re

from certpca.report.parts import TextTable
from certpca.report.text import printable
from certpca.study.comparison import all_tables, tally
from certpca.study.results import Study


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
