"""An instance given as the matrix itself."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.errors import InputError
from certpca.instance.base import Instance, Source, digest_of
from certpca.instance.checks import asymmetric_cell, check_values, is_sparse, real_array, row_scales
from certpca.instance.rounding import LARGEST, TINY, gamma

# A matrix is held densely: 7.2 GB at this size.
MAX_ORDER = 30_000


class MatrixInstance(Instance):
    """A = (M + M') / 2 for the input M, divided by sqrt(A_ii A_jj) if standardised."""

    def __init__(self, M: Any, names: Iterable[Any] | None, standardize: bool) -> None:
        if (order := max(getattr(M, "shape", ()), default=0)) > MAX_ORDER:
            raise InputError(f"A matrix may have {MAX_ORDER:,} rows, not {order:,}. Give the data instead.")
        M = real_array(M.toarray() if is_sparse(M) else M)
        if M.shape[0] != M.shape[1]:
            raise InputError(f"A matrix must be square, and this is {M.shape[0]} x {M.shape[1]}.")
        super().__init__(Source("matrix", (len(M), len(M)), standardize), names)
        check_values(M, self.feature_names)
        if cell := asymmetric_cell(M):
            i, j = cell
            a, b = self.feature_names[i], self.feature_names[j]
            raise InputError(
                f"The matrix is not symmetric: row {i}, column {j} ({a}, {b}) is {M[i, j]:.10g}, but row "
                f"{j}, column {i} ({b}, {a}) is {M[j, i]:.10g}, counting from 0. Correct the cell, or "
                "use --input data if the rows are samples."
            )
        self._A = A = np.add(M, M.T, order="C")
        A *= 0.5
        if standardize:
            self._standardize()
        A.flags.writeable = False
        self.diagonal = A.diagonal().copy()
        scales = row_scales(A)
        self.magnitude = scales * (1 + gamma(16)) + TINY * (scales > 0)
        self.relative_error = gamma(12)

    def _standardize(self) -> None:
        A = self._A
        self.digest  # noqa: B018 (taken now, of the unscaled array)
        variances = A.diagonal().copy()
        scales = row_scales(A)
        if len(bad := np.flatnonzero((variances <= np.maximum(scales / LARGEST, TINY)) & (scales > 0))):
            raise InputError(
                f"Cannot standardize: feature {self.feature_names[bad[0]]!r} has variance "
                f"{variances[bad[0]]:g}, which is negative or too small to divide by."
            )
        self._note_constant(np.flatnonzero(scales == 0))
        root = np.sqrt(np.where(scales == 0, 1.0, variances))
        for row, factor in zip(A, root, strict=True):
            row /= factor * root

    @cached_property
    def digest(self) -> str:
        return digest_of(self._A)

    def block(self, rows: Indices, cols: Indices) -> Floats:
        return self._A[np.ix_(rows, cols)]

    def columns(self, cols: Indices) -> Floats:
        return self._A[cols].T

    def matmul(self, V: Floats) -> Floats:
        return self._A @ V

    def dense(self) -> Floats:
        return self._A
