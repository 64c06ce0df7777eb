"""A second checker, written from docs/certificate.md alone: dense, in float64, with no rounding allowance.

The checker uses NumPy only. certpca is imported by the test that needs fresh certificates to check.
"""

import hashlib
import json
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from scipy import sparse

FIXTURES = Path(__file__).parents[1] / "fixtures" / "v1"


class Node(NamedTuple):
    forced: set
    free: set
    bound: float
    excess: float


def digest(X, kind, is_sparse):
    parts = [(X + X.T) / 2 if kind == "matrix" else X]
    if is_sparse:
        columns, rows = np.nonzero(X.T)
        parts = [np.searchsorted(columns, np.arange(X.shape[1] + 1)), rows, X[rows, columns]]
    return hashlib.sha256(b"".join((part + 0.0).astype("<f8").tobytes() for part in parts)).hexdigest()


def matrix(X, kind, standardize):
    A = (X + X.T) / 2 if kind == "matrix" else np.cov(X, rowvar=False)
    if not standardize:
        return A
    constant = np.diag(A) == 0 if kind == "matrix" else np.all(abs(X - X[0]) <= 2.0**-50 * abs(X[0]), axis=0)
    scale = 1 / np.sqrt(np.where(constant, np.inf, np.diag(A)))
    return A * np.outer(scale, scale)


def steps(content):
    at = 0
    while at < len(content):
        end = at + 4 + int.from_bytes(content[at : at + 4], "little")
        step, at = json.loads(content[at + 4 : end]), end
        for name, dtype, shape in step.get("arrays", []):
            array = np.frombuffer(content, dtype, int(np.prod(shape)), at)
            step[name] = array.reshape(shape).astype(float)
            at += array.nbytes
        yield step


def scores(A, step, forced, k):
    """c for a node's matrix A, whose first `forced` rows are the forced features."""
    n, m, unit = len(A), k - forced, step["unit"]
    assert unit > 0
    L, M = step["L"] * np.sqrt(unit), step["M"] * np.sqrt(unit)
    Y, apart = L @ L.T, ~np.eye(n, dtype=bool)
    if step["kind"] == "implicit":
        Y += np.outer(step["D"], step["D"]) * (A + step["sigma"] * np.eye(n))
    R = A - Y + M @ M.T
    if step["kind"] == "explicit":
        W = np.zeros((n, n))
        W[np.triu_indices(n, 1)] = step["W"] * unit
        squares = (R + W - W.T) ** 2 * apart
        ranked = -np.sort(-squares[:, forced:], axis=1)
        b2 = squares[:, :forced].sum(axis=1) + [ranked[i, : m - (i >= forced)].sum() for i in range(n)]
    else:
        tau, w, x = step["tau"][:, None] * unit, step["w"][:, None], 2 * abs(R)
        assert tau.min() >= 0
        assert w.min() > 0
        B = np.where(apart & (x > tau + tau.T), np.clip(x * w / (w + w.T), tau, x - tau.T), tau)
        b2 = (k - 1) * tau[:, 0] ** 2 + (B**2 - tau**2).sum(axis=1)
    u = np.diag(R) - step["t"]
    return np.diag(Y) + (u + np.sqrt(u**2 + b2)) / 2


def twin_loss(A, i, j, features):
    others = sorted(features - {i, j})
    return abs(A[i, i] - A[j, j]) + min(np.linalg.norm(A[j, others] - s * A[i, others]) for s in (1, -1))


def node_of(k, forced, free, bound, excess):
    assert len(forced) <= k <= len(forced | free)
    if len(forced) == k:
        return Node(forced, set(), bound, excess)
    return (
        Node(forced | free, set(), bound, excess)
        if len(forced | free) == k
        else Node(forced, free, bound, excess)
    )


def bounded(A, k, r, node, step):
    """The node after a `bound` step, and the bounds of what the step discards."""
    drop, keep, free = set(step["drop"]), set(step["keep"]), sorted(node.free)
    assert drop | keep <= node.free
    assert not drop & keep
    order, f = sorted(node.forced) + free, len(node.forced)
    c = scores(A[np.ix_(order, order)], step, f, k)
    ranked, score, m = np.sort(c[f:])[::-1], dict(zip(order, c, strict=True)), k - f
    U = r * step["t"] + c[:f].sum() + ranked[:m].sum() + node.excess
    bound = min(node.bound, U)
    gone = [U - max(ranked[m - 1] - score[i], 0) for i in drop] + [
        U - max(score[i] - ranked[m], 0) for i in keep
    ]
    return node_of(k, node.forced | keep, node.free - drop - keep, bound, node.excess), np.minimum(
        gone, bound
    )


