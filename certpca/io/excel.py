"""Excel workbooks, through calamine."""

import re
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from certpca.core.matrix.checks import is_rounded
from certpca.errors import InputError
from certpca.io.grid import NUMBER, Grid, grid_of
from certpca.io.layout import find_table
from certpca.io.limits import check_bytes, check_cells
from certpca.io.spelling import decimal_mark
from certpca.io.table import Table, choose, require
from certpca.options import Reading

_COLUMN = re.compile(rb"""r\s*=\s*["']([A-Za-z]+)\d""")
_ROW = re.compile(rb"""r\s*=\s*["'][A-Za-z]*(\d{1,20})""")
_STRINGS = re.compile(rb"""uniqueCount\s*=\s*["'](\d{1,20})""")
_LONG_WHOLE = re.compile(rb"v>\s*(-?\d{16,300})(?:\.0*)?\s*</")


def _survey(path: Path) -> dict[float, str]:
    """Check the size, and find the digits of each whole number that calamine will round.

    Calamine fills the rectangle up to a sheet's farthest cell, and ends the process if it cannot.
    """
    rounded: dict[float, str] = {}
    with zipfile.ZipFile(path) as archive:
        check_bytes(sum(member.file_size for member in archive.infolist()), path)
        for member in archive.infolist():
            if member.filename.lower().endswith(".xml"):
                xml = archive.read(member)
                check_cells([max(map(int, _STRINGS.findall(xml)), default=0)], path, itemsize=32)
                height = max(map(int, {match[1] for match in _ROW.finditer(xml)}), default=0)
                width = max(map(_column_number, {match[1] for match in _COLUMN.finditer(xml)}), default=0)
                check_cells((height, width), path, itemsize=64)
                wholes = map(bytes.decode, set(_LONG_WHOLE.findall(xml)))
                rounded |= {float(digits): digits for digits in sorted(wholes) if is_rounded(digits)}
    return rounded


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters[:9].upper()[::-1]))


def _cell(content: Any) -> Any:
    return content if type(content) in (float, str) else str(content)  # a date or TRUE is text


def sheet_grids(path: Path, options: Reading) -> dict[str, Grid]:
    """The sheet that the key names, or else every sheet with anything in it."""
    calamine = require("python_calamine", "excel")
    rounded = _survey(path)
    grids = {}
    with calamine.CalamineWorkbook.from_path(path) as book:
        sheets = [
            sheet.name for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet
        ]
        for name in [name for name in sheets if name == options.key] or sheets:
            cells = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            if rounded:
                cells = [[rounded.get(content, content) for content in row] for row in cells]
            if cells:
                decimal = options.decimal or decimal_mark(enumerate(cells, 1), point_is_usual=True)
                rows = enumerate(([_cell(content) for content in row] for row in cells), 1)
                grids[name] = grid_of(rows, decimal, path, "Row")
    if not grids:
        raise InputError("It is empty.")
    return grids


def read_xlsx(path: Path, options: Reading) -> Table:
    grids = sheet_grids(path, options)
    shapes = {
        name: (int((grid.count(NUMBER, axis=1) > 0).sum()), int((grid.count(NUMBER, axis=0) > 0).sum()))
        for name, grid in grids.items()
    }
    key = choose({name: shape for name, shape in shapes.items() if shape[0]}, options.key, "sheet")
    return replace(find_table(grids[key], options), key=key)
