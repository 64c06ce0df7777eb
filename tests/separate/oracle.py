"""The best solution that SciPy's SLSQP finds on every choice of supports. It uses nothing of the product."""

from itertools import combinations, product

import numpy as np
from scipy.optimize import minimize


def on_supports(A, supports, rng, starts=2):
    """The best Tr(V'AV) found with column t on `supports[t]`, and orthonormal to 1e-10."""
    d, r, scale = len(A), len(supports), np.abs(A).max() or 1.0
    mask = np.array([np.isin(np.arange(d), support) for support in supports])
    pairs = [(s, t) for t in range(r) for s in range(t + 1) if (mask[s] & mask[t]).any()]
    if len(pairs) == r:
        return sum(np.linalg.eigvalsh(A[np.ix_(S, S)])[-1] for S in supports)
    (first, second), B = np.transpose(pairs), (A - np.trace(A) / d * np.eye(d))
    B /= np.abs(B).max() or scale

    def rows(x):
        U = np.zeros((r, d))
        U[mask] = x
        return U

    def errors(x):
        return (rows(x) @ rows(x).T - np.eye(r))[first, second]

    def slopes(x):
        J, each = np.zeros((len(pairs), r, d)), np.arange(len(pairs))
        J[each, first] += rows(x)[second]
        J[each, second] += rows(x)[first]
        return J[:, mask]

    best = -np.inf
    for _ in range(starts if len(pairs) <= mask.sum() else 0):
        x = minimize(
            lambda x: (-np.sum(rows(x) @ B * rows(x)), -2 * (rows(x) @ B)[mask]),
            rng.standard_normal(mask.sum()),
            jac=True,
            method="SLSQP",
            constraints={"type": "eq", "fun": errors, "jac": slopes},
            options={"ftol": 1e-13, "maxiter": 60},
        ).x
        if np.abs(errors(x)).max() <= 1e-10:
            best = max(best, np.sum(rows(x) @ A * rows(x)))
    return best


def best_found(A, nonzeros, include=(), exclude=(), fits=lambda supports: True):
    """A lower bound on the optimum over the supports that `fits` accepts, and nearly always the optimum."""
    rng, allowed = np.random.default_rng(0), [i for i in range(len(A)) if i not in exclude]
    distinct = {
        tuple(sorted(supports))
        for supports in product(*(combinations(allowed, count) for count in nonzeros))
        if set(include) <= set().union(*supports) and fits(supports)
    }
    # Without orthogonality each component is an eigenvector, which bounds what the optimiser can find.
    ceilings = {own: sum(np.linalg.eigvalsh(A[np.ix_(S, S)])[-1] for S in own) for own in distinct}
    best = -np.inf
    for supports in sorted(distinct, key=lambda own: (-ceilings[own], own)):
        if ceilings[supports] <= best:
            break
        best = max(best, on_supports(A, supports, rng))
    return best
