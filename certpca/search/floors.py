"""Textbook bounds, which need no iteration. No bound of the search ends above them."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from certpca.arrays import Floats, Indices, largest
from certpca.core.matrix.base import Covariance
from certpca.core.node import Evaluation
from certpca.core.semidefinite import can_factor
from certpca.core.steps import Implicit, Spectral
from certpca.core.steps.leader import strips
from certpca.core.steps.spectral import gram_of_samples
from certpca.errors import Rejected
from certpca.instance.spectrum import leading_eigenpairs
from certpca.multipliers import diagonal
from certpca.search.case import Case


def try_floors(case: Case, pca: float | None) -> float | None:
    """Those that are cheap or promising at the root. `pca` is about the value of ordinary PCA.

    Returns it, unless its bound was tried.
    """
    settings = case.settings.floors
    if case.node.size <= settings.small or (pca is not None and pca <= case.cutoff + case.best.slack):
        try_spectral(case)
        pca = None
    if case.undecided and (sigma := _shift(case)) is not None:
        case.tighten(diagonal(case.node.size, sigma))
    if case.undecided and pca is not None and pca - case.cutoff < settings.promising * case.room:
        try_spectral(case)
        pca = None
    return pca


def try_largest_pairs(case: Case) -> None:
    """Y = Z = 0, with each row's (k - 1)-th largest entry as its threshold. It takes two passes over A.

    That pays where correlations are weak, which the rows of the best support show.
    """
    instance, k, features = case.problem.instance, case.problem.k, case.node.features

    def largest_entries(rows: Indices) -> Floats:
        """For each row, the least of its k - 1 largest |A_ij|, and the sum of their squares."""
        case.budget.check()
        sizes = np.abs(instance.block(rows, features)) * (rows[:, None] != features)
        best = np.partition(sizes, 1 - k, axis=1)[:, 1 - k :]
        return np.array([best[:, 0], np.square(best).sum(axis=1)])

    def best_t(rows: Indices, b2: Floats) -> tuple[float, float]:
        """With its bound, if all of k features were like the mean of these."""
        variance, b, p = instance.diagonal[rows].mean(), np.sqrt(b2).mean(), case.problem.r / k
        return variance + b * (0.5 - p) / np.sqrt(p * (1 - p)), k * (p * variance + b * np.sqrt(p * (1 - p)))

    some = case.best.solution.support[: case.settings.floors.glance]
    if case.problem.r < k and best_t(some, largest_entries(some)[1])[1] - case.cutoff < case.room / 2:
        tau, b2 = np.hstack(list(case.budget.map(largest_entries, strips(features, len(features)))))
        top, unit, none = largest(b2, k), float(tau.max()) or 1.0, np.empty((len(tau), 0), np.float32)
        t, ones = float(best_t(features[top], b2[top])[0]), np.ones(len(tau), np.float32)
        case.tighten(Implicit(t, unit, none, none, 0.0, 0 * ones, (tau / unit).astype(np.float32), ones))


def _affordable(case: Case, operations: float) -> bool:
    settings = case.settings.floors
    return operations <= settings.speed * max(settings.share * case.budget.remaining, 0.01)


def try_spectral(case: Case) -> None:
    """Y = (A - tI)+ at an eigenvalue t: at most ordinary PCA's value, and exact on k features."""
    problem, node, settings = case.problem, case.node, case.settings.floors
    instance, r, samples = problem.instance, problem.r, problem.instance.matrix.shape[0]
    wide = isinstance(instance.matrix, Covariance) and r < samples < min(node.size / 2, settings.samples)
    if node.size <= max(settings.whole, problem.k) and not (wide and node.size > settings.small > problem.k):
        wide, (values, vectors) = False, np.linalg.eigh(instance.block(node.features, node.features))
    elif wide and _affordable(case, samples**2 * (node.size + 10 * samples)):
        values, vectors = np.linalg.eigh(gram_of_samples(case.judge, node.features))
    elif can_factor(problem, node.size) and _affordable(case, node.size**3 / 3):
        found = leading_eigenpairs(instance, node.features, r + 1, case.budget)
        wide, values, vectors = False, found[0][::-1], found[1][:, ::-1]
    else:
        return
    ranks = [r - 1] if wide or not len(node.free) else range(r - 1, min(len(values), r + settings.deeper))
    steps = [_above(values, vectors, rank, wide) for rank in ranks]
    step = min(steps, key=lambda step: _hoped(case, step)) if len(steps) > 1 else steps[0]
    rounding = step.rounding(case.judge, node)
    for slack in settings.slacks:  # more than rounding, where the eigenvectors are rough
        with suppress(Rejected):
            case.tighten(replace(step, t=step.t + 2 * rounding + slack * step.unit))
            return


def _above(values: Floats, vectors: Floats, rank: int, samples: bool) -> Spectral:
    """With the last `rank` eigenpairs in L, and t at the eigenvalue before them."""
    first, unit = len(values) - rank, float(np.abs(values).max()) or 1.0
    t = max(values[first - 1], 0.0) if samples else values[first - 1]
    return Spectral(
        float(t), unit, vectors[:, first:] * np.sqrt((values[first:] - t).clip(0) / unit), samples
    )


def _hoped(case: Case, step: Spectral) -> float:
    return Evaluation.of(case.problem, case.node, step.unit * (step.L**2).sum(axis=1), step.t).bound


def _shift(case: Case) -> float | None:
    """A small sigma proved to make A + sigma I semidefinite, for the diagonal bound; None if not worth it."""
    problem, node, shifts, best = case.problem, case.node, case.judge.shifts, case.best
    instance, k, r, order = problem.instance, problem.k, problem.r, len(problem.allowed)
    hoped = Evaluation.of(problem, node, instance.diagonal[node.features].clip(0), 0.0)
    can_test = _affordable(case, order**3 / 3)
    # The bound pays (k - r) sigma. A negative sigma closes the node if the other eigenvalues are all alike.
    closing = (best.value + best.slack / 2 - hoped.bound) / max(k - r, 1)
    if can_test and closing < 0 and _least_eigenvalue(case) > -closing and shifts.prove(closing, case.budget):
        return closing
    if isinstance(instance.matrix, Covariance):
        return 0.0
    # At r = k a sigma that needs no test serves, at some cost in rounding.
    ample = 3 * float(instance.magnitude[problem.allowed].sum()) if r == k else None
    if order > case.settings.floors.cheap_shift and not (
        can_test and np.mean(hoped.if_in <= best.cutoff) >= 0.5
    ):
        return ample
    # The larger shifts serve a semidefinite matrix that was saved in float32, or with few digits.
    sigmas = (2 * shifts.rounding() + slack * abs(best.value) / k for slack in (0, 1e-5, 1e-2))
    return next((sigma for sigma in sigmas if shifts.prove(sigma, case.budget)), ample)


def _least_eigenvalue(case: Case) -> float:
    """On part of the best support, and so at least that of A."""
    part = case.best.solution.support[: case.settings.floors.glance]
    return float(np.linalg.eigvalsh(case.problem.instance.block(part, part))[0])
