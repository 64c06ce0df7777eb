"""The covariance of data that is summed by chunks: formed in the first pass, or computed on demand."""

from __future__ import annotations

from abc import abstractmethod
from copy import copy
from functools import partial
from operator import add
from typing import Any, Self

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.budget import Budget
from certpca.core.matrix.base import Covariance, Held, Namer
from certpca.core.matrix.checks import check_size, is_sparse
from certpca.core.matrix.kept import Kept
from certpca.core.matrix.passes import Chunk, Passes, Plan
from certpca.core.matrix.samples import Block, Samples
from certpca.core.matrix.scaling import is_constant, magnitudes, scales, stated_error
from certpca.core.matrix.sums import Frame, Sums
from certpca.core.rounding import gamma

_NARROW = 2.0**-200  # a column of smaller range is scaled up, so that its squares do not underflow
_STRIP = 2**22  # entries that one pass computes
_KEPT = 2**27  # bytes of entries that are kept, unless the data is larger
_SECONDS = (5e-11, 4e-10)  # for a cell of dense and of sparse data, in each of many columns
_ANSWER = 3e-9  # seconds to add a chunk's part of an entry
_BRIEF = 5e7  # multiplications that are worth neither threads nor a look at the clock


class Summed(Covariance):
    """A_ij = f_i f_j (y_i'y_j - T_i T_j / n), where y is a column in its `Frame` and T is its sum.

    `head` is the first rows, whose mean serves as the shift. If the sums show that it was too far from the
    true mean, or that a column needs scaling, they are taken again.
    """

    def __init__(self, samples: Samples, head: Block, plan: Plan, standardize: bool, name: Namer) -> None:
        self._sparse, self.standardized = is_sparse(head), standardize
        first = np.asarray(head[[0]].toarray()[0] if self._sparse else head[0], np.float64)
        frame = Frame(_first_shift(head[: plan.height]), np.zeros(samples.width, np.int32))
        work = partial(Sums.of, frame, plan.formed, name)
        self._passes, sums = Passes.first(samples, plan, work, Sums.plus)
        self.shape, n = self._passes.shape, self._passes.shape[0]
        check_size(float(max(sums.high.max(), -sums.low.min())))
        spread = np.maximum(sums.high - first, first - sums.low)
        varies = ~is_constant(spread, first, standardize)
        narrow = varies & (spread < _NARROW)
        if narrow.any() or _error(sums, varies, self._passes) > stated_error(n):
            mean = np.clip(frame.shift + sums.totals / n, sums.low, sums.high)
            frame = Frame(np.where(2 * sums.stored > n, mean, 0), np.frexp(spread)[1] * narrow)
            sums = self._passes.total(partial(Sums.of, frame, plan.formed, name), Sums.plus, Budget())

        self._frame, self._m = frame, sums.totals / np.sqrt(n)
        squares = np.where(varies, sums.squares - self._m**2, 0)
        self._factors, self.deviation = scales(squares, frame.exponent, n, standardize)
        self.mean = frame.shift + np.ldexp(sums.totals / n, frame.exponent)
        self.diagonal = squares * self._factors**2
        self.constant = np.flatnonzero(~varies & standardize)
        self.relative_error = max(stated_error(n), _error(sums, varies, self._passes))
        self.magnitude = magnitudes(self.diagonal, varies, self.relative_error)
        self._took(sums)

    @abstractmethod
    def _took(self, sums: Sums) -> None:
        """Keep what the entries will be read from."""

    def _entries(self, products: Floats, rows: Indices, cols: Indices) -> Floats:
        """A[rows][:, cols], in place of the same part of Y'Y."""
        products -= np.outer(self._m[rows], self._m[cols])
        products *= np.outer(self._factors[rows], self._factors[cols])
        return products

    def digest(self, version: int) -> str:
        return self._passes.digest_of_version_1(self._sparse) if version == 1 else self._passes.digest

    def factor(self, rows: Indices) -> Floats:
        Y = np.concatenate(self._passes.each(partial(_columns, self._frame, rows)))
        return ((Y - self._m[rows] / np.sqrt(self.shape[0])) * self._factors[rows]).T

    def scores(self, support: Indices, loadings: Floats) -> Floats:
        n, weights = self.shape[0], loadings * self._factors[support, None]
        scores = np.concatenate(self._passes.each(partial(_projected, self._frame, support, weights)))
        scores -= self._m[support] @ weights / np.sqrt(n)
        return scores * np.sqrt(n - 1)

    def samples(self, rows: Indices) -> Any:
        """They are the input's own numbers."""
        parts = self._passes.each(partial(_rows, rows))
        if not self._sparse:
            return np.concatenate(parts, dtype=np.float64)
        from scipy import sparse

        return sparse.vstack(parts, "csr")


