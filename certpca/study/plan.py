"""From a study file to its runs: every check that can be made before the first one starts."""

import itertools
import os
import string
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from certpca.atomic import PathLike
from certpca.core.problem import feature_indices
from certpca.core.separate.problem import Separate, counts_of
from certpca.errors import InputError
from certpca.instance import Instance, Problem
from certpca.io import load
from certpca.io.identity import identifying, written_out
from certpca.io.names import unfolded
from certpca.options import Reading, names_of
from certpca.plugins import Role
from certpca.study.catalogue import Catalogue, as_written
from certpca.study.labels import counted
from certpca.study.methods import count_methods, methods_of, optional_keys, unfit, used_keys
from certpca.study.names import check_options, load_names
from certpca.study.needs import Input, Needs
from certpca.study.records import Manifest, Method, Posed, Run, Skip
from certpca.study.sources import Packed
from certpca.study.spec import Crossing, InstanceSpec, about_key, read_spec, spec_of

MAX_RUNS = 100_000


@dataclass(frozen=True)
class Plan:
    """The runs and the skipped combinations, what the runs read, and the keys that apply to none of them."""

    manifest: Manifest
    inputs: dict[str, Input]  # by SHA-256
    plugins: dict[tuple[Role, str], Packed]  # by name
    idle: list[str]

    def needs_of(self, run: Run) -> Needs:
        own = [self.plugins[role, getattr(run.method, role)] for role in run.method.plugins]
        return Needs(self.inputs[run.case.sha256], own)


def plan_study(study: PathLike | Mapping[str, Any], plugins: Mapping[str, Any] | None = None) -> Plan:
    """Read and check a study and its instances. Raises `InputError`, naming the key at fault.

    `study` is a file, or a dictionary with the same keys, whose lists may hold plug-ins themselves.
    `plugins` gives objects under names that the study uses.
    """
    objects = dict(plugins or {})
    if isinstance(study, Mapping):
        path, spec = Path("study"), spec_of(as_written(study, objects))
    else:
        path, spec = Path(study), read_spec(Path(study))
    grids = spec.grids()
    catalogue = Catalogue(path.parent, objects, spec.plugin_files)
    places = [(spec, ""), *((group, f"group[{index}].") for index, group in enumerate(spec.group))]
    for grid, prefix in places:
        load_names(grid, prefix, catalogue)
    if any(size > MAX_RUNS for size in itertools.accumulate(_size(grid, catalogue) for grid, _ in grids)):
        raise InputError(f"The lists of {path} cross into more than {MAX_RUNS:,} runs. Split the study.")
    for grid, prefix in places:
        check_options(grid, prefix, catalogue)
    planner = _Planner(path.parent, {item.path for grid, _ in grids for item in grid.instances}, catalogue)
    used = {
        name
        for grid, keys in grids
        for name in used_keys(planner.add(grid, keys["instances"]), keys, catalogue)
    }
    idle = [
        prefix + key for grid, prefix in places for key in optional_keys(grid) if prefix + key not in used
    ]
    skipped = [Skip(what=what, reason=reason) for what, reason in planner.skipped]
    skipped += [Skip(what=key, reason="It applies to no run.") for key in idle]
    manifest = Manifest(title=spec.title or path.stem, skipped=skipped, runs=list(planner.runs.values()))
    return Plan(manifest, planner.inputs, catalogue.packed, idle)


def _size(grid: Crossing, catalogue: Catalogue) -> int:
    return (
        len(grid.instances)
        * (len(grid.k) + len(grid.nonzeros))
        * len(grid.r)
        * len(grid.seeds)
        * count_methods(grid, catalogue)
    )


def _stem(path: str) -> str:
    return Path(Path(path).name.removesuffix(".gz")).stem


