"""`certpca study`."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from certpca.cli.exits import INTERRUPTED
from certpca.cli.help import Command
from certpca.errors import InputError, listing
from certpca.report.live import progress_bar
from certpca.report.text import count, printable

if TYPE_CHECKING:
    from certpca.study import Study

MOST_LISTED = 20


@click.command(cls=Command, short_help="Compare methods and solvers over a TOML file of runs.")
@click.argument("file", metavar="STUDY.toml", type=click.Path(path_type=Path))
@click.option("--output", metavar="DIR", type=click.Path(path_type=Path), help="The study's folder.")
@click.option("--workers", type=int, metavar="N", help="Runs at once.  [default: cores / threads a run]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask scheduler at tcp://HOST:PORT.")
@click.option("--only", multiple=True, metavar="COLUMN=A,B", help="Do only these runs now. May be repeated.")
@click.option("--redo", is_flag=True, help="Repeat the runs to do, in place of their stored rows.")
@click.option("--check", is_flag=True, help="Check the file and count its runs, but start none.")
def study(
    file: Path,
    output: Path | None,
    workers: int | None,
    scheduler: str | None,
    only: tuple[str, ...],
    redo: bool,
    check: bool,
) -> None:
    """Compare methods and solvers over the runs in a TOML file.

    Writes results.csv, tables.md, tables.tex and report.html into DIR. After Ctrl-C or a kill, the same
    command resumes. A study file crosses its lists:

    \b
      instances = ["genes.csv"]
      k = [5, 10]
      r = [1, 2]
      bounds = ["search", "socip-impl"]
      builders = ["pyomo", "cvxpy"]
      solvers = ["scip", "highs"]
      time_limit = 60

    \b
    Example:
      certpca study solvers.toml --output solvers --workers 4
      certpca study solvers.toml --output solvers --only status=failed --redo
    """
    from certpca.study import open_study, plan_study, run_study

    if output is None and not check:
        raise click.UsageError("Missing option '--output'.")
    picked = _selection(only)
    plan = plan_study(file)
    runs = plan.manifest.runs
    _list([f"Skipped {skip.what}: {skip.reason}" for skip in plan.manifest.skipped], err=not check)
    if check or output is None:
        minutes = sum(run.method.time_limit for run in runs) / 60
        click.echo(f"{count(len(runs), 'run')}, whose time limits add up to {minutes:,.1f} minutes.")
        if plan.idle or not runs:
            raise InputError(f"No run uses {listing(plan.idle)}." if runs else "The study has no run.")
        return
    ended = 0

    def progress(done: int, total: int) -> None:
        nonlocal ended
        ended = done
        bar(done, total)

    try:
        with progress_bar("runs", logged=True) as bar:
            results = run_study(
                plan, output, workers=workers, scheduler=scheduler, only=picked, redo=redo, progress=progress
            )
    except KeyboardInterrupt:
        with suppress(InputError):  # the folder may not have been made yet
            _show(open_study(output), output)
        click.echo(
            f"Interrupted. The same command{' without --redo' * (redo and ended > 0)} resumes.", err=True
        )
        raise click.exceptions.Exit(INTERRUPTED) from None
    _show(results, output)


def _selection(only: tuple[str, ...]) -> dict[str, list[str]]:
    picked: dict[str, list[str]] = {}
    for item in only:
        column, equals, values = item.partition("=")
        if not equals:
            raise InputError(f"--only takes COLUMN=VALUE, as in bound=search, not {item!r}.")
        picked.setdefault(column, []).extend(values.split(","))
    return picked


def _list(lines: list[str], err: bool = False) -> None:
    for line in lines[:MOST_LISTED]:
        click.echo(printable(line), err=err)
    if len(lines) > MOST_LISTED:
        click.echo(f"... and {len(lines) - MOST_LISTED:,} more.", err=err)


def _show(results: Study, output: Path) -> None:
    from certpca.study.comparison import tally

    wrong = "WRONG BOUND on {problem}: {method} gave {upper_bound!r}, below the value {best_value!r}."
    _list([wrong.format_map(row) for row in results.contradicted])
    _list([f"Failed on {row['problem']}: {row['method']}: {row['error']}" for row in results.failed])
    _list([tally(results), f"Results: {output / 'results.csv'}", f"Report: {output / 'report.html'}"])
