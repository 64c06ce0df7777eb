"""A summary on stdout."""

from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from certpca.report.parts import Facts, Summary, TextTable
from certpca.report.text import printable

_UNLIMITED = 100_000  # columns: a wide table may wrap on the screen, but no name or digit is cut


def _text(words: str, style: str = "") -> Text:
    """`words` as they are, with no markup or emoji codes read into them."""
    return Text(printable(words), style)


def _print_table(console: Console, table: TextTable) -> None:
    grid = RichTable(box=None, pad_edge=False)
    for position, heading in enumerate(table.header):
        grid.add_column(_text(heading), justify="left" if position in table.words else "right")
    for row in table.rows:
        grid.add_row(*map(_text, row))
    for row in table.footer:
        grid.add_row(*map(_text, row), style="bold")
    console.print(_text(table.title, "underline"))
    for segments in console.render_lines(grid, console.options.update_width(_UNLIMITED), pad=False):
        line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        line.rstrip()
        console.print(line, soft_wrap=True)


def _print_facts(console: Console, facts: Facts) -> None:
    width = max(len(label) for label, _ in facts)
    for label, fact in facts:
        console.print(Text.assemble((f"{label:{width}}  ", "bold"), _text(fact)), soft_wrap=True)


def show(summary: Summary) -> None:
    console = Console()
    style = "bold green" if summary.settled else "bold"
    console.print(_text(summary.verdict, style), soft_wrap=not console.is_terminal)
    console.print()
    if summary.facts:
        _print_facts(console, summary.facts)
        console.print()
    for table in summary.tables:
        _print_table(console, table)
        console.print()
    _print_facts(console, summary.reading)
