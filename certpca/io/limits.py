"""How large an input may be. Each reader checks what a file claims before it allocates.

A file that is streamed is limited only in its width, and in how far it expands.
"""

import bz2
import gzip
import lzma
import math
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from certpca.errors import InputError

MAX_CELLS = 1_000_000_000  # 8 GB in float64: above the largest matrix, 30,000 x 30,000
MAX_SIDE = 5_000_000  # rows or columns: above whole-genome methylation arrays and cell atlases
MAX_BYTES = 4 * 2**30  # of a file that is parsed in memory, once decompressed

# Any file may hold this much, however well it is compressed: reading it stays below 2 GB.
FREE_CELLS, FREE_BYTES = 50_000_000, 32 * 2**20
# Past that, what it holds is limited by its size on disk. Counts that are 98% zeros stay within these.
CELLS_PER_BYTE, ROWS_PER_BYTE, MAX_EXPANSION = 100, 10, 200

OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_PIECE = 2**24


def suffix_of(path: Path) -> str:
    """The suffix that names the format: .csv for table.CSV.gz."""
    return (path.with_suffix("") if path.suffix.lower() in OPENERS else path).suffix.lower()


def _size(path: Path) -> int:
    return sum(file.stat().st_size for file in (path.rglob("*") if path.is_dir() else [path]))


def check_sides(shape: Sequence[int]) -> None:
    if max(shape, default=0) > MAX_SIDE:
        raise InputError(f"It has {max(shape):,} rows or columns, and the limit is {MAX_SIDE:,}.")


def check_height(rows: int, path: Path) -> None:
    """Of a file that is streamed."""
    if rows > (limit := max(MAX_SIDE, ROWS_PER_BYTE * (size := _size(path)))):
        raise InputError(f"It has {rows:,} rows, and the limit for a file of {size:,} bytes is {limit:,}.")


def check_cells(shape: Sequence[int], path: Path, itemsize: int = 8, loaded: bool = True) -> None:
    """Refuse an array of this shape. The limits shrink where a cell takes more memory than a float64."""
    cells, weight = math.prod(map(int, shape)), max(1, itemsize / 8)
    if loaded and cells > (limit := int(MAX_CELLS / weight)):
        raise InputError(f"It has {cells:,} cells, and the limit is {limit:,}.")
    size = _size(path)
    if cells > (limit := int(max(FREE_CELLS, CELLS_PER_BYTE * size) / weight)):
        raise InputError(
            f"It expands to {cells:,} cells, and the limit for a file of {size:,} bytes is {limit:,}. "
            "Save it as an uncompressed .npz, or as sparse data."
        )


def check_bytes(count: int, path: Path, loaded: bool = True) -> None:
    """Refuse a file that decompresses to `count` bytes or more."""
    if loaded and count > MAX_BYTES:
        raise InputError(f"It is past the limit of {MAX_BYTES // 2**30} GB for its format. Save it as .npy.")
    if count > FREE_BYTES and count > MAX_EXPANSION * _size(path):
        raise InputError(
            f"It expands to over {MAX_EXPANSION} times its size, which is the limit past "
            f"{FREE_BYTES // 2**20} MB. Save it uncompressed, or as .npz."
        )


def open_bytes(path: Path, compression: str | None = None) -> Any:
    """The file, decompressed as its suffix says."""
    return OPENERS.get(compression or path.suffix.lower(), open)(path, "rb")


def read_bytes(path: Path, compression: str | None = None) -> bytes:
    """Its size once decompressed is checked first, without keeping any of it."""
    with open_bytes(path, compression) as file:
        while (compression or path.suffix.lower()) in OPENERS and file.read(_PIECE):
            check_bytes(file.tell(), path)
        check_bytes(file.seek(0, os.SEEK_END), path)
        file.seek(0)
        return bytes(file.read())
