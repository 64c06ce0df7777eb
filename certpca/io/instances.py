"""From a file to an instance."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from certpca.arrays import Floats
from certpca.atomic import PathLike
from certpca.core.matrix.checks import check_shape, is_sparse
from certpca.errors import InputError
from certpca.instance import Instance
from certpca.io.formats import read_table, reading
from certpca.io.limits import check_cells
from certpca.io.square import check_filled, interpret
from certpca.io.table import Table
from certpca.options import Reading


def load(path: PathLike, **options: Any) -> Instance:
    """Read a symmetric matrix, or data with samples in rows. `instance.source` tells how it was read.

    The keywords are the fields of `certpca.options.Reading`. `standardize` scales each feature to variance 1,
    `transpose` is for features in rows, and `key` picks an array or a sheet. The rest overrule the reader:
    `input` is "matrix" or "data", `header` and `row_names` say whether the first row and the first column
    are labels, and `decimal` is "." or ",". The formats are in docs/input.md.
    """
    asked = Reading(**options)
    path = Path(path)
    with reading(path):
        table = read_table(path, asked)
        check_shape(table.values.shape)
        if table.values.dtype.kind not in "biuf":
            raise InputError(f"Expected an array of real numbers: its type is {table.values.dtype}.")
        table = interpret(table, asked.input or table.kind)
        check_filled(table)
        if table.kind == "matrix" and is_sparse(table.values):
            check_cells(table.values.shape, path)
        instance = _instance(table, asked.standardize, asked.transpose)
    instance.notes = (*table.notes, *instance.notes)
    instance.reading = replace(asked, input=table.kind, key=table.key)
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
