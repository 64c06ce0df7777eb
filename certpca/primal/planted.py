"""How well a solution recovers the components planted in a generated instance."""

from typing import Any

import numpy as np

from certpca.arrays import Floats
from certpca.primal.solution import Solution


def recovery(truth: Floats, solution: Solution) -> dict[str, Any]:
    """The `distance` to the d x m `truth`, the `f_score` of the support, and `exact_recovery` of it.

    For one component the distance is min(|u - v|, |u + v|). For more it is the Frobenius distance from
    the side with fewer components to the nearest orthonormal set in the span of the other.
    """
    planted = np.flatnonzero(truth.any(axis=1))
    rows = np.union1d(planted, solution.support)
    V = np.zeros((len(rows), solution.loadings.shape[1]))
    V[np.searchsorted(rows, solution.support)] = solution.loadings
    narrow, wide = sorted((np.linalg.qr(truth[rows])[0], V), key=lambda side: side.shape[1])
    left, _, right = np.linalg.svd(wide.T @ narrow, full_matrices=False)
    both = len(planted) + len(solution.support)
    shared = both - len(rows)
    return {
        "distance": float(np.linalg.norm(narrow - wide @ left @ right)),
        "f_score": 2 * shared / both,
        "exact_recovery": 2 * shared == both,
    }
