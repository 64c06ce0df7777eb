"""Small seeded instances of the kinds that break bounds."""

import numpy as np
from scipy import sparse

from certpca import Instance

KINDS = (
    "covariance", "low rank", "indefinite", "negative", "duplicates", "near duplicates", "ties", "diagonal",
    "spread", "shifted", "data", "standardized", "sparse",
)  # fmt: skip


def draw(kind, d, rng, scale=1.0):
    """An instance, and its matrix computed apart from the product."""
    n = {"low rank": 3}.get(kind, d + 3)
    X = rng.standard_normal((n, 3)) @ rng.standard_normal((3, d)) + rng.standard_normal((n, d))
    if "duplicates" in kind:
        X = X[:, rng.integers(0, max(2, d // 3), d)] * rng.choice([-1, 1], d)
        X += (kind == "near duplicates") * 1e-7 * rng.standard_normal(X.shape)
    if kind == "spread":
        X *= 10.0 ** rng.uniform(-3, 3, d)
    if kind == "sparse":
        X *= rng.random(X.shape) < rng.uniform(0.1, 0.9, d)
    if kind in ("data", "standardized", "sparse"):
        X *= np.sqrt(scale)
        A = np.corrcoef(X.T) if kind == "standardized" else np.cov(X.T)
        return Instance.from_data(sparse.csr_array(X) if kind == "sparse" else X, kind == "standardized"), A
    A = X.T @ X
    if kind == "indefinite":
        A = rng.standard_normal((d, d))
    elif kind == "negative":
        A = -A
    elif kind == "ties":
        A = np.triu(rng.integers(-1, 2, (d, d)), 1) + np.eye(d)
    elif kind == "diagonal":
        A = np.diag(rng.integers(0, 3, d) * 1.0)
    elif kind == "shifted":
        A += 1e4 * np.eye(d)
    A = scale * (A + A.T)
    return Instance.from_matrix(A), A


def random_case(seed, largest=12):
    """(instance, A, k, r, include, exclude), cycling through the kinds, at scales of 1e-12 to 1e12."""
    rng = np.random.default_rng(seed)
    d = int(rng.integers(2, largest + 1))
    instance, A = draw(KINDS[seed % len(KINDS)], d, rng, 10.0 ** rng.choice([-12, -5, 0, 0, 7, 12]))
    k = int(rng.integers(1, d + 1))
    r = int(rng.integers(1, min(k, 4) + 1))
    order, forced = rng.permutation(d).tolist(), rng.random() < 0.3
    include = order[: rng.integers(0, k + 1)] if forced else []
    exclude = order[k:][: rng.integers(0, d - k + 1)] if forced else []
    return instance, A, k, r, include, exclude
