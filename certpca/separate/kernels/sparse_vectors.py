"""Local search for one sparse leading vector of M = A + P'Q, and for several orthogonal ones."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from certpca.search.kernels.jit import Vector64, inner
from certpca.separate.kernels.jit import Integers, Matrix64, Roles, Supports, kernel

FREE, FORCED, BARRED = 0, 1, 2  # the roles of a feature in a component
_ENTERING = 6  # outsiders that are compared with every member in one exchange
_TRIES = 2  # exchanges that are refitted, best estimate first, before a support counts as locally best
_STEPS = 40  # of conjugate gradients for one vector
_RISE = 1e-11  # a smaller one is taken for rounding; the entries of A are at most 1


class Vectors(NamedTuple):
    """Row j is a unit vector with `loadings[j]` on `supports[j]`, up to its component's count."""

    supports: Supports
    loadings: Matrix64
    components: Integers


class Rules(NamedTuple):
    """For each component, its count and the role of each feature."""

    counts: Integers
    roles: Roles


class Penalty(NamedTuple):
    """The weight on squared inner products goes from `first` to `last` in `sweeps` passes."""

    first: float
    last: float
    sweeps: int
    exchanges: int  # for one component in one pass


@inner
def _entry(A: Matrix64, P: Matrix64, Q: Matrix64, i: int, j: int) -> float:
    """P and Q have a row for each feature."""
    total = A[i, j]
    for c in range(P.shape[1]):
        total += P[i, c] * Q[j, c]
    return total


@inner
def dot(x: Vector64, y: Vector64) -> float:
    total = 0.0
    for i in range(len(x)):
        total += x[i] * y[i]
    return total


@inner
def _plane(a: float, b: float, c: float) -> float:
    """The larger eigenvalue of [[a, b], [b, c]]."""
    return (a + c) / 2 + np.sqrt((a - c) * (a - c) / 4 + b * b)


@inner
def _turn(a: float, b: float, c: float) -> tuple[float, float]:
    """Its eigenvector."""
    value = _plane(a, b, c)
    cosine, sine = value - c if a >= c else b, b if a >= c else value - a
    norm = np.sqrt(cosine * cosine + sine * sine)
    return (cosine / norm, sine / norm) if norm > 0 else (1.0, 0.0)


@inner
def _leading(B: Matrix64, x: Vector64) -> float:
    """Move x to the leading eigenvector of B by conjugate gradients on the sphere. Returns x'Bx."""
    k = len(x)
    work = np.zeros((4, k))
    Bx, residual, p, Bp = work[0], work[1], work[2], work[3]
    norm = np.sqrt(dot(x, x))
    for i in range(k):
        x[i] = x[i] / norm if norm > 1e-9 else 1 / np.sqrt(k)
    for i in range(k):
        Bx[i] = dot(B[i], x)
    value, before, length = dot(x, Bx), 1.0, 0.0
    for _ in range(_STEPS):
        for i in range(k):
            residual[i] = Bx[i] - value * x[i]
        squares = dot(residual, residual)
        if squares < 1e-13 * (1 + value * value):
            break
        for i in range(k):
            p[i] = residual[i] + squares / before * length * p[i]
        along, before = dot(p, x), squares
        for i in range(k):
            p[i] -= along * x[i]
        length = np.sqrt(dot(p, p))
        if length < 1e-9:
            break
        for i in range(k):
            p[i] /= length
        for i in range(k):
            Bp[i] = dot(B[i], p)
        cosine, sine = _turn(value, dot(p, Bx), dot(p, Bp))
        for i in range(k):
            x[i], p[i] = cosine * x[i] + sine * p[i], cosine * p[i] - sine * x[i]
            Bx[i] = cosine * Bx[i] + sine * Bp[i]
        value = dot(x, Bx)
    return value


