"""Dask arrays and frames, partition by partition."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
from dask import delayed

from certpca.core.matrix.checks import check_shape, is_sparse, real_array
from certpca.errors import InputError
from certpca.io import stream
from certpca.io.cluster import computed, reduced
from certpca.io.readers.frames import framed, table_of_frames
from certpca.io.table import Table
from certpca.options import Reading


class _Partitions(stream.Source):
    """Each part is a list of a delayed partition, the number of its first row, and its height."""

    @property
    def is_small(self) -> bool:
        return not sum(self.heights)

    def blocks_of(self, parts: Sequence[Any], spelled: bool = False) -> Iterator[Any]:
        for partition, *place in parts:
            yield from self.read([[computed(partition, self.scheduler), *place]])

    def fold(self, work: stream.Work, merge: stream.Merge, starts: Sequence[int]) -> Any:
        runs = [(start, [part]) for start, part in zip(starts, self.parts, strict=False)]
        return reduced(self.read, runs, work, merge, self.scheduler)


def _blocks(convert: Callable[[Any, int], Any], parts: Sequence[Any]) -> Iterator[Any]:
    for rows, top, height in parts:
        if rows.shape[0] != height:
            raise InputError(f"A partition has {rows.shape[0]:,} rows, where {height:,} were counted.")
        rows = rows.tocsr() if is_sparse(rows) else rows
        for cut in stream.cuts(height, max(1, stream.BLOCK_CELLS * height // max(1, rows.size)))[0]:
            yield convert(getattr(rows, "iloc", rows)[cut], top + cut.start)


def _numbers(rows: Any, top: int) -> Any:
    return rows if is_sparse(rows) or type(rows) is np.ndarray else real_array(rows)


def _cells(options: Reading, names: Sequence[str] | None, rows: Any, top: int) -> Any:
    return framed(rows, options, names, top)


def _in_whole_rows(X: Any) -> Any:
    if hasattr(X, "chunks") and len(X.chunks[1]) > 1:
        return X.rechunk({1: -1} if np.isnan(X.shape[0]) else {0: "auto", 1: -1})
    return X


def _source(X: Any, convert: Callable[[Any, int], Any], scheduler: str | None) -> stream.Source:
    if X.ndim != 2 or X.shape[1] == 0:
        check_shape(X.shape if hasattr(X, "chunks") else (0,) * X.ndim)
    X = _in_whole_rows(X)
    partitions = X.to_delayed().ravel().tolist() if hasattr(X, "chunks") else X.to_delayed()
    heights = X.chunks[0] if hasattr(X, "chunks") else [np.nan]
    if np.isnan(heights).any():
        heights = computed(delayed([delayed(_height)(one) for one in partitions]), scheduler)
    places = zip(partitions, accumulate(heights, initial=0), heights, strict=False)
    parts: list[Any] = [list(part) for part in places if part[-1]]
    source = _Partitions(
        parts,
        [part[-1] for part in parts],
        sum(heights) * X.shape[1],
        partial(_blocks, convert),
        lambda: convert(computed(X, scheduler), 0),
        scheduler=scheduler,
    )
    if parts and is_sparse(source.first):  # an estimate, by which the core decides whether to hold them
        source.cells = -(-source.first.nnz * sum(heights) // source.first.shape[0])
    return source


def _height(rows: Any) -> int:
    return int(rows.shape[0])


def stream_of_dask(X: Any, scheduler: str | None = None) -> stream.Stream:
    """An array, or every column of a frame."""
    return stream.Stream(_source(X, _numbers, scheduler))


def map_rows(X: Any, work: Callable[[Any], Any]) -> Any:
    """A Dask array of what `work` gives for each row: a number, or a row of numbers."""
    empty = work(X._meta if hasattr(X, "columns") else np.zeros((0, X.shape[1]), X.dtype))
    if hasattr(X, "columns"):
        return X.map_partitions(work, meta=empty)
    X = _in_whole_rows(X)
    chunks = (X.chunks[0], *empty.shape[1:])
    return X.map_blocks(work, chunks=chunks, drop_axis=[1] * (empty.ndim == 1), meta=empty)


def table_of_dask(X: Any, options: Reading, names: Sequence[str] | None, scheduler: str | None) -> Table:
    if hasattr(X, "columns"):
        return table_of_frames(_source(X, partial(_cells, options, names), scheduler), options)
    values = stream_of_dask(X.T, scheduler).T if options.transpose else stream_of_dask(X, scheduler)
    return Table(values, feature_names=names)
