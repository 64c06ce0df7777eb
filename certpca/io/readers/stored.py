"""Arrays in HDF5, dense or compressed by rows or columns, as streams. And the size check for any of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from certpca.errors import InputError
from certpca.io import stream
from certpca.io.limits import check_cells, check_sides


def check_stored(item: Any, path: Path, loaded: bool = True) -> None:
    """Refuse a dataset, or a group with one, that would take too much to read."""
    for dataset in item.values() if hasattr(item, "values") else [item]:
        for shape, held in (
            (getattr(dataset, "shape", None), loaded),
            (getattr(dataset, "chunks", None), True),
        ):
            if shape:
                check_cells(shape, path, 64 if dataset.dtype.kind == "O" else dataset.dtype.itemsize, held)


def stored(dataset: Any, path: Path) -> Any:
    check_stored(dataset, path)
    return dataset[()]


@dataclass(frozen=True)
class _Rows:
    path: Path
    place: str
    shape: tuple[int, ...]

    def blocks(self, parts: Sequence[slice]) -> Iterator[Any]:
        import h5py

        with h5py.File(self.path, "r") as file:
            yield from (self._block(file[self.place], rows) for rows in parts)

    def whole(self) -> Any:
        import h5py

        check_sides(self.shape)
        with h5py.File(self.path, "r") as file:
            check_stored(file[self.place], self.path)
            return self._block(file[self.place], slice(0, self.shape[0]))

    def _block(self, item: Any, rows: slice) -> Any:
        if hasattr(item, "dtype"):
            return item[rows]
        starts = item["indptr"][rows.start : rows.stop + 1]
        cells, shape = slice(int(starts[0]), int(starts[-1])), (rows.stop - rows.start, self.shape[1])
        indices, starts = item["indices"][cells], starts - starts[0]
        if max(len(indices), *shape) < 2**31:  # SciPy would widen the indices to the type of the starts
            starts = starts.astype(np.int32)
        block = sparse.csr_array((item["data"][cells], indices, starts), shape)
        block.check_format(full_check=True)  # SciPy's kernels trust the stored indices
        return block


def rows_of(item: Any, shape: Sequence[int]) -> stream.Stream:
    """A 2-D dataset, or a group with the `data`, `indices` and `indptr` of compressed rows."""
    path, (n, d) = Path(item.file.filename).absolute(), map(int, shape)
    check_sides([d])
    check_stored(item, path, loaded=False)
    if hasattr(item, "dtype"):
        cells, chunk = n * d, (item.chunks or (1,))[0]
    elif len(item["indptr"]) == n + 1 and item["indptr"][0] == 0:
        cells, chunk = len(item["data"]), 1
    else:
        raise InputError(f"It claims {n:,} compressed rows or columns, but does not store their starts.")
    height = -(-stream.BLOCK_CELLS * max(1, n) // max(1, cells) // chunk) * chunk  # a chunk is unpacked once
    rows = _Rows(path, item.name, (n, d))
    return stream.Stream(stream.Source(*stream.cuts(n, height), cells, rows.blocks, rows.whole, path))


def by_rows(columns: stream.Stream) -> Any:
    """Compressed columns as CSR, in one copy: a pass counts each row's cells, and a second places them."""
    check_cells([cells := columns.source.cells], columns.source.path or Path(), columns.dtype.itemsize)
    (d, n), kind = columns.shape, np.int32 if cells < 2**31 else np.int64
    counts = sum(np.bincount(block.indices, minlength=n) for block in columns.source.shown())
    starts = np.append(0, np.cumsum(counts)).astype(kind)
    data, indices = np.empty(starts[-1], columns.dtype), np.empty(starts[-1], kind)
    free, left = starts[:-1].astype(np.int64), 0
    for block in columns.source.shown():
        piece = block.tocsc()
        counts = np.diff(piece.indptr)
        places = np.repeat(free - piece.indptr[:-1], counts) + np.arange(piece.nnz)
        data[places], indices[places] = piece.data, piece.indices + left
        free, left = free + counts, left + block.shape[0]
    return sparse.csr_array((data, indices, starts), (n, d))