@inner
def _entering(
    A: Matrix64,
    P: Matrix64,
    Q: Matrix64,
    roles: NDArray[Any],
    prices: Vector64,
    S: Integers,
    x: Vector64,
    value: float,
) -> tuple[Integers, Vector64]:
    """The outsiders whose addition gains most, padded with -1, and Mx."""
    n, pull, Px = len(A), np.zeros(len(A)), np.zeros(P.shape[1])
    for place in range(len(S)):
        row, weight = A[S[place]], x[place]
        for j in range(n):
            pull[j] += weight * row[j]
        for c in range(len(Px)):
            Px[c] += weight * P[S[place], c]
    closed = np.zeros(n, np.bool_)
    for i in S:
        closed[i] = True
    best, gains = np.full(_ENTERING, -1), np.full(_ENTERING, -np.inf)
    for j in range(n):
        diagonal, total = A[j, j], pull[j]
        for c in range(len(Px)):
            total += Px[c] * Q[j, c]
            diagonal += P[j, c] * Q[j, c]
        pull[j] = total
        gain = _plane(value, total, diagonal) + prices[j]
        if gain > gains[-1] and not closed[j] and roles[j] != BARRED:
            place = _ENTERING - 1
            while place and gains[place - 1] < gain:
                best[place], gains[place], place = best[place - 1], gains[place - 1], place - 1
            best[place], gains[place] = j, gain
    return best, pull


@inner
def _place(A: Matrix64, P: Matrix64, Q: Matrix64, B: Matrix64, S: Integers, place: int, j: int) -> None:
    S[place] = j
    for other in range(len(S)):
        B[place, other] = B[other, place] = _entry(A, P, Q, S[other], j)


