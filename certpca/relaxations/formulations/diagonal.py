"""Baseline-1: the k largest diagonal entries, plus (k - r) sigma where only A + sigma I is semidefinite."""

from __future__ import annotations

import numpy as np

from certpca.arrays import Floats
from certpca.budget import Expired
from certpca.certificate import Implicit, Proof
from certpca.certificate.semidefinite import rounding_shift
from certpca.relaxations.formulations.base import best_sum
from certpca.result import Bound

_DIRECT_ORDER = 1000  # up to here, all the eigenvalues take under a second


def diagonal_bound(proof: Proof) -> Bound:
    problem, root = proof.problem, proof.root
    try:
        sigma = _shift(proof)
        proof.tighten(root, Implicit.diagonal(root.size, sigma))
    except Expired:
        return Bound(proof.upper_bound, "verified", timed_out=True)
    own = best_sum(problem.instance.diagonal[root.features], len(root.forced), problem.k)
    return Bound(max(float(own) + (problem.k - problem.r) * sigma, proof.upper_bound), "verified")


def _shift(proof: Proof) -> float:
    """Nearly the least sigma for which A + sigma I can be proved semidefinite."""
    instance, features = proof.problem.instance, proof.root.features
    if instance.semidefinite:
        return 0.0
    room = 2 * proof.margin * rounding_shift(instance, features)
    if proof.prove_shift(room):
        return room
    sigma = max(0.0, -_least_eigenvalue(proof))
    room = 2 * proof.margin * rounding_shift(instance, features, sigma)
    while not proof.prove_shift(sigma + room):
        room = max(10 * room, 1e-3 * sigma)
    return sigma + room


def _least_eigenvalue(proof: Proof) -> float:
    instance, features = proof.problem.instance, proof.root.features
    n = len(features)
    if n <= _DIRECT_ORDER:
        return float(np.linalg.eigvalsh(instance.block(features, features))[0])
    from scipy.sparse.linalg import LinearOperator, eigsh

    scale = instance.magnitude.max()

    def product(x: Floats) -> Floats:
        """With A scaled and moved away from 0, where a relative tolerance would never be met."""
        proof.budget.check()
        full = np.zeros((instance.d, 1))
        full[features, 0] = x
        return instance.matmul(full)[features, 0] / scale - x

    start = np.random.default_rng(0).standard_normal(n)
    values, _ = eigsh(LinearOperator((n, n), product, dtype=float), 1, which="SA", v0=start, tol=1e-6)
    return float(scale * (values[0] + 1) - 1e-6 * scale * abs(values[0]))
