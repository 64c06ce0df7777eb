"""A plug-in made ready for another process: the files of its code, and a fingerprint of what it does."""

import ast
import dis
import hashlib
import io
import pickle
import site
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.machinery import all_suffixes
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from certpca import plugins
from certpca.errors import InputError
from certpca.plugins import Plugin
from certpca.study.records import content_hash, file_digest

_LIBRARIES = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
_INCIDENTAL = {"__dict__", "__weakref__", "__firstlineno__", "__slotnames__", "_abc_impl"}  # in a class


@dataclass(frozen=True)
class Packed:
    """`plugin` has no target: it is loaded again by its reference, or else from `pickled`."""

    plugin: Plugin
    pickled: bytes
    roots: list[Path]  # the folders that its own modules are imported from
    files: dict[Path, str]  # the user's own, with their digests
    packages: dict[str, str]  # the installed ones that define it, likewise
    fingerprint: str

    def unpacked(self, placed: Callable[[Path], Path]) -> Plugin:
        """The plug-in, in a process that has each file at `placed(file)`."""
        plugin = self.plugin
        for root in self.roots:  # a copy goes first, for a worker may have other files of the same names
            sys.path.insert(len(sys.path) if placed(root) == root else 0, str(placed(root)))
        if other := [name for name, digest in self.packages.items() if _package_digest(name) != digest]:
            raise plugin.fault(f"needs {other[0]} installed as it was where the study was started.")
        if plugin.reference is None:
            with plugin.blamed():
                return replace(plugin, target=pickle.loads(self.pickled))
        loaded = plugins.load(plugin.reference, plugin.role, plugin.folder and placed(plugin.folder))
        return replace(loaded, name=plugin.name)


def packed(plugin: Plugin, data: Mapping[str, Path]) -> Packed:
    """`data` holds further files that it reads, by their names in the study."""
    defined = getattr(plugin.target, "func", plugin.target)  # a functools.partial
    homes = {getattr(defined, "__module__", None) or "", (plugin.reference or "").partition(":")[0]}
    outline, pickled = _Outline(), b""
    if plugin.reference is None:
        try:
            pickled = cloudpickle.dumps(plugin.target)
            outline.dump(plugin.target)
        except Exception as error:
            raise InputError(f"{plugin.name} cannot be sent to a run's process: {error}") from error
    own = dict(_own_files(homes | outline.modules))
    files = {file: file_digest(file) for file in (*own, *data.values())}
    names = {str(file.relative_to(root)): file for file, root in own.items()} | dict(data)
    packages = {top: _package_digest(top) for top in _tops(homes) if not all(map(_is_own, _places(top)))}
    parts = outline.digest(), packages, {name: files[file] for name, file in names.items()}
    roots = list(dict.fromkeys(own.values()))
    return Packed(replace(plugin, target=None), pickled, roots, files, packages, content_hash(parts))


def _tops(modules: Iterable[str]) -> set[str]:
    """The top-level names, without those that are the same wherever a run can start."""
    return {name.partition(".")[0] for name in modules} - {
        "",
        "__main__",
        "certpca",
        *sys.stdlib_module_names,
    }


def _places(top: str) -> list[Path]:
    """A top-level module's file, or a package's folders. Nothing is imported."""
    with suppress(ValueError):  # a module that was made by a program
        if spec := find_spec(top):
            places = spec.submodule_search_locations or [spec.origin or ""] * spec.has_location
            return [Path(place).absolute() for place in places]
    return []


def _is_own(place: Path) -> bool:
    return not any(map(place.is_relative_to, _LIBRARIES))


def _code_in(place: Path, suffixes: Iterable[str]) -> list[Path]:
    if not place.is_dir():
        return [place] * place.is_file()
    files = (file for suffix in suffixes for file in place.rglob(f"*{suffix}"))
    return sorted(file for file in files if all(map(str.isidentifier, file.relative_to(place).parts[:-1])))


def _package_digest(top: str) -> str:
    """Of its Python files alone, since compiled ones differ between machines."""
    return content_hash([file_digest(file) for place in _places(top) for file in _code_in(place, [".py"])])


def _own_files(modules: Iterable[str]) -> Iterator[tuple[Path, Path]]:
    """The user's files that these modules may import, each with its root. A package is taken whole."""
    waiting, seen = _tops(modules), set()
    while waiting:
        seen.add(top := min(waiting))
        for place in filter(_is_own, _places(top)):
            for file in _code_in(place, set(all_suffixes()) - {".pyc"}):
                yield file, place.parent
                waiting |= _tops(_imported_by(file))
        waiting -= seen


def _imported_by(file: Path) -> Iterator[str]:
    with suppress(SyntaxError, ValueError):  # compiled, or broken, which only matters once it is imported
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module or ""


class _Outline(cloudpickle.Pickler):
    """Digests an object alike in every process, which its pickle does not, and notes the modules it uses."""

    def __init__(self) -> None:
        self._stream = io.BytesIO()
        super().__init__(self._stream)
        self.modules: set[str] = set()
        self._seen: set[int] = set()

    def digest(self) -> str:
        return hashlib.sha256(self._stream.getvalue()).hexdigest()

    def persistent_id(self, item: Any) -> Any:
        if isinstance(item, ModuleType):
            self.modules.add(item.__name__)
            return item.__name__
        if isinstance(item, CodeType):
            self.modules |= {op.argval for op in dis.get_instructions(item) if op.opname == "IMPORT_NAME"}
            return item.co_code, item.co_consts, item.co_names, item.co_varnames
        if isinstance(item, set | frozenset):
            return sorted(map(repr, item))
        if type(item).__module__.startswith("numba.") and hasattr(item, "py_func"):
            return (item.py_func,)
        if not isinstance(item, FunctionType | type):
            if callable(item) and hasattr(item, "__wrapped__"):  # such as a cached function
                self.modules.add(item.__wrapped__.__module__ or "")
            return None
        self.modules.add(module := item.__module__ or "__main__")
        name = f"{module}:{item.__qualname__}"
        if id(item) in self._seen or (module != "__main__" and "<" not in name):  # or else found by import
            return name
        self._seen.add(id(item))
        if isinstance(item, type):
            return item.__bases__, {key: own for key, own in vars(item).items() if key not in _INCIDENTAL}
        used = {key: item.__globals__[key] for key in _names(item.__code__) if key in item.__globals__}
        enclosed = [cell.cell_contents for cell in item.__closure__ or ()]
        return item.__code__, item.__defaults__, item.__kwdefaults__, enclosed, used


def _names(code: CodeType) -> Iterator[str]:
    """The globals that a function reads."""
    yield from (op.argval for op in dis.get_instructions(code) if op.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)
