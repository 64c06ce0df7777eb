"""The failures that a user sees as one message, and the parts that messages share."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any


class InputError(ValueError):
    """Bad input or usage. The command line exits with 2."""


class SolverError(RuntimeError):
    """An external solver failed, or returned something impossible. The command line exits with 1."""


class PluginError(SolverError):
    """A user's own method raised an exception, or returned something that is no answer."""


class Rejected(ValueError):
    """A step, or a whole certificate, proves nothing. The message says why."""


class Unsaved(InputError):
    """The work is done, and is in `result`, but its certificate could not be written."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result


def listing(names: Iterable[str], most: int = 20, total: int = 0) -> str:
    """Names for a message, cut short if there are many. With their `total`, the first are enough."""
    names = list(names)
    more = (total or len(names)) - most
    return ", ".join(names[:most]) + (f" and {more:,} more" if more > 0 else "")


def is_whole(number: Any) -> bool:
    return isinstance(number, Integral) and not isinstance(number, bool)


def check_whole(name: str, number: Any, least: int) -> None:
    if not is_whole(number) or number < least:
        raise InputError(f"{name} must be a whole number, at least {least}, not {number!r}.")
