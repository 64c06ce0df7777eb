"""How much the chosen features repeat each other, and how much their scores say about all the others."""

from typing import Any

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.findings import EMPTY, MOST_FEATURES, NEAR_COPY, correlations, heaviest
from certpca.instance import Problem
from certpca.primal.reading import product
from certpca.primal.solution import Solution

_SAVED = 1e-4  # how far past 1 the rounding of a saved matrix may take a share or a correlation


def reproduced_ratio(problem: Problem, solution: Solution) -> float | None:
    """The share of the allowed features' variance that least squares on the scores reproduces.

    It is Tr(AV (V'AV)^+ V'A) / Tr A, and None where that shows A to be indefinite.
    """
    support, V = solution.support, solution.loadings
    AV = product(problem.instance, support, V)
    values, vectors = np.linalg.eigh(V.T @ AV[support])
    kept = values > max(EMPTY * values[-1], 0)
    covariances = AV[problem.allowed] @ (vectors[:, kept] / np.sqrt(values[kept]))
    return share_of_allowed(problem, float(np.square(covariances).sum()))


def share_of_allowed(problem: Problem, variance: float | None) -> float | None:
    total = float(problem.instance.diagonal[problem.allowed].sum())
    if variance is None or total <= 0 or variance > (1 + _SAVED) * total:
        return None
    return min(1.0, variance / total)


def likeness(problem: Problem, solution: Solution) -> dict[str, Any]:
    """The fields of a result on correlations, or none where those show A to be indefinite."""
    instance, V = problem.instance, solution.loadings
    order = heaviest((V**2).sum(axis=1))
    features = solution.support[order]
    block = instance.block(features, features)
    of_scores = correlations(V[order].T @ block @ V[order], EMPTY)
    C = correlations(block)
    shown = C[:MOST_FEATURES, :MOST_FEATURES].copy()
    np.fill_diagonal(np.abs(C, out=C), 0)
    nearest = C.max(axis=1)
    if max(nearest.max(), np.abs(of_scores).max()) > 1 + _SAVED:
        return {}
    return {
        "score_correlations": of_scores.clip(-1, 1),
        "feature_correlations": shown.clip(-1, 1),
        "nearest_correlation": min(1.0, float(np.median(nearest))) if len(C) > 1 else None,
        "near_copies": [
            [instance.feature_names[i] for i in features[group]] for group in _groups(C, nearest)
        ],
    }


def _groups(C: Floats, nearest: Floats) -> list[Indices]:
    """In order, each feature that is in no group yet starts one, with its near-copies that are in none."""
    free, groups = nearest >= NEAR_COPY, []
    for first in np.flatnonzero(free):
        if free[first] and len(copies := np.flatnonzero(free & (C[first] >= NEAR_COPY))):
            groups.append(np.r_[first, copies])
            free[groups[-1]] = False
    return groups