def upper_bound(A, claim, content):
    k, r, forced = claim["k"], claim["r"], set(claim["include"])
    allowed = sorted(set(range(len(A))) - set(claim["exclude"]))
    lowest = np.linalg.eigvalsh(A[np.ix_(allowed, allowed)])[0]
    a = abs(A).max(axis=1) if claim["input"]["kind"] == "matrix" else np.diag(A)
    free = set(allowed) - forced
    first = a[list(forced)].sum() + np.sort(a[list(free)])[::-1][: k - len(forced)].sum()
    nodes, used, discarded = {0: node_of(k, forced, free, np.sqrt(r) * first, 0.0)}, 1, []
    for step in steps(content):
        node = nodes.pop(step["node"])
        if step["step"] == "close":
            discarded.append(node.bound)
        elif step["step"] == "bound":
            if step["kind"] == "implicit" and step["D"].any():
                assert lowest + step["sigma"] >= -1e-9 * a.max()
            nodes[step["node"]], gone = bounded(A, k, r, node, step)
            discarded.extend(gone)
        else:
            i, twins = step["feature"], set(step["twins"])
            assert i in node.free
            assert twins <= node.free - {i}
            loss = max((twin_loss(A, i, j, node.forced | node.free) for j in twins), default=0.0)
            children = [(node.forced | {i}, node.free - {i}, node.bound, node.excess + loss)]
            if len(node.forced | node.free) - len(twins) - 1 >= k:
                children.append((node.forced, node.free - {i} - twins, node.bound, node.excess))
            for child in children:
                nodes[used], used = node_of(k, *child), used + 1
    return max([node.bound for node in nodes.values()] + discarded)


def check(X, path, is_sparse=False):
    with zipfile.ZipFile(path) as archive:
        claim, content = json.loads(archive.read("claim.json")), archive.read("steps.bin")
    given, S, V = claim["input"], claim["support"], np.array(claim["loadings"])
    assert given["shape"] == list(X.shape)
    assert given["sha256"] == digest(X, given["kind"], is_sparse)
    A = matrix(X, given["kind"], given["standardize"])
    assert len(set(S)) == claim["k"]
    assert set(claim["include"]) <= set(S) <= set(range(len(A))) - set(claim["exclude"])
    assert abs(V.T @ V - np.eye(claim["r"])).max() <= 1e-9
    assert np.trace(V.T @ A[np.ix_(S, S)] @ V) == pytest.approx(claim["value"], rel=1e-9)
    assert upper_bound(A, claim, content) == pytest.approx(claim["upper_bound"], rel=1e-9)


def test_the_stored_certificate_follows_the_page():
    with np.load(FIXTURES / "certified.npz") as arrays:
        check(arrays["A"], FIXTURES / "certified.cert")


@pytest.mark.parametrize("gap", [0.3, 1e-4])  # a wide gap leaves the bound to the first, implicit, steps
@pytest.mark.parametrize("forcing", [{}, {"include": [9], "exclude": [0, 4]}], ids=["free", "forced"])
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("kind", ["matrix", "dense", "sparse"])
def test_fresh_certificates_follow_the_page(tmp_path, kind, standardize, forcing, gap):
    import certpca

    rng = np.random.default_rng(1)
    X = (rng.normal(size=(30, 16)) + rng.normal(size=(30, 1))) * (rng.random((30, 16)) < 0.4)
    X[:, 3], X[:, 7] = -X[:, 2], 0.0
    if kind == "matrix":
        X = X.T @ X
        instance = certpca.Instance.from_matrix(X, standardize=standardize)
    else:
        instance = certpca.Instance.from_data(
            sparse.csr_array(X) if kind == "sparse" else X, standardize=standardize
        )
    certpca.solve(instance, 5, 2, gap=gap, threads=1, certificate=tmp_path / "fresh.cert", **forcing)
    check(X, tmp_path / "fresh.cert", is_sparse=kind == "sparse")
