"""L-BFGS on a smoothed bound, over a pool of sparse vectors u with supports S:

the sum of (|L_i|^2 - price_i) + the sum over components of softmax over u of (u'Au - |L'u|^2 + price of S).
"""

from typing import NamedTuple

import numpy as np

from certpca.search.kernels.jit import Vector64, inner
from certpca.separate.kernels.jit import Integers, Matrix64, kernel
from certpca.separate.kernels.sparse_vectors import Vectors, dot

_MEMORY = 8  # pairs that L-BFGS keeps
_NEGLIGIBLE = 20.0  # temperatures below the best, from which a vector has no weight


class Model(NamedTuple):
    vectors: Vectors
    variances: Vector64  # u'Au
    copies: Vector64  # how many interchangeable components each one stands for
    counts: Integers
    priced: float  # the largest share of |L_i|^2 that a price may be
    turn: float  # radians for a unit of the last column
    temperature: float
    # With s = |X - anchor|^2, stiffness s + s^2 / reach keeps X where the pool describes the true bound.
    anchor: Matrix64
    stiffness: float
    reach: float


@inner
def _evaluate(model: Model, X: Matrix64, slope: Matrix64, weights: Vector64) -> float:
    """Row i of X is L_i and then an angle, whose sine sets the price of i between 0 and its largest."""
    (S, V, components), temperature, rank = model.vectors, model.temperature, X.shape[1] - 1
    total = moved = 0.0
    squares, shares, uses = np.empty(len(X)), np.empty(len(X)), np.zeros(len(X))
    for i in range(len(X)):
        squares[i], shares[i] = (
            dot(X[i, :rank], X[i, :rank]),
            model.priced * (1 + np.sin(model.turn * X[i, rank])) / 2,
        )
        total += squares[i] * (1 - shares[i])
        for c in range(rank + 1):
            slope[i, c] = X[i, c] - model.anchor[i, c]
            moved += slope[i, c] ** 2
    total += moved * (model.stiffness + moved / model.reach)
    for i in range(len(X)):
        for c in range(rank + 1):
            slope[i, c] *= 2 * model.stiffness + 4 * moved / model.reach
    images = np.zeros((len(S), rank))
    best, mass = np.full(len(model.copies), -np.inf), np.zeros(len(model.copies))
    for j in range(len(S)):
        price = 0.0
        for a in range(model.counts[components[j]]):
            i, loading = S[j, a], V[j, a]
            price += squares[i] * shares[i]
            for c in range(rank):
                images[j, c] += loading * X[i, c]
        weights[j] = model.variances[j] - dot(images[j], images[j]) + price
        best[components[j]] = max(best[components[j]], weights[j])
    for j in range(len(S)):
        below = (best[components[j]] - weights[j]) / temperature
        weights[j] = np.exp(-below) if below < _NEGLIGIBLE else 0.0
        mass[components[j]] += weights[j]
    for t in range(len(best)):
        total += model.copies[t] * (best[t] + temperature * np.log(mass[t]))
    for j in range(len(S)):
        if weights[j] > 0:
            weights[j] /= mass[components[j]]
            weight = model.copies[components[j]] * weights[j]
            for a in range(model.counts[components[j]]):
                i, pull = S[j, a], 2 * weight * V[j, a]
                uses[i] += weight
                for c in range(rank):
                    slope[i, c] -= pull * images[j, c]
    for i in range(len(X)):
        for c in range(rank):
            slope[i, c] += 2 * X[i, c] * (1 + shares[i] * (uses[i] - 1))
        slope[i, rank] += (
            squares[i] * (uses[i] - 1) * model.priced * model.turn * np.cos(model.turn * X[i, rank]) / 2
        )
    return total


@inner
def _add(x: Vector64, factor: float, y: Vector64) -> None:
    for i in range(len(x)):
        x[i] += factor * y[i]


@kernel
def descend(model: Model, X: Matrix64, weights: Vector64, steps: int) -> None:
    """Lower the model from X, in place. `weights` ends as each vector's share of its component."""
    size, slope = X.size, np.empty_like(X)
    x, g, direction = X.reshape(size), slope.reshape(size), np.empty(size)
    moves, changes = np.zeros((_MEMORY, size)), np.zeros((_MEMORY, size))
    curvatures, shares = np.ones(_MEMORY), np.zeros(_MEMORY)
    value = _evaluate(model, X, slope, weights)
    scale = min(0.25, 10 * model.temperature / (dot(g, g) + 1e-300))
    for step in range(steps):
        for i in range(size):
            direction[i] = -g[i]
        for past in range(step - 1, max(-1, step - 1 - _MEMORY), -1):
            m = past % _MEMORY
            shares[m] = dot(moves[m], direction) / curvatures[m]
            _add(direction, -shares[m], changes[m])
        for i in range(size):
            direction[i] *= scale
        for past in range(max(0, step - _MEMORY), step):
            m = past % _MEMORY
            _add(direction, shares[m] - dot(changes[m], direction) / curvatures[m], moves[m])
        fall, length, m = dot(direction, g), 1.0, step % _MEMORY
        if not fall < -1e-5 * model.temperature:
            break
        for i in range(size):
            changes[m, i] = -g[i]
        _add(x, length, direction)
        while True:
            reached = _evaluate(model, X, slope, weights)
            if reached <= value + 1e-4 * length * fall:
                break
            if length < 1e-6:
                return
            _add(x, -0.7 * length, direction)
            length *= 0.3
        value = reached
        for i in range(size):
            moves[m, i], changes[m, i] = length * direction[i], changes[m, i] + g[i]
        curvatures[m] = dot(moves[m], changes[m])
        if curvatures[m] > 1e-8 * dot(moves[m], moves[m]):
            scale = curvatures[m] / dot(changes[m], changes[m])
        else:  # the model is concave along this move, so the pair is left out
            curvatures[m], scale = np.inf, min(1.0, 2 * scale)
