"""The one place where a reader's failure becomes a message."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from certpca.errors import InputError, SolverError
from certpca.io.limits import suffix_of


@contextmanager
def worded(path: Path) -> Iterator[None]:
    """Libraries meet a damaged file with exceptions of every type."""
    try:
        with np.errstate(all="ignore"):  # extreme cells are refused once they are found
            yield
    except (InputError, SolverError):
        raise
    except MemoryError as error:
        raise InputError("It needs more memory than this process can have.") from error
    except Exception as error:
        reason = str(getattr(error, "strerror", None) or error).strip().partition("\n")[0][:200]
        raise InputError(f"Cannot read it as {suffix_of(path) or 'text'}: {reason}") from error


@contextmanager
def reading(path: Path, folders: bool = False) -> Iterator[None]:
    """Name the file in any failure."""
    try:
        with worded(path):
            if not (path.is_file() or (folders and path.is_dir())):
                raise InputError("It is not a regular file." if path.exists() else "There is no such file.")
            yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