@inner
def _climb(
    A: Matrix64,
    P: Matrix64,
    Q: Matrix64,
    roles: NDArray[Any],
    prices: Vector64,
    S: Integers,
    x: Vector64,
    exchanges: int,
) -> float:
    """Refit x on S, then exchange members for outsiders while that gains. Returns x'Mx."""
    k = len(S)
    B, trial, hopes = np.empty((k, k)), np.empty(k), np.empty(k * _ENTERING)
    for a in range(k):
        for b in range(a + 1):
            B[a, b] = B[b, a] = _entry(A, P, Q, S[a], S[b])
    value = _leading(B, x)
    for _ in range(exchanges):
        entering, pull = _entering(A, P, Q, roles, prices, S, x, value)
        for e in range(_ENTERING):
            j = entering[e]
            diagonal = _entry(A, P, Q, j, j)
            for a in range(k):
                hope, rest = -np.inf, 1 - x[a] * x[a]
                if j >= 0 and roles[S[a]] != FORCED:
                    hope = diagonal
                    if rest > 1e-9:  # the best vector in the plane of e_j and x without its entry a
                        kept = (value - x[a] * (2 * pull[S[a]] - x[a] * B[a, a])) / rest
                        coupling = (pull[j] - x[a] * _entry(A, P, Q, S[a], j)) / np.sqrt(rest)
                        hope = _plane(kept, coupling, diagonal)
                hopes[e * k + a] = hope + prices[j] - prices[S[a]]
        before = value
        for _ in range(_TRIES):
            choice = 0
            for other in range(len(hopes)):
                choice = other if hopes[other] > hopes[choice] else choice
            if hopes[choice] == -np.inf:
                break
            hopes[choice], a, j = -np.inf, choice % k, entering[choice // k]
            leaving = S[a]
            _place(A, P, Q, B, S, a, j)
            for b in range(k):
                trial[b] = x[b]
            trial[a] = 1e-3 if pull[j] >= 0 else -1e-3
            reached = _leading(B, trial)
            if reached + prices[j] - prices[leaving] > value + _RISE:
                value = reached
                for b in range(k):
                    x[b] = trial[b]
                break
            _place(A, P, Q, B, S, a, leaving)
        if value == before:
            break
    for i in S:
        value += prices[i]
    return value


@kernel
def climb_each(
    A: Matrix64,
    L: Matrix64,
    prices: Vector64,
    rules: Rules,
    vectors: Vectors,
    exchanges: Integers,
    values: Vector64,
) -> None:
    """Improve each vector for A - LL' in place, by at most its number of exchanges, and write its value."""
    negated = -L
    for j in range(len(values)):
        t = vectors.components[j]
        S, x = vectors.supports[j][: rules.counts[t]], vectors.loadings[j][: rules.counts[t]]
        values[j] = _climb(A, L, negated, rules.roles[t], prices, S, x, exchanges[j])


@kernel
def variances_of(A: Matrix64, vectors: Vectors, values: Vector64) -> None:
    """Write each u'Au."""
    S, V = vectors.supports, vectors.loadings
    for j in range(len(values)):
        total = 0.0
        for a in range(S.shape[1]):
            row, pull = A[S[j, a]], 0.0
            for b in range(a):
                pull += row[S[j, b]] * V[j, b]
            total += V[j, a] * (2 * pull + row[S[j, a]] * V[j, a])
        values[j] = total


@inner
def _spread(U: Matrix64, vectors: Vectors, t: int, k: int) -> None:
    for i in range(U.shape[1]):
        U[t, i] = 0.0
    for a in range(k):
        U[t, vectors.supports[t, a]] = vectors.loadings[t, a]


@inner
def _orthogonalise(U: Matrix64, counts: Integers, vectors: Vectors) -> float:
    """Kaczmarz's method on the inner products, within the supports. Returns the largest that is left."""
    S, V, worst = vectors.supports, vectors.loadings, 0.0
    for _ in range(200):
        worst = 0.0
        for t in range(len(U)):
            for s in range(t):
                product = slope = 0.0
                for own, other in (s, t), (t, s):
                    for a in range(counts[own]):
                        product += V[own, a] * U[other, S[own, a]] / 2
                        slope += U[other, S[own, a]] ** 2
                worst = max(worst, abs(product))
                if abs(product) > 1e-16:
                    for own, other in (s, t), (t, s):
                        for a in range(counts[own]):
                            V[own, a] -= product / slope * U[other, S[own, a]]
                    for own in s, t:
                        norm = np.sqrt(dot(V[own], V[own]))
                        for a in range(counts[own]):
                            V[own, a] /= norm
                            U[own, S[own, a]] = V[own, a]
        if worst < 1e-15:
            break
    return worst


@kernel
def settle(A: Matrix64, rules: Rules, vectors: Vectors, multipliers: Matrix64, penalty: Penalty) -> float:
    """Make a vector for each component orthogonal to the others, in place, by the method of multipliers.

    Each u_t in turn climbs on u'Au - the sum over s of (2 m_st u_s'u + weight (u_s'u)^2). The linear term
    b'u is written (b'u)(u_t'u), which has the same slope at u_t. Returns the sum of u_t'Au_t, or -inf if
    the vectors did not end orthogonal.
    """
    n, r, counts = len(A), len(rules.counts), rules.counts
    U, P, Q, b = np.zeros((r, n)), np.zeros((n, r + 1)), np.zeros((n, r + 1)), np.zeros(n)
    unpriced = np.zeros(n)
    for t in range(r):
        _spread(U, vectors, t, counts[t])
    for sweep in range(penalty.sweeps):
        share = min(1.0, 1.5 * sweep / penalty.sweeps)
        weight, moved = penalty.first * (penalty.last / penalty.first) ** share, 0.0
        for t in range(r):
            for i in range(n):
                b[i] = 0.0
            for s in range(r):
                for i in range(n):
                    b[i] -= multipliers[s, t] * U[s, i]
                    P[i, s], Q[i, s] = U[s, i], -weight * U[s, i]
            along = dot(b, U[t])
            for i in range(n):
                Q[i, t] = P[i, r] = b[i] - along * U[t, i]
                Q[i, r] = U[t, i]
            S, x = vectors.supports[t][: counts[t]], vectors.loadings[t][: counts[t]]
            _climb(A, P, Q, rules.roles[t], unpriced, S, x, penalty.exchanges)
            agreement = 0.0
            for a in range(len(S)):
                agreement += x[a] * U[t, S[a]]
            for a in range(len(S)):
                x[a] = x[a] if agreement >= 0 else -x[a]
            moved = max(moved, 1 - abs(agreement))
            _spread(U, vectors, t, counts[t])
        for t in range(r):
            for s in range(t):
                product = dot(U[s], U[t])
                multipliers[s, t] = multipliers[t, s] = multipliers[s, t] + weight * product
                moved = max(moved, product * product)
        if moved < 1e-12:
            break
    if not _orthogonalise(U, counts, vectors) < 1e-13:
        return -np.inf
    total = 0.0
    for t in range(r):
        for a in range(counts[t]):
            total += vectors.loadings[t, a] * dot(A[vectors.supports[t, a]], U[t])
    return total if np.isfinite(total) else -np.inf
