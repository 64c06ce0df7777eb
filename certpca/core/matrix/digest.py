"""The hash that ties a certificate to its input."""

import hashlib
from typing import Any

import numpy as np

from certpca.core.matrix.checks import is_sparse

_BLOCK_CELLS, _LEAST_ROWS = 2**20, 64  # part of the format


def digest_by_blocks(X: Any) -> str:
    """Version 2: the hash of the hashes of blocks of rows, each written in the shorter of two ways.

    It depends on the numbers alone. A sparse X must be canonical CSR, with no stored zero.
    """
    n, d = X.shape
    height, whole = max(_LEAST_ROWS, _BLOCK_CELLS // d), hashlib.sha256(np.array([n, d], "<u8").data)
    for top in range(0, n, height):
        whole.update(_digest_of_block(X[top : top + height]))
    return whole.hexdigest()


def _digest_of_block(block: Any) -> bytes:
    (height, d), sparse = block.shape, is_sparse(block)
    if 2 * (block.nnz if sparse else np.count_nonzero(block != 0)) > height * d:
        digest = hashlib.sha256(b"D")
        digest.update(_numbers(block.toarray() if sparse else block))
        return digest.digest()
    if sparse:
        places, values = np.repeat(np.arange(height) * d, np.diff(block.indptr)) + block.indices, block.data
    else:
        places = np.flatnonzero(block != 0)
        values = block.take(places)
    digest = hashlib.sha256(b"S")
    digest.update(places.astype("<u8").data)
    digest.update(_numbers(values))
    return digest.digest()


def digest_in_a_row(*arrays: Any) -> str:
    """Version 1: the hash of the arrays' entries, one after another."""
    digest = hashlib.sha256()
    for array in arrays:
        step = max(1, 2**17 * len(array) // max(1, array.size))
        for top in range(0, len(array), step):
            digest.update(_numbers(array[top : top + step]))
    return digest.hexdigest()


def digest_of_dense(X: Any, version: int) -> str:
    return digest_in_a_row(X) if version == 1 else digest_by_blocks(X)


def _numbers(array: Any) -> memoryview:
    """The entries in row order, as little-endian float64 with -0 as 0."""
    return np.add(array, 0.0, order="C").astype("<f8", copy=False).data
