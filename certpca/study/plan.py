"""From a study file to its runs: every check that can be made before the first one starts."""

import itertools
import os
import string
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from certpca.atomic import PathLike
from certpca.core.problem import feature_indices
from certpca.core.separate.problem import Separate, counts_of
from certpca.errors import InputError
from certpca.instance import Problem
from certpca.io import load
from certpca.io.identity import identifying, written_out
from certpca.io.names import unfolded
from certpca.options import Reading, names_of
from certpca.study.labels import counted
from certpca.study.methods import check_names, count_methods, methods_of, primal_fault
from certpca.study.records import Manifest, Posed, Run, Skip, file_digest
from certpca.study.spec import Crossing, InstanceSpec, key_error, read_spec

MAX_RUNS = 100_000


@dataclass(frozen=True)
class Plan:
    """The runs and the skipped combinations, and the file that has each SHA-256."""

    manifest: Manifest
    files: dict[str, Path]


def plan_study(path: PathLike) -> Plan:
    """Read and check a study file and its instances. Raises `InputError`, naming the key at fault."""
    path = Path(path)
    spec = read_spec(path)
    grids = spec.grids()
    if any(size > MAX_RUNS for size in itertools.accumulate(_size(grid) for grid, _ in grids)):
        raise InputError(f"The lists of {path} cross into more than {MAX_RUNS:,} runs. Split the study.")
    check_names(spec, "")
    for index, group in enumerate(spec.group):
        check_names(group, f"group[{index}].")
    planner = _Planner(path.parent, {item.path for grid, _ in grids for item in grid.instances})
    for grid, key in grids:
        planner.add(grid, key)
    skipped = [Skip(what=what, reason=reason) for what, reason in planner.skipped]
    manifest = Manifest(title=spec.title or path.stem, skipped=skipped, runs=list(planner.runs.values()))
    return Plan(manifest, planner.files)


def _size(grid: Crossing) -> int:
    return (
        len(grid.instances)
        * (len(grid.k) + len(grid.nonzeros))
        * len(grid.r)
        * len(grid.seeds)
        * count_methods(grid)
    )


def _stem(path: str) -> str:
    return Path(Path(path).name.removesuffix(".gz")).stem


class _Planner:
    """Collects the runs of each grid in turn, each once."""

    def __init__(self, folder: Path, paths: Collection[str]) -> None:
        self.runs: dict[tuple[str, str], Run] = {}
        self.skipped: dict[tuple[str, str], None] = {}
        self.files: dict[str, Path] = {}
        self._folder = folder
        self._named: dict[str, dict[str, Any]] = {}
        self._loaded: tuple[Any, Any, str] | None = None
        self._paths_of_stem: dict[str, set[str]] = {}
        for path in paths:
            self._paths_of_stem.setdefault(_stem(path), set()).add(os.path.normpath(path))

    def add(self, grid: Crossing, key: str) -> None:
        methods, skipped = methods_of(grid)
        self.skipped |= dict.fromkeys(skipped)
        for index, item in enumerate(grid.instances):
            name = item.name or self._default_name(item.path)
            try:
                cases = list(self._cases(grid, item, name))
            except InputError as error:
                raise key_error(f"{key}[{index}]", error) from error
            for case, method in itertools.product(cases, methods):
                if fault := primal_fault(method.primal, case.r, method.primal_options):
                    self.skipped[f"{method.primal}, r = {case.r}", fault] = None
                    continue
                if case.nonzeros and (method.primal != "portfolio" or method.bound not in ("search", "none")):
                    what = method.bound if method.primal == "portfolio" else method.primal
                    self.skipped[f"{what}, nonzeros", "It has no form with a support for each component."] = (
                        None
                    )
                    continue
                for seed in grid.seeds:
                    run = Run(instance=name, case=case, method=method, seed=seed)
                    self.runs[name, run.key] = run

    def _default_name(self, path: str) -> str:
        return _stem(path) if len(self._paths_of_stem[_stem(path)]) == 1 else os.path.normpath(path)

    def _cases(self, grid: Crossing, item: InstanceSpec, name: str) -> Iterator[Posed]:
        reading = item.model_dump(include=set(names_of(Reading)), exclude_defaults=True)
        path, reading = self._locate(item.path), written_out(reading, self._folder)
        instance, sha256 = self._load(path, reading)
        reading = identifying(path, reading, instance)
        lists = (
            [name for f in given for name in (unfolded([f], self._folder) if isinstance(f, str) else [f])]
            for given in (item.include, item.exclude)
        )
        include, exclude = (list(feature_indices(instance, listed)) for listed in lists)
        shared: dict[str, Any] = dict(sha256=sha256, reading=reading, include=include, exclude=exclude)
        if self._named.setdefault(name, shared) != shared:
            raise InputError(f"A different instance is already called {name!r}. Give this one a `name`.")
        for r, k in itertools.product(grid.r, grid.k):
            try:
                Problem(instance, k, r, tuple(include), tuple(exclude))
            except InputError as error:
                self.skipped[f"{name}, k = {k}, r = {r}", str(error)] = None
            else:
                yield Posed(**shared, k=k, r=r)
        for r, given in itertools.product(grid.r, grid.nonzeros):
            try:
                counts = counts_of(given, r if len(given) == 1 else None)
                problem = Separate(instance, 0, 0, tuple(include), tuple(exclude), nonzeros=counts)
            except InputError as error:
                self.skipped[f"{name}, nonzeros = {counted(given)}, r = {r}", str(error)] = None
            else:
                yield Posed(**shared, k=problem.k, r=problem.r, nonzeros=list(counts))

    def _locate(self, written: str) -> Path:
        try:
            path = self._folder / os.path.expanduser(string.Template(written).substitute(os.environ))
        except KeyError as error:
            raise InputError(f"The environment variable {error.args[0]} is not set.") from error
        except ValueError as error:
            raise InputError("In a path, write $NAME for an environment variable and $$ for $.") from error
        if not os.path.isfile(path):
            raise InputError(f"There is no file {path}.")
        return path.absolute()

    def _load(self, path: Path, reading: dict[str, Any]) -> tuple[Any, str]:
        """The instance and its file's digest. Only the last is kept, for they can be large."""
        if self._loaded is None or self._loaded[0] != (path, reading):
            self._loaded = None
            self._loaded = (path, reading), load(path, **reading), file_digest(path)
            self.files[self._loaded[2]] = path
        return self._loaded[1:]
