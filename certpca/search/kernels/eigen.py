"""The positive part of a slowly changing symmetric matrix, from a warm basis of its leading eigenvectors."""

from typing import NamedTuple

import numpy as np

from certpca.search.kernels.jit import Matrix32, Offsets, inner

GUARD = 3  # vectors followed beyond those that matter, so that a new one is seen in time


class Basis(NamedTuple):
    """Its first `size[0]` rows are in use."""

    rows: Matrix32
    size: Offsets


@inner
def _append_orthonormal(rows: Matrix32, count: int, source: int) -> int:
    """Make row `source` the next of `count` orthonormal rows, unless it lies in their span."""
    x, n = rows[source], rows.shape[1]
    for _ in range(3):
        before = after = np.float32(0)
        for j in range(n):
            before += x[j] * x[j]
        for i in range(count):
            row, dot = rows[i], np.float32(0)
            for j in range(n):
                dot += row[j] * x[j]
            for j in range(n):
                x[j] -= dot * row[j]
        for j in range(n):
            after += x[j] * x[j]
        if not after > 1e-24:
            break
        if after > 0.1 * before:
            scale, target = np.float32(1) / np.sqrt(after), rows[count]
            for j in range(n):
                target[j] = scale * x[j]
            return count + 1
    return count


@inner
def positive_part(T: Matrix32, followed: Basis, floor: float, factor: Matrix32) -> int:
    """Write rows F to `factor` such that F'F is about the positive part of T.

    The followed vectors take one Rayleigh-Ritz step in the span of themselves and their residuals, and
    then follow the eigenvalues above `floor`. Returns their new number, which F has too.
    """
    n, basis, size = len(T), followed.rows, followed.size[0]
    whole = size == 0 or 2.6 * size > n
    space = image = projected = T
    if not whole:
        space, image = np.empty((2 * size, n), np.float32), np.empty((2 * size, n), np.float32)
        count = 0 * size  # not a literal, for which the callee would be compiled once more
        for i in range(size):
            for j in range(n):
                space[i, j] = basis[i, j]
            count = _append_orthonormal(space, count, i)
        if count == 0:  # the basis lived on features that are gone
            space[0, 0] = count = 1
        size = count
        np.dot(space[:size], T, image[:size])
        np.dot(np.dot(image[:size], space[:size].T), space[:size], space[size : 2 * size])
        for i in range(size):
            for j in range(n):
                space[size + i, j] -= image[i, j]
            count = _append_orthonormal(space, count, size + i)
        if count > size:
            np.dot(space[size:count], T, image[size:count])
        space = space[:count]
        projected = np.dot(image[:count], space.T)

    values, vectors = np.linalg.eigh(projected)
    count, size = len(values), GUARD
    for value in values:
        size += value > floor
    followed.size[0] = size = min(size, count, len(basis))
    leading = basis[:size] if whole else np.empty((size, count), np.float32)
    for i in range(size):
        for j in range(count):
            leading[i, j] = vectors[j, count - 1 - i]
    if not whole:
        np.dot(leading, space, basis[:size])
    for i in range(size):
        root = np.sqrt(max(values[count - 1 - i], np.float32(0)))
        for j in range(n):
            factor[i, j] = root * basis[i, j]
    return size
