"""Projection of one row onto the cone |x|^2 + v^2 <= s^2, with the k-support norm on the free entries.

For a multiplier eta in [0, 1], entries above a level `high` shrink by the factor 1 - eta, as v and the
forced entries do, and the others move towards 0 by eta * high. The level makes the weights
clip((|x_j| / high - eta) / (1 - eta), 0, 1) sum to the order m. With

    N^2 = v^2 + (squares of the entries that shrink) + (m - their number) high^2,

eta solves N (1 - 2 eta) = s, and s becomes s + eta N.
"""

import numpy as np

from certpca.search.kernels.jit import Vector32, inner

_ZERO, _ONE = np.float32(0), np.float32(1)
_INSIDE, _POLAR = 1e-6, 1 - 1e-4  # values of eta that stand for 0 and 1


@inner
def _classes(x: Vector32, low: np.float32, high: np.float32) -> tuple[float, float, float, float]:
    """The count and squares of the entries from `high` up, and the count and sum of those above `low`."""
    top = squares = middle = total = _ZERO
    for j in range(len(x)):
        size = abs(x[j])
        above, between = size >= high, (size > low) & (size < high)
        top += _ONE if above else _ZERO
        squares += size * size if above else _ZERO
        middle += _ONE if between else _ZERO
        total += size if between else _ZERO
    return top, squares, middle, total  # type: ignore[return-value]


@inner
def _multiplier(
    x: Vector32, m: int, base: float, s: float, eta: float, high: float
) -> tuple[float, float, float]:
    """(eta, high, N), by Newton steps inside brackets, from the last projection's eta and level."""
    eta_low, eta_high, N = 0.0, 1.0, np.sqrt(base)
    for _ in range(30):
        below, above = 0.0, 1e30
        top = middle = total = places = 0.0
        for attempt in range(40 if m else 0):
            top, squares, middle, total = _classes(x, np.float32(eta * high), np.float32(high))
            N = np.sqrt(max(base + squares + (m - top) * high * high, 1e-30))
            if eta >= _POLAR and -s >= N:  # at any level, N is at least the dual norm
                return 1.0, high, N
            places = (m - top) * (1 - eta) + eta * middle
            surplus = (total / high - places) / (1 - eta)
            if abs(surplus) <= 1e-3 or above - below < 1e-6 * high or (surplus < 0 and high < 1e-10):
                break
            below, above = (high, above) if surplus > 0 else (below, high)
            if middle > 0 and places > 0:
                high = total / places
            else:
                high *= 1 + (1 + attempt) * surplus / (4 * m + abs(surplus))
            if not below < high < above:
                high = (below + above) / 2 if above < 1e30 else 2 * below
        miss = N * (1 - 2 * eta) - s
        eta_low, eta_high = (eta, eta_high) if miss > 0 else (eta_low, eta)
        if eta_low >= _POLAR:
            return 1.0, high, N
        if abs(miss) <= N * (1e-4 * min(eta, 1 - eta) + 1e-7) or eta_high <= _INSIDE:
            break
        slope = -2 * N - 1e-30
        if middle > 0 and places > 0:
            slope -= (1 - 2 * eta) * (m - top) * (middle - m + top) * high * high / (places * N)
        step = eta - miss / min(slope, -0.1 * N - 1e-30)
        if (step <= eta_low and eta_low > 0) or (step >= eta_high and eta_high < 1):
            step = (eta_low + eta_high) / 2
        eta = min(max(step, _INSIDE), _POLAR)
        places = (m - top) * (1 - eta) + eta * middle
        if middle > 0 and places > 0:
            high = total / places
    return eta, high, N


@inner
def project_row(
    x: Vector32, out: Vector32, fixed: int, m: int, s: float, v: float, eta: float, high: float
) -> tuple[float, float, float, float]:
    """Write the projected x to `out`. Returns s, v, and the eta and high to start from next time."""
    base = v * v
    for j in range(fixed):
        base += x[j] * x[j]
    eta, high, N = _multiplier(x[fixed:], m, base, s, np.float64(eta), np.float64(high))
    shrink, low = np.float32(1 - eta), np.float32(eta * high if m else 1e30)
    for j in range(len(x)):
        size = abs(x[j])
        out[j] = np.copysign(min(shrink * size, max(size - low, _ZERO)), x[j])
    for j in range(fixed):
        out[j] = shrink * x[j]
    s, v = (s + eta * N, v * (1 - eta)) if eta < 1 else (0.0, 0.0)
    return s, v, min(eta, _POLAR), max(high, 1e-10)
