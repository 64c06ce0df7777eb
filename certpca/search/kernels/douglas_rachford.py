"""Douglas-Rachford steps on the projector relaxation.

Maximise <A, Diag(p) + O> with sum p = r and sum q = k - r, holding one copy for each constraint:

    lower         O + Diag(p) >= 0
    upper         O - Diag(q) <= 0
    rows, p, q    each row: |O_i|^2 <= (boost p_i) (q_i / boost)

A step projects each copy's point onto its cone, finds the common point nearest to the reflections
2 projection - point, and moves each point by a multiple of (common point - projection). The differences
weight (point - projection) tend to the multipliers.

The bounds on z = p + q are met exactly in the common point, which converges far sooner than a fourth copy
would. The boost leaves the cone as it is, and evens out p, of order r / k, and q, of order 1.
"""

from typing import NamedTuple

import numpy as np

from certpca.search.kernels.cone import project_row
from certpca.search.kernels.eigen import Basis, positive_part
from certpca.search.kernels.jit import Block, Matrix32, Vector32, Vector64, inner, kernel

_TILE = 32


class Copies(NamedTuple):
    lower: Matrix32
    upper: Matrix32
    rows: Matrix32
    p: Vector64  # times the boost
    q: Vector64  # over the boost


class Weights(NamedTuple):
    """Of the copies in the distance to the common point."""

    lower: float
    upper: float
    rows: float
    boost: float


class Guesses(NamedTuple):
    """For each row, where the last searches ended: `cone`'s eta and high, and the level of `estimate`."""

    eta: Vector32
    high: Vector32
    level: Vector32


class State(NamedTuple):
    point: Copies
    projection: Copies
    z: Vector64  # the relaxed indicator of the support
    guesses: Guesses
    lower_basis: Basis
    upper_basis: Basis
    factor: Matrix32  # its first rows end as the root of Y / weights.upper


class Controls(NamedTuple):
    """`reward` is paid for the first `edge` of each z and each 1 - z, so that the multipliers leave that
    much room for fixing features."""

    over_relaxation: float
    lower_floor: float  # the least eigenvalue that matters, in the multiplier of `lower`
    upper_floor: float
    reward: float
    edge: float


@inner
def transposed_difference(out: Matrix32, weight: np.float32, a: Matrix32, b: Matrix32) -> None:
    """out = (weight * a - b)'."""
    n = len(out)
    for top in range(0, n, _TILE):
        rows = np.uint64(min(n, top + _TILE))
        for j in range(n):
            for i in range(np.uint64(top), rows):
                out[j, i] = weight * a[i, j] - b[i, j]


@inner
def _indicator(target: Vector64, fixed: int, k: int, reward: float, edge: float, z: Vector64) -> None:
    """The z nearest to `target` with 0 <= z <= 1, z = 1 where forced and sum z = k, after the rewards."""
    low, high, shift = -np.inf, np.inf, 0.0
    for attempt in range(100):
        surplus, moving = -float(k), 0.0
        for i in range(len(z)):
            x = target[i] - shift
            x = min(x + reward, edge) if x < edge else max(x - reward, min(x, 1 - edge))
            z[i] = 1.0 if i < fixed else min(max(x, 0.0), 1.0)
            surplus += z[i]
            moving += (z[i] > 0) & (z[i] < 1) & (z[i] != edge) & (z[i] != 1 - edge)
        if abs(surplus) < 1e-8:
            break
        low, high = (shift, high) if surplus > 0 else (low, shift)
        shift += surplus / moving if moving else surplus * 2.0**attempt / len(z)
        if not low < shift < high:
            shift = (low + high) / 2


