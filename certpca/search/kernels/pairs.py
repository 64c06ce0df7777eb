"""The passes over pairs. Each writes only the rows that it is given, so threads can share a pass."""

from typing import NamedTuple

import numpy as np

from certpca.search.kernels.jit import Matrix32, Offsets, OnDemand, Unsigned, Vector32, Vector64

_ZERO, _HALF, _ONE, _TWO = np.float32(0), np.float32(0.5), np.float32(1), np.float32(2)


class Lists(NamedTuple):
    """Entries of R, row by row: those of row i are at start[i] : start[i + 1]."""

    start: Offsets
    other: Unsigned
    entry: Vector32


class Tallies(NamedTuple):
    """What the split of the pairs depends on, and the sums that `tally` takes over each row."""

    tau: Vector32
    price: Vector32  # z_i / (2 sqrt(u_i^2 + b_i^2)), which is twice the bound's slope in b_i^2, and 1 / w_i
    excess: Vector32  # b_i^2 - (k - 1) tau_i^2
    partners: Vector32  # the number that i leans on; the best tau_i makes them k - 1
    partners_slope: Vector32  # -d partners / d log tau_i
    excess_slope: Vector32  # -d excess / d log z_i


class Factor(NamedTuple):
    """The factor F = [L M], and the state of its descent."""

    F: Matrix32
    spare: Matrix32  # receives the next F, as other rows still read this one
    mean: Matrix32
    square: Matrix32
    sign: Vector32  # of a column in R: -1 for L and 1 for M
    rate: Vector32
    grid: Vector32


class Move(NamedTuple):
    """The sizes of one step. `stride` and `scale` have an entry for each column."""

    stride: Vector32
    scale: Vector32
    new_mean: float  # the weight of this gradient in Adam's mean, with the bias of a young mean removed
    new_square: float


