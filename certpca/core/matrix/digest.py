"""The hash that ties a certificate to its input."""

import hashlib
from collections.abc import Iterable
from typing import Any

import numpy as np

from certpca.core.matrix.checks import is_sparse

_BLOCK_CELLS, _LEAST_ROWS = 2**20, 64  # part of the format
_AT_ONCE = 2**15  # numbers, which stay in cache between their copy and their hash


def hashed_height(d: int) -> int:
    return max(_LEAST_ROWS, _BLOCK_CELLS // d)


def block_digests(X: Any) -> bytes:
    """The hashes of the blocks of these rows, each written in the shorter of two ways.

    They depend on the numbers alone. A sparse X must be canonical CSR, with no stored zero.
    """
    height = hashed_height(X.shape[1])
    return b"".join(_digest_of_block(X, top, top + height) for top in range(0, X.shape[0], height))


def digest_of_blocks(shape: tuple[int, int], digests: bytes) -> str:
    """Version 2."""
    return hashlib.sha256(np.array(shape, "<u8").tobytes() + digests).hexdigest()


def _digest_of_block(X: Any, top: int, bottom: int) -> bytes:
    d, height = X.shape[1], min(bottom, X.shape[0]) - top
    if is_sparse(X):
        ends = X.indptr[top : bottom + 1]
        if 2 * int(ends[-1] - ends[0]) > height * d:
            return _hashed(b"D", [X[top:bottom].toarray()]).digest()
        places = np.repeat(np.arange(height) * d, np.diff(ends)) + X.indices[ends[0] : ends[-1]]
        values = X.data[ends[0] : ends[-1]]
    else:
        block = X[top:bottom]
        if 2 * np.count_nonzero(used := block != 0) > height * d:
            return _hashed(b"D", [block]).digest()
        places = np.flatnonzero(used)
        values = block.take(places)
    return _hashed(b"S" + places.astype("<u8", copy=False).tobytes(), [values]).digest()


def digest_in_a_row(arrays: Iterable[Any]) -> str:
    """Version 1: the hash of the arrays' entries, one after another."""
    return str(_hashed(b"", arrays).hexdigest())


def digest_of_dense(X: Any, version: int) -> str:
    return digest_in_a_row([X]) if version == 1 else digest_of_blocks(X.shape, block_digests(X))


def _hashed(prefix: bytes, arrays: Iterable[Any]) -> Any:
    """SHA-256 of the prefix, and then the entries in row order, as little-endian float64 with -0 as 0."""
    digest = hashlib.sha256(prefix)
    for array in arrays:
        step = max(16, _AT_ONCE * len(array) // max(1, array.size))
        for top in range(0, len(array), step):
            numbers = np.add(array[top : top + step], 0.0, dtype=np.float64, order="C")
            digest.update(numbers.astype("<f8", copy=False).data)
    return digest