class _Planner:
    """Collects the runs of each grid in turn, each once."""

    def __init__(self, folder: Path, paths: Collection[str], catalogue: Catalogue) -> None:
        self.runs: dict[tuple[Any, ...], Run] = {}
        self.skipped: dict[tuple[str, str], None] = {}
        self.inputs: dict[str, Input] = {}
        self._folder, self._catalogue = folder, catalogue
        self._first_names: dict[tuple[Any, ...], str] = {}  # by the matrix, and the features in and out
        self._named: dict[str, dict[str, Any]] = {}
        self._loaded: tuple[Any, Any, str] | None = None
        self._paths_of_stem: dict[str, set[str]] = {}
        for path in paths:
            self._paths_of_stem.setdefault(_stem(path), set()).add(os.path.normpath(path))

    def add(self, grid: Crossing, key: str) -> list[Method]:
        """Returns the grid's methods that have a run."""
        methods, skipped = methods_of(grid, self._catalogue)
        self.skipped |= dict.fromkeys(skipped)
        used = {}
        for index, item in enumerate(grid.instances):
            with about_key(f"{key}[{index}]"):
                name, instance, shared = self._instance(item)
            for (problem, case), method in itertools.product(
                self._cases(grid, name, instance, shared), methods
            ):
                if skip := unfit(method, problem, name, self._catalogue):
                    self.skipped[skip] = None
                    continue
                used[method.key] = method
                for seed in grid.seeds:
                    run = Run(instance=name, case=case, method=method, seed=seed)
                    self.runs.setdefault((name, case.k, case.r, str(case.nonzeros), method.key, seed), run)
        return list(used.values())

    def _default_name(self, path: str) -> str:
        return _stem(path) if len(self._paths_of_stem[_stem(path)]) == 1 else os.path.normpath(path)

    def _instance(self, item: InstanceSpec) -> tuple[str, Instance, dict[str, Any]]:
        """With its name, which is the first that the same matrix had, and the fields of `Posed` for it."""
        name = item.name or self._default_name(item.path)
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
        matrix = instance.matrix
        same = matrix.digest(2), matrix.kind, matrix.standardized, tuple(include), tuple(exclude)
        if (first := self._first_names.setdefault(same, name)) != name:
            self.skipped[
                name, f"It is the same instance as {first}, and is counted once, under that name."
            ] = None
        return first, instance, shared

    def _cases(
        self, grid: Crossing, name: str, instance: Instance, shared: dict[str, Any]
    ) -> Iterator[tuple[Problem, Posed]]:
        include, exclude = shared["include"], shared["exclude"]
        for r, k in itertools.product(grid.r, grid.k):
            try:
                problem = Problem(instance, k, r, tuple(include), tuple(exclude))
            except InputError as error:
                self.skipped[f"{name}, k = {k}, r = {r}", str(error)] = None
            else:
                yield problem, Posed(**shared, k=k, r=r)
        for r, given in itertools.product(grid.r, grid.nonzeros):
            try:
                counts = counts_of(given, r if len(given) == 1 else None)
                problem = Separate(instance, 0, 0, tuple(include), tuple(exclude), nonzeros=counts)
            except InputError as error:
                self.skipped[f"{name}, nonzeros = {counted(given)}, r = {r}", str(error)] = None
            else:
                yield problem, Posed(**shared, k=problem.k, r=problem.r, nonzeros=list(counts))

    def _locate(self, written: str) -> Path:
        try:
            path = self._folder / os.path.expanduser(string.Template(written).substitute(os.environ))
        except KeyError as error:
            raise InputError(f"The environment variable {error.args[0]} is not set.") from error
        except ValueError as error:
            raise InputError("In a path, write $NAME for an environment variable and $$ for $.") from error
        if not os.path.exists(path):
            raise InputError(f"There is no file {path}.")
        return path.absolute()

    def _load(self, path: Path, reading: dict[str, Any]) -> tuple[Any, str]:
        """The instance and its files' digest. Only the last is kept, for they can be large."""
        if self._loaded is None or self._loaded[0] != (path, reading):
            self._loaded = None
            instance = load(path, **reading)
            read = Input.of(path, instance.source.format)
            self._loaded, self.inputs[read.sha256] = ((path, reading), instance, read.sha256), read
        return self._loaded[1:]
