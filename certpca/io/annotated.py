"""AnnData, as an .h5ad file or in memory. Cells are samples, and genes are features."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from certpca.core.matrix.checks import is_sparse
from certpca.errors import InputError
from certpca.io.hdf5 import check_stored, stored
from certpca.io.limits import check_sides
from certpca.io.table import Table, choose, require, texts
from certpca.options import Reading

_RAW = "raw/X"


def _place(shapes: Mapping[str, Any], options: Reading) -> tuple[str, str]:
    """The key, and the place that it names among X, raw/X and layers/NAME."""
    short = {place: "raw" if place == _RAW else place.removeprefix("layers/") for place in shapes}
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


def table_of_anndata(data: Any, options: Reading) -> Table:
    arrays = {f"layers/{name}": layer for name, layer in data.layers.items() if name is not None}
    arrays |= {"X": data.X, _RAW: None if data.raw is None else data.raw.X}
    key, place = _place({name: X.shape for name, X in arrays.items() if X is not None}, options)
    X = arrays[place].to_memory() if hasattr(arrays[place], "to_memory") else arrays[place]
    return Table(
        X.tocsr() if is_sparse(X) else np.asarray(X),
        texts((data.raw if place == _RAW else data).var_names),
        texts(data.obs_names),
        kind="data",
        key=key,
        transposed=False,
        annotations={str(name): column.tolist for name, column in data.obs.items()},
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

        obs = file["obs"]
        fields = obs.dtype.names if hasattr(obs, "dtype") else list(obs)
        labels = field(obs, options.labels) if options.labels in fields else []
        return Table(
            checked(items[place]),
            field(file[f"{raw}var" if place == _RAW else "var"]),
            field(obs),
            kind="data",
            key=key,
            transposed=False,
            annotations=dict.fromkeys(fields, partial(list, labels)),
        )
