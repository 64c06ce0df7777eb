"""The sums of one chunk, taken about a point near the mean so that little cancels when they are centred."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.core.matrix.base import Namer
from certpca.core.matrix.checks import is_sparse, not_finite
from certpca.core.matrix.passes import Chunk

# For a product with c others, a sparse column is made dense if it stores this share and _SPREADING / c.
_CROWDED, _SPREADING = 0.12, 6


class Frame(NamedTuple):
    """Column j is summed as y_j = (x_j - shift_j) 2^-exponent_j. Only a tiny range has an exponent."""

    shift: Floats
    exponent: Indices

    def dense(self, X: Any, cols: Indices | slice) -> Floats:
        """Y, from these columns of a chunk."""
        Y = np.subtract(X.toarray() if is_sparse(X) else X, self.shift[cols], dtype=np.float64)
        return np.ldexp(Y, -self.exponent[cols], out=Y) if self.exponent[cols].any() else Y

    def groups(self, chunk: Chunk, cols: Indices, others: int = 1) -> Iterator[tuple[Indices, Any]]:
        """Y on these columns, dense and sparse ones apart, with their places, for a product with `others`."""
        if not is_sparse(chunk):
            whole = len(cols) == chunk.shape[1] and (np.diff(cols) == 1).all()
            yield np.arange(len(cols)), self.dense(chunk if whole else chunk[:, cols], cols)
            return
        share = (chunk.indptr[cols + 1] - chunk.indptr[cols]) / chunk.shape[0]
        is_dense = (self.shift[cols] != 0) | (share > _CROWDED + _SPREADING / others)
        if len(places := np.flatnonzero(is_dense)):
            yield places, self.dense(chunk[:, cols[places]], cols[places])
        if len(places := np.flatnonzero(~is_dense)):
            Y, exponent = chunk[:, cols[places]], self.exponent[cols[places]]
            Y.data = Y.data.astype(np.float64, copy=False)
            if exponent.any():
                Y.data = np.ldexp(Y.data, -np.repeat(exponent, np.diff(Y.indptr)))
            yield places, Y

    def products(self, rows: Indices, cols: Indices, start: int, chunk: Chunk) -> Floats:
        """Y[:, rows]' Y[:, cols]."""
        left = list(self.groups(chunk, rows, len(cols)))
        right = left if rows is cols else list(self.groups(chunk, cols, len(rows)))
        if len(left) == len(right) == 1:
            return _product(left[0][1], right[0][1])
        Q = np.empty((len(rows), len(cols)))
        for i, P in left:
            for j, R in right:
                Q[np.ix_(i, j)] = _product(P, R)
        return Q


def _product(P: Any, R: Any) -> Floats:
    if not is_sparse(P):
        return _product(R, P).T if is_sparse(R) else P.T @ R
    if not is_sparse(R):
        return P.T @ np.ascontiguousarray(R)
    return (P.T @ R).toarray() if P.nnz >= R.nnz else (R.T @ P).toarray().T


class Sums(NamedTuple):
    """For each column: its extremes and its count of stored cells; and the sums of y and of its square."""

    low: Floats
    high: Floats
    stored: Indices
    totals: Floats
    squares: Floats
    products: Floats  # Y'Y if A is to be formed, and else empty

    @staticmethod
    def of(frame: Frame, formed: bool, name: Namer, start: int, chunk: Chunk) -> Sums:
        height, d = chunk.shape
        stored = np.diff(chunk.indptr).astype(np.intp) if is_sparse(chunk) else np.full(d, height)
        low, high = (_by_column(extreme, chunk) for extreme in (np.minimum, np.maximum))
        if not (np.isfinite(low).all() and np.isfinite(high).all()):
            raise not_finite(chunk, name, start)
        low, high = (
            np.where(stored < height, f(x, 0), x) for f, x in ((np.minimum, low), (np.maximum, high))
        )
        every, (totals, squares) = np.arange(d), np.empty((2, d))
        products: Floats = np.empty(0)
        with np.errstate(all="ignore"):  # entries that overflow are refused after the pass
            for places, Y in frame.groups(chunk, every):
                totals[places] = _by_column(np.add, Y)
                if is_sparse(Y):
                    Y.data = np.square(Y.data)
                    squares[places] = _by_column(np.add, Y)
                elif formed and not is_sparse(chunk):
                    products = Y.T @ Y
                    squares[:] = products.diagonal()
                else:
                    squares[places] = np.einsum("ij,ij->j", Y, Y)
            if formed and is_sparse(chunk):
                products = frame.products(every, every, start, chunk)
        return Sums(low, high, stored, totals, squares, products)

    def plus(self, other: Sums) -> Sums:
        with np.errstate(all="ignore"):
            return Sums(
                np.minimum(self.low, other.low),
                np.maximum(self.high, other.high),
                self.stored + other.stored,
                self.totals + other.totals,
                self.squares + other.squares,
                self.products + other.products,
            )


def _by_column(operation: np.ufunc, X: Any) -> Floats:
    """The operation over each column's stored cells, or 0 where it has none."""
    if not is_sparse(X):
        return np.asarray(operation.reduce(X, axis=0), np.float64)
    found, used = np.zeros(X.shape[1]), np.flatnonzero(np.diff(X.indptr))
    found[used] = operation.reduceat(X.data, X.indptr[used])
    return found
