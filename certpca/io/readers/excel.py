"""Excel workbooks, through calamine, and those of Excel 97 to 2003 through xlrd."""

import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from certpca.core.matrix.checks import is_rounded
from certpca.errors import InputError
from certpca.io.grid import NUMBER, Grid, grid_of
from certpca.io.layout import find_table
from certpca.io.limits import check_bytes, check_cells, suffix_of
from certpca.io.readers.formats import read_as
from certpca.io.spelling import decimal_mark, word_values
from certpca.io.table import Table, choose, require
from certpca.options import Reading

# Only cells with content count, since styles reach to the last row. One with no place follows its row.
_CELL = re.compile(rb"""<(?:\w+:)?c\s[^>]*?\br\s*=\s*["']([A-Za-z]+)(\d{1,20})[^>]*(?<!/)>(?!\s*</)""")
_ROW = re.compile(rb"""<(?:\w+:)?row\s[^>]*?\br\s*=\s*["'](\d{1,20})[^>]*>\s*<(?:\w+:)?c\b(?![^>]*\sr\s*=)""")
_OLE = b"\xd0\xcf\x11\xe0"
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
                letters, digits = set(), set(_ROW.findall(xml))
                for match in _CELL.finditer(xml):
                    letters.add(match[1])
                    digits.add(match[2])
                height, width = max(map(int, digits), default=0), max(map(_column_number, letters), default=0)
                check_cells((height, width), path, itemsize=64)
                wholes = map(bytes.decode, set(_LONG_WHOLE.findall(xml)))
                rounded |= {float(digits): digits for digits in sorted(wholes) if is_rounded(digits)}
    return rounded


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters[:9].upper()[::-1]))


def _cell(content: Any) -> Any:
    """A date or TRUE is text, and so is the value of an error."""
    return content if type(content) in (float, str) else str(getattr(content, "value", content))


def _wanted(sheets: list[str], key: str | None) -> list[str]:
    return [name for name in sheets if key and name == key.partition("/")[0]] or sheets


def _sheets(path: Path, key: str | None) -> Iterator[tuple[str, list[list[Any]]]]:
    calamine = require("python_calamine", "excel")
    rounded = _survey(path)
    with path.open("rb") as file, calamine.CalamineWorkbook.from_filelike(file) as book:
        sheets = [
            sheet.name for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet
        ]
        for name in _wanted(sheets, key):
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            cells = [
                list(map(_cell, row)) for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)
            ]
            yield (
                name,
                [[rounded.get(content, content) for content in row] for row in cells] if rounded else cells,
            )


def _old_sheets(path: Path, key: str | None) -> Iterator[tuple[str, list[list[Any]]]]:
    """xlrd holds a sheet to the format's 256 columns. Calamine would allocate whatever a file claims."""
    xlrd = require("xlrd", "excel")
    spell = {
        xlrd.XL_CELL_DATE: lambda days: f"day {days:g}",
        xlrd.XL_CELL_BOOLEAN: lambda truth: str(bool(truth)),
        xlrd.XL_CELL_ERROR: xlrd.error_text_from_code.get,
    }
    with xlrd.open_workbook(path, io.StringIO(), on_demand=True, ragged_rows=True) as book:
        for name in _wanted(book.sheet_names(), key):
            sheet = book.sheet_by_name(name)
            check_cells((sheet.nrows, sheet.ncols), path, itemsize=64)
            rows = [[spell.get(cell.ctype, _cell)(cell.value) for cell in row] for row in sheet.get_rows()]
            yield name, [row + [""] * (sheet.ncols - len(row)) for row in rows]


def _magic(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4)


def sheet_grids(path: Path, options: Reading) -> dict[str, Grid]:
    """The sheet that the key names, or else every sheet with anything in it."""
    grids = {}
    for name, cells in (_old_sheets if _magic(path) == _OLE else _sheets)(path, options.key):
        if any(cells):
            decimal = options.decimal or decimal_mark(enumerate(cells, 1), point_is_usual=True)
            grids[name] = grid_of(enumerate(cells, 1), decimal, word_values(options), path, "Row")
    if not grids:
        raise InputError("It is empty.")
    return grids


def read_excel(path: Path, options: Reading) -> Table:
    """No sheet's name has a slash, so the key "Sheet1/2" is the second table on that sheet."""
    if suffix_of(path) == ".xls" and not _magic(path).startswith((_OLE, b"PK")):
        return read_as("text", path, options)  # many programs give text this suffix, so that Excel opens it
    grids = sheet_grids(path, options)
    shapes = {
        name: (int((grid.count(NUMBER, axis=1) > 0).sum()), int((grid.count(NUMBER, axis=0) > 0).sum()))
        for name, grid in grids.items()
    }
    shapes = {name: shape for name, shape in shapes.items() if shape[0]}
    sheet, _, part = (options.key or "").partition("/")
    if len(shapes) == 1 and sheet.isdecimal() and sheet not in shapes:
        sheet, part = "", sheet
    sheet = choose(shapes, sheet or None, "sheet")
    table = find_table(grids[sheet], replace(options, key=part or None))
    if part and not table.key:
        raise InputError(
            f"The sheet {sheet!r} holds a single table, and there is none called {options.key!r}."
        )
    return replace(table, key=f"{sheet}/{part}" if part else sheet)
