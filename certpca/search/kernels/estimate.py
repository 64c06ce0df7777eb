"""A quick float32 estimate of what the present multipliers would prove, to decide when to ask the core."""

from typing import NamedTuple

import numpy as np

from certpca.search.kernels.douglas_rachford import State, Weights, transposed_difference
from certpca.search.kernels.jit import Block, Vector32, Vector64, inner, kernel


class Terms(NamedTuple):
    """The parts of each score c = Y + phi(R - t, b): the diagonals of Y and R, and b^2."""

    Y: Vector64
    R: Vector64
    b2: Vector64
    c: Vector64


@inner
def top_sum(x: Vector32, m: int, level: float) -> tuple[float, float]:
    """The sum of the m largest of x >= 0, as the least of m h + sum (x - h)+, and that h, from a guess."""
    if m == 0:
        return 0.0, level
    low, high, low_count, high_count = 0.0, 1e30, float(len(x)), 0.0
    h = np.float32(level)
    for attempt in range(40):
        count = excess = np.float32(0)
        for j in range(len(x)):
            count += np.float32(1) if x[j] > h else np.float32(0)
            excess += x[j] - h if x[j] > h else np.float32(0)
        total = m * np.float64(h) + excess
        if count > m:
            low, low_count = np.float64(h), np.float64(count)
        else:
            high, high_count = np.float64(h), np.float64(count)
        if abs(count - m) * (high - low) <= 1e-6 * total + 1e-20:
            break
        if high == 1e30:
            h = np.float32(h * (1.2 + attempt) + 1e-10)
        elif low == 0:
            h = np.float32(h / (1.2 + attempt))
        else:
            h = np.float32(low + (high - low) * (0.2 + 0.6 * (low_count - m) / (low_count - high_count)))
    return total, np.float64(h)


@inner
def best_t(block: Block, terms: Terms, t: float) -> float:
    """The t with the least bound, from a guess. It writes the scores.

    The bound is convex in t, with slope r - (the sum of d phi / d u over the chosen features).
    """
    n, fixed = len(block.A), block.fixed
    low, high, stride, level = -np.inf, np.inf, 1e-3 * abs(t) + 1e-4, 0.5
    rounded = np.empty(n, np.float32)
    for _ in range(60):
        for i in range(n):
            u = terms.R[i] - t
            rounded[i] = terms.c[i] = terms.Y[i] + (u + np.sqrt(u * u + terms.b2[i])) / 2
        if high - low < 1e-5 * (abs(t) + 1) or t < -1e3:  # at r = k the least lies at minus infinity
            break
        level = top_sum(rounded[fixed:], block.k - fixed, level)[1]
        chosen = slope = 0.0
        for i in range(n):
            if i < fixed or rounded[i] > level:
                u = terms.R[i] - t
                slope += (1 + u / np.sqrt(u * u + terms.b2[i] + 1e-30)) / 2
                chosen += 1
        low, high = (t, high) if slope * block.k > block.r * chosen else (low, t)
        stride *= 3
        t = low + stride if high == np.inf else high - stride if low == -np.inf else (low + high) / 2
    return t


@kernel
def estimate(block: Block, state: State, weights: Weights, t: float, terms: Terms) -> float:
    """Write the terms of the scores, for the best t, which is returned."""
    A, fixed, point, projection, levels = (
        block.A,
        block.fixed,
        state.point,
        state.projection,
        state.guesses.level,
    )
    n = len(A)
    on_lower, on_upper, on_rows = (
        np.float32(weights.lower),
        np.float32(weights.upper),
        np.float32(weights.rows),
    )
    work = np.empty((n, n), np.float32)
    transposed_difference(work, np.float32(1), projection.rows, point.rows)
    for i in range(n):
        B2 = work[i]
        for j in range(n):
            # B = |A - Y + Z + W|, where W is the multiplier of `rows` less its transpose
            Z = on_lower * (projection.lower[i, j] - point.lower[i, j])
            Y = on_upper * (point.upper[i, j] - projection.upper[i, j])
            W = on_rows * (point.rows[i, j] - projection.rows[i, j] + B2[j])
            B2[j] = (A[i, j] - Y + Z + W) ** 2
        B2[i] = 0
        b2, level = top_sum(B2[fixed:], block.k - fixed - (i >= fixed), np.float64(levels[i]))
        for j in range(fixed):
            b2 += B2[j]
        levels[i], terms.b2[i] = max(level, 1e-12), b2
        terms.Y[i] = weights.upper * (point.upper[i, i] - projection.upper[i, i])
        terms.R[i] = A[i, i] - terms.Y[i] + weights.lower * (projection.lower[i, i] - point.lower[i, i])
    return best_t(block, terms, t)
