"""The exit codes other than 0, and the message that goes with one."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from certpca.errors import InputError
from certpca.report.text import printable

FAILED = 1  # a certificate is rejected, or a solver failed
BAD_INPUT = 2
INTERRUPTED = 130


def complain(message: str) -> None:
    """Write an error to stderr. It may quote the user's file, so it is made safe for a terminal."""
    click.echo("Error: " + "\n".join(map(printable, message.split("\n"))), err=True)


@contextmanager
def printing() -> Iterator[None]:
    """Make a stdout that cannot be written an `InputError`. A reader that has left needs no message."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        sys.stdout = io.StringIO()  # or Python would try again on its way out
        raise InputError(f"Cannot write to stdout: {error.strerror}.") from error
