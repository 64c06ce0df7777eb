"""From a file to an instance."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from certpca.arrays import Floats
from certpca.atomic import PathLike
from certpca.errors import InputError
from certpca.instance import Instance
from certpca.instance.checks import check_shape, is_sparse
from certpca.io.formats import read_table, reading
from certpca.io.limits import check_cells
from certpca.io.square import check_filled, interpret
from certpca.io.table import Kind, Options, Table


def load(
    path: PathLike,
    *,
    standardize: bool = False,
    transpose: bool = False,
    input: Kind | None = None,
    key: str | None = None,
    header: bool | None = None,
    row_names: bool | None = None,
    decimal: str | None = None,
) -> Instance:
    """Read a symmetric matrix, or data with samples in rows. `instance.source` tells how it was read.

    `transpose` is for features in rows, and `key` picks an array or a sheet. The rest overrule the reader:
    `input` is "matrix" or "data", `header` and `row_names` say whether the first row and the first column
    are labels, and `decimal` is "." or ",". The formats are in docs/input.md.
    """
    if input not in (None, "matrix", "data"):
        raise InputError(f"input must be 'matrix' or 'data', not {input!r}.")
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal must be '.' or ',', not {decimal!r}.")
    path = Path(path)
    with reading(path):
        table = read_table(path, Options(key, header, row_names, decimal))
        check_shape(table.values.shape)
        if table.values.dtype.kind not in "biuf":
            raise InputError(f"Expected an array of real numbers: its type is {table.values.dtype}.")
        table = interpret(table, input or table.kind)
        check_filled(table)
        if table.kind == "matrix" and is_sparse(table.values):
            check_cells(table.values.shape, path)
        instance = _instance(table, standardize, transpose)
    notes = (*table.notes, *instance.source.notes)
    instance.source = replace(instance.source, transpose=transpose, key=table.key, notes=notes)
    instance.truth = _planted(table.truth, instance.d)
    return instance


def _planted(truth: Floats | None, d: int) -> Floats | None:
    """A generated file's components. An array that merely has their key is ignored."""
    if truth is None or truth.dtype.kind != "f" or truth.ndim not in (1, 2) or len(truth) != d:
        return None
    return truth.astype(np.float64).reshape(d, -1) if truth.any() and np.isfinite(truth).all() else None


def _instance(table: Table, standardize: bool, transpose: bool) -> Instance:
    if table.kind == "matrix":  # its own transpose
        sides = [names for names in (table.column_names, table.row_names) if names]
        sides.sort(key=lambda names: all(name.rstrip(".").isdecimal() for name in names))  # words first
        names = table.feature_names or next(iter(sides), None)
        return Instance.from_matrix(table.values, names, standardize=standardize)
    X, names = (table.values.T, table.row_names) if transpose else (table.values, table.column_names)
    return Instance.from_data(X, standardize, feature_names=table.feature_names or names)
