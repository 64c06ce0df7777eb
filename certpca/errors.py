"""The failures that a user sees as one message."""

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