class Formed(Held, Summed):
    """The samples are not kept, and are read again only for their own sake."""

    def _took(self, sums: Sums) -> None:
        every = np.arange(self.shape[1])
        self._A = np.ascontiguousarray(self._entries(sums.products, every, every))
        self._A.flags.writeable = False


class OnDemand(Summed):
    """Entries that have not been asked for before take a pass over their columns."""

    _budget: Budget | None = None

    def _took(self, sums: Sums) -> None:
        self._stored = sums.stored
        answers = self.shape[1] * self.shape[0] / self._passes.plan.height  # each chunk gives d
        self.column_cost = _SECONDS[self._sparse] * float(sums.stored.sum()) + _ANSWER * answers
        held = sum(chunk.size for _, chunk in self._passes.held)
        self._kept = Kept(self.shape[1], max(_KEPT, 8 * held))

    def within(self, budget: Budget) -> Self:
        view = copy(self)
        view._budget = budget
        return view

    def _total(self, work: Any, multiplications: float) -> Floats:
        return np.asarray(self._passes.total(work, add, self._budget if multiplications > _BRIEF else None))

    def _cost(self, rows: Indices, cols: Indices) -> float:
        """About the multiplications that a block takes."""
        left, right = float(self._stored[rows].sum()), float(self._stored[cols].sum())
        return min(len(rows) * right, len(cols) * left) + right

    def _computed(self, rows: Indices, cols: Indices) -> Floats:
        found, step = np.empty((len(rows), len(cols))), max(1, _STRIP // len(cols))
        for top in range(0, len(rows), step):
            strip = cols if np.array_equal(rows[top : top + step], cols) else rows[top : top + step]
            products = self._total(partial(self._frame.products, strip, cols), self._cost(strip, cols))
            found[top : top + step] = self._entries(products, strip, cols)
        return found

    def block(self, rows: Indices, cols: Indices) -> Floats:
        rows, cols = np.asarray(rows, np.intp), np.asarray(cols, np.intp)
        room = min(len(rows), len(cols)) * self.shape[1]  # a kept row has a place for every feature
        keep = room <= max(_STRIP, self._cost(rows, cols))
        return self._kept.block(rows, cols, self._computed, keep)

    def columns(self, cols: Indices) -> Floats:
        return self.block(cols, np.arange(self.shape[1])).T

    def matmul(self, V: Floats) -> Floats:
        W = V * self._factors[:, None]
        product = self._total(partial(_applied, self._frame, W), 2 * self._stored.sum() * V.shape[1])
        return (product - np.outer(self._m, self._m @ W)) * self._factors[:, None]


def _first_shift(head: Block) -> Floats:
    """The mean of these rows, but 0 for a sparse column that is at least half zeros."""
    shift, full = np.zeros(head.shape[1]), np.arange(head.shape[1])
    if is_sparse(head):
        full = np.flatnonzero(2 * np.bincount(head.indices, minlength=head.shape[1]) > head.shape[0])
        head = head[:, full].toarray()
    with np.errstate(all="ignore"):  # the pass refuses a cell that is not finite
        shift[full] = head[0] + np.subtract(head, head[0], dtype=np.float64).mean(axis=0)
    return shift


def _error(sums: Sums, varies: np.ndarray, passes: Passes) -> float:
    """The relative error of entries from these sums. It grows with the most that centring cancels."""
    squares, totals, n = sums.squares[varies], sums.totals[varies], passes.shape[0]
    loss = 1.01 * (squares / np.maximum(squares - totals**2 / n, 2.0**-60 * squares)).max(initial=1)
    return float(2 * (loss + 2 * np.sqrt(loss * (loss - 1))) * gamma(passes.roundings + 3) + gamma(8))


def _columns(frame: Frame, cols: Indices, start: int, chunk: Chunk) -> Floats:
    return frame.dense(chunk[:, cols], cols)


def _projected(frame: Frame, cols: Indices, weights: Floats, start: int, chunk: Chunk) -> Any:
    return sum(Y @ weights[places] for places, Y in frame.groups(chunk, cols))


def _applied(frame: Frame, W: Floats, start: int, chunk: Chunk) -> Floats:
    """Y'YW."""
    groups, product = list(frame.groups(chunk, np.arange(len(W)))), np.empty_like(W)
    scores = sum(Y @ W[places] for places, Y in groups)
    for places, Y in groups:
        product[places] = Y.T @ scores
    return product


def _rows(rows: Indices, start: int, chunk: Chunk) -> Any:
    own = chunk[rows[slice(*np.searchsorted(rows, [start, start + chunk.shape[0]]))] - start]
    return own.tocsr() if is_sparse(own) else own
