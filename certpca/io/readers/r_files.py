"""R's .rds and .RData files, through rdata: a matrix, a data frame, or a sparse matrix of Matrix."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from certpca.errors import InputError
from certpca.io.limits import check_sides, read_bytes, suffix_of
from certpca.io.readers.frames import table_of_columns, table_of_frame
from certpca.io.table import Table, choose, require
from certpca.options import Reading
from certpca.process import GLOBAL_SETTINGS

# R compresses these files without changing their suffix.
_COMPRESSIONS = {b"\x1f\x8b": ".gz", b"BZ": ".bz2", b"\xfd7": ".xz"}


_DEPTH = 3  # of lists within lists
_TIMES = {"Date", "POSIXct", "IDate", "ITime", "hms", "yearmon"}


@dataclass(frozen=True)
class _Frame:
    """A data frame. Its names may repeat, and a matrix in it is a column for each of its own."""

    names: list[str]
    columns: list[Any]
    classes: list[int]
    row_names: list[str] | None

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.columns[0]) if self.columns else 0, len(self.columns)


def read_r(path: Path, options: Reading) -> Table:
    rdata = require("rdata", "r")
    # It warns of the classes that it leaves as plain attributes.
    with GLOBAL_SETTINGS, warnings.catch_warnings(action="ignore"):
        parsed = _parsed(rdata, path)
        converter = rdata.conversion.SimpleConverter(
            {**rdata.conversion.DEFAULT_CLASS_MAP, "integer64": _integer64},
            default_encoding=parsed.extra.encoding or "utf-8",
        )
        items = dict(_items(parsed.object, "", converter.convert, options.is_literal))
    if "" in items:
        return _table(items[""], options)
    shapes = {name: _shape(item) for name, item in items.items() if _shape(item)}
    outermost = {name: shape for name, shape in shapes.items() if "$" not in name and len(shape) == 2}
    key = choose(outermost if outermost and options.key is None else shapes, options.key)
    return replace(_table(items[key], options), key=key)


def _pairs(node: Any, convert: Any) -> dict[str, Any]:
    """The tagged items of a pairlist, such as the objects of a workspace or the attributes of one."""
    pairs = {}
    while node is not None and node.info.type.name == "LIST":
        pairs[str(convert(node.tag)) if node.tag else ""], node = node.value
    return pairs


def _texts(attributes: dict[str, Any], name: str, convert: Any) -> list[str]:
    return list(map(str, convert(attributes[name]))) if name in attributes else []


def _items(node: Any, name: str, convert: Any, literal: bool) -> Iterator[tuple[str, Any]]:
    """Each object, and each item of a list as list$item. One that cannot be converted spoils no other."""
    attributes, kind = _pairs(node.attributes, convert), node.info.type.name
    is_frame = "data.frame" in _texts(attributes, "class", convert)
    if kind in ("LIST", "VEC") and not is_frame and name.count("$") < _DEPTH:
        parts = (
            _pairs(node, convert).items()
            if kind == "LIST"
            else zip(_texts(attributes, "names", convert), node.value, strict=False)
        )
        for part, item in parts:
            with suppress(Exception):
                yield from _items(item, f"{name}${part}".lstrip("$"), convert, literal)
    elif is_frame and not literal:
        yield name, _frame(node, convert)
    elif is_frame or kind in ("REAL", "INT", "LGL", "S4") or not name:
        yield name, convert(node)


def _frame(node: Any, convert: Any) -> _Frame:
    attributes = _pairs(node.attributes, convert)
    rows = convert(attributes["row.names"])
    frame = _Frame([], [], [], list(map(str, rows)) if rows.dtype.kind in "UO" else None)
    for name, item in zip(_texts(attributes, "names", convert), node.value, strict=True):
        own = _pairs(item.attributes, convert)
        classes = set(_texts(own, "class", convert))
        if item.info.type.name == "VEC":
            continue  # a list in each cell
        values = convert(item)
        if "factor" in classes or classes & _TIMES:
            frame.classes.append(len(frame.names))
        if getattr(values, "ndim", 1) == 2:
            inner = _labelled_matrix(values)
            frame.names.extend(
                f"{name}.{part}" for part in inner.column_names or range(1, values.shape[1] + 1)
            )
            frame.columns.extend(inner.values.T)
        else:
            frame.names.append(name)
            frame.columns.append(_column(values))
    return frame


def _column(values: Any) -> Any:
    if hasattr(values, "isna"):  # a factor, or integer64
        return np.array(
            [None if gap else cell for cell, gap in zip(values, values.isna(), strict=True)], object
        )
    if np.ma.is_masked(values):
        return np.array(values.tolist(), object)
    return np.asarray(values)


def _parsed(rdata: Any, path: Path) -> Any:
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
    return rdata.parser.parse_data(content, altrep_constructor_dict=expanders, extension=suffix_of(path))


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
    if isinstance(item, _Frame):
        return table_of_columns(item.names, item.columns, options, item.classes, item.row_names)
    if hasattr(item, "coords") or isinstance(item, np.ndarray):
        return _labelled_matrix(item)
    kind = "".join(np.ravel(getattr(item, "class", [])).tolist())
    if kind not in ("dgCMatrix", "dsCMatrix"):
        raise InputError("It holds no matrix, data frame, dgCMatrix or dsCMatrix.")
    check_sides(_shape(item))
    M = sparse.csc_array((item.x, item.i, item.p), shape=_shape(item))
    M.check_format(full_check=True)
    if kind == "dsCMatrix":  # one triangle
        M = M + M.T - sparse.diags_array(M.diagonal())
    return _labelled(M, list(item.Dimnames.values() if isinstance(item.Dimnames, dict) else item.Dimnames))


def _labelled_matrix(item: Any) -> Table:
    if hasattr(item, "coords"):  # it has dimnames
        return _labelled(
            item.values, [item.coords[axis].values if axis in item.coords else None for axis in item.dims]
        )
    return Table(np.ma.filled(item.astype(np.float64), np.nan) if np.ma.is_masked(item) else np.asarray(item))


def _labelled(values: Any, sides: list[Any]) -> Table:
    rows, *_, columns = [
        None if side is None else [str(name) for name in side] for side in [*sides, sides[-1]]
    ]
    return Table(values, columns, rows)
