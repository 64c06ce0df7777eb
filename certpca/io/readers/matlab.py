"""MATLAB files: up to v7 through SciPy, and v7.3, which is HDF5, through h5py."""

import io
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from scipy.io import matlab

from certpca.io.limits import check_bytes, check_cells, check_sides
from certpca.io.readers.stored import check_stored
from certpca.io.table import Table, choose, require
from certpca.options import Reading

_NUMERIC = {"double", "single", "logical", "sparse"} | {
    f"{u}int{b}" for u in ("", "u") for b in (8, 16, 32, 64)
}


_COMPRESSED = (b"\x0f\0\0\0", b"\0\0\0\x0f")  # the tag of a variable, in either byte order
_HEADER, _TAG = 128, 8  # bytes
_DEPTH = 3  # of structs within structs


def read_mat(path: Path, options: Reading) -> Table:
    if (version := matlab.matfile_version(path, appendmat=False)[0]) == 2:
        return _read_hdf5(path, options)
    with path.open("rb") as file:  # apart, so that a string or an object spoils no other variable
        parts = [part for _, part in matlab.varmats_from_mat(file)] if version else [io.BytesIO(file.read())]
    variables: dict[str, Any] = {}
    for part in parts:
        with suppress(TypeError):
            variables |= {
                name: (shape, kind, part) for name, shape, kind in matlab.whosmat(part) if name[:2] != "__"
            }

    def read(name: str) -> Any:
        shape, kind, part = variables[name]
        check_sides(shape)
        if kind != "sparse":
            check_cells(shape, path)
        if kind in ("struct", "cell"):
            _check_expansion(part.getvalue(), path)
        return matlab.loadmat(part, variable_names=[name])[name]

    shapes = {name: shape for name, (shape, kind, _) in variables.items() if kind in _NUMERIC}
    fields: dict[str, Any] = {}
    if options.key not in shapes and (options.key or not any(min(shape) > 1 for shape in shapes.values())):
        for name in [name for name, (_, kind, _) in variables.items() if kind == "struct"]:
            fields |= dict(_fields(name, read(name)))
    key = choose(shapes | {name: item.shape for name, item in fields.items()}, options.key)
    names = None
    if "feature_names" in variables and key != "feature_names":
        names = ["".join(map(str, np.ravel(name))).strip() for name in read("feature_names").ravel()]
    return Table(fields[key] if key in fields else read(key), feature_names=names, key=key)


def _check_expansion(content: bytes, path: Path) -> None:
    """A struct's header does not tell the size of its fields."""
    if content[_HEADER : _HEADER + 4] in _COMPRESSED:
        stream, size = zlib.decompressobj(), 0
        for start in range(_HEADER + _TAG, len(content), 2**14):
            check_bytes(size := size + len(stream.decompress(content[start : start + 2**14])), path)


def _fields(name: str, item: Any) -> Iterator[tuple[str, Any]]:
    """The numeric arrays in a struct, as Problem.A."""
    if not hasattr(item, "dtype"):
        return
    if item.dtype.kind in "biuf":
        yield name, item
    elif (
        item.dtype.names
        and item.size == 1
        and name.count(".") < _DEPTH
        and not isinstance(item, matlab.MatlabOpaque)
    ):
        for field in item.dtype.names:
            yield from _fields(f"{name}.{field}", item[field].item())


def _stored_fields(group: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, item in group.items():
        if _class_of(item) in _NUMERIC:
            yield prefix + name, item
        elif _class_of(item) == "struct" and hasattr(item, "items") and prefix.count(".") < _DEPTH:
            yield from _stored_fields(item, f"{prefix}{name}.")


def _read_hdf5(path: Path, options: Reading) -> Table:
    with require("h5py", "hdf5").File(path, "r") as file:
        items = dict(_stored_fields(file))
        shapes = {name: _shape(item) for name, item in items.items()}
        outermost = {
            name: shape for name, shape in shapes.items() if "." not in name and min(shape, default=0) > 1
        }
        key = choose(outermost if outermost and options.key is None else shapes, options.key)
        item, names = items[key], None
        check_sides(shapes[key])
        check_stored(item, path)
        if "feature_names" in file and _class_of(file["feature_names"]) == "cell":
            check_stored(file["feature_names"], path)
            names = [_text(file[reference], path) for reference in file["feature_names"][()].ravel()]
        if "MATLAB_sparse" not in item.attrs:
            return Table(item[()].T, feature_names=names, key=key)  # MATLAB stores by columns
        parts = [item[part][()] if part in item else np.zeros(0, int) for part in ("data", "ir", "jc")]
        return Table(sparse.csc_array(tuple(parts), shape=shapes[key]), feature_names=names, key=key)


def _class_of(item: Any) -> str:
    name = item.attrs.get("MATLAB_class", "double" if hasattr(item, "shape") else "")
    return name.decode() if isinstance(name, bytes) else str(name)


def _shape(item: Any) -> tuple[int, ...]:
    if "MATLAB_sparse" in item.attrs:
        return int(item.attrs["MATLAB_sparse"]), len(item["jc"]) - 1
    return tuple(item.shape[::-1])


def _text(item: Any, path: Path) -> str:
    check_stored(item, path)
    return str(item[()].astype("<u2").tobytes().decode("utf-16-le"))
