"""The inequality f(S) <= r t + sum over i in S of c_i, evaluated with an allowance for every rounding.

    c_i = Y_ii + phi(R_ii - t, b_i),    R = A - Y + Z,    phi(u, b) = (u + sqrt(u^2 + b^2)) / 2,

where b_i^2 is at least the sum of B_ij^2 over the rest of S, and B_ij + B_ji >= |R_ij + R_ji|.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.budget import Budget
from certpca.certificate.multipliers import Explicit, Implicit, Multipliers, Rejected, above_diagonal, check
from certpca.instance import Instance, Problem
from certpca.instance.rounding import TINY, gamma

_TILE = 320  # three tiles of this order stay in cache


def scores(
    problem: Problem, forced: Indices, free: Indices, multipliers: Multipliers, budget: Budget, margin: float
) -> Floats:
    """Each c_i, rounded up, for forced then free features, valid for every support of the node.

    `margin` >= 1 multiplies the allowance. If D is used, the caller has proved A + sigma I semidefinite.
    """
    instance, k, r = problem.instance, problem.k, problem.r
    features = np.concatenate([forced, free])
    check(multipliers, len(features))
    t, L, M = float(multipliers.t), multipliers.L, multipliers.M
    L_squares, M_squares = (np.einsum("ij,ij->i", x, x, dtype=np.float64) * multipliers.unit for x in (L, M))
    diagonal, magnitude = instance.diagonal[features], instance.magnitude[features]
    with np.errstate(over="ignore", invalid="ignore"):
        if isinstance(multipliers, Explicit):
            sigma, Y_diagonal = 0.0, L_squares
            b2 = _explicit_rows(instance, features, len(forced), k, multipliers)
        else:
            sigma = multipliers.sigma
            Y_diagonal = L_squares + multipliers.D.astype(np.float64) ** 2 * (diagonal + sigma)
            b2 = _implicit_rows(instance, features, k, multipliers, L_squares + M_squares, budget)
        u = diagonal - Y_diagonal + M_squares - t
        c = Y_diagonal + (u + np.sqrt(u * u + b2)) / 2

        size = magnitude + sigma + L_squares + M_squares
        roundings = gamma(len(features) + L.shape[1] + M.shape[1] + 32)
        allowance = (np.sqrt(r) + 2) * instance.relative_error * magnitude + TINY
        allowance += roundings * ((np.sqrt(r) + 4) * size + np.sqrt(b2) + abs(t))
        c += margin * allowance
    if not np.isfinite(c).all():
        raise Rejected("The multipliers overflow.")
    return np.maximum(c, 0)


def _factors(multipliers: Multipliers, rows: Indices | slice) -> tuple[Floats, Floats]:
    """Rows of L and M in the units of A."""
    root = np.sqrt(np.float64(multipliers.unit))
    return multipliers.L[rows].astype(np.float64) * root, multipliers.M[rows].astype(np.float64) * root


def _explicit_rows(
    instance: Instance, features: Indices, fixed: int, k: int, multipliers: Explicit
) -> Floats:
    """b_i^2: the squares of row i of R + W over the forced columns, and the largest over the free ones."""
    n, m = len(features), k - fixed
    L, M = _factors(multipliers, slice(None))
    W = np.zeros((n, n))
    W[above_diagonal(n)] = multipliers.W
    W *= multipliers.unit
    B = instance.block(features, features) - L @ L.T + M @ M.T
    B += W - W.T
    B *= B
    np.fill_diagonal(B, 0)
    b2 = B[:, :fixed].sum(axis=1)
    if m:
        best = np.partition(B[:, fixed:], n - k, axis=1)[:, n - k :]  # the m-th largest, then those above it
        best[fixed:, 0] = 0  # a free feature takes one of the m places itself
        b2 += best.sum(axis=1)
    return b2


def _implicit_rows(
    instance: Instance, features: Indices, k: int, multipliers: Implicit, squares: Floats, budget: Budget
) -> Floats:
    """b_i^2 = (k - 1) tau_i^2 + sum over j of (B_ij^2 - tau_i^2)+, from one pass over the pairs."""
    n = len(features)
    D, w = multipliers.D.astype(np.float64), multipliers.w.astype(np.float64)
    tau = multipliers.tau.astype(np.float64) * multipliers.unit
    A_root = np.sqrt(instance.magnitude[features])
    factor_root = np.sqrt(squares)
    # Features of like size share a tile, and Cauchy-Schwarz then clears most tiles unseen.
    tiles = np.array_split(np.argsort(-A_root, kind="stable"), -(-n // _TILE))
    D_low, tau_low = (np.array([x[tile].min() for tile in tiles]) for x in (D, tau))
    A_high, factor_high = (np.array([x[tile].max() for tile in tiles]) for x in (A_root, factor_root))

    def add_pairs(excess: Floats, rows: Indices, cols: Indices) -> None:
        (L, M), (L_other, M_other) = _factors(multipliers, rows), _factors(multipliers, cols)
        R = instance.block(features[rows], features[cols])
        if D[rows].any():
            R *= 1 - np.outer(D[rows], D[cols])
        R -= np.hstack([L, M]) @ np.hstack([L_other, -M_other]).T
        np.abs(R, out=R)
        if rows is cols:
            R = np.triu(R, 1)
        over = np.flatnonzero(np.add.outer(tau[rows] / 2, tau[cols] / 2) < R)
        i, j, x = rows[over // len(cols)], cols[over % len(cols)], 2 * R.ravel()[over]
        share = np.clip(x * (w[i] / (w[i] + w[j])), tau[i], x - tau[j])
        for owner, B in (i, share), (j, x - share):
            np.add.at(excess, owner, np.maximum(B - tau[owner], 0) * (B + tau[owner]))

    def excess_of_strips(worker: int) -> Floats:
        excess = np.zeros(n)
        for first in range(worker, len(tiles), workers):
            reach = (1 - D_low[first] * D_low) * A_high[first] * A_high + factor_high[first] * factor_high
            for second in first + np.flatnonzero((2 * reach > tau_low[first] + tau_low)[first:]):
                budget.check()
                add_pairs(excess, tiles[first], tiles[second])
        return excess

    workers = min(budget.threads, len(tiles))
    with ThreadPoolExecutor(workers) as pool:
        parts = pool.map(excess_of_strips, range(workers)) if workers > 1 else [excess_of_strips(0)]
        return sum(parts, start=(k - 1) * tau**2)
