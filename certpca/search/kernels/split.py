"""Thresholds tau and weights w whose derived split of the pairs does as well as a split that is written out.

With x = 2 |R_ij|, the share B_ij = clip(x w_i / (w_i + w_j), T_ij, x - T_ji) minimises the sum of b^2 / w.
So the 1 / w are prices. Each tau descends that sum, and each w falls where its feature's score has risen
more than the others' have. Only the signs of the slopes are used (Rprop), since their sizes vary widely.
"""

from typing import NamedTuple

import numpy as np

from certpca.search.kernels.estimate import Terms, top_sum
from certpca.search.kernels.jit import Block, Vector32, inner, kernel

_ZERO = np.float32(0)


class Split(NamedTuple):
    tau: Vector32
    w: Vector32


class Strides(NamedTuple):
    """The first change in a logarithm, and how it changes when a slope keeps its sign or turns."""

    first: float
    most: float
    growth: float
    shrinkage: float


@inner
def _row(R: Vector32, tau: Vector32, w: Vector32, T: np.float32, w_i: np.float32) -> tuple[float, float]:
    """The sum of B_ij^2 - T^2 over the row, and half of what the priced squares save as T rises."""
    squares = relief = _ZERO
    for j in range(len(R)):
        x = np.float32(2) * abs(R[j])
        share = min(max(x * w_i / (w_i + w[j]), T), x - tau[j])
        squares += (share - T) * (share + T) if share > T else _ZERO
        relief += min(T / w_i, (x - T) / w[j]) if x > T + tau[j] else _ZERO
    return squares, relief  # type: ignore[return-value]


@inner
def _against(x: Vector32, slopes: Vector32, moves: Vector32, strides: Strides) -> None:
    """Move each log x against its slope. `moves` holds the last moves."""
    for i in range(len(x)):
        change = strides.growth if slopes[i] * moves[i] < 0 else strides.shrinkage
        size = min(abs(moves[i]) * change, strides.most) if moves[i] else strides.first
        moves[i] = -size if slopes[i] > 0 else size
        x[i] *= (2 + moves[i]) / (2 - moves[i])  # near the exponential


@inner
def _slopes(residual: Block, aim: Terms, t: float, split: Split, slopes: Split, c: Vector32) -> None:
    """Write the split's scores, the slopes in tau, and for w how far each score has risen past the others."""
    R, fixed, n, tau, w = residual.A, residual.fixed, len(residual.A), split.tau, split.w
    none, rise, total = np.zeros(n, np.float32), 0.0, 0.0
    for i in range(n):
        theirs, places = tau if i >= fixed else none, residual.k - fixed - (i >= fixed)
        forced = _row(R[i, :fixed], theirs[:fixed], w[:fixed], _ZERO, w[i])[0]
        free, relief = _row(R[i, fixed:], theirs[fixed:], w[fixed:], tau[i], w[i])
        u = aim.R[i] - t
        root = np.sqrt(u * u + places * tau[i] ** 2 + forced + free) + 1e-20
        score = aim.Y[i] + (u + root) / 2
        c[i], slopes.tau[i], slopes.w[i] = score, places * tau[i] / w[i] - relief, score - aim.c[i]
        # A price of 1 / w on b^2 is one of 4 root / w on the score.
        rise, total = rise + slopes.w[i] * root / w[i], total + root / w[i]
    for i in range(n):
        slopes.w[i] -= rise / total


@kernel
def fit_split(
    residual: Block, aim: Terms, t: float, best: Split, scores: Vector32, strides: Strides, steps: int
) -> None:
    """Move the split of the block R, whose diagonal is zero, towards the aim's scores.

    `best` starts it, and ends as the one with the lowest bound on the way, whose `scores` are written.
    """
    n, fixed, least, level = len(scores), residual.fixed, np.inf, 0.5
    work = np.zeros((7, n), np.float32)
    split, slopes, moves, c = (
        Split(work[0], work[1]),
        Split(work[2], work[3]),
        Split(work[4], work[5]),
        work[6],
    )
    for i in range(n):
        split.tau[i], split.w[i] = best.tau[i], best.w[i]
    for step in range(steps):
        _slopes(residual, aim, t, split, slopes, c)
        bound, level = top_sum(c[fixed:], residual.k - fixed, level)
        for i in range(fixed):
            bound += c[i]
        if bound < least or not step:
            least = bound
            for i in range(n):
                best.tau[i], best.w[i], scores[i] = split.tau[i], split.w[i], c[i]
        _against(split.tau, slopes.tau, moves.tau, strides)
        _against(split.w, slopes.w, moves.w, strides)
