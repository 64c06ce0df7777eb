"""Which reader a file goes to, and the one place where a reader's failure becomes a message."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from certpca.core.matrix.checks import is_sparse
from certpca.errors import InputError
from certpca.io.limits import OPENERS, check_sides
from certpca.io.table import Table
from certpca.options import Format, Reading

# format: its module and function, which are imported on use, and its suffixes
_OF_FILES: dict[Format, tuple[str, str]] = {
    "npz": ("numpy_files.read_npz", ".npz"),
    "npy": ("numpy_files.read_npy", ".npy"),
    "mat": ("matlab.read_mat", ".mat"),
    "mtx": ("tenx.read_mtx", ".mtx"),
    "10x": ("tenx.read_10x", ""),
    "h5ad": ("annotated.read_h5ad", ".h5ad"),
    "hdf5": ("hdf5.read_hdf5", ".h5 .hdf5"),
    "xlsx": ("excel.read_excel", ".xlsx .xlsm"),
    "xls": ("excel.read_excel", ".xls"),
    "parquet": ("parquet.read_parquet", ".parquet"),
    "r": ("r_files.read_r", ".rds .rdata .rda"),
    "spss": ("statistical.read_spss", ".sav .zsav .por"),
    "stata": ("statistical.read_stata", ".dta"),
}
# These are given a `Text`. Any other format is delimited text.
_OF_TEXTS: dict[Format, str] = {
    "arff": "arff.read_arff",
    "libsvm": "libsvm.read_libsvm",
    "geo": "geo.read_series_matrix",
    "soft": "geo.read_soft",
}
_OF_CELLS = ("xlsx", "xls", "parquet", "r", "spss", "stata")  # these may hold a format of tables, as text may
READERS = {suffix: name for name, (_, suffixes) in _OF_FILES.items() for suffix in suffixes.split()}


def suffix_of(path: Path) -> str:
    """The suffix that names the format: .csv for table.CSV.gz."""
    return (path.with_suffix("") if path.suffix.lower() in OPENERS else path).suffix.lower()


@contextmanager
def reading(path: Path, folders: bool = False) -> Iterator[None]:
    """Name the file in any failure. Libraries meet a damaged file with exceptions of every type."""
    try:
        if not (path.is_file() or (folders and path.is_dir())):
            raise InputError("It is not a regular file." if path.exists() else "There is no such file.")
        with np.errstate(all="ignore"):  # extreme cells are refused once they are found
            yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except MemoryError as error:
        raise InputError(f"{path}: It needs more memory than this process can have.") from error
    except Exception as error:
        reason = str(getattr(error, "strerror", None) or error).strip().partition("\n")[0][:200]
        raise InputError(f"{path}: Cannot read it as {suffix_of(path) or 'text'}: {reason}") from error


def read_as(name: Format, source: Any, options: Reading) -> Table:
    """Call the reader of a format."""
    module, function = (
        _OF_FILES[name][0] if name in _OF_FILES else _OF_TEXTS.get(name, "text.read_text")
    ).split(".")
    table: Table = getattr(import_module(f"certpca.io.{module}"), function)(source, options)
    return replace(table, format=table.format or name)


def read_table(path: Path, options: Reading) -> Table:
    """The array in a file of any format. Call it within `reading`."""
    name = "10x" if path.is_dir() else READERS.get(suffix_of(path), "text")
    if options.format in _OF_FILES:
        name = options.format
    elif options.format and not options.is_literal and name not in _OF_CELLS:
        name = "text"
    table = read_as(name, path, options)
    check_sides(table.values.shape)
    if not is_sparse(table.values):
        return table
    if hasattr(table.values, "check_format"):  # SciPy's kernels trust the stored indices
        table.values.check_format(full_check=True)
    return replace(table, values=table.values.tocsr())
