"""The leader rule and the enumeration, as docs/certificate.md states them.

Both only weaken as an |A_ij| grows. So each ball gives way to a point at or above its upper end, and points
can be sorted and compared exactly.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from flint import arb, ctx

from certpca.arrays import Floats, Indices
from certpca.errors import Rejected
from certpca.exact.balls import ZERO, Balls, at_most, balls, inner, is_semidefinite, parts, total
from certpca.exact.matrices import AT_ONCE, Matrix
from certpca.exact.nodes import Effect, Node, Setting

# Parts of the format.
_LEAST, _LEAST_W = 1e-100, 1e-30  # of tau and cap, and of w
_MAX_WIDTH, _MAX_CASES = 256, 10**8
_RANK_BITS = 24
_SWEEPS = 2

_KEPT = 2**23  # entries of an enumeration's rows that wait to be used again. Each takes about 50 bytes

_above: Any = np.frompyfunc(arb.abs_upper, 1, 1)  # a point that is at least the size of all in the ball
_ceiling: Any = np.frompyfunc(lambda x: int(x.abs_upper().ceil().upper().unique_fmpz()), 1, 1)


class Numbers(NamedTuple):
    """The multipliers of a leader step, with a row for each feature of its core."""

    w: Floats
    tau: Floats
    cap: Floats
    M: Floats


def by_rows(
    setting: Setting, node: Node, core: list[int], numbers: Numbers, drop: list[int], keep: list[int]
) -> Effect:
    """What follows from f(S) <= the largest, over i in S, of R_ii + (the sum of C_ij over the other j)."""
    fixed, m, size = node.forced, setting.k - node.forced, len(numbers.w)
    if setting.r != 1 or m < 2:
        raise Rejected("The leader rule needs r = 1, and two free places.")
    node.without(drop + keep)
    features = np.array(node.features[:fixed].tolist() + core + sorted(node.without(core)[1]))
    dropped, sums, sums_with_drop = np.isin(features, drop), [], []
    for i, C in enumerate(_shares(setting.A, features, fixed, numbers)):
        C[i] = ZERO  # which changes no sum of the largest, since C >= 0
        *best, last = sorted(C[fixed:], reverse=True)[: m - (i >= fixed)]
        own = balls(numbers.M[i] if i < size else np.empty(0))
        rest = setting.A.diagonal[features[i]] + total(own * own) + total(C[:fixed]) + sum(best)
        sums.append((rest + last).upper())
        if i < size and not dropped[i]:
            last = min(last, max(C[dropped], default=last))
        sums_with_drop.append((rest + last).upper())
    return _lowered(setting, node, max(sums), max(sums_with_drop), drop, keep)


def _shares(A: Matrix, features: Indices, fixed: int, numbers: Numbers) -> Iterator[Balls]:
    """Each row of C, as points."""
    size, least, M = len(numbers.w), arb(_LEAST), numbers.M
    w = balls(np.maximum(numbers.w, _LEAST_W))
    tau, cap = balls(np.maximum(numbers.tau, _LEAST)), balls(np.maximum(numbers.cap, _LEAST))
    height = AT_ONCE // len(features) + 1
    for rows in parts(size, height):
        R = A.block(features[rows], features[:size]) + inner(M[rows], M)
        for i, a in zip(rows, _above(R), strict=True):
            T_ij = np.array([least] * fixed + [tau[i]] * (size - fixed), object)
            x, y = _above(a * w / w[i]), _above(a * a / (least if i < fixed else tau))
            medians = np.maximum(np.minimum(x, y), np.minimum(np.maximum(x, y), T_ij))
            yield np.concatenate([medians, np.full(len(features) - size, cap[i], object)])
    for rows in parts(len(features) - size, height):
        for a in _above(A.block(features[size + rows], features)):
            a[:size] = _above(a[:size] * a[:size] / cap)
            yield a


def by_cases(
    setting: Setting, node: Node, level: float, width: int, drop: list[int], keep: list[int]
) -> Effect:
    """What follows if no k features of the node are worth more than `level`, which it proves."""
    k, n = setting.k, len(node.features)
    if setting.r != 1 or not 2 <= k <= width <= min(n, _MAX_WIDTH):
        raise Rejected(f"An enumeration needs r = 1, and 2 <= k <= width <= {_MAX_WIDTH} in its node.")
    for variance in setting.A.diagonal[node.features]:
        if at_most(arb(level), variance, "the level of an enumeration is above every variance"):
            raise Rejected("The level of an enumeration is not above every variance.")
    ratios, leaders = _Ratios(setting.A, node.features, level), []
    for strip in parts(n, AT_ONCE // n + 1):
        for leader, row in zip(strip.tolist(), ratios.rows(strip.tolist()), strict=True):
            if sum(sorted(row)[1 - k :]) >= ratios.one:
                leaders.append(leader)
    for leader in leaders:
        listed, near = ratios.around(leader, width)
        features = node.features[listed]
        H = level * np.eye(width) - setting.A.block(features, features)
        for S in near.supports(k, is_whole=width == n):
            if not is_semidefinite(H[np.ix_(S, S)], "cI - A on a support of an enumeration"):
                raise Rejected("A support is above the level of an enumeration.")
    return _lowered(setting, node, arb(level), arb(level), drop, keep)


class _Near(NamedTuple):
    """The ratios among a leader's list, which it heads, and each row's largest to the unlisted features."""

    B: list[list[int]]
    far: list[int]
    bits: int

    def supports(self, k: int, is_whole: bool) -> Iterator[list[int]]:
        """The places in the list of each support that (*) does not rule out with this leader."""
        width = len(self.B)
        stack = [([0], 1, [1 << self.bits] * width)]
        for _ in range(_MAX_CASES):
            if not stack:
                return
            held, p, u = stack.pop()
            if p == width:
                if is_whole:
                    continue
                raise Rejected("An enumeration has too few neighbours to prove its level.")
            for case in [held, [*held, p]] if u[p] else [held]:
                if self._survives(case, p + 1, k - len(case), bounds := u.copy()):
                    if len(case) == k:
                        yield case
                    else:
                        stack.append((case, p + 1, bounds))
        raise Rejected(f"An enumeration is past its limit of {_MAX_CASES:,} cases.")

    def _survives(self, held: list[int], p: int, m: int, u: list[int]) -> bool:
        """Lower u in place, for the supports with `held` of the first p listed features and m others."""
        bits, own = self.bits, self.B[0]
        undecided = [j for j in range(p, len(u)) if u[j]] if m else []

        def right_side(i: int, places: int) -> tuple[int, int]:
            """Of row i, in units of 2^(-2 bits), and the least of its terms for the open places."""
            row, far = self.B[i], self.far[i] << bits
            best = sorted([row[j] * u[j] for j in undecided] + [far] * places, reverse=True)[:places]
            return sum([row[j] * u[j] for j in held]) + sum(best), best[-1] if best else 0

        for sweep in range(_SWEEPS + 1):
            reach, least = right_side(0, m)
            if (slack := reach - (1 << 2 * bits)) < 0:
                return False
            for j in undecided:
                if own[j] * u[j] + slack < least:
                    u[j] = 0
            undecided = [j for j in undecided if u[j]]
            for i in held[1:] + undecided if sweep < _SWEEPS else []:
                # Rounded strictly up, since 0 means "not in the support".
                u[i] = min(u[i], (right_side(i, m - (i >= p))[0] >> bits) + 1)
        return True


class _Ratios:
    """Whole numbers B_ij >= 2^bits |A_ij| / (level - A_ii) for j != i, and B_ii = 0, on a node.

    Then (*) reads 2^bits x_i <= the sum of B_ij x_j, and the search needs no further rounding of sums.
    """

    def __init__(self, A: Matrix, features: Indices, level: float) -> None:
        self._A, self._features, self._bits = A, features, ctx.prec // 2
        self.one = 1 << self._bits
        self._scale = arb(self.one) / (arb(level) - A.diagonal[features])
        self._kept: dict[int, Balls] = {}

    def rows(self, places: list[int]) -> list[Balls]:
        features = self._features
        if len(self._kept) * len(features) > _KEPT:
            self._kept.clear()
        missing = np.array([i for i in places if i not in self._kept], np.intp)
        for part in parts(len(missing), AT_ONCE // len(features) + 1):
            rows = missing[part]
            B = _ceiling(self._A.block(features[rows], features) * self._scale[rows, None])
            B[np.arange(len(rows)), rows] = 0
            self._kept.update(zip(rows.tolist(), B, strict=True))
        return [self._kept[i] for i in places]

    def around(self, leader: int, width: int) -> tuple[list[int], _Near]:
        """The leader's list, as places in the node, and its ratios. Any order would be valid."""
        shift = self._bits - _RANK_BITS
        ranks = (np.minimum(self.rows([leader])[0], self.one) + (1 << shift - 1)) >> shift
        order = np.argsort(-ranks.astype(np.int64), kind="stable")
        order = np.concatenate([[leader], order[order != leader]])
        listed, unlisted = order[:width].tolist(), order[width:]
        rows = self.rows(listed)
        far = [max(row[unlisted], default=0) for row in rows]
        return listed, _Near([row[listed].tolist() for row in rows], far, self._bits)


def _lowered(
    setting: Setting, node: Node, bound: arb, with_drop: arb, drop: list[int], keep: list[int]
) -> Effect:
    """From bounds, before the excess, on all the node's supports and on those with a feature of `drop`."""
    forced, free = node.without(drop + keep)
    bound = node.bound.min(bound + node.excess)
    lost = [bound.min(with_drop + node.excess)] * bool(drop) + [bound] * bool(keep)
    return Effect([Node.of(setting.k, forced.union(keep), free, bound, node.excess)], lost)
