"""Which reader a file goes to."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from certpca.core.matrix.checks import is_sparse
from certpca.io.limits import check_sides, suffix_of
from certpca.io.stream import stream_of
from certpca.io.table import Table, compressed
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
    "parquet": ("parquet.read_parquet", ".parquet .parq .pq"),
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


def read_as(name: Format, source: Any, options: Reading) -> Table:
    """Call the reader of a format."""
    module, function = (
        _OF_FILES[name][0] if name in _OF_FILES else _OF_TEXTS.get(name, "text.read_text")
    ).split(".")
    table: Table = getattr(import_module(f"certpca.io.readers.{module}"), function)(source, options)
    return replace(table, format=table.format or name)


def open_table(path: Path, options: Reading) -> Table:
    """The array in a file of any format, which may be a `Stream`. Call it within `reading`."""
    name = READERS.get(suffix_of(path), "text")
    if path.is_dir() and name != "parquet":
        name = "parquet" if any(path.rglob("*.parquet")) and not any(path.rglob("*.mtx*")) else "10x"
    if options.format in _OF_FILES:
        name = options.format
    elif options.format and not options.is_literal and name not in _OF_CELLS:
        name = "text"
    table = read_as(name, path, options)
    if stream_of(table.values) is not None:
        return table
    check_sides(table.values.shape)
    if hasattr(table.values, "check_format"):  # SciPy's kernels trust the stored indices
        table.values.check_format(full_check=True)
    return replace(table, values=compressed(table.values)) if is_sparse(table.values) else table


def loaded(table: Table) -> Table:
    """`table`, with all its rows in memory."""
    stream = stream_of(table.values)
    return (table if stream is None else replace(table, values=stream.whole())).ruled()
