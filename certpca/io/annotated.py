"""AnnData, as an .h5ad file or in memory. Cells are samples, and genes are features."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from certpca.core.matrix.checks import is_sparse
from certpca.errors import InputError
from certpca.io.hdf5 import check_stored, stored
from certpca.io.limits import check_sides
from certpca.io.names import nearest
from certpca.io.table import Table, choose, require, texts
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


def table_of_anndata(data: Any, options: Reading) -> Table:
    arrays = {f"layers/{name}": layer for name, layer in data.layers.items() if name is not None}
    arrays |= {"X": data.X, _RAW: None if data.raw is None else data.raw.X}
    key, place = _place({name: X.shape for name, X in arrays.items() if X is not None}, options)
    X = arrays[place].to_memory() if hasattr(arrays[place], "to_memory") else arrays[place]
    var = (data.raw if place == _RAW else data).var
    return Table(
        X if is_sparse(X) else np.asarray(X),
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
        shapes = {
            name: tuple(item.attrs.get("shape", item.attrs.get("h5sparse_shape", getattr(item, "shape", ()))))
            for name, item in items.items()
        }
        key, place = _place(shapes, options)
        check_sides(shapes[place])

        def checked(item: Any) -> Any:
            check_stored(item, path)
            if "h5sparse_format" in item.attrs:
                kind = (
                    sparse.csc_array
                    if texts([item.attrs["h5sparse_format"]]) == ["csc"]
                    else sparse.csr_array
                )
                return kind(tuple(item[part][()] for part in ("data", "indices", "indptr")), shapes[place])
            return read(item) if "encoding-type" in item.attrs else item[()]

        def field(frame: Any, name: str | None = None) -> list[str]:
            """A column of obs or var, or else its index."""
            if hasattr(frame, "dtype"):  # before AnnData 0.7, records
                return texts(stored(frame, path)[name or frame.dtype.names[0]])
            item = frame[name or frame.attrs["_index"]]
            check_sides(getattr(item, "shape", ()))
            if "categories" in item.attrs:  # AnnData 0.7
                return list(np.array([*texts(checked(file[item.attrs["categories"]])), "nan"])[checked(item)])
            return texts(checked(item))

        obs, var = file["obs"], file[f"{raw}var" if place == _RAW else "var"]
        fields, marks = (
            frame.dtype.names if hasattr(frame, "dtype") else list(frame) for frame in (obs, var)
        )
        labels = field(obs, options.labels) if options.labels in fields else []
        return Table(
            checked(items[place]),
            field(var),
            field(obs),
            kind="data",
            key=key,
            transposed=False,
            annotations=dict.fromkeys(fields, partial(list, labels)),
            mask=_mask(marks, partial(field, var), shapes[place][1], options),
        )
