"""AnnData, as an .h5ad file or in memory. Cells are samples, and genes are features."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from certpca.core.matrix.checks import check_shape, is_sparse
from certpca.errors import InputError
from certpca.io.names import nearest
from certpca.io.readers.stored import by_rows, check_stored, rows_of, stored
from certpca.io.table import Table, choose, is_dask, require, texts
from certpca.options import Reading

_RAW = "raw/X"


def _place(shapes: Mapping[str, Any], options: Reading) -> tuple[str, str]:
    """The key, and the place that it names among X, raw/X and layers/NAME."""
    short = {place: "raw" if place == _RAW else place.removeprefix("layers/") for place in shapes}
    if options.layer is not None:
        if (place := f"layers/{options.layer}") not in shapes:
            layers = (short[other] for other in shapes if other.startswith("layers/"))
            raise InputError(f"It has no layer called {options.layer!r}. {nearest(options.layer, layers)}")
        if options.key not in (None, place, options.layer):
            raise InputError("Give --key or --layer, not both.")
        return place, place
    if options.key in shapes:
        return str(options.key), str(options.key)
    if options.key == "raw" and {_RAW, "layers/raw"} <= shapes.keys():
        if options.is_literal:
            return "raw", _RAW
        raise InputError("It has both .raw and a layer called raw. Use --key raw/X or --key layers/raw.")
    shared = {place for place in shapes if place != "X" and list(short.values()).count(short[place]) > 1}
    places = {place if place in shared else name: place for place, name in short.items()}
    key = choose({name: shapes[place] for name, place in places.items()}, options.key)
    return key, places[key]


def _mask(
    fields: Iterable[str], read: Callable[[str], list[str]], d: int, options: Reading
) -> NDArray[np.bool_] | None:
    """The genes to keep, by a field of var or by the marks in the options."""
    if (name := options.mask) is None:
        return None
    if name not in fields and not name.isdecimal():
        raise InputError(f"--mask {name!r} is no field of var. {nearest(name, fields)}")
    marks = read(name) if name in fields else list(name)
    if len(marks) != d:
        raise InputError(f"The mask has {len(marks):,} entries, for {d:,} features.")
    if others := set(marks) - {"True", "False", "1", "0"}:
        raise InputError(f"--mask {name} must be true or false for each gene, and it has {min(others)!r}.")
    if not (mask := np.isin(marks, ("True", "1"))).any():
        raise InputError("The mask keeps no feature.")
    return mask


def _shape(item: Any) -> tuple[int, ...]:
    return tuple(item.attrs.get("shape", item.attrs.get("h5sparse_shape", getattr(item, "shape", ()))))


def _stored_array(item: Any) -> Any:
    """Before AnnData 0.7, the form of a sparse array had another name."""
    (form,) = texts([item.attrs.get("encoding-type", item.attrs.get("h5sparse_format", ""))])
    check_shape(shape := _shape(item))
    if not form.startswith("csc"):
        return rows_of(item, shape)
    columns = rows_of(item, shape[::-1])
    return columns.T.whole() if columns.source.is_small else by_rows(columns)


def array_of(X: Any, scheduler: str | None = None) -> Any:
    """An array of an AnnData. It is a `Stream` if it is backed by an .h5ad file, or by Dask."""
    if is_dask(X):
        from certpca.io.readers.partitions import stream_of_dask

        return stream_of_dask(X, scheduler)
    if hasattr(item := getattr(X, "group", X), "file"):
        return _stored_array(item)
    X = X.to_memory() if hasattr(X, "to_memory") else X
    return X if is_sparse(X) else np.asarray(X)


def table_of_anndata(data: Any, options: Reading, scheduler: str | None) -> Table:
    arrays = {f"layers/{name}": layer for name, layer in data.layers.items() if name is not None}
    arrays |= {"X": data.X, _RAW: None if data.raw is None else data.raw.X}
    key, place = _place({name: X.shape for name, X in arrays.items() if X is not None}, options)
    var = (data.raw if place == _RAW else data).var
    return Table(
        array_of(arrays[place], scheduler),
        texts(var.index),
        texts(data.obs_names),
        kind="data",
        key=key,
        transposed=False,
        annotations={str(name): column.tolist for name, column in data.obs.items()},
        mask=_mask(list(map(str, var)), lambda name: texts(var[name]), len(var), options),
        format="h5ad",
    )


def read_h5ad(path: Path, options: Reading) -> Table:
    read = require("anndata.io", "h5ad").read_elem
    with require("h5py", "h5ad").File(path, "r") as file:
        raw = "raw." if "raw.X" in file else "raw/"  # before AnnData 0.7, raw was no group
        places = {f"layers/{name}": f"layers/{name}" for name in file.get("layers", ())} | {
            "X": "X",
            _RAW: f"{raw}X",
        }
        items = {name: file[place] for name, place in places.items() if place in file}
        shapes = {name: _shape(item) for name, item in items.items()}
        key, place = _place(shapes, options)

        def checked(item: Any) -> Any:
            check_stored(item, path)
            return read(item) if "encoding-type" in item.attrs else item[()]

        def field(frame: Any, name: str | None = None) -> list[str]:
            """A column of obs or var, or else its index."""
            if hasattr(frame, "dtype"):  # before AnnData 0.7, records
                return texts(stored(frame, path)[name or frame.dtype.names[0]])
            item = frame[name or frame.attrs["_index"]]
            if "categories" in item.attrs:  # AnnData 0.7
                return list(np.array([*texts(checked(file[item.attrs["categories"]])), "nan"])[checked(item)])
            return texts(checked(item))

        obs, var = file["obs"], file[f"{raw}var" if place == _RAW else "var"]
        fields, marks = (
            frame.dtype.names if hasattr(frame, "dtype") else list(frame) for frame in (obs, var)
        )
        labels = field(obs, options.labels) if options.labels in fields else []
        return Table(
            _stored_array(items[place]),
            field(var),
            field(obs),
            kind="data",
            key=key,
            transposed=False,
            annotations=dict.fromkeys(fields, partial(list, labels)),
            mask=_mask(marks, partial(field, var), shapes[place][1], options),
        )
