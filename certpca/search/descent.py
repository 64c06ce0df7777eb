"""Adam on the implicit multipliers: the bound, with its top k softened, as a function of (L, M, tau, w, t).

A row of `x` holds a feature's L and M, `rank` numbers each, then log tau and log w. Its last row holds t.
"""

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.search.jit import inner, kernel

_STRIP = 64  # rows of R formed at a time


@inner
def _pairs(A: Floats, x: Floats, tau: Floats, ends: Indices, entries: Floats) -> int:
    """List the pairs i < j with 2 |R_ij| > tau_i + tau_j, and their R_ij. Returns -1 if they do not fit."""
    n, rank = len(A), x.shape[1] // 2 - 1
    left, right = np.empty((n, 2 * rank), np.float32), np.empty((n, 2 * rank), np.float32)
    half = np.empty(n, np.float32)
    for i in range(n):
        half[i] = tau[i] / 2
        for a in range(2 * rank):
            left[i, a], right[i, a] = x[i, a], x[i, a] if a < rank else -x[i, a]
    count, words = 0, np.empty(n // 8 + 2, np.int64)  # to skip eight flags at a time
    over = words.view(np.uint8)
    for top in range(0, n, _STRIP):
        strip = np.dot(left[top : top + _STRIP], right[top:].T)
        for i in range(top, min(n, top + _STRIP)):
            R, row, halves, own_half = strip[i - top, i + 1 - top :], A[i, i + 1 :], half[i + 1 :], half[i]
            for j in range(len(R)):
                R[j] = row[j] - R[j]
                over[j] = abs(R[j]) > own_half + halves[j]
            for j in range(len(R), len(R) + 8):
                over[j] = 0
            if count + len(R) > len(entries):
                return -1
            for word in range((len(R) + 7) // 8):
                if words[word]:
                    for j in range(8 * word, min(len(R), 8 * word + 8)):
                        ends[count, 0], ends[count, 1], entries[count] = i, i + 1 + j, R[j]
                        count += over[j]
    return count


@kernel(
    "void(f4[:, ::1], f8[::1], i8, i8, i8, f8, f4[:, ::1], f4[:, :, ::1], f4[:, ::1],"
    " i4[:, ::1], f4[::1], f8[:, ::1], f8[::1])"
)
def descend(
    A: Floats,
    offset: Floats,
    fixed: int,
    k: int,
    r: int,
    floor: float,
    x: Floats,
    moments: Floats,
    rates: Floats,
    ends: Indices,
    entries: Floats,
    schedule: Floats,
    c: Floats,
) -> None:
    """Take a step for each row of `schedule`: (rate, temperature, step number).

    Each score has the weight `floor` on top of its soft place among the best, to lower the weak ones too.
    `offset` is added to the scores. `c` ends as the scores before the last step, then the k-th largest.
    """
    n, rank = len(A), x.shape[1] // 2 - 1
    at_tau, at_w = 2 * rank, 2 * rank + 1
    tau, w, b2, u, Y, pull = np.empty(n), np.empty(n), np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    gradient = np.empty(x.shape, np.float32)
    for number in range(len(schedule)):
        rate, temperature, age = schedule[number, 0], schedule[number, 1], schedule[number, 2]
        count = -1
        while count < 0:
            for i in range(n):
                tau[i], w[i] = np.exp(x[i, at_tau]), np.exp(x[i, at_w])
                b2[i] = (k - 1) * tau[i] ** 2 + 1e-20
            count = _pairs(A, x, tau, ends, entries)
            for i in range(n if count < 0 else 0):
                x[i, at_tau] += 0.2
        for pair in range(count):
            i, j, size = ends[pair, 0], ends[pair, 1], 2 * abs(entries[pair])
            share = min(max(size * w[i] / (w[i] + w[j]), tau[i]), size - tau[j])
            b2[i] += share**2 - tau[i] ** 2
            b2[j] += (size - share) ** 2 - tau[j] ** 2
        for i in range(n):
            row, positive, negative = x[i], np.float32(0), np.float32(0)
            for a in range(rank):
                positive += row[a] * row[a]
                negative += row[rank + a] * row[rank + a]
            Y[i] = positive
            u[i] = A[i, i] - Y[i] + negative - x[n, 0]
            c[i] = offset[i] + Y[i] + (u[i] + np.sqrt(u[i] ** 2 + b2[i])) / 2

        # The level at which the sigmoid weights of the free features sum to k - fixed.
        low, high, stride, wanted = -np.inf, np.inf, temperature, k - floor * n
        for _ in range(60):
            total = slope = 0.0
            for i in range(n):
                scaled = (c[n] - c[i]) / temperature
                pull[i] = (
                    1.0 if i < fixed or scaled < -16 else 0.0 if scaled > 16 else 1 / (1 + np.exp(scaled))
                )
                total += pull[i]
                slope += pull[i] * (1 - pull[i])
            if abs(total - wanted) < 0.01:
                break
            low, high = (c[n], high) if total > wanted else (low, c[n])
            stride *= 2
            c[n] += min(max(temperature * (total - wanted) / (slope + 1e-9), -stride), stride)
            if not low < c[n] < high:
                c[n] = (low + high) / 2

        t_slope = float(r)
        for i in range(n):
            weight, root = pull[i] + floor, np.sqrt(u[i] ** 2 + b2[i])
            p, row, out = (1 + u[i] / root) / 2, x[i], gradient[i]
            t_slope -= weight * p
            on_Y, on_Z = np.float32(2 * weight * (1 - p)), np.float32(2 * weight * p)
            for a in range(rank):
                out[a], out[rank + a] = on_Y * row[a], on_Z * row[rank + a]
            pull[i] = weight / (2 * root)  # twice the slope in b_i^2
            out[at_tau], out[at_w] = pull[i] * (k - 1) * tau[i] ** 2, 0
        for a in range(x.shape[1]):
            gradient[n, a] = t_slope
        for pair in range(count):
            i, j, size = ends[pair, 0], ends[pair, 1], 2 * abs(entries[pair])
            fraction = w[i] / (w[i] + w[j])
            share = min(max(size * fraction, tau[i]), size - tau[j])
            on_i, on_j = pull[i] * share, pull[j] * (size - share)
            one, other, out_i, out_j = x[i], x[j], gradient[i], gradient[j]
            if size * fraction <= tau[i]:
                on_size = on_j
                out_i[at_tau] -= on_j * tau[i]
                out_j[at_tau] -= pull[j] * tau[j] ** 2
            elif size * fraction >= size - tau[j]:
                on_size = on_i
                out_i[at_tau] -= pull[i] * tau[i] ** 2
                out_j[at_tau] -= on_i * tau[j]
            else:
                on_size = on_i * fraction + on_j * (1 - fraction)
                out_i[at_tau] -= pull[i] * tau[i] ** 2
                out_j[at_tau] -= pull[j] * tau[j] ** 2
                on_w = (on_i - on_j) * share * (1 - fraction)
                out_i[at_w] += on_w
                out_j[at_w] -= on_w
            on_R = np.float32(2 * on_size if entries[pair] > 0 else -2 * on_size)
            for a in range(2 * rank):
                signed = -on_R if a < rank else on_R
                out_i[a] += signed * other[a]
                out_j[a] += signed * one[a]

        move = np.float32(rate * np.sqrt(1 - 0.99**age) / (1 - 0.9**age))
        for i in range(n + 1):
            row, out, mean, square, scale = x[i], gradient[i], moments[0, i], moments[1, i], rates[i]
            for a in range(len(row)):
                mean[a] += np.float32(0.1) * (out[a] - mean[a])
                square[a] += np.float32(0.01) * (out[a] * out[a] + np.float32(1e-24) - square[a])
                row[a] -= move * scale[a] * mean[a] / np.sqrt(square[a])
            row[at_tau], row[at_w] = min(max(row[at_tau], -25), 25), min(max(row[at_w], -25), 25)
