"""The samples that tuning holds in memory, and the ways in which it splits them."""

from __future__ import annotations

from dataclasses import dataclass
from hashlib import blake2b
from typing import Any, cast

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.core.matrix.base import Covariance
from certpca.core.matrix.checks import is_sparse
from certpca.instance import Instance

MOST_SAMPLES = 50_000  # each has a likelihood for each pair
_MOST_CELLS = 20_000_000  # stored: 160 MB, of which each process holds about three copies
_ENOUGH_SAMPLES = 1000  # are used however wide they are
_PROBED = 200  # samples that tell how many cells each stores
_MOST_COPIES = 10  # a row that occurs more often is a common answer, not one sample entered again


@dataclass(frozen=True)
class Drawn:
    """X is dense or CSR, with NaN where a cell was missing. Copies of a sample share a number in `groups`."""

    X: Any
    rows: Indices  # of the input
    groups: Indices
    has_gaps: bool

    @staticmethod
    def of(instance: Instance, most: int | None, seed: int) -> Drawn:
        """All the samples, or `most` of them at random. None is as many as a bounded memory holds."""
        matrix, n = cast(Covariance, instance.matrix), instance.matrix.shape[0]
        order = np.random.default_rng(seed).permutation(n)
        if most is None:
            most = MOST_SAMPLES
            if n > _ENOUGH_SAMPLES and min(n, most) * instance.d > _MOST_CELLS:
                cells = max(1, matrix.samples(np.sort(order[:_PROBED])).size // _PROBED)
                most = min(most, max(_ENOUGH_SAMPLES, _MOST_CELLS // cells))
        rows = np.sort(order[:most])
        X = matrix.samples(rows).astype(np.float64, copy=False)
        if instance.filled is not None:
            X = _with_gaps(X, instance.filled(rows))
        X = X.sorted_indices() if is_sparse(X) else np.ascontiguousarray(X)
        return Drawn(X, rows, _groups(X), instance.filled is not None)

    @property
    def distinct(self) -> int:
        return int(self.groups.max()) + 1

    def parts(self, count: int, random: np.random.RandomState) -> Indices:
        """Each sample's part. With no copies, these are the folds of scikit-learn's shuffled `KFold`."""
        parts = np.empty(self.distinct, np.intp)
        for part, members in enumerate(np.array_split(random.permutation(self.distinct), count)):
            parts[members] = part
        return parts[self.groups]

    def split(self, training: np.ndarray) -> tuple[Any, Any]:
        """The samples of this mask, and the others. Gaps in both are filled from the first alone."""
        kept, held = self.X[training], self.X[~training]
        if self.has_gaps:
            means = _means(kept)
            _fill(kept, means)
            _fill(held, means)
        return kept, held


def _with_gaps(X: Any, cells: tuple[Indices, Indices]) -> Any:
    if is_sparse(X):
        return X + type(X)((np.full(len(cells[0]), np.nan), cells), X.shape)
    X[cells] = np.nan
    return X


def _means(X: Any) -> Floats:
    """Of each column's known cells, or NaN. Rounding never makes a constant column vary."""
    if is_sparse(X):
        gaps, d = np.isnan(X.data), X.shape[1]
        known = X.shape[0] - np.bincount(X.indices[gaps], minlength=d)
        sums = np.bincount(X.indices[~gaps], X.data[~gaps], d)
        least, most = X.nanmin(axis=0).toarray().ravel(), X.nanmax(axis=0).toarray().ravel()
    else:
        known, sums = (~np.isnan(X)).sum(axis=0), np.nansum(X, axis=0)
        least, most = np.fmin.reduce(X), np.fmax.reduce(X)
    return np.clip(sums / np.maximum(known, 1), least, most)


def _fill(X: Any, means: Floats) -> None:
    """In place. A feature that has no mean becomes 0 throughout."""
    cells, own = (X.data, means[X.indices]) if is_sparse(X) else (X, means)
    np.copyto(cells, np.nan_to_num(own), where=np.isnan(cells) | np.isnan(own))


def _groups(X: Any) -> Indices:
    """Numbers from 0, in order of first appearance, that are equal for the copies of a sample."""
    if is_sparse(X):
        spans = map(slice, X.indptr[:-1], X.indptr[1:])
        rows = (X.indices[span].tobytes() + X.data[span].tobytes() for span in spans)
    else:
        rows = (row.tobytes() for row in X)
    seen: dict[bytes, int] = {}
    first = np.array([seen.setdefault(blake2b(row).digest(), i) for i, row in enumerate(rows)])
    common = np.bincount(first)[first] > _MOST_COPIES
    return np.unique(np.where(common, np.arange(len(first)), first), return_inverse=True)[1]
