"""Small awkward problems, each with its matrix."""

import numpy as np
from scipy import sparse

from certpca.instance import Instance, Problem

KINDS = ("covariance", "low rank", "indefinite", "negative", "ties", "zero", "no diagonal", "data", "sparse")


def instance_of(kind, d, rng):
    scale = 10.0 ** rng.integers(-12, 13)
    G = rng.standard_normal((d, 2 if kind == "low rank" else d + 1))
    if kind in ("data", "sparse"):
        X = G.T * (rng.random(G.T.shape) < 0.4) * np.sqrt(scale)
        return Instance.from_data(X if kind == "data" else sparse.csr_array(X)), np.atleast_2d(np.cov(X.T))
    if kind == "ties":
        G = np.sign(G[:, :2])
    W = G[:, :1] * G[:, -1] + rng.standard_normal((d, d))
    others = {
        "indefinite": W + W.T,
        "negative": -G @ G.T,
        "zero": np.zeros((d, d)),
        "no diagonal": np.triu(W > 0.5, 1) + np.triu(W > 0.5, 1).T,
    }
    A = scale * others.get(kind, G @ G.T)
    return Instance.from_matrix(A), A


def small_problems(count, seed=0, largest=11):
    rng = np.random.default_rng(seed)
    for number in range(count):
        d = int(rng.integers(1, largest + 1))
        instance, A = instance_of(KINDS[number % len(KINDS)], d, rng)
        k = int(rng.integers(1, d + 1))
        order, constrained = rng.permutation(d).tolist(), rng.random() < 0.4
        include = order[: rng.integers(k + 1)] if constrained else []
        exclude = order[k:][: rng.integers(d - k + 1)] if constrained else []
        yield Problem.of(instance, k, int(rng.integers(1, min(k, 4) + 1)), include, exclude), A


def tolerance(A):
    return 1e-9 * np.abs(A).max()


def assert_feasible(problem, A, solution):
    support, V = solution.support.tolist(), solution.loadings
    assert support == sorted(set(support))
    assert len(support) == problem.k
    assert set(problem.include) <= set(support)
    assert not set(problem.exclude) & set(support)
    np.testing.assert_allclose(V.T @ V, np.eye(problem.r), atol=1e-10)
    variances = np.diag(V.T @ A[np.ix_(support, support)] @ V)
    np.testing.assert_allclose(solution.explained_variance, variances, rtol=0, atol=tolerance(A))
    assert np.all(np.diff(solution.explained_variance) <= 0)
