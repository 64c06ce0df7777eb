"""What a study stores: each run as planned, and how it ended. These fields are the folder's format."""

import hashlib
import json
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, model_serializer

from certpca.plugins import Role

# These errors are the machine's and not the run's, so a resumed study repeats it.
WORKERS_LOST = "Each worker that took this run was lost."
SUPERVISOR_LOST = "The process that supervised this run was lost."


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True)


def content_hash(content: Any, digits: int = 20) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:digits]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Posed(_Stored):
    """A problem. `reading` holds the arguments of `load` that differ from its defaults."""

    sha256: str
    reading: dict[str, Any]
    include: list[int]
    exclude: list[int]
    k: int
    r: int
    nonzeros: list[int] | None = None  # k is then the most features that the components can use

    @model_serializer(mode="wrap")
    def _stored(self, dump: Callable[["Posed"], dict[str, Any]]) -> dict[str, Any]:
        """A shared problem has no key for counts, in its folder or in its hash."""
        return {key: item for key, item in dump(self).items() if item is not None}

    @cached_property
    def key(self) -> str:
        return content_hash(self.model_dump())


class Method(_Stored):
    """A way to solve a problem, under the names of `solve`'s arguments, and the limits of its process."""

    primal: str
    primal_options: dict[str, Any]
    bound: str
    builder: str | None
    solver: str | None
    options: dict[str, Any]
    gap: float
    time_limit: float
    threads: int
    grace: float
    memory_limit: float | None
    solver_options: dict[str, Any] = {}
    solver_log: bool = False
    plugins: dict[Role, str] = {}  # the fingerprint of each of primal, bound and solver that is one

    @model_serializer(mode="wrap")
    def _stored(self, dump: Callable[["Method"], dict[str, Any]]) -> dict[str, Any]:
        """A method that uses none of the fields of format 2 has the key that it has in format 1."""
        fields = Method.model_fields
        return {key: item for key, item in dump(self).items() if item or fields[key].is_required()}

    @cached_property
    def key(self) -> str:
        return content_hash(self.model_dump())

    @property
    def hard_limit(self) -> float:
        return self.time_limit + self.grace


class Run(_Stored):
    """One row to be. Its key covers all that can change the result, which the instance's name cannot."""

    instance: str
    case: Posed
    method: Method
    seed: int

    @cached_property
    def key(self) -> str:
        return content_hash([self.case.key, self.method.key, self.seed])


class Skip(_Stored):
    """A combination that cannot work."""

    what: str
    reason: str


class Manifest(_Stored):
    """The study that a folder was last asked for."""

    format_version: Literal[1, 2] = 2
    title: str
    skipped: list[Skip]
    runs: list[Run]


class Record(_Stored):
    """A run that ended: with `solve`'s scalars in `result`, or with an `error`."""

    key: str
    result: dict[str, bool | int | float | str | None] = {}
    support: list[int] = []
    history: list[tuple[float, float]] = []  # seconds, gap
    bounds: list[tuple[float, float]] = []  # seconds, upper bound
    error: str | None = None
    log: str | None = None  # relative to the folder
    wall_seconds: float | None = None
    machine: dict[str, int | float | str | None] = {}