@OnDemand
def scan(A: Matrix32, product: Matrix32, half: Vector32) -> Lists:
    """The i < j of a strip with |R_ij| > half_i + half_j, for R = A + product. Its corner has index 0."""
    height, width = A.shape
    start, other = np.zeros(height + 1, np.int64), np.empty(A.size + 1, np.uint32)
    entry, words = np.empty(A.size + 1, np.float32), np.zeros(width // 8 + 1, np.int64)
    over, count = words.view(np.uint8), 0  # as words, eight flags are skipped at a time
    for i in range(height):
        R, row, own = product[i], A[i], half[i]
        for j in range(width):
            R[j] += row[j]
            over[j] = abs(R[j]) > own + half[j]
        over[: i + 1] = 0
        for word in range(len(words)):
            if words[word]:
                for j in range(np.uint64(8 * word), np.uint64(min(width, 8 * word + 8))):
                    other[np.uint64(count)], entry[np.uint64(count)] = j, R[j]
                    count += over[j]
        start[i + 1] = count
    return Lists(start, other[:count].copy(), entry[:count].copy())


@OnDemand
def count_ends(strip: Lists, counts: Offsets) -> None:
    """Add to `counts` the strip's pairs at each feature."""
    counts[: len(strip.start) - 1] += np.diff(strip.start)
    for j in strip.other:
        counts[j] += 1


@OnDemand
def mirror(strip: Lists, top: int, cursor: Offsets, out: Lists) -> None:
    """File each pair of the strip that starts at row `top` under both its features."""
    for row in range(len(strip.start) - 1):
        i = top + row
        for at in range(strip.start[row], strip.start[row + 1]):
            j = top + strip.other[at]
            for one, two in (i, j), (j, i):
                place = np.uint64(cursor[one])
                out.other[place], out.entry[place] = two, strip.entry[at]
                cursor[one] += 1


@OnDemand
def tally(pairs: Lists, rows: Tallies, ramp: float, slope: Vector32, low: int, high: int) -> None:
    """Split each pair as the core will, sum the rows, and write the bound's `slope` in each R_ij.

    With T = tau_i + tau_j and x = max(2 |R_ij|, T),

        B_ij = clip(x price_j / (price_i + price_j), tau_i, x - tau_j),
        |slope_ij| = 2 on min(price_i B_ij, price_j B_ji),
        partners_i = sum of |slope_ij| / (2 price_i B_ij).

    `on` would jump from 0 to 1 at 2 |R_ij| = T. It rises evenly over T (1 - ramp) to T (1 + ramp) instead.
    """
    steep, taus, prices = np.float32(0.5 / ramp), rows.tau, rows.price
    longest = np.diff(pairs.start[low : high + 1]).max()
    their_tau, their_price = np.empty(longest, np.float32), np.empty(longest, np.float32)
    for i in range(low, high):
        span = slice(pairs.start[i], pairs.start[i + 1])
        other, entry, out, tau, price = pairs.other[span], pairs.entry[span], slope[span], taus[i], prices[i]
        for at in range(len(other)):  # gathered first, so that the next loop is vectorised
            their_tau[at], their_price[at] = taus[other[at]], prices[other[at]]
        excess = partners = partners_slope = excess_slope = _ZERO
        for at in range(len(other)):
            size, T = _TWO * abs(entry[at]), tau + their_tau[at]
            rise, x = steep / T, max(size, T)
            line = (size - T) * rise + _HALF
            on = min(max(line, _ZERO), _ONE)
            fraction = their_price[at] / (price + their_price[at])
            wanted = x * fraction
            B = max(min(wanted, x - their_tau[at]), tau)
            pull = min(price * B, their_price[at] * max(x - B, their_tau[at]))
            lean = pull / (price * B)
            excess += B * B - tau * tau
            partners += lean * on
            partners_slope += lean * ((rise * tau if line == on else _ZERO) + (on if wanted < tau else _ZERO))
            excess_slope += _TWO * B * B * (_ONE - fraction) if wanted == B else _ZERO
            out[at] = np.copysign(_TWO * pull * on, entry[at])
        rows.excess[i], rows.partners[i] = excess, partners
        rows.partners_slope[i], rows.excess_slope[i] = partners_slope, excess_slope


@OnDemand
def step(
    pairs: Lists, slope: Vector32, z: Vector64, p: Vector64, factor: Factor, move: Move, low: int, high: int
) -> None:
    """Write to `factor.spare` the rows after a step of Adam. With p_i = dc_i / du_i, the gradient over z_i is

    L_i: 2 (1 - p_i) L_i - sum of slope_ij L_j / z_i,    M_i: 2 p_i M_i + sum of slope_ij M_j / z_i.
    """
    F, sign, grid, stride, scale = factor.F, factor.sign, factor.grid, move.stride, move.scale
    new_mean, new_square = np.float32(move.new_mean), np.float32(move.new_square)
    total = np.empty(F.shape[1], np.float32)
    for i in range(low, high):
        span = slice(pairs.start[i], pairs.start[i + 1])
        j, s = pairs.other[span], slope[span]
        total[:], whole = 0, len(j) - len(j) % 6
        for at in range(0, whole, 6):  # six rows at a time share each load and store of the total
            s0, s1, s2, s3, s4, s5 = s[at], s[at + 1], s[at + 2], s[at + 3], s[at + 4], s[at + 5]
            j0, j1, j2, j3, j4, j5 = j[at], j[at + 1], j[at + 2], j[at + 3], j[at + 4], j[at + 5]
            for c in range(len(total)):
                three = s0 * F[j0, c] + s1 * F[j1, c] + s2 * F[j2, c]
                total[c] += three + s3 * F[j3, c] + s4 * F[j4, c] + s5 * F[j5, c]
        for at in range(whole, len(j)):
            s0, j0 = s[at], j[at]
            for c in range(len(total)):
                total[c] += s0 * F[j0, c]
        over_z, tilt = np.float32(1 / z[i]), np.float32(2 * p[i] - 1)
        row, out, mean, square = F[i], factor.spare[i], factor.mean[i], factor.square[i]
        for c in range(len(total)):
            total[c] = row[c] + sign[c] * (tilt * row[c] + total[c] * over_z)
        for c in range(len(total)):
            mean[c] += new_mean * (total[c] - mean[c])
            square[c] += new_square * (total[c] * total[c] + np.float32(1e-20) - square[c])
        for c in range(len(total)):
            moved = scale[c] * row[c] - stride[c] * mean[c] / np.sqrt(square[c])
            out[c] = np.rint(moved / grid[c]) * grid[c]