@inner
def _common_diagonal(block: Block, state: State, weights: Weights, controls: Controls) -> Vector64:
    """The common point's p. Its z = p + q goes to the state."""
    A, point, projection, boost, z = block.A, state.point, state.projection, weights.boost, state.z
    n = len(A)
    p_weight, q_weight = weights.lower + weights.rows * boost**2, weights.upper + weights.rows / boost**2
    p, target = np.empty(n), np.empty(n)
    for i in range(n):
        # Unconstrained, each is the weighted mean of its two reflections, and p also feels A_ii.
        p_lower, p_rows = 2 * projection.lower[i, i] - point.lower[i, i], 2 * projection.p[i] - point.p[i]
        q_upper, q_rows = point.upper[i, i] - 2 * projection.upper[i, i], 2 * projection.q[i] - point.q[i]
        p[i] = (weights.lower * p_lower + weights.rows * boost * p_rows + A[i, i]) / p_weight
        target[i] = p[i] + (weights.upper * q_upper + weights.rows / boost * q_rows) / q_weight
    _indicator(
        target, block.fixed, block.k, controls.reward * (1 / p_weight + 1 / q_weight), controls.edge, z
    )
    shortfall = float(block.r)
    for i in range(n):
        p[i] += (z[i] - target[i]) * q_weight / (p_weight + q_weight)
        shortfall -= p[i]
    for i in range(n):
        p[i] += shortfall / n
    return p


@inner
def _move_row(point: Vector32, step: np.float32, common: Vector32, projection: Vector32) -> None:
    for j in range(len(point)):
        point[j] += step * (common[j] - projection[j])


@inner
def _move(block: Block, state: State, weights: Weights, controls: Controls, work: Matrix32) -> None:
    """Find the common point, and move each copy's point."""
    A, point, projection, boost = block.A, state.point, state.projection, weights.boost
    p = _common_diagonal(block, state, weights, controls)
    two, step = np.float32(2), np.float32(controls.over_relaxation)
    on_lower, on_upper, on_rows = (
        np.float32(weights.lower),
        np.float32(weights.upper),
        np.float32(weights.rows),
    )
    mean = np.float32(1) / (on_lower + on_upper + two * on_rows)
    transposed_difference(work, two, projection.rows, point.rows)
    for i in range(len(A)):
        O = work[i]  # it holds the reflection of entry (j, i) of `rows`
        for j in range(len(A)):
            # O_ij = (A_ij + the weighted reflections, of which `rows` has two) / the sum of their weights
            lower = two * projection.lower[i, j] - point.lower[i, j]
            upper = two * projection.upper[i, j] - point.upper[i, j]
            rows = two * projection.rows[i, j] - point.rows[i, j] + O[j]
            O[j] = mean * (A[i, j] + on_lower * lower + on_upper * upper + on_rows * rows)
        q = state.z[i] - p[i]
        O[i] = p[i]
        _move_row(point.lower[i], step, O, projection.lower[i])
        O[i] = -q
        _move_row(point.upper[i], step, O, projection.upper[i])
        O[i] = 0
        _move_row(point.rows[i], step, O, projection.rows[i])
        point.p[i] += step * (boost * p[i] - projection.p[i])
        point.q[i] += step * (q / boost - projection.q[i])


@kernel
def iterate(
    block: Block, state: State, weights: Weights, controls: Controls, steps: int, fresh: bool
) -> None:
    """Take `steps` steps. A `fresh` state has no projections yet, and the first only makes them."""
    n, fixed, point, projection = len(block.A), block.fixed, state.point, state.projection
    work, factor, eta, high = (
        np.empty((n, n), np.float32),
        state.factor,
        state.guesses.eta,
        state.guesses.high,
    )
    for number in range(steps):
        if number or not fresh:
            _move(block, state, weights, controls, work)
        # lower: the positive part. upper: the point less its positive part.
        size = positive_part(point.lower, state.lower_basis, controls.lower_floor / weights.lower, factor)
        np.dot(factor[:size].T, factor[:size], projection.lower)
        size = positive_part(point.upper, state.upper_basis, controls.upper_floor / weights.upper, factor)
        np.dot(factor[:size].T, factor[:size], projection.upper)
        for i in range(n):
            upper, projected = point.upper[i], projection.upper[i]
            for j in range(n):
                projected[j] = upper[j] - projected[j]
            # p q = s^2 - v^2, and a free feature takes one of the free places itself.
            s, v, places = (point.p[i] + point.q[i]) / 2, (point.p[i] - point.q[i]) / 2, block.k - fixed
            s, v, eta[i], high[i] = project_row(
                point.rows[i], projection.rows[i], fixed, places - (i >= fixed), s, v, eta[i], high[i]
            )
            projection.p[i], projection.q[i] = s + v, s - v
