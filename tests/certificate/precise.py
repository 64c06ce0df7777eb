"""The formulas of docs/certificate.md in 60-digit arithmetic, sharing no code with the product."""

import mpmath
import numpy as np

mpmath.mp.dps = 60


def precise(array):
    return np.vectorize(lambda x: mpmath.mpf(float(x)), otypes=[object])(array)


def covariance(X, standardize):
    centred = precise(X)
    centred = centred - centred[0]
    centred = centred - centred.sum(axis=0) / len(X)
    A = centred.T @ centred / (len(X) - 1)
    return unit_diagonal(A) if standardize else A


def unit_diagonal(A):
    scale = np.array([1 / mpmath.sqrt(x) if x else 0 for x in A.diagonal()], dtype=object)
    return A * np.outer(scale, scale)


def top_eigenvalues(A, r):
    return sum(sorted(mpmath.eigsy(mpmath.matrix(A.tolist()), eigvals_only=True))[-r:])


def scores(A, fixed, k, m):
    """Each c_i for multipliers `m` on the rows of A, of which the first `fixed` are forced."""
    n, root = len(A), np.sqrt(m.unit)
    L, M = precise(m.L.astype(float) * root), precise(m.M.astype(float) * root)
    Y = L @ L.T
    if hasattr(m, "D"):
        D = precise(m.D)
        Y = Y + np.outer(D, D) * (A + mpmath.mpf(m.sigma) * np.eye(n, dtype=int))
    R = A - Y + M @ M.T
    b2 = _implicit_rows(R, k, m) if hasattr(m, "D") else _explicit_rows(R, fixed, k, m)
    u = R.diagonal() - m.t
    return [Y[i, i] + (u[i] + mpmath.sqrt(u[i] ** 2 + b2[i])) / 2 for i in range(n)]


def _explicit_rows(R, fixed, k, m):
    n = len(R)
    W = np.zeros((n, n))
    W[np.triu_indices(n, 1)] = m.W.astype(float) * m.unit
    squares = (R + precise(W - W.T)) ** 2
    rows = []
    for i in range(n):
        free = sorted((squares[i, j] for j in range(fixed, n) if j != i), reverse=True)
        rows.append(
            sum(squares[i, j] for j in range(fixed) if j != i) + sum(free[: k - fixed - (i >= fixed)])
        )
    return rows


def _implicit_rows(R, k, m):
    tau, w = precise(m.tau.astype(float) * m.unit), precise(m.w)
    free = np.arange(len(R)) >= m.fixed
    rows = np.maximum(k - m.fixed - free, 0) * tau**2
    for i, j in zip(*np.triu_indices(len(R), 1), strict=True):
        own, other = tau[i] * int(free[j]), tau[j] * int(free[i])
        if (x := 2 * abs(R[i, j])) > own + other:
            share = min(max(x * w[i] / (w[i] + w[j]), own), x - other)
            rows[i] += share**2 - own**2
            rows[j] += (x - share) ** 2 - other**2
    return rows
