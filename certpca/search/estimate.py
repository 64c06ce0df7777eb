"""A quick float32 estimate of what the present multipliers would prove, to decide when to ask the core."""

import numpy as np

from certpca.arrays import Floats
from certpca.search.jit import inner, kernel
from certpca.search.splitting import transposed_difference


@inner
def top_sum(x: Floats, m: int, level: float) -> tuple[float, float]:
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


@kernel("f8(f4[:, ::1], i8, i8, i8, f4[:, :, :, ::1], f4[:, ::1], f8[::1], f8, f8[::1])")
def estimate(
    A: Floats, fixed: int, k: int, r: int, T: Floats, warm: Floats, rho: Floats, t: float, c: Floats
) -> float:
    """Write the scores to `c` for the best t, which is returned, searching from the given one."""
    n, m = len(A), k - fixed
    w0, w1, w2 = np.float32(rho[0]), np.float32(rho[1]), np.float32(rho[2])
    work, parts = np.empty((n, n), np.float32), np.empty((3, n))
    transposed_difference(work, T[1, 2], np.float32(1), T[0, 2])
    for i in range(n):
        B, row = work[i], A[i]
        t0, t1, t2, y0, y1, y2 = T[0, 0, i], T[0, 1, i], T[0, 2, i], T[1, 0, i], T[1, 1, i], T[1, 2, i]
        for j in range(n):
            entry = row[j] + w0 * (y0[j] - t0[j]) + w1 * (y1[j] - t1[j]) + w2 * (t2[j] - y2[j] + B[j])
            B[j] = entry * entry
        B[i] = 0
        b2, level = top_sum(B[fixed:], m if i < fixed else m - 1, np.float64(warm[i, 2]))
        warm[i, 2] = max(level, 1e-12)
        for j in range(fixed):
            b2 += B[j]
        Y = rho[1] * (t1[i] - y1[i])
        parts[0, i], parts[1, i], parts[2, i] = Y, row[i] - Y + rho[0] * (y0[i] - t0[i]), b2

    # The bound is convex in t, with slope r - (sum of d phi / d u over the chosen features): bisect on that.
    low, high, stride, level = -np.inf, np.inf, 1e-3 * abs(t) + 1e-4, 0.5
    rounded = np.empty(n, np.float32)
    for _ in range(60):
        for i in range(n):
            u = parts[1, i] - t
            rounded[i] = c[i] = parts[0, i] + (u + np.sqrt(u * u + parts[2, i])) / 2
        if high - low < 1e-5 * (abs(t) + 1) or t < -1e3:  # at r = k the least lies at minus infinity
            break
        level = top_sum(rounded[fixed:], m, level)[1]
        chosen = slope = 0.0
        for i in range(n):
            if i < fixed or rounded[i] > level:
                u = parts[1, i] - t
                slope += (1 + u / np.sqrt(u * u + parts[2, i] + 1e-30)) / 2
                chosen += 1
        low, high = (t, high) if slope * k > r * chosen else (low, t)
        stride *= 3
        t = low + stride if high == np.inf else high - stride if low == -np.inf else (low + high) / 2
    return t
