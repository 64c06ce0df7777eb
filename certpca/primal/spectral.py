"""The baselines that start from eigenvectors of the whole matrix, and so read all of it."""

from typing import Any

import numpy as np

from certpca.arrays import Floats
from certpca.budget import Budget
from certpca.errors import InputError
from certpca.instance import Problem
from certpca.instance.spectrum import converged_eigenpairs
from certpca.primal.options import checked
from certpca.primal.reading import CHUNK, threshold
from certpca.primal.solution import Solution, fit, in_span

_SAMPLED_COLUMNS = 64  # enough to place the default threshold within a few percent
_MAX_KEPT = 10**8  # entries that thresholding may keep: 1.2 GB


def spectral_projection(problem: Problem, *, budget: Budget | None = None) -> Solution:
    """Brennan, Bresler and Huleihel: the k largest entries of the leading eigenvector, normalised.

    For r > 1, the k rows of largest norm of the r leading eigenvectors, made orthonormal.
    """
    U = converged_eigenpairs(problem, problem.instance.matmul, problem.r, budget or Budget())[1]
    support = threshold(problem, (U * U).sum(axis=1))
    return in_span(problem.instance, support, U[support])


def _default_tau(problem: Problem, kept_in_row: int) -> float:
    """The size that about `kept_in_row` entries of a row exceed, judged from evenly spaced columns."""
    features = problem.allowed
    sampled = features[:: max(1, len(features) // _SAMPLED_COLUMNS)]
    sizes = np.abs(problem.instance.block(features, sampled))
    return float(np.quantile(sizes, max(0.0, 1 - kept_in_row / len(features))))


def _thresholded(problem: Problem, tau: float, soft: bool, budget: Budget) -> Any:
    """A less its median variance, with entries up to `tau` in size made zero: a sparse matrix.

    Columns are read in order of variance, and those that the budget does not reach are left out.
    """
    from scipy import sparse

    instance, features = problem.instance, problem.allowed
    features = features[np.argsort(-instance.diagonal[features], kind="stable")]
    noise, step = np.median(instance.diagonal[features]), max(1, CHUNK // instance.d)
    unread, cells, kept = np.ones(instance.d, dtype=bool), [], 0
    for top in range(0, len(features), step):
        cols = features[top : top + step]
        rows = instance.columns(cols).T
        rows[np.arange(len(cols)), cols] -= noise
        i, j = np.divmod(np.flatnonzero((rows > tau) | (rows < -tau)), instance.d)
        entries = rows[i, j]
        cells.append((entries - soft * tau * np.sign(entries), cols[i].astype(np.int32), j.astype(np.int32)))
        unread[cols] = False
        if (kept := kept + len(entries)) > _MAX_KEPT:
            raise InputError(f"The threshold {tau:g} keeps over {_MAX_KEPT:,} entries. Give a larger tau.")
        if budget.expired:
            break
    entries, i, j = map(np.concatenate, zip(*cells, strict=True))
    entries[unread[j]] = 0
    return sparse.csr_array((entries, (i, j)), shape=(instance.d, instance.d))


def thresholded_weights(
    problem: Problem, count: int, kept_in_row: int, mode: str, tau: float | None, budget: Budget
) -> Floats:
    """The diagonal of the thresholded matrix's part on its `count` leading eigenvectors."""
    soft = checked("mode", mode) == "soft"
    tau = _default_tau(problem, kept_in_row) if tau is None else checked("tau", tau)
    values, U = converged_eigenpairs(problem, _thresholded(problem, tau, soft, budget).dot, count, budget)
    return U**2 @ (np.maximum(values, 0) if values.max() > 0 else np.ones(count))


def covariance_thresholding(
    problem: Problem, *, mode: str = "soft", tau: float | None = None, budget: Budget | None = None
) -> Solution:
    """Threshold every entry at `tau`, and refit A on the k largest entries of the leading eigenvector.

    Soft thresholding is Deshpande and Montanari's, hard is Krauthgamer, Nadler and Vilenchik's. The
    default `tau` keeps about k entries a row. For r > 1, the rows of r eigenvectors go by weighted norm.
    """
    weights = thresholded_weights(problem, problem.r, problem.k, mode, tau, budget or Budget())
    return fit(problem.instance, threshold(problem, weights), problem.r)
