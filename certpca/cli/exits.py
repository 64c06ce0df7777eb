"""The exit codes other than 0, and the message that goes with one."""

import click

from certpca.report.text import printable

FAILED = 1  # a certificate is rejected, or a solver failed
BAD_INPUT = 2
INTERRUPTED = 130


def complain(message: str) -> None:
    """Write an error to stderr. It may quote the user's file, so it is made safe for a terminal."""
    click.echo("Error: " + "\n".join(map(printable, message.split("\n"))), err=True)
