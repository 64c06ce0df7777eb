"""Orthonormal loadings on given supports."""

import numpy as np

from certpca.arrays import Floats
from certpca.separate.kernels.sparse_vectors import Penalty, Rules, Vectors, settle
from certpca.separate.settings import Solutions


def refit(A: Floats, V: Floats, settings: Solutions) -> Floats | None:
    """The best orthonormal columns found that are zero wherever V is. None if none were found."""
    A, r = np.ascontiguousarray(A / (np.abs(A).max() or 1.0)), V.shape[1]
    rules = Rules(np.count_nonzero(V, axis=0).astype(np.int64), np.zeros((r, len(A)), np.int8))
    supports = np.argsort(V.T == 0, axis=1, kind="stable")[:, : rules.counts.max()].astype(
        np.int64, order="C"
    )
    own, rng = np.take_along_axis(V.T, supports, axis=1), np.random.default_rng(0)
    last = settings.last_weight * max(
        float((np.linalg.norm(A @ V, axis=0) / np.linalg.norm(V, axis=0)).max()), 1.0
    )
    sweeps = settings.within_patience(rules.counts.tolist(), settings.polish)
    best, most = None, -np.inf
    for turn, first in enumerate(last * np.geomspace(1, settings.weights[0], settings.refits)):
        loadings = np.ascontiguousarray(own * (rng.normal(1, 1, own.shape) if turn % 2 else 1))
        loadings /= np.linalg.norm(loadings, axis=1, keepdims=True)
        vectors = Vectors(supports, loadings, np.arange(r))
        if (value := settle(A, rules, vectors, np.zeros((r, r)), Penalty(first, last, sweeps, 0))) > most:
            best, most = np.zeros((r, len(A))), value
            np.put_along_axis(best, supports, loadings, axis=1)
    return None if best is None else best.T
