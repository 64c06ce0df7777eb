"""Adam on the implicit multipliers: the bound, its top k softened, as a function of (L, M, tau, w, t)."""

from typing import NamedTuple

import numpy as np

from certpca.search.kernels.estimate import Terms
from certpca.search.kernels.jit import Block, Matrix32, OnDemand, Places, Vector32, Vector64, inner

_STRIP = 64  # rows of R formed at a time


class Unknowns(NamedTuple):
    factors: Matrix32  # a row holds a feature's L and then its M, which are equally long
    log_tau: Vector32
    log_w: Vector32
    t: Vector32  # one number


class Adam(NamedTuple):
    x: Unknowns
    rates: Unknowns
    gradient: Unknowns
    mean: Unknowns  # of the gradients so far
    square: Unknowns


class Pairs(NamedTuple):
    """Room for the pairs i < j with 2 |R_ij| > tau_i + tau_j."""

    i: Places
    j: Places
    R: Vector32


class Schedule(NamedTuple):
    """For each step. `age` counts from 1."""

    rate: Vector64
    temperature: Vector64
    age: Vector64


@inner
def _list_pairs(A: Matrix32, factors: Matrix32, tau: Vector64, pairs: Pairs) -> int:
    """Returns their number, or -1 if they do not fit."""
    n, rank = len(A), factors.shape[1] // 2
    signed, half = np.empty((n, 2 * rank), np.float32), np.empty(n, np.float32)
    for i in range(n):
        half[i] = tau[i] / 2
        for a in range(2 * rank):
            signed[i, a] = factors[i, a] if a < rank else -factors[i, a]
    count, words = 0, np.empty(n // 8 + 2, np.int64)  # to skip eight flags at a time
    over = words.view(np.uint8)
    for top in range(0, n, _STRIP):
        strip = np.dot(factors[top : top + _STRIP], signed[top:].T)  # LL' - MM'
        for i in range(top, min(n, top + _STRIP)):
            R, row, halves, own_half = strip[i - top, i + 1 - top :], A[i, i + 1 :], half[i + 1 :], half[i]
            for j in range(len(R)):
                R[j] = row[j] - R[j]
                over[j] = abs(R[j]) > own_half + halves[j]
            for j in range(len(R), len(R) + 8):
                over[j] = 0
            if count + len(R) > len(pairs.R):
                return -1
            for word in range((len(R) + 7) // 8):
                if words[word]:
                    for j in range(8 * word, min(len(R), 8 * word + 8)):
                        pairs.i[count], pairs.j[count], pairs.R[count] = i, i + 1 + j, R[j]
                        count += over[j]
    return count


@inner
def _score(block: Block, x: Unknowns, tau: Vector64, w: Vector64, pairs: Pairs, terms: Terms) -> int:
    """Write tau, w, the pairs and the terms, and return the number of pairs. tau rises until they fit."""
    n, rank, b2, count = len(block.A), x.factors.shape[1] // 2, terms.b2, -1
    while count < 0:
        for i in range(n):
            tau[i], w[i] = np.exp(x.log_tau[i]), np.exp(x.log_w[i])
            b2[i] = (block.k - 1) * tau[i] ** 2 + 1e-20
        count = _list_pairs(block.A, x.factors, tau, pairs)
        for i in range(n if count < 0 else 0):
            x.log_tau[i] += 0.2
    for pair in range(count):
        # B_ij = clip(size w_i / (w_i + w_j), tau_i, size - tau_j)
        i, j, size = pairs.i[pair], pairs.j[pair], 2 * abs(pairs.R[pair])
        share = min(max(size * w[i] / (w[i] + w[j]), tau[i]), size - tau[j])
        b2[i] += share**2 - tau[i] ** 2
        b2[j] += (size - share) ** 2 - tau[j] ** 2
    for i in range(n):
        row, Y, Z = x.factors[i], np.float32(0), np.float32(0)
        for a in range(rank):
            Y += row[a] * row[a]
            Z += row[rank + a] * row[rank + a]
        terms.Y[i], terms.R[i] = Y, block.A[i, i] - Y + Z
        u = terms.R[i] - x.t[0]
        terms.c[i] = Y + (u + np.sqrt(u * u + b2[i])) / 2
    return count


@inner
def _soft_places(
    c: Vector64, fixed: int, wanted: float, temperature: float, level: float, z: Vector64
) -> float:
    """z = sigmoid((c - level) / temperature), or 1 if forced. Returns the level at which z sums as wanted."""
    low, high, stride = -np.inf, np.inf, temperature
    for _ in range(60):
        total = slope = 0.0
        for i in range(len(c)):
            scaled = (level - c[i]) / temperature
            z[i] = 1.0 if i < fixed or scaled < -16 else 0.0 if scaled > 16 else 1 / (1 + np.exp(scaled))
            total += z[i]
            slope += z[i] * (1 - z[i])
        if abs(total - wanted) < 0.01:
            break
        low, high = (level, high) if total > wanted else (low, level)
        stride *= 2
        level += min(max(temperature * (total - wanted) / (slope + 1e-9), -stride), stride)
        if not low < level < high:
            level = (low + high) / 2
    return level


@inner
def _add_pairs(
    x: Unknowns, tau: Vector64, w: Vector64, pairs: Pairs, count: int, price: Vector64, gradient: Unknowns
) -> None:
    """Add the slopes of the sum over the pairs of (price_i (B_ij^2 - tau_i^2) + the same for j) / 2."""
    rank, on_tau, on_w = x.factors.shape[1] // 2, gradient.log_tau, gradient.log_w
    for pair in range(count):
        i, j, size = pairs.i[pair], pairs.j[pair], 2 * abs(pairs.R[pair])
        fraction = w[i] / (w[i] + w[j])
        share = min(max(size * fraction, tau[i]), size - tau[j])
        on_i, on_j = price[i] * share, price[j] * (size - share)
        if size * fraction <= tau[i]:  # B_ij = tau_i
            on_size = on_j
            on_tau[i] -= on_j * tau[i]
            on_tau[j] -= price[j] * tau[j] ** 2
        elif size * fraction >= size - tau[j]:  # B_ji = tau_j
            on_size = on_i
            on_tau[i] -= price[i] * tau[i] ** 2
            on_tau[j] -= on_i * tau[j]
        else:
            on_size = on_i * fraction + on_j * (1 - fraction)
            on_tau[i] -= price[i] * tau[i] ** 2
            on_tau[j] -= price[j] * tau[j] ** 2
            on_w[i] += (on_i - on_j) * share * (1 - fraction)
            on_w[j] -= (on_i - on_j) * share * (1 - fraction)
        # R_ij = A_ij - L_i L_j' + M_i M_j'
        on_R = np.float32(2 * on_size if pairs.R[pair] > 0 else -2 * on_size)
        one, other, on_one, on_other = x.factors[i], x.factors[j], gradient.factors[i], gradient.factors[j]
        for a in range(2 * rank):
            signed = -on_R if a < rank else on_R
            on_one[a] += signed * other[a]
            on_other[a] += signed * one[a]


@inner
def _adam(x: Vector32, rates: Vector32, g: Vector32, mean: Vector32, square: Vector32, move: float) -> None:
    for a in range(len(x)):
        mean[a] += np.float32(0.1) * (g[a] - mean[a])
        square[a] += np.float32(0.01) * (g[a] * g[a] + np.float32(1e-24) - square[a])
        x[a] -= np.float32(move) * rates[a] * mean[a] / np.sqrt(square[a])


@OnDemand
def descend(
    block: Block, adam: Adam, schedule: Schedule, floor: float, level: float, pairs: Pairs, terms: Terms
) -> float:
    """Take the steps. `terms` end as they were before the last one. Returns `level`, the soft k-th score.

    Each score has the weight `floor` on top of its soft place among the best, to lower the weak ones too.
    """
    x, rates, gradient, mean, square = adam
    n, rank, k = len(block.A), x.factors.shape[1] // 2, block.k
    tau, w, z, price = np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    for step in range(len(schedule.rate)):
        count = _score(block, x, tau, w, pairs, terms)
        level = _soft_places(terms.c, block.fixed, k - floor * n, schedule.temperature[step], level, z)
        # The slopes of r t + the sum of (z + floor) c, with d phi / d u = p, d phi / d b^2 = 1 / (4 root).
        gradient.t[0] = block.r
        for i in range(n):
            weight, u = z[i] + floor, terms.R[i] - x.t[0]
            root = np.sqrt(u * u + terms.b2[i])
            p, row, out = (1 + u / root) / 2, x.factors[i], gradient.factors[i]
            gradient.t[0] -= weight * p
            on_L, on_M = np.float32(2 * weight * (1 - p)), np.float32(2 * weight * p)
            for a in range(rank):
                out[a], out[rank + a] = on_L * row[a], on_M * row[rank + a]
            price[i] = weight / (2 * root)
            gradient.log_tau[i], gradient.log_w[i] = price[i] * (k - 1) * tau[i] ** 2, 0
        _add_pairs(x, tau, w, pairs, count, price, gradient)

        age = schedule.age[step]
        move = schedule.rate[step] * np.sqrt(1 - 0.99**age) / (1 - 0.9**age)
        for i in range(n):
            _adam(
                x.factors[i], rates.factors[i], gradient.factors[i], mean.factors[i], square.factors[i], move
            )
        _adam(x.log_tau, rates.log_tau, gradient.log_tau, mean.log_tau, square.log_tau, move)
        _adam(x.log_w, rates.log_w, gradient.log_w, mean.log_w, square.log_w, move)
        _adam(x.t, rates.t, gradient.t, mean.t, square.t, move)
        for i in range(n):
            x.log_tau[i], x.log_w[i] = min(max(x.log_tau[i], -25), 25), min(max(x.log_w[i], -25), 25)
    return level
