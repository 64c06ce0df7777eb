"""SPSS and Stata files, through ReadStat. The codes that a file declares as missing are missing."""

from pathlib import Path
from typing import Any

import numpy as np

from certpca.io.limits import CELLS_PER_BYTE, FREE_CELLS, check_cells, check_sides
from certpca.io.readers.frames import table_of_columns
from certpca.io.table import Table, require
from certpca.options import Reading

_ITEMSIZE = 64  # each cell passes through a Python object


def read_spss(path: Path, options: Reading) -> Table:
    library = require("pyreadstat", "stats")
    return _read(library.read_por if path.suffix.lower() == ".por" else library.read_sav, path, options)


def read_stata(path: Path, options: Reading) -> Table:
    return _read(require("pyreadstat", "stats").read_dta, path, options)


def _read(read: Any, path: Path, options: Reading) -> Table:
    settings = {"output_format": "dict"} | ({"encoding": options.encoding} if options.encoding else {})
    about = read(str(path), metadataonly=True, **settings)[1]
    shape = max(about.number_rows or 0, 0), about.number_columns
    check_sides(shape)
    check_cells(shape, path, _ITEMSIZE)
    # A file need not state its rows, so the reading stops just past the limit.
    most = max(FREE_CELLS, CELLS_PER_BYTE * path.stat().st_size) * 8 // _ITEMSIZE // max(shape[1], 1) + 1
    content = read(str(path), row_limit=0 if shape[0] else most, **settings)[0]
    columns = [_column(cells) for cells in content.values()]
    check_cells((max(map(len, columns), default=0), len(columns)), path, _ITEMSIZE)
    return table_of_columns(list(content), columns, options)


def _column(cells: Any) -> Any:
    numeric = set(map(type, cells)) <= {float, int, type(None)}
    return np.array(cells, np.float64 if numeric else object)
