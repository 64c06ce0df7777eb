"""MATLAB files: up to v7 through SciPy, and v7.3, which is HDF5, through h5py."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from scipy.io import matlab

from certpca.io.hdf5 import check_stored
from certpca.io.limits import check_cells, check_sides
from certpca.io.table import Table, choose, require
from certpca.options import Reading

_NUMERIC = {"double", "single", "logical", "sparse"} | {
    f"{u}int{b}" for u in ("", "u") for b in (8, 16, 32, 64)
}


def read_mat(path: Path, options: Reading) -> Table:
    if matlab.matfile_version(path, appendmat=False)[0] == 2:
        return _read_hdf5(path, options)
    variables = {name: (shape, kind) for name, shape, kind in matlab.whosmat(path, appendmat=False)}
    key = choose({name: shape for name, (shape, kind) in variables.items() if kind in _NUMERIC}, options.key)
    wanted = [name for name in (key, "feature_names") if name in variables]
    for name in wanted:
        shape, kind = variables[name]
        check_sides(shape)
        if kind != "sparse":
            check_cells(shape, path)
    content = matlab.loadmat(path, appendmat=False, variable_names=wanted)
    names = None
    if "feature_names" in content and key != "feature_names":
        names = ["".join(map(str, np.ravel(name))).strip() for name in content["feature_names"].ravel()]
    return Table(content[key], feature_names=names, key=key)


def _read_hdf5(path: Path, options: Reading) -> Table:
    with require("h5py", "hdf5").File(path, "r") as file:
        shapes = {name: _shape(item) for name, item in file.items() if _class_of(item) in _NUMERIC}
        key = choose(shapes, options.key)
        item, names = file[key], None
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
