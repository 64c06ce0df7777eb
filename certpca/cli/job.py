"""What solve, audit and path do around the solve: check the outputs, read the input, deliver the result."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

from certpca.atomic import check_writable
from certpca.budget import Budget
from certpca.cli.exits import BAD_INPUT, INTERRUPTED, complain, printing
from certpca.errors import InputError, Unsaved
from certpca.report.live import Line, live_line

if TYPE_CHECKING:
    from certpca.instance import Instance
    from certpca.report.kinds import Reportable

_READING = "standardize", "transpose", "input", "key", "header", "row_names", "decimal"


def given(**flags: Any) -> dict[str, Any]:
    """The flags that the user set."""
    return {name: value for name, value in flags.items() if value is not None}


def print_json(item: dict[str, Any]) -> None:
    click.echo(json.dumps(item, allow_nan=False))


def _features(flags: tuple[str, ...], instance: Instance) -> Iterator[str]:
    """The features in comma-separated lists. A flag that is a whole name is that name, commas and all."""
    for flag in flags:
        yield from [flag] if flag in instance.feature_names else filter(None, map(str.strip, flag.split(",")))


def _identity(path: str) -> object:
    """Equal for two names of one file, whether or not it exists yet."""
    try:
        status = os.stat(path)
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino


def _check_names(inputs: dict[str, str], outputs: dict[str, str]) -> None:
    roles = {_identity(path): role for role, path in inputs.items()}
    for flag, path in outputs.items():
        if not path:
            raise InputError(f"--{flag} needs a name, and it was given an empty one.")
        if role := roles.get(_identity(path)):
            raise InputError(f"--{flag} {path} would overwrite {role}. Choose another name.")
        roles[_identity(path)] = f"the file of --{flag}"


@dataclass(frozen=True)
class Job:
    """FILE, and the flags of `options.reading`, `limits`, `certificate` and `outputs`."""

    file: str
    standardize: bool | None
    transpose: bool | None
    input: str | None
    key: str | None
    header: bool | None
    row_names: bool | None
    decimal: str | None
    gap: float
    time_limit: float
    threads: int | None
    seed: int
    include: tuple[str, ...]
    exclude: tuple[str, ...]
    certificate: str | None
    output: str | None
    report: str | None
    as_json: bool

    def load(self, *, solution: str | None = None, export: str | None = None) -> Instance:
        """The instance, once it is known that the outputs can be written and destroy no input."""
        from certpca.io import check_output, load

        _check_names(
            given(**{"the input file": self.file, "the audited solution": solution}),
            given(certificate=self.certificate, output=self.output, report=self.report, export=export),
        )
        if self.output is not None:
            check_output(self.output)
        if self.report is not None:
            if Path(self.report).suffix.lower() not in (".html", ".htm"):
                raise InputError(f"Cannot write {self.report}: a report is saved as .html.")
            check_writable(self.report)
        return load(self.file, **given(**{name: getattr(self, name) for name in _READING}))

    def keywords(self, instance: Instance) -> dict[str, Any]:
        """The keywords that `solve`, `audit` and `path` share."""
        return {
            "gap": self.gap,
            "time_limit": self.time_limit,
            "threads": self.threads,
            "seed": self.seed,
            "include": list(_features(self.include, instance)),
            "exclude": list(_features(self.exclude, instance)),
            "certificate": self.certificate,
        }

    @contextmanager
    def solving(self) -> Iterator[Line]:
        """Show the live line. A result whose certificate could not be written is delivered all the same."""
        try:
            with live_line() as line:
                yield line
        except Unsaved as error:
            complain(str(error))
            self.deliver(error.result, certified=False)

    def deliver(self, result: Reportable, certified: bool = True) -> NoReturn:
        """Print, save and exit. No output's failure costs another, and Ctrl-C waits until all are done."""
        patience = Budget()
        with patience.catching_interrupt():
            try:
                with printing():
                    self._print(result)
            finally:
                saved = self._save(result) and certified
        parts = getattr(result, "results", [result])
        interrupted = patience.interrupted or any(part.status == "interrupted" for part in parts)
        click.get_current_context().exit(BAD_INPUT if not saved else INTERRUPTED if interrupted else 0)

    def _print(self, result: Reportable) -> None:
        if self.as_json:
            print_json(result.to_dict())
        else:
            from certpca.report.summary import summarise
            from certpca.report.terminal import show

            show(summarise(result))

    def _save(self, result: Reportable) -> bool:
        from certpca.io import save
        from certpca.report import write_report

        saved = True
        for write, path in (
            (save, self.output),
            (partial(write_report, name=Path(self.file).name), self.report),
        ):
            try:
                if path is not None:
                    write(result, path)
            except InputError as error:
                complain(str(error))
                saved = False
        return saved
