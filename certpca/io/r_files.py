"""R's .rds and .RData files, through rdata: a matrix, a data frame, or a sparse matrix of Matrix."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from certpca.errors import InputError
from certpca.io.formats import suffix_of
from certpca.io.frames import table_of_frame
from certpca.io.limits import check_sides, read_bytes
from certpca.io.table import Table, choose, require
from certpca.options import Reading
from certpca.process import GLOBAL_SETTINGS

# R compresses these files without changing their suffix.
_COMPRESSIONS = {b"\x1f\x8b": ".gz", b"BZ": ".bz2", b"\xfd7": ".xz"}


def read_r(path: Path, options: Reading) -> Table:
    content = _converted(path)
    if not isinstance(content, dict):
        return _table(content, options)
    shapes = {str(name): _shape(item) for name, item in content.items() if _shape(item)}
    key = choose(shapes, options.key)
    return replace(_table(content[key], options), key=key)


def _converted(path: Path) -> Any:
    rdata = require("rdata", "r")
    with path.open("rb") as file:
        content = read_bytes(path, _COMPRESSIONS.get(file.read(2)))
    if content[:2] in _COMPRESSIONS:
        raise InputError("It is compressed twice. Decompress it once.")
    expanders = dict(rdata.parser.DEFAULT_ALTREP_MAP)

    def checked(expand: Any) -> Any:
        def expand_if_small(state: Any) -> Any:
            check_sides([int(state.value[0])])  # R stores 1:n as three numbers
            return expand(state)

        return expand_if_small

    expanders |= {name: checked(expanders[name]) for name in (b"compact_intseq", b"compact_realseq")}
    # It warns of the classes that it leaves as plain attributes.
    with GLOBAL_SETTINGS, warnings.catch_warnings(action="ignore"):
        parsed = rdata.parser.parse_data(
            content, altrep_constructor_dict=expanders, extension=suffix_of(path)
        )
        return rdata.conversion.convert(
            parsed, {**rdata.conversion.DEFAULT_CLASS_MAP, "integer64": _integer64}
        )


def _integer64(item: Any, attributes: Any) -> Any:
    """The integers that bit64, and so data.table, keeps in the bits of doubles. The least one is NA."""
    integers = np.asarray(item, np.float64).view(np.int64)
    missing = integers == np.iinfo(np.int64).min
    if integers.ndim == 1:
        return require("pandas", "r").arrays.IntegerArray(integers, missing)
    values = np.where(missing, np.nan, integers) if missing.any() else integers
    return item.copy(data=values) if hasattr(item, "coords") else values


def _shape(item: Any) -> tuple[int, ...]:
    return tuple(map(int, getattr(item, "Dim", getattr(item, "shape", ()))))


def _table(item: Any, options: Reading) -> Table:
    if hasattr(item, "iloc"):
        return table_of_frame(item, options)
    if hasattr(item, "coords"):  # a matrix with dimnames
        names = [item.coords[axis].values if axis in item.coords else None for axis in item.dims]
        return _labelled(item.values, names)
    if isinstance(item, np.ndarray):
        return Table(
            np.ma.filled(item.astype(np.float64), np.nan) if np.ma.is_masked(item) else np.asarray(item)
        )
    kind = "".join(np.ravel(getattr(item, "class", [])).tolist())
    if kind not in ("dgCMatrix", "dsCMatrix"):
        raise InputError("It holds no matrix, data frame, dgCMatrix or dsCMatrix.")
    check_sides(_shape(item))
    M = sparse.csc_array((item.x, item.i, item.p), shape=_shape(item))
    M.check_format(full_check=True)
    if kind == "dsCMatrix":  # one triangle
        M = M + M.T - sparse.diags_array(M.diagonal())
    return _labelled(M, list(item.Dimnames.values() if isinstance(item.Dimnames, dict) else item.Dimnames))


def _labelled(values: Any, sides: list[Any]) -> Table:
    rows, *_, columns = [
        None if side is None else [str(name) for name in side] for side in [*sides, sides[-1]]
    ]
    return Table(values, columns, rows)
