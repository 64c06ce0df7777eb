"""Users' own code: `module:name`, an entry point of an installed package, or the object itself.

Only a name that the user passes is ever loaded, never one that a stored file holds.
"""

from __future__ import annotations

import os
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from importlib import import_module, invalidate_caches
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any, Literal

from certpca.errors import InputError, PluginError

Role = Literal["primal", "bound", "solver"]  # a package's entry points are in the group certpca.ROLEs

# The modules that `load` imported from a folder, with that folder and their file's last change.
_imported: dict[str, tuple[Path, Path, int]] = {}
_appended: list[str] = []  # the folders that it put on the path, the latest first


@dataclass(frozen=True)
class Plugin:
    """A loaded plug-in. `name` is what results show, and `reference` its `module:name`, if it came by one."""

    role: Role
    name: str
    target: Any
    reference: str | None = None
    folder: Path | None = None  # where its module is, unless it is installed

    def __str__(self) -> str:
        return self.name

    @contextmanager
    def blamed(self, *expected: type[Exception]) -> Iterator[None]:
        """Report an exception in this block as the plug-in's, with its place, unless it is `expected`."""
        passed: tuple[type[Exception], ...] = (MemoryError, PluginError, *expected)
        try:
            yield
        except passed:
            raise
        except (Exception, SystemExit) as error:
            raise self.fault(f"failed{_described(error)}") from error

    def fault(self, what: str) -> PluginError:
        return PluginError(f"The plug-in {self.name} {what}")


def installed(role: Role) -> dict[str, str]:
    """The `module:name` of each entry point for this role, by its name."""
    from importlib.metadata import entry_points

    return {point.name: f"{point.module}:{point.attr}" for point in entry_points(group=f"certpca.{role}s")}


def is_plugin(given: Any, role: Role) -> bool:
    """Whether `load` takes it. Try the built-in names first: they win, and this reads packages' metadata."""
    return not isinstance(given, str) or ":" in given or given in installed(role)


def load(given: Any, role: Role, folder: Path | None = None) -> Plugin:
    """The plug-in, which may be loaded already. A module is looked for in `folder`, then the current one.

    The module may also be written as a path from there, as in `methods/mine.py:greedy`.
    """
    if isinstance(given, Plugin):
        return given
    if not isinstance(given, str):
        return Plugin(role, _name_of(given), given)
    reference = given if ":" in given else installed(role).get(given, "")
    module, _, attribute = reference.rpartition(":")
    places = [folder or Path(), Path()] if ":" in given else []
    if module.endswith(".py"):
        places, module = [(place / module).parent for place in places], Path(module).stem
    places = [place.resolve() for place in places]
    if not all(part.isidentifier() for part in f"{module.replace('-', '_')}.{attribute}".split(".")):
        raise InputError(f"A {role} of your own is written module:name, as in mine:method, not {given!r}.")
    searched = f"is not in {places[0]} and " if places else ""
    home = next((place for place in places if _is_in(place, module.partition(".")[0])), None)
    try:
        with _importing_from(home):
            found = import_module(module)
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}."):
            raise InputError(f"Cannot load {given}: {module} {searched}is not installed.") from error
        raise InputError(f"Cannot load {given}: importing {module} failed{_described(error)}") from error
    if home and not _place(found).is_relative_to(home):
        raise InputError(f"Cannot load {given}: another module is called {module}, {found!r}. Rename yours.")
    try:
        target = reduce(getattr, attribute.split("."), found)
    except AttributeError:
        own = [name for name, item in vars(found).items() if getattr(item, "__module__", None) == module]
        listed = f" It defines {', '.join(own[:20])}." if own else ""
        raise InputError(f"Cannot load {given}: {module} has no {attribute}.{listed}") from None
    return Plugin(role, given, target, f"{module}:{attribute}", home)


def _name_of(target: Any) -> str:
    named = getattr(target, "func", target)  # a functools.partial
    named = named if hasattr(named, "__name__") else type(named)
    module = getattr(named, "__module__", None) or "__main__"
    return f"{module}:{named.__name__}".removeprefix("__main__:")


def _is_in(folder: Path, module: str) -> bool:
    """A folder with no Python file is no module, though Python would import it."""
    invalidate_caches()
    spec = PathFinder.find_spec(module, [str(folder)])
    return spec is not None and bool(spec.origin or any((folder / module).rglob("*.py")))


def _place(module: Any) -> Path:
    """A module's file, or else a path that is in no folder."""
    return Path(getattr(module, "__file__", None) or "<none>")


def _changed_at(path: Path) -> int:
    return path.stat().st_ctime_ns if path.exists() else 0


@contextmanager
def _importing_from(folder: Path | None) -> Iterator[None]:
    """Put `folder` last on the path, where it hides no library, and leave it there for later imports.

    What an earlier call imported is forgotten if it has been edited, or if `folder` has its namesake.
    """
    if folder is None:
        yield
        return
    outdated = {
        home
        for name, (home, file, last) in _imported.items()
        if _changed_at(file) != last or (home != folder and _is_in(folder, name.partition(".")[0]))
    }
    for name in [name for name, (home, _, _) in _imported.items() if home in outdated]:
        sys.modules.pop(name, None)
        del _imported[name]
    sys.path[:] = [entry for entry in sys.path if entry not in _appended]
    if str(folder) in _appended or str(folder) not in sys.path:
        _appended[:] = dict.fromkeys([str(folder), *_appended])
    sys.path += _appended
    before, writes = set(sys.modules), sys.dont_write_bytecode
    sys.dont_write_bytecode = True  # a cached file would hide an edit made within the same second
    try:
        yield
    finally:
        sys.dont_write_bytecode = writes
        for name in set(sys.modules) - before:
            file = _place(sys.modules[name])
            if file.is_relative_to(folder / name.partition(".")[0]) or file.parent == folder:
                _imported[name] = folder, file, _changed_at(file)


def _described(error: BaseException) -> str:
    """' at mine.py, line 7: KeyError: 3.' The place is the last one that is in the user's own code."""
    ours = (os.path.dirname(__file__) + os.sep, sysconfig.get_path("stdlib"), "<frozen")
    frames = traceback.extract_tb(error.__traceback__)
    places = [(frame.filename, frame.lineno) for frame in frames if not frame.filename.startswith(ours)]
    places = [place for place in places if "-packages" not in place[0]] or places[:1]
    message = str(error)
    if isinstance(error, SyntaxError) and error.filename:
        places, message = [(error.filename, error.lineno)], error.msg
    where = f" at {os.path.basename(places[-1][0])}, line {places[-1][1]}" if places else ""
    return f"{where}: {type(error).__name__}: {message}".rstrip(":. ") + "."
