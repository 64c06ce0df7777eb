"""What solve, audit and path do around the solve: check the outputs, read the input, deliver the result."""

from __future__ import annotations

import io
import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

from certpca.atomic import check_writable
from certpca.budget import Budget
from certpca.cli.exits import BAD_INPUT, INTERRUPTED, complain
from certpca.errors import InputError, Unsaved
from certpca.options import Limits, Reading, names_of
from certpca.process import catching_stops
from certpca.report.live import Line, live_line

if TYPE_CHECKING:
    from certpca.findings import Reportable
    from certpca.instance import Instance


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


def load_as_certified(file: str, certificate: str, flags: dict[str, Any]) -> Instance:
    """FILE, read as the certificate records, except where a flag says otherwise."""
    from certpca.certificate import reading_of
    from certpca.core.stored import check_readable
    from certpca.io import load

    check_readable(certificate)
    recorded = reading_of(certificate)
    # The same numbers may have moved to a file of another layout.
    portable = {name: recorded[name] for name in recorded.keys() & {"standardize", "transpose", "input"}}
    for options in [recorded] if recorded == portable else [recorded, portable]:
        with suppress(InputError):
            return load(file, **options | flags)
    return load(file, **flags)  # if FILE is sound by itself, it is the certificate that does not fit


@dataclass(frozen=True)
class Job:
    """FILE, and the flags of `options.reading`, `limits`, `certificate` and `outputs`."""

    file: str
    reading: dict[str, Any]  # only those that were given
    limits: Limits
    include: tuple[str, ...]
    exclude: tuple[str, ...]
    certificate: str | None
    output: str | None
    report: str | None
    as_json: bool
    scores: str | None = None

    @staticmethod
    def of(**flags: Any) -> Job:
        reading = given(**{name: flags.pop(name) for name in (*names_of(Reading), "scheduler")})
        limits = Limits(**{name: flags.pop(name) for name in names_of(Limits)})
        return Job(reading=reading, limits=limits, **flags)

    def load(
        self,
        *,
        solution: str | None = None,
        export: str | None = None,
        resume: str | None = None,
        log: str | None = None,
    ) -> Instance:
        """The instance, once it is known that the outputs can be written and destroy no input."""
        from certpca.findings import check_scores
        from certpca.io import check_output, load
        from certpca.io.scores import check_scores_output

        inputs = {"the input file": self.file, "the audited solution": solution}
        if resume and not (self.certificate and _identity(self.certificate) == _identity(resume)):
            inputs["the certificate to resume"] = resume
        _check_names(
            given(**inputs),
            given(certificate=self.certificate, output=self.output, report=self.report, scores=self.scores)
            | given(export=export, log=log),
        )
        if self.output is not None:
            check_output(self.output)
        if self.report is not None:
            if Path(self.report).suffix.lower() not in (".html", ".htm"):
                raise InputError(f"Cannot write {self.report}: a report is saved as .html.")
            check_writable(self.report)
        if self.scores is not None:
            check_scores_output(self.scores)
        instance = (
            load(self.file, **self.reading)
            if resume is None
            else load_as_certified(self.file, resume, self.reading)
        )
        if self.scores is not None:
            check_scores(instance.matrix.kind)
        return instance

    def keywords(self, instance: Instance) -> dict[str, Any]:
        """The keywords that `solve`, `audit` and `path` share."""
        return {
            **asdict(self.limits),
            "include": list(_features(self.include, instance)),
            "exclude": list(_features(self.exclude, instance)),
            "certificate": self.certificate,
        }

    @contextmanager
    def solving(self, plugged: bool = False) -> Iterator[Line]:
        """Show the live line. A result whose certificate could not be written is delivered all the same."""
        try:
            # SCS announces a failure on stdout, which is for the result alone. A plug-in's prints are kept.
            with live_line() as line, redirect_stdout(sys.stderr if plugged else io.StringIO()):
                yield line
        except Unsaved as error:
            complain(str(error))
            self.deliver(error.result, certified=False)

    def deliver(self, result: Reportable, certified: bool = True) -> NoReturn:
        """Save, print and exit. No output's failure costs another, and Ctrl-C waits until all are done."""
        with catching_stops(patience := Budget()):
            try:
                saved = self._save(result) and certified
            finally:
                self._print(result)
        parts: Any = [result] if hasattr(result, "status") else result.results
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
        from certpca.io import save, save_scores
        from certpca.report import write_report

        saved = True
        writers: tuple[tuple[Callable[[Any, str], None], str | None], ...] = (
            (save, self.output),
            (save_scores, self.scores),
            (partial(write_report, name=Path(self.file).name), self.report),
        )
        for write, path in writers:
            try:
                if path is not None:
                    write(result, path)
            except InputError as error:
                complain(str(error))
                saved = False
        return saved
