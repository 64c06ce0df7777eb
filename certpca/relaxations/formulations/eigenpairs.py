"""The eigenpairs of A that a model is stated in. Where A has low rank, most are left out."""

from __future__ import annotations

import numpy as np

from certpca.arrays import Floats
from certpca.core.matrix.base import Covariance
from certpca.relaxations.formulations.base import Formulation
from certpca.relaxations.limits import MARGIN

_LEAST_FEATURES = 100  # a smaller model keeps every eigenvector, which costs little
_NULL = MARGIN / 2  # an eigenvalue below this share of the largest is rounding, perhaps of float32
_ZERO = 1e-12  # and so is an entry of an eigenvector below this


def eigenpairs(model: Formulation, least: int, rank: int | None) -> tuple[Floats, Floats]:
    """All eigenvalues in falling order, and as rows the leading eigenvectors: `least` of them or more.

    Past those, the eigenvalues are 0 but for rounding, unless `rank` limits how many there are.
    """
    d, matrix = model.d, model.ledger.problem.instance.matrix
    is_large = d >= _LEAST_FEATURES
    if isinstance(matrix, Covariance) and is_large and least <= matrix.shape[0] < d / 2:
        vectors, singular, _ = np.linalg.svd(matrix.factor(model.features), full_matrices=False)
        values = np.pad(singular**2, (0, d - len(singular)))
    else:
        values, vectors = (part[..., ::-1] for part in np.linalg.eigh(model.matrix()))
    shifted = values - min(values[-1], 0)
    count = max(least, min(rank or d, int((shifted > _NULL * shifted[0]).sum())))
    rows = vectors.T[: count if 2 * count < d and (is_large or rank) else d]
    return values, np.where(np.abs(rows) > _ZERO, rows, 0)
