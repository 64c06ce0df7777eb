"""Inputs that are kept, and certificates that are put together by hand."""

import io
import json
import zipfile

import numpy as np
from scipy import sparse

from certpca import Instance
from certpca.certificate import Stated, claim_of
from certpca.certificate.packing import packed
from certpca.core.problem import Problem
from certpca.exact import keeping_input

KINDS = (
    "matrix", "indefinite", "correlation", "dense", "wide", "sparse", "standardized", "sparse standardized",
    "duplicates", "huge means",
)  # fmt: skip


def kept(array, data=False, standardize=False):
    with keeping_input():
        make = Instance.from_data if data else Instance.from_matrix
        return make(array, standardize=standardize)


def draw(kind, rng, d=9, scale=1.0):
    """An instance whose largest entry is about `scale`, and its matrix computed apart from the product."""
    n = 4 if kind == "wide" else d + 5
    X = rng.standard_normal((n, 2)) @ rng.standard_normal((2, d)) + rng.standard_normal((n, d))
    if kind == "duplicates":
        X = X[:, rng.integers(0, 3, d)] * rng.choice([-1, 1], d)
    if "sparse" in kind:
        X *= rng.random(X.shape) < np.linspace(0.2, 1, d)
    if kind in ("correlation", "standardized", "sparse standardized"):
        X[:, 1] = 0 if kind == "correlation" else 1
    standardize = kind == "correlation" or "standardized" in kind
    if kind in ("matrix", "indefinite", "correlation"):
        A = X[:d] + X[:d].T if kind == "indefinite" else X.T @ X
        M = A / abs(A).max() * scale * (1 + 1e-9 * rng.random((d, d)))
        instance, A = kept(M, standardize=standardize), (M + M.T) / 2
    else:
        X = X + 1e12 * (kind == "huge means")
        X = X / abs(X).max() * scale
        instance, A = (
            kept(sparse.csr_array(X) if "sparse" in kind else X, True, standardize),
            np.cov((X - X[0]).T),
        )
    if standardize:
        root = np.sqrt(np.where(A.diagonal() > 0, A.diagonal(), np.inf))
        A = A / root / root[:, None]
    return instance, A


def archive(claim, steps):
    """From the claim, and pairs of a node's number and a step."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as members:
        members.writestr("claim.json", json.dumps(claim))
        members.writestr("steps.bin", b"".join(packed(*step) for step in steps))
    return file.getvalue()


def by_hand(instance, k, r, steps, bound, include=(), exclude=(), **changes):
    """A certificate of this bound, with the first allowed support and a value that is far too low."""
    problem = Problem.of(instance, k, r, include, exclude)
    support = np.concatenate([problem.forced, problem.free])[:k]
    return archive(claim_of(problem, Stated(support, np.eye(k, r), -1e200), float(bound)) | changes, steps)
