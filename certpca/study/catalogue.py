"""The plug-ins that a study names, each loaded and packed once."""

import glob
import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from certpca import plugins
from certpca.errors import InputError
from certpca.plugins import Plugin, Role
from certpca.study.sources import Packed, packed
from certpca.study.spec import key_error

_ROLES: dict[str, Role] = {"primals": "primal", "bounds": "bound", "solvers": "solver"}


class Catalogue:
    """`objects` are plug-ins under names of the user's, and `patterns` match the files that plug-ins read."""

    def __init__(self, folder: Path, objects: Mapping[str, Any], patterns: Iterable[str]) -> None:
        self._folder, self._objects = folder.resolve(), objects
        self._loaded: dict[tuple[Role, str], Plugin] = {}
        self.packed: dict[tuple[Role, str], Packed] = {}
        self._data: dict[str, Path] = {}
        for pattern in patterns:
            names = glob.glob(pattern, root_dir=self._folder, recursive=True) if "\0" not in pattern else []
            found = {name: self._folder / name for name in names if (self._folder / name).is_file()}
            if not found:
                raise key_error("plugin_files", f"No file matches {pattern[:100]!r}.")
            self._data |= found

    def load(self, role: Role, name: str, built_in: Collection[str]) -> bool:
        """Load `name` if it is a plug-in, and say whether it is."""
        if name in built_in and name in self._objects:
            raise InputError(f"{name} is built in. Give your own another name.")
        given = self._objects.get(name, name)
        if (role, name) not in self._loaded and name not in built_in and plugins.is_plugin(given, role):
            plugin = replace(plugins.load(given, role, self._folder), name=name)
            self._loaded[role, name], self.packed[role, name] = plugin, packed(plugin, self._data)
        return (role, name) in self._loaded

    def names(self, role: Role) -> list[str]:
        return [name for its, name in self._loaded if its == role]

    def get(self, role: Role, name: Any) -> Any:
        """What `solve` takes for this name: the plug-in, or else the name."""
        return self._loaded.get((role, name), name)

    def fingerprints(self, **names: str | None) -> dict[Role, str]:
        return {role: own.fingerprint for (role, name), own in self.packed.items() if names.get(role) == name}


def as_written(item: Any, objects: dict[str, Any], key: str = "") -> Any:
    """A study from Python in the types of a file. Its plug-ins go into `objects`, and leave their names."""
    if isinstance(item, Mapping):
        return {name: as_written(value, objects, name) for name, value in item.items()}
    if isinstance(item, np.ndarray | np.generic):
        return item.tolist()
    if isinstance(item, list | tuple | range):
        return [as_written(value, objects, key) for value in item]
    if key in _ROLES and not isinstance(item, str):
        name = plugins.load(item, _ROLES[key]).name
        if objects.setdefault(name, item) is not item:
            raise key_error(key, f"Two plug-ins are called {name}. Give them names in `plugins`.")
        return name
    return os.fspath(item) if isinstance(item, os.PathLike) else item
