"""Multipliers that need no iteration."""

import math

import numpy as np

from certpca.arrays import Floats
from certpca.certificate import Evaluation, Explicit, Node
from certpca.instance import Problem
from certpca.run import Run
from certpca.search.settings import BRANCHING

_CHOLESKY_SPEED = 2e10  # operations a second that a plain machine reaches


def spectral(problem: Problem, node: Node) -> Explicit:
    """Y = (A - tI)+ and Z = (tI - A)+ at the r-th eigenvalue t: below dense PCA, and exact on k features."""
    values, vectors = np.linalg.eigh(problem.instance.block(node.features, node.features))
    t, r = float(values[-problem.r]), problem.r
    unit = float(np.abs(values).max()) or 1.0
    vectors *= np.sqrt(np.abs(values - t) / unit)
    return Explicit(t, unit, vectors[:, -r:], vectors[:, :-r], np.zeros(math.comb(node.size, 2), np.float32))


def diagonal_shift(run: Run) -> float | None:
    """A small sigma proved to make A + sigma I semidefinite, for the diagonal bound; None if not worth it."""
    proof, problem, root = run.proof, run.problem, run.proof.root
    if problem.instance.semidefinite:
        return 0.0
    # The bound pays (k - r) sigma, so at r = k a sigma that needs no test serves, at some cost in rounding.
    ample = 3 * float(problem.instance.magnitude[problem.allowed].sum()) if problem.r == problem.k else None
    if len(problem.allowed) > BRANCHING.cheap_shift:
        variances = problem.instance.diagonal[root.features].clip(0)
        hoped = Evaluation.of(variances, len(root.forced), problem.k, problem.r, 0.0)
        slow = len(problem.allowed) ** 3 / 3 > _CHOLESKY_SPEED * 0.2 * run.budget.remaining
        if slow or not len(root.free) or np.mean(hoped.if_in <= run.cutoff) < 0.5:
            return ample
    least, scale = proof.shift_room(), abs(run.value) / problem.k
    # The larger shifts serve a semidefinite matrix that was saved in float32, or with few digits.
    return next(filter(proof.prove_shift, (least, least + 1e-5 * scale, least + 1e-2 * scale)), ample)


def leading_factor(A: Floats, rank: int) -> Floats:
    """Rows F, largest first, with F'F near the part of A on its `rank` leading positive eigenvalues."""
    basis = np.random.default_rng(0).standard_normal((len(A), min(len(A), rank + 4)), dtype=np.float32)
    for _ in range(2):
        basis = np.linalg.qr(A @ basis)[0]
    values, vectors = np.linalg.eigh(basis.T @ A @ basis)
    return np.ascontiguousarray((basis @ vectors * np.sqrt(values.clip(0))).T[::-1][:rank])
