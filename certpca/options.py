"""The options that the command line, the API, studies and certificates share. Each is declared here alone."""

import codecs
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any, Literal, get_args

import numpy as np

from certpca.budget import Budget, available_cores
from certpca.errors import InputError, check_whole

Kind = Literal["matrix", "data"]
Mark = Literal[".", ","]
Missing = Literal["refuse", "drop-samples", "drop-features", "mean"]
Format = Literal[
    "table", "text", "geo", "soft", "gct", "featurecounts", "htseq", "maxquant", "plink", "biom", "qualtrics",
    "arff", "libsvm", "10x", "h5ad", "hdf5", "npz", "npy", "mat", "mtx", "xlsx", "xls", "parquet", "r",
    "spss", "stata",
]  # fmt: skip
Several = Sequence[str | int | float] | str | int | float | None  # held as a tuple of str, or None

MIN_GAP = 1e-9


def _help(description: str, metavar: str | None = None) -> dict[str, Any]:
    return {"help": description, "metavar": metavar}


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How a file becomes an instance. None leaves the matter to the reader."""

    standardize: bool = field(
        default=False, metadata=_help("Scale every feature to variance 1. Use it when units differ.")
    )
    transpose: bool | None = field(
        default=None, metadata=_help("Whether features are in rows. A known format says so itself.")
    )
    drop: Several = field(
        default=None, metadata=_help("Leave out these columns: names, patterns or @list.txt.", "NAME,..")
    )
    columns: Several = field(default=None, metadata=_help("Keep only these columns, likewise.", "NAME,.."))
    labels: str | None = field(
        default=None, metadata=_help("A column that is no feature, and labels the samples.", "NAME")
    )
    missing: Missing = field(
        default="refuse",
        metadata=_help("On missing cells: refuse (the default), drop-samples, drop-features or mean.", "HOW"),
    )
    na: Several = field(
        default=None, metadata=_help("A further missing code. With none, a suspect one is data.", "VALUE")
    )
    input: Kind | None = field(
        default=None,
        metadata=_help("Whether FILE is a symmetric matrix or samples, where it could be either."),
    )
    key: str | None = field(
        default=None, metadata=_help("Which array or sheet to read, in a file with several.", "NAME")
    )
    layer: str | None = field(default=None, metadata=_help("Which layer of an AnnData to read.", "NAME"))
    mask: str | None = field(  # or a 0 or 1 for each feature, which is how an array of booleans is held
        default=None,
        metadata=_help("Keep the genes that this field of var marks, such as highly_variable.", "NAME"),
    )
    header: bool | None = field(
        default=None, metadata=_help("Whether a table's first row holds names, where that is unclear.")
    )
    row_names: bool | None = field(
        default=None, metadata=_help("Whether a table's first column holds labels, likewise.")
    )
    decimal: Mark | None = field(default=None, metadata=_help("A table's decimal mark, likewise."))
    format: Format | None = field(
        default=None, metadata=_help("Overrule recognition: text, table, geo, arff and so on.", "NAME")
    )
    encoding: str | None = field(
        default=None, metadata=_help("A text's encoding, if not UTF-8, UTF-16 or Windows-1252.", "NAME")
    )

    def __post_init__(self) -> None:
        for name, choices in ("input", Kind), ("decimal", Mark), ("missing", Missing), ("format", Format):
            if (given := getattr(self, name)) not in (None, *get_args(choices)):
                raise InputError(
                    f"{name} must be {' or '.join(map(repr, get_args(choices)))}, not {given!r}."
                )
        object.__setattr__(self, "missing", self.missing or "refuse")
        object.__setattr__(self, "mask", _marks(self.mask))
        for name in "key", "layer", "labels", "encoding":
            if not isinstance(given := getattr(self, name), str | None):
                raise InputError(f"{name} must be a name, not {given!r}.")
        for name in "standardize", "transpose", "header", "row_names":
            if (given := getattr(self, name)) not in (None, True, False):
                raise InputError(f"{name} must be True or False, not {given!r}.")
            object.__setattr__(self, name, getattr(Reading, name) if given is None else bool(given))
        for name in "drop", "columns", "na":
            object.__setattr__(self, name, _texts(name, getattr(self, name)) or None)
        try:
            codecs.lookup(self.encoding or "utf-8")
        except (LookupError, ValueError) as error:
            raise InputError(f"There is no encoding called {self.encoding!r}.") from error

    def listed(self, name: Literal["drop", "columns", "na"]) -> tuple[str, ...]:
        return getattr(self, name) or ()

    @property
    def chooses(self) -> bool:
        return bool(self.drop or self.columns or self.labels is not None or self.mask is not None)

    @property
    def is_literal(self) -> bool:
        """Whether the table is taken as it stands: no format is recognised, and no doubt is raised."""
        return self.format == "table"


def _texts(name: str, given: Any) -> tuple[str, ...]:
    several = isinstance(given, Iterable) and not isinstance(given, str | bytes)
    items = tuple(given) if several else () if given is None else (given,)
    if not all(isinstance(item, str | Real) and not isinstance(item, bool) for item in items):
        raise InputError(f"{name} must be a text or a number, or a list of them, not {given!r}.")
    if name == "columns" and several and not items:
        raise InputError("columns is empty, which would leave no features.")
    return tuple(map(str, items))


def _marks(mask: Any) -> str | None:
    if isinstance(mask, str | None):
        return mask
    if (marks := np.asarray(mask)).dtype != bool or marks.ndim != 1:
        raise InputError("mask must name a field of var, or be True or False for each feature.")
    return "".join(map(str, marks.astype(int).tolist()))


@dataclass(frozen=True)
class Limits:
    """When a run stops, and what it may use."""

    gap: float = field(
        default=1e-4, metadata=_help("Stop at this proven gap, such as 0.01 or 1%.", "FRACTION")
    )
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
        if threads is not None:
            check_whole("The number of threads", threads, 1)
        check_whole("The seed", seed, 0)

    def budget(self) -> Budget:
        """The budget of a run that starts now."""
        cores = available_cores()
        seconds = math.inf if self.time_limit is None else float(self.time_limit)
        return Budget(seconds, min(cores, int(self.threads or cores)))


def names_of(options: type) -> tuple[str, ...]:
    return tuple(option.name for option in fields(options))
