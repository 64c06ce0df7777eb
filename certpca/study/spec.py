"""The keys of a study file, and the types and ranges of their values."""

import difflib
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, TypeVar, cast

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, create_model

from certpca.errors import InputError
from certpca.options import MIN_GAP, Limits, Reading

MAX_FILE_BYTES = 1_000_000
MAX_SECONDS = 1_000_000  # over 11 days, and within what the system's timers take

T = TypeVar("T")


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _as_table(value: Any) -> Any:
    return {"path": value} if isinstance(value, str) else value


Several = Annotated[list[T], BeforeValidator(_as_list), Field(min_length=1)]
Count = Annotated[int, Field(ge=1, le=10**9)]


class _Keys(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


_READING: dict[str, Any] = {option.name: (option.type, option.default) for option in fields(Reading)}
_ReadingKeys: Any = create_model("_ReadingKeys", __base__=_Keys, **_READING)


class InstanceSpec(_ReadingKeys):
    """A file, how to read it, and the features that it must or must not use."""

    path: Annotated[str, Field(min_length=1)]
    name: Annotated[str, Field(min_length=1)] | None = None
    include: list[Any] = Field([])
    exclude: list[Any] = Field([])


class Crossing(_Keys):
    """Lists to cross, and the settings that all of their runs share. An empty list is a key not given."""

    instances: Several[Annotated[InstanceSpec, BeforeValidator(_as_table)]] = []
    k: Several[Count] = []
    nonzeros: Several[Several[Count]] = []  # each entry is one count, which r repeats, or all the counts
    r: Several[Count] = [1]
    seeds: Several[Annotated[int, Field(ge=0, lt=2**32)]] = [Limits.seed]
    primals: Several[str] = ["portfolio"]
    bounds: Several[str] = ["search"]
    builders: Several[str] = []
    solvers: Several[str] = []
    options: dict[str, Several[Any]] = {}
    primal_options: dict[str, Several[dict[str, Any]]] = {}  # by method, with a table for each run
    solver_options: dict[str, Several[dict[str, Any]]] = {}  # by solver, likewise
    solver_log: bool = False
    gap: Annotated[float, Field(ge=MIN_GAP)] = Limits.gap
    time_limit: Annotated[float, Field(gt=0, le=MAX_SECONDS)] = cast(float, Limits.time_limit)
    grace: Annotated[float, Field(ge=0, le=MAX_SECONDS)] = 30.0
    memory_limit: Annotated[float, Field(gt=0, le=10**6)] | None = None
    threads: Annotated[int, Field(ge=1, le=1024)] = 1


class Spec(Crossing):
    """A whole file. Its top level is the one grid, or else the defaults of each `group`."""

    title: str | None = None
    plugin_files: Several[str] = []
    group: list[Crossing] = []

    def grids(self) -> list[tuple[Crossing, dict[str, str]]]:
        """Each grid, with the full name of each key, which shows whether its group set it."""
        grids = []
        for index, group in enumerate(self.group or [Crossing()]):
            own = {key: getattr(group, key) for key in group.model_fields_set}
            if own.keys() & {"k", "nonzeros"}:  # either replaces both defaults
                own = {"k": [], "nonzeros": []} | own
            grid: Crossing = self.model_copy(update=own)
            for key in "instances", "k":
                if not getattr(grid, key) and not (key == "k" and grid.nonzeros):
                    raise key_error(f"group[{index}].{key}" if self.group else key, "This key is required.")
            grids.append(
                (grid, {key: f"group[{index}].{key}" if key in own else key for key in Crossing.model_fields})
            )
        return grids


def key_error(key: str, message: object) -> InputError:
    return InputError(f"Study key `{key[:200]}`: {message}")


@contextmanager
def about_key(key: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise key_error(key, error) from error


def read_spec(path: Path) -> Spec:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{path} is too large: a study file may have {MAX_FILE_BYTES:,} bytes.")
    try:
        table = tomllib.loads(content.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error
    return spec_of(table)


def spec_of(table: dict[str, Any]) -> Spec:
    try:
        return Spec.model_validate(table)
    except ValidationError as error:
        raise _explained(error.errors()[0]) from error


def _explained(fault: Any) -> InputError:
    place = fault["loc"]
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place)[1:]
    if fault["type"] == "extra_forbidden":
        table = Spec if len(place) == 1 else InstanceSpec if "instances" in place[:-1] else Crossing
        known = list(table.model_fields)
        close = difflib.get_close_matches(place[-1][:50], known, n=1)
        advice = f"Did you mean `{close[0]}`?" if close else f"The keys here are {', '.join(known)}."
        return key_error(key, f"There is no such key. {advice}")
    plainer = {
        "missing": "This key is required.",
        "too_short": "The list is empty.",
        "model_type": "This should be a table" + (" or a path." if "instances" in place else "."),
    }
    return key_error(key, plainer.get(fault["type"], fault["msg"] + "."))
