"""What follows long work on stderr, if that is a terminal: a line for a solve, and a bar for the rest."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from certpca.report import phrases, text

if TYPE_CHECKING:
    from rich.text import Text

    from certpca.findings import Progress

_BAR, _PATIENCE = 24, 0.5  # its width, and the seconds before it appears


class Line:
    """The latest state. Any thread may set it; Rich's thread draws it, so the clock never stalls."""

    varied = "k"  # in a path

    def __init__(self) -> None:
        self._started = time.perf_counter()
        self._state = "reading the input"
        self.read = 1.0  # the share of a pass over the input that is done

    def begin(self) -> None:
        """Start the clock of the solve."""
        self._started = time.perf_counter()
        self._state = "looking for a solution"

    def update(self, progress: Progress) -> None:
        self.at(None, progress)

    def at(self, k: int | None, progress: Progress) -> None:
        self._state = (
            f"{'' if k is None else f'{self.varied} {k}  '}value {text.number(progress.value)}  "
            f"bound {text.bound(progress.upper_bound)}  gap {phrases.gap(progress)}  "
            f"features left {progress.features_left:,}  nodes {progress.nodes:,}"
        )

    def __rich__(self) -> Text:
        from rich.text import Text

        seconds = time.perf_counter() - self._started
        done = round(self.read * _BAR)
        bar = f"[{'#' * done:-<{_BAR}}] {self.read:4.0%}  " if self.read < 1 and seconds > _PATIENCE else ""
        return Text(f"{seconds:.0f} s  {bar}{self._state}", no_wrap=True, overflow="ellipsis")


_shown: list[Line] = []


def show_reading(done: int, total: int) -> None:
    """Move the bar of the line that is shown, if there is one."""
    for line in _shown:
        line.read = done / total


@contextmanager
def live_line() -> Iterator[Line]:
    """Show a `Line` during the block, and erase it afterwards."""
    line = Line()
    if not sys.stderr.isatty():
        yield line
        return
    from rich.console import Console
    from rich.live import Live

    with Live(line, console=Console(file=sys.stderr), transient=True, redirect_stdout=False):
        _shown.append(line)
        try:
            yield line
        finally:
            _shown.remove(line)


@contextmanager
def progress_bar(noun: str, logged: bool = False) -> Iterator[Callable[[int, int], None]]:
    """A function of (done, total) that draws a bar on a terminal. Elsewhere `logged` has it write a line."""
    if not sys.stderr.isatty():
        yield lambda done, total: print(f"{done}/{total} {noun}", file=sys.stderr) if logged else None
        return
    from rich import progress
    from rich.console import Console

    columns = progress.BarColumn(), progress.MofNCompleteColumn(), noun, progress.TimeElapsedColumn()
    console = Console(stderr=True)
    with progress.Progress(*columns, console=console, refresh_per_second=2, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
