"""Which reader a file goes to, and the one place where a reader's failure becomes a message."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np

from certpca.core.matrix.checks import is_sparse
from certpca.errors import InputError
from certpca.io.limits import OPENERS, check_sides
from certpca.io.table import Table
from certpca.options import Reading

# suffix: module and function, imported on use. Any other suffix is text.
READERS = {
    ".npz": ("numpy_files", "read_npz"),
    ".npy": ("numpy_files", "read_npy"),
    ".mat": ("matlab", "read_mat"),
    ".mtx": ("matrix_market", "read_mtx"),
    ".h5ad": ("hdf5", "read_h5ad"),
    ".xlsx": ("excel", "read_xlsx"),
    ".xlsm": ("excel", "read_xlsx"),
    ".parquet": ("parquet", "read_parquet"),
    ".rds": ("r_files", "read_r"),
    ".rdata": ("r_files", "read_r"),
    ".rda": ("r_files", "read_r"),
}


def suffix_of(path: Path) -> str:
    """The suffix that names the format: .csv for table.CSV.gz."""
    return (path.with_suffix("") if path.suffix.lower() in OPENERS else path).suffix.lower()


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name the file in any failure. Libraries meet a damaged file with exceptions of every type."""
    try:
        if not path.is_file():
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


def read_table(path: Path, options: Reading) -> Table:
    """The array in a file of any format. Call it within `reading`."""
    module, function = READERS.get(suffix_of(path), ("text", "read_text"))
    table: Table = getattr(import_module(f"certpca.io.{module}"), function)(path, options)
    if options.key is not None and table.key is None:
        raise InputError("It holds a single table, so --key does not apply.")
    check_sides(table.values.shape)
    if not is_sparse(table.values):
        return table
    if hasattr(table.values, "check_format"):  # SciPy's kernels trust the stored indices
        table.values.check_format(full_check=True)
    return replace(table, values=table.values.tocsr())
