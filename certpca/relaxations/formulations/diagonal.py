"""Baseline-1: the k largest diagonal entries, plus (k - r) sigma where only A + sigma I is semidefinite."""

from __future__ import annotations

from certpca.budget import Expired
from certpca.certificate import Implicit, Proof
from certpca.instance.spectrum import converged_eigenpairs
from certpca.relaxations.formulations.base import best_sum
from certpca.result import Bound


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
    if proof.problem.instance.semidefinite:
        return 0.0
    room = proof.shift_room()
    if proof.prove_shift(room):
        return room
    sigma = max(0.0, -_least_eigenvalue(proof))
    room = proof.shift_room(sigma)
    while not proof.prove_shift(sigma + room):
        room = max(10 * room, 1e-3 * sigma)
    return sigma + room


def _least_eigenvalue(proof: Proof) -> float:
    """From the leading one of I - A / scale, which is away from 0, where no relative tolerance is met."""
    instance = proof.problem.instance
    scale = instance.magnitude[proof.problem.allowed].max()
    values, _ = converged_eigenpairs(proof.problem, lambda V: V - instance.matmul(V) / scale, 1, proof.budget)
    return float(scale * (1 - values[0]))
