"""Column thresholding, the truncated power method that it starts, and diagonal thresholding.

The algorithms are numbered as in "Column Thresholding: Bridging the Computational-Statistical Gap in the
Sparse Spiked Wigner Model". They read the diagonal and a few columns of A, never all of it.
"""

from dataclasses import replace

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.budget import Budget
from certpca.errors import InputError
from certpca.instance import Problem
from certpca.primal.options import checked
from certpca.primal.reading import product, threshold
from certpca.primal.scores import power_scores
from certpca.primal.solution import Solution, fit, in_span, with_stable_signs

_ROUNDING = 1e-12  # a relative size below this is taken for zero
_SETTLED = 1e-6  # a step that turns the loadings by less changes the value by about its square


def diagonal_thresholding(problem: Problem) -> Solution:
    """Johnstone and Lu: the leading eigenvectors on the k largest diagonal entries."""
    return fit(problem.instance, threshold(problem, problem.instance.diagonal), problem.r)


def _pivot_column(problem: Problem, diagonal: Floats) -> tuple[int, Floats]:
    """The feature with the largest of these diagonal entries that is not excluded, and its column."""
    if problem.exclude:
        diagonal = diagonal.copy()
        diagonal[list(problem.exclude)] = -np.inf
    pivot = int(diagonal.argmax())
    return pivot, problem.instance.columns(np.array([pivot]))[:, 0]


def column_thresholding(problem: Problem) -> Solution:
    """Algorithm 1: the leading eigenvector on the k largest entries of the largest diagonal's column.

    For r > 1, the column becomes the first r of a pivoted Cholesky factor C, and rows go by their norm.
    """
    diagonal = problem.instance.diagonal
    pivot, column = _pivot_column(problem, diagonal)
    scores = np.abs(column)
    least = _ROUNDING * scores.max()
    if problem.r > 1 and column[pivot] > least:
        C = np.zeros((problem.r, len(column)))
        scores = np.zeros(len(column))
        for l in range(problem.r):
            if l > 0:
                pivot, column = _pivot_column(problem, diagonal - scores)
                column = column - C[:l, pivot] @ C[:l]
            if column[pivot] <= least:
                break
            C[l] = column / np.sqrt(column[pivot])
            scores += C[l] ** 2
    return fit(problem.instance, threshold(problem, scores), problem.r)


def check_one_component(r: int) -> None:
    if r > 1:
        raise InputError(
            f"column-thresholding-normalized finds one component, not r = {r}: its loadings are a single "
            "column. Use column-thresholding."
        )


def column_thresholding_normalized(problem: Problem) -> Solution:
    """Algorithm 2: the support of Algorithm 1, with the normalised column itself as the loadings."""
    check_one_component(problem.r)
    column = _pivot_column(problem, problem.instance.diagonal)[1]
    support = threshold(problem, np.abs(column))
    u = column[support, None]
    size = np.abs(u).max()
    u = u / size if size > 0 else np.ones_like(u)
    u /= np.linalg.norm(u)
    return Solution(support, with_stable_signs(u), (u.T @ problem.instance.block(support, support) @ u)[0])


def tpm(
    problem: Problem, *, s: int | None = None, steps: int = 1000, budget: Budget | None = None
) -> Solution:
    """Algorithm 3: from column thresholding on `s` features, repeat u <- normalise(k largest of A u).

    On an indefinite A the value may dip on the way to the spike, or the vector may settle on a negative
    eigenvalue. So the best iterate is kept, and polished unless the steps ran out while it was still rising.
    For r > 1, the rows of AV are ranked by `power_scores` and the kept ones are made orthonormal.
    """
    s, steps = problem.k if s is None else checked("s", s), checked("steps", steps)
    low, high = max(problem.r, len(problem.include)), problem.instance.d - len(problem.exclude)
    if not low <= s <= high:
        raise InputError(f"The option s = {s} is out of range: use {low} to {high}.")
    budget = budget or Budget()
    previous = current = best = column_thresholding(replace(problem, k=s))
    for _ in range(steps):
        feasible = len(best.support) == problem.k
        if feasible and budget.expired:
            break
        trial = _power_step(problem, current, 0.0)
        if not feasible or trial.value >= best.value:
            best = trial
        settled = _coincide(trial, current)
        if settled and _coincide(trial, best) and best.explained_variance[-1] >= 0:
            return best  # a shift would not move it
        # Between a positive and a negative eigenvalue, the vector may settle into a cycle of two.
        if settled or _coincide(trial, previous):
            return _polished(problem, best, steps, budget)
        previous, current = current, trial
    return best if best is current else _polished(problem, best, steps, budget)


def _coincide(one: Solution, other: Solution) -> bool:
    """Whether the two have the same support, and loadings with the same span."""
    U, V = one.loadings, other.loadings
    return np.array_equal(one.support, other.support) and bool(np.linalg.norm(U - V @ (V.T @ U)) <= _SETTLED)


def _polished(problem: Problem, current: Solution, steps: int, budget: Budget) -> Solution:
    """Steps that raise the value. If one would lower it, A is shifted to be semidefinite on both supports."""
    shift = 0.0
    for _ in range(steps):
        if budget.expired:
            break
        shift = max(shift, -2 * current.explained_variance[-1])
        trial = _power_step(problem, current, shift)
        rise, rounding = trial.value - current.value, _ROUNDING * np.abs(current.explained_variance).sum()
        if rise > rounding:
            current = trial
        elif rise < -rounding and (needed := _least_shift(problem, current.support, trial.support)) > shift:
            shift = needed
        else:
            break
    return current


def _power_step(problem: Problem, current: Solution, shift: float) -> Solution:
    Z = product(problem.instance, current.support, current.loadings)
    Z[current.support] += shift * current.loadings
    support = threshold(problem, power_scores(np.abs(current.explained_variance + shift), Z.T))
    return in_span(problem.instance, support, Z[support])


def _least_shift(problem: Problem, one: Indices, other: Indices) -> float:
    both = np.union1d(one, other)
    return -float(np.linalg.eigvalsh(problem.instance.block(both, both))[0])
