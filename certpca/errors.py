"""The failures that a user sees as one message."""


class InputError(ValueError):
    """Bad input or usage. The command line exits with 2."""


class SolverError(RuntimeError):
    """An external solver failed, or returned something impossible. The command line exits with 1."""
