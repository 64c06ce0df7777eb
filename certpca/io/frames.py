"""Data frames, from Parquet and R files."""

from dataclasses import replace
from typing import Any

import numpy as np

from certpca.core.matrix.checks import WHOLE, is_rounded
from certpca.errors import InputError
from certpca.io.columns import table_of
from certpca.io.grid import GAP, NUMBER, WORD, Grid, parse
from certpca.io.table import Table
from certpca.options import Reading


def table_of_frame(frame: Any, options: Reading) -> Table:
    """A pandas DataFrame, by the same rules as a text table. Its index names the rows."""
    n, width = frame.shape
    if not n or not width:
        raise InputError("It is empty.")
    plain = np.array([dtype.kind in "iuf" for dtype in frame.dtypes])
    numbers, texts = np.full((n, width), np.nan), np.full((n, width), None)
    numbers[:, plain] = frame.loc[:, plain].to_numpy(np.float64, na_value=np.nan)
    kinds = np.where(np.isfinite(numbers), np.int8(NUMBER), np.int8(GAP))
    rounded = (np.abs(numbers) >= WHOLE) & (kinds == NUMBER)
    for j in np.flatnonzero(rounded.any(axis=0)):
        large = np.flatnonzero(rounded[:, j])
        cells = frame.iloc[large, j].to_numpy()
        rounded[large, j] = cells.dtype != np.float64 and list(map(is_rounded, cells))
        texts[large, j] = cells.astype(str)
    for j in np.flatnonzero(~plain):
        column = frame.iloc[:, j]
        numbers[:, j], kinds[:, j], texts[:, j], rounded[:, j] = parse(
            [str(cell) for cell in column], options.decimal or "."
        )
        if column.dtype == "category":  # classes, even if they are called 1 and 2
            kinds[:, j] = WORD
    body = Grid(numbers, kinds, texts, rounded, np.arange(1, n + 1), np.full(n, width), "Row")
    table = table_of(body, [str(name) for name in frame.columns], options, [])
    if table.row_names is not None and frame.index.dtype.kind in "iu":
        return table
    return replace(table, row_names=[str(name) for name in frame.index])
