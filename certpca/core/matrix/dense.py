"""A matrix that is given as such."""

from typing import Any

import numpy as np

from certpca.core.matrix.base import Held, Namer
from certpca.core.matrix.checks import asymmetric_cell, check_values, is_sparse, real_array, row_scales
from certpca.core.matrix.digest import digest_of_dense
from certpca.core.rounding import LARGEST, TINY, gamma
from certpca.errors import InputError

# A matrix is held densely: 7.2 GB at this size.
MAX_ORDER = 30_000


class GivenMatrix(Held):
    """A = (M + M') / 2 for the input M, divided by sqrt(A_ii A_jj) if standardised."""

    kind = "matrix"

    def __init__(self, M: Any, standardize: bool, name: Namer) -> None:
        if (order := max(getattr(M, "shape", ()), default=0)) > MAX_ORDER:
            raise InputError(f"A matrix may have {MAX_ORDER:,} rows, not {order:,}. Give the data instead.")
        M = real_array(M.toarray() if is_sparse(M) else M)
        if M.shape[0] != M.shape[1]:
            raise InputError(f"A matrix must be square, and this is {M.shape[0]} x {M.shape[1]}.")
        self.shape, self.standardized = M.shape, standardize
        check_values(M, name)
        if cell := asymmetric_cell(M):
            (i, j), (a, b) = cell, map(name, cell)
            raise InputError(
                f"The matrix is not symmetric: row {i}, column {j} ({a}, {b}) is {M[i, j]:.10g}, but row "
                f"{j}, column {i} ({b}, {a}) is {M[j, i]:.10g}, counting from 0. Correct the cell, or "
                "use --input data if the rows are samples."
            )
        self._A = A = np.add(M, M.T, order="C")
        used = A.any(axis=1)  # exactly: a sum is never rounded to 0, but its half may be
        A *= 0.5
        self._digests = {version: digest_of_dense(A, version) for version in (1, 2) if standardize}
        if standardize:
            self._standardize(used, name)
        A.flags.writeable = False
        self.diagonal = A.diagonal().copy()
        self.magnitude = row_scales(A) * (1 + gamma(16)) + TINY * used
        self.relative_error = gamma(12)

    def _standardize(self, used: np.ndarray, name: Namer) -> None:
        A = self._A
        variances = A.diagonal().copy()
        if len(bad := np.flatnonzero((variances <= np.maximum(row_scales(A) / LARGEST, TINY)) & used)):
            raise InputError(
                f"Cannot standardize: feature {name(bad[0])!r} has variance {variances[bad[0]]:g}, which is "
                "negative or too small to divide by."
            )
        self.constant = np.flatnonzero(~used)
        root = np.sqrt(np.where(used, variances, 1.0))
        for row, factor in zip(A, root, strict=True):
            row /= factor * root

    def digest(self, version: int) -> str:
        if version not in self._digests:
            self._digests[version] = digest_of_dense(self._A, version)
        return self._digests[version]
