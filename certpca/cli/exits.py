"""The exit codes other than 0, and the streams, whose failure must not pass for one of them."""

import errno
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, TextIO

import click

from certpca.report.text import printable

FAILED = 1  # a certificate is rejected, or a solver failed
BAD_INPUT = 2
INTERRUPTED = 130


def complain(message: str) -> None:
    """Write an error to stderr. It may quote the user's file, so it is made safe for a terminal."""
    click.echo("Error: " + "\n".join(map(printable, message.split("\n"))), err=True)


class _Outlet(io.RawIOBase):
    """Passes bytes on to a stream, and drops them once it has failed.

    A reader that has left, or a terminal that was closed, wants no more. Any other error is a `failure`.
    """

    def __init__(self, stream: TextIO) -> None:
        self._stream, self._terminal = stream, stream.isatty()
        self.failure: OSError | None = None

    def writable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return self._terminal

    def fileno(self) -> int:
        return self._stream.fileno()

    def write(self, content: Any) -> int:
        try:
            self._stream.buffer.write(content)
            self._stream.flush()
        except OSError as error:
            if not (isinstance(error, ConnectionError) or (error.errno == errno.EIO and self._terminal)):
                self.failure = error
            with suppress(OSError), open(os.devnull, "wb") as nowhere:  # Python flushes again on its way out
                os.dup2(nowhere.fileno(), self.fileno())
        return len(content)


@contextmanager
def _guarded(name: str) -> Iterator[_Outlet | None]:
    """Put an `_Outlet` under sys.stdout or sys.stderr. A name never fails in a narrow encoding."""
    stream, outlet = getattr(sys, name), None
    if stream is None:  # closed before the program started
        setattr(sys, name, io.StringIO())
    elif hasattr(stream, "buffer"):
        outlet = _Outlet(stream)
        buffer: Any = outlet
        setattr(sys, name, io.TextIOWrapper(buffer, stream.encoding, "backslashreplace", write_through=True))
    try:
        yield outlet
    finally:
        setattr(sys, name, stream)


@contextmanager
def guarded_streams() -> Iterator[None]:
    """Let the command run to its end whatever happens to its streams. A stdout that is full exits with 2."""
    with _guarded("stderr"), _guarded("stdout") as stdout:
        try:
            yield
        finally:
            if stdout and stdout.failure:
                complain(f"Cannot write to stdout: {stdout.failure.strerror}.")
                sys.exit(BAD_INPUT)
