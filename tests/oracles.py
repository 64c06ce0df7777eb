"""Answers found without the product."""

from itertools import combinations

import numpy as np


def support_values(A, k, r, include=(), exclude=()):
    """Every allowed support, and the sum of the r largest eigenvalues of A on each."""
    free = [i for i in range(len(A)) if i not in include and i not in exclude]
    supports = np.array([sorted((*include, *rest)) for rest in combinations(free, k - len(include))])
    blocks = A[supports[:, :, None], supports[:, None, :]]
    return supports, np.linalg.eigvalsh(blocks)[:, -r:].sum(axis=1)


def brute_force(A, k, r, include=(), exclude=()):
    """The optimum."""
    return float(support_values(A, k, r, include, exclude)[1].max())
