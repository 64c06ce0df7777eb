"""The sums of one chunk, taken about a point near the mean so that little cancels when they are centred."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.core.matrix.base import Namer
from certpca.core.matrix.checks import is_sparse, not_finite
from certpca.core.matrix.passes import Chunk

# For a product, a sparse column that stores more than some share is made dense: the quickest of these.
_SHARES = np.array([np.inf, 0.25, 0.12, 0.06, 0])
# Nanoseconds for a multiplication with 2, 1 or 0 dense sides; to spread a cell; and to line up a stored one.
_DENSE, _MIXED, _SPARSE, _SPREAD, _LINED = 0.045, 0.55, 2.5, 1.5, 6.0
_PANEL = 48  # dense columns that a sparse product takes at a time, so that they stay in cache


class Frame(NamedTuple):
    """Column j is summed as y_j = (x_j - shift_j) 2^-exponent_j. Only a tiny range has an exponent."""

    shift: Floats
    exponent: Indices

    def dense(self, X: Any, cols: Indices | slice) -> Floats:
        """Y, from these columns of a chunk."""
        Y = np.subtract(X.toarray() if is_sparse(X) else X, self.shift[cols], dtype=np.float64)
        return np.ldexp(Y, -self.exponent[cols], out=Y) if self.exponent[cols].any() else Y

    def _shares(self, chunk: Chunk, cols: Indices) -> Floats:
        """Of each column's cells, those that are stored; NaN for a shifted column, which must be dense."""
        stored = chunk.indptr[cols + 1] - chunk.indptr[cols]
        return np.where(self.shift[cols] == 0, stored / chunk.shape[0], np.nan)

    def groups(self, chunk: Chunk, cols: Indices, share: float = np.inf) -> Iterator[tuple[Indices, Any]]:
        """Y on these columns, with their places: dense for those that store more than `share`, and sparse."""
        if not is_sparse(chunk):
            whole = len(cols) == chunk.shape[1] and (np.diff(cols) == 1).all()
            yield np.arange(len(cols)), self.dense(chunk if whole else chunk[:, cols], cols)
            return
        is_dense = ~(self._shares(chunk, cols) <= share)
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
        shares = (
            _quickest(self._shares(chunk, rows), self._shares(chunk, cols)) if is_sparse(chunk) else (0, 0)
        )
        left = list(self.groups(chunk, rows, shares[0]))
        right = left if rows is cols else list(self.groups(chunk, cols, shares[1]))
        if len(left) == len(right) == 1:
            return _product(left[0][1], right[0][1])
        Q = np.empty((len(rows), len(cols)))
        for i, P in left:
            for j, R in right:
                Q[np.ix_(i, j)] = _product(P, R)
        return Q


def _quickest(left: Floats, right: Floats) -> tuple[float, float]:
    """For the two sides of a product, the shares above which their columns are best made dense."""

    def sizes(shares: Floats) -> tuple[Floats, Floats]:
        stays = shares <= _SHARES[:, None]
        return (~stays).sum(axis=1), np.where(stays, shares, 0).sum(axis=1)

    (dense, stored), (other_dense, other_stored) = sizes(left), sizes(right)
    dense, stored = dense[:, None], stored[:, None]
    cost = _DENSE * dense * other_dense + _MIXED * (dense * other_stored + stored * other_dense)
    cost += _SPARSE * stored * other_stored + _LINED * (stored + other_stored) * (stored * other_stored > 0)
    i, j = divmod(int((cost + _SPREAD * (dense + other_dense)).argmin()), len(_SHARES))
    return float(_SHARES[i]), float(_SHARES[j])


def _product(P: Any, R: Any) -> Floats:
    if not is_sparse(P):
        return _product(R, P).T if is_sparse(R) else P.T @ R
    if not is_sparse(R):
        panels = np.array_split(R, -(-R.shape[1] // _PANEL), axis=1)
        return np.hstack([P.T @ np.ascontiguousarray(panel) for panel in panels])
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
