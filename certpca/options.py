"""The options that the command line, the API, studies and certificates share. Each is declared here alone."""

import math
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, Literal, get_args

from certpca.budget import Budget, available_cores
from certpca.errors import InputError

Kind = Literal["matrix", "data"]
Mark = Literal[".", ","]

MIN_GAP = 1e-9


def _help(description: str, metavar: str | None = None) -> dict[str, Any]:
    return {"help": description, "metavar": metavar}


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How a file becomes an instance. None leaves the matter to the reader."""

    standardize: bool = field(
        default=False, metadata=_help("Scale every feature to variance 1. Use it when units differ.")
    )
    transpose: bool = field(default=False, metadata=_help("The file has features in rows."))
    input: Kind | None = field(
        default=None,
        metadata=_help("Whether FILE is a symmetric matrix or samples, where it could be either."),
    )
    key: str | None = field(
        default=None, metadata=_help("Which array or sheet to read, in a file with several.", "NAME")
    )
    header: bool | None = field(
        default=None, metadata=_help("Whether a table's first row holds names, where that is unclear.")
    )
    row_names: bool | None = field(
        default=None, metadata=_help("Whether a table's first column holds labels, likewise.")
    )
    decimal: Mark | None = field(default=None, metadata=_help("A table's decimal mark, likewise."))

    def __post_init__(self) -> None:
        for name, allowed in ("input", get_args(Kind)), ("decimal", get_args(Mark)):
            if (given := getattr(self, name)) not in (None, *allowed):
                raise InputError(f"{name} must be {' or '.join(map(repr, allowed))}, not {given!r}.")
        if not isinstance(self.key, str | None):
            raise InputError(f"key must be a name, not {self.key!r}.")
        for name in "standardize", "transpose", "header", "row_names":
            if (given := getattr(self, name)) not in (None, True, False):
                raise InputError(f"{name} must be True or False, not {given!r}.")
            object.__setattr__(self, name, getattr(Reading, name) if given is None else bool(given))


@dataclass(frozen=True)
class Limits:
    """When a run stops, and what it may use."""

    gap: float = field(default=1e-4, metadata=_help("Stop once the proven gap is this fraction or less."))
    time_limit: float | None = field(default=60.0, metadata=_help("Stop after this long.", "SECONDS"))
    threads: int | None = field(default=None, metadata=_help("How many cores to use.  [default: all]"))
    seed: int = field(default=0, metadata=_help("Seeds the search for a solution."))

    def __post_init__(self) -> None:
        gap, seconds, threads, seed = self.gap, self.time_limit, self.threads, self.seed
        if not isinstance(gap, Real) or not MIN_GAP <= gap < math.inf:
            raise InputError(
                f"The gap must be a fraction of at least {MIN_GAP:g}, such as 1e-4, not {gap!r}."
            )
        if seconds is not None and not (isinstance(seconds, Real) and float(seconds) >= 0):
            raise InputError(f"The time limit must be a number of seconds, at least 0, not {seconds!r}.")
        if threads is not None and (not isinstance(threads, Integral) or threads < 1):
            raise InputError(f"The number of threads must be a whole number, at least 1, not {threads!r}.")
        if not isinstance(seed, Integral) or seed < 0:
            raise InputError(f"The seed must be a whole number, at least 0, not {seed!r}.")

    def budget(self) -> Budget:
        """The budget of a run that starts now."""
        cores = available_cores()
        seconds = math.inf if self.time_limit is None else float(self.time_limit)
        return Budget(seconds, min(cores, int(self.threads or cores)))


def names_of(options: type) -> tuple[str, ...]:
    return tuple(option.name for option in fields(options))
