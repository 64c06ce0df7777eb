"""The entries of a symmetric matrix that have been computed, so that none is computed twice."""

import threading
from collections.abc import Callable

import numpy as np

from certpca.arrays import Floats, Indices

_LOCK = threading.Lock()  # not a member, which could not be pickled


class Kept:
    """Up to `size` bytes of rows, with NaN for what is not known yet. The longest unused row goes first."""

    def __init__(self, d: int, size: int) -> None:
        self._d, self._most = d, size // (8 * d)
        self._rows: dict[int, Floats] = {}

    def block(
        self, rows: Indices, cols: Indices, compute: Callable[[Indices, Indices], Floats], keep: bool = True
    ) -> Floats:
        if len(rows) > len(cols):
            return np.ascontiguousarray(self.block(cols, rows, compute, keep).T)
        B = np.full((len(rows), len(cols)), np.nan)
        for share in 0.5, 0.0:  # the rows that lack most come first, which often leaves a narrow rest or none
            if not self._filled(B, rows, cols):
                lacking = (is_lacking := np.isnan(B)).sum(axis=1)
                i = np.flatnonzero(lacking > share * lacking.max())
                j = np.flatnonzero(is_lacking[i].any(axis=0))
                cells = np.ix_(i, j)
                B[cells] = np.where(is_lacking[cells], compute(rows[i], cols[j]), B[cells])
                if keep:
                    self._keep(B[i], rows[i], cols)
        return B

    def _filled(self, B: Floats, rows: Indices, cols: Indices) -> bool:
        """Fill in what is known, and say whether that is all."""
        for side, own, others in (B, rows, cols), (B.T, cols, rows):
            if not np.isnan(B).any():
                return True
            with _LOCK:
                for place in np.flatnonzero(np.isin(own, list(self._rows))).tolist():
                    row = self._rows[own[place]] = self._rows.pop(own[place])
                    np.copyto(side[place], row[others], where=np.isnan(side[place]))
        return not np.isnan(B).any()

    def _keep(self, B: Floats, rows: Indices, cols: Indices) -> None:
        with _LOCK:
            for feature, entries in zip(rows[: self._most].tolist(), B, strict=False):
                if feature not in self._rows:
                    if len(self._rows) == self._most:
                        del self._rows[next(iter(self._rows))]
                    self._rows[feature] = np.full(self._d, np.nan)
                self._rows[feature][cols] = entries
