"""NumPy's .npy and .npz files, and the .npz of `scipy.sparse.save_npz`. Nothing is unpickled."""

import zipfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from certpca.errors import InputError
from certpca.io import stream
from certpca.io.limits import check_cells, check_sides
from certpca.io.table import Table, choose, texts
from certpca.options import Kind, Reading

_KINDS: dict[str, Kind] = {"A": "matrix", "X": "data"}
_BESIDE = ("feature_names", "truth")
_LEAST_ROWS = 512  # of a block: in column order, each column of one then fills a page


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[Any]]:
    read = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read(file)
    return shape, dtype


def _array(file: IO[bytes], path: Path) -> Any:
    shape, dtype = _header(file)
    if dtype.hasobject:
        raise InputError("It holds Python objects, which are never unpickled. Save an array of numbers.")
    check_cells(shape, path, dtype.itemsize)
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)


class Archive:
    """The arrays of an open .npz file: their shapes and types at once, their entries on demand."""

    def __init__(self, archive: zipfile.ZipFile, path: Path) -> None:
        self._archive, self._path = archive, path
        self.headers = {}
        for member in archive.namelist():
            if member.endswith(".npy"):
                with archive.open(member) as file:
                    self.headers[member.removesuffix(".npy")] = _header(file)

    def __getitem__(self, name: str) -> Any:
        with self._archive.open(f"{name}.npy") as file:
            return _array(file, self._path)


def read_npy(path: Path, options: Reading) -> Table:
    def whole() -> Any:
        check_sides(shape)
        with path.open("rb") as file:
            return _array(file, path).T if flipped else _array(file, path)

    with path.open("rb") as file:
        (shape, dtype), flipped = _header(file), False
    if len(shape) != 2 or dtype.kind not in "biuf" or 0 in shape:
        return Table(whole())
    flipped = bool(options.transpose)
    n, d = shape[::-1] if flipped else shape
    check_sides([d])
    check_cells(shape, path, dtype.itemsize, loaded=False)
    parts = stream.cuts(n, max(_LEAST_ROWS, stream.BLOCK_CELLS // d))
    rows = stream.Stream(
        stream.Source(*parts, n * d, partial(_blocks, path.absolute(), flipped), whole, path)
    )
    return Table(rows.T if flipped else rows)


def _blocks(path: Path, flipped: bool, parts: Sequence[slice]) -> Iterator[Any]:
    """Each is copied from a mapping of its own, so that the pages read do not count as this process's."""
    for rows in parts:
        array = np.load(path, mmap_mode="r")
        yield np.array((array.T if flipped else array)[rows])


def read_npz(path: Path, options: Reading) -> Table:
    with zipfile.ZipFile(path) as file:
        archive = Archive(file, path)
        headers = archive.headers
        names, notes = None, []
        if "feature_names" in headers and headers["feature_names"][1].hasobject:
            notes.append("Left out feature_names, which is pickled. Save it with dtype=str to keep it.")
        elif "feature_names" in headers:
            check_sides(headers["feature_names"][0])
            names = texts(archive["feature_names"].ravel().tolist())
        if {"format", "shape", "data"} <= headers.keys() and options.key is None:
            return Table(_sparse(archive, path), feature_names=names, notes=tuple(notes))
        shapes = {
            name: shape
            for name, (shape, dtype) in headers.items()
            if shape and dtype.kind in "biufcO" and (name not in _BESIDE or name == options.key)
        }
        key = choose(shapes, options.key)
        truth = archive["truth"] if "truth" in headers else None
        return Table(
            archive[key], feature_names=names, kind=_KINDS.get(key), key=key, notes=tuple(notes), truth=truth
        )


def _sparse(archive: Archive, path: Path) -> Any:
    from scipy import sparse

    for shape, dtype in archive.headers.values():
        check_cells(shape, path, dtype.itemsize)
    check_sides(archive["shape"][:2].tolist())
    return sparse.load_npz(path)
