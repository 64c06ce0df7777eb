"""The row sums of the leader rule on its core, and their derivatives."""

from typing import NamedTuple

import numpy as np

from certpca.search.kernels.jit import Matrix32, OnDemand, Vector32


class Core(NamedTuple):
    """A on the core, whose first `fixed` features are forced, and the numbers of `Leader`."""

    A: Matrix32
    w: Vector32
    tau: Vector32
    M: Matrix32
    fixed: int
    k: int


class Rows(NamedTuple):
    sums: Vector32
    filled: Vector32
    slope: Vector32


# With R = A + MM', a = |R_ij|, x = a w_j / w_i and most = a^2 / T_ji, row i is at most
#
#     sums_i = R_ii + places tau_i + sum over j of (min(x, most) - T_ij)+.
#
# slope_i  = -d sums_i / d log w_i: the sum of the x that lie between T_ij and most.
# filled_i = the sum of min(1, x / tau_i)^2 over the free j with most > tau_i, over the places.
#
# The sum of w_i^2 sums_i is least in tau_i where filled_i = 1, and its gradient in M_i is 2 w_i^2 (PM)_i for
#
#     P_ij = sign(R_ij) min(1, x / T_ij) min(w_j / w_i, a / T_ji) where most > T_ij,    P_ii = 1.
@OnDemand
def measure(core: Core, P: Matrix32, rows: Rows) -> None:
    """`P` comes as MM'."""
    n, fixed, w, one, zero = len(core.w), core.fixed, core.w, np.float32(1), np.float32(0)
    per_tau, endless = one / core.tau, np.full(n, 1e12, np.float32)
    for i in range(n):
        out, A, tau, per_w, per_own = P[i], core.A[i], core.tau[i], one / w[i], per_tau[i]
        per_T = endless if i < fixed else per_tau
        diagonal, out[i] = out[i] + A[i], -A[i]
        total = filled = slope = zero
        for j in range(fixed):
            R = out[j] + A[j]
            x, most = abs(R) * w[j] * per_w, R * R * per_T[j]
            total += min(x, most)
            slope += x if x < most else zero
            out[j] = np.copysign(min(w[j] * per_w, abs(R) * per_T[j]), R)
        out, A, w_free, per_T = out[fixed:], A[fixed:], w[fixed:], per_T[fixed:]  # a loop from 0 vectorises
        for j in range(len(out)):
            R = out[j] + A[j]
            x, most = abs(R) * w_free[j] * per_w, R * R * per_T[j]
            part = min(x * per_own, one) if most > tau else zero
            total += max(min(x, most) - tau, zero)
            filled += part * part
            slope += x if (x > tau) & (x < most) else zero
            out[j] = np.copysign(part * min(w_free[j] * per_w, abs(R) * per_T[j]), R)
        P[i, i], places = one, core.k - fixed - (i >= fixed)
        rows.sums[i], rows.filled[i], rows.slope[i] = diagonal + places * tau + total, filled / places, slope
