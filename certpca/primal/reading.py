"""Reading A through a few of its columns, and choosing features within a problem's constraints."""

import numpy as np

from certpca.arrays import Floats, Indices, largest
from certpca.instance import Instance, Problem

CHUNK = 2**21  # entries of A to hold at a time: 16 MB, and a few hundredths of a second to compute


def product(instance: Instance, support: Indices, V: Floats) -> Floats:
    """A[:, support] @ V."""
    step = max(1, CHUNK // instance.d)
    total = instance.columns(support[:step]) @ V[:step]
    for top in range(step, len(support), step):
        total += instance.columns(support[top : top + step]) @ V[top : top + step]
    return total


def threshold(problem: Problem, scores: Floats, count: int | None = None) -> Indices:
    """The included features and the free ones of largest score, sorted: k in all, or `count`."""
    count = problem.k if count is None else count
    if not problem.include and not problem.exclude:
        return np.sort(largest(scores, count))
    chosen = problem.free[largest(scores[problem.free], count - len(problem.forced))]
    return np.sort(np.concatenate([problem.forced, chosen]))
