"""The leader rule, for r = 1. If R = A + MM' and C_ij C_ji >= R_ij^2, then f(S) is at most a row sum,

    the largest, over i in S, of  R_ii + (the sum of C_ij over the other j in S),

because v'Av <= v'Rv, and 2 |R_ij v_i v_j| <= C_ij v_i^2 + C_ji v_j^2.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.budget import Answer, Budget
from certpca.core.node import Evaluation, Node
from certpca.core.rounding import CHECKING, TINY, gamma
from certpca.core.steps.base import Bounding, Judge, check_numbers, check_unit
from certpca.errors import Rejected

_ENTRIES, _MOST_ENTRIES = 2**20, 2**23  # in a strip of rows: usually, and where that leaves too few rows
_TILE = 2**18  # entries of A or M that are read at a time
_HELD = 2**27  # numbers that all threads hold together, which is 1 GB
_QUEUED = 1024  # parts that are handed to the threads at a time
_LEAST = 1e-100  # of a divisor, so that no quotient overflows or magnifies an underflow


@dataclass(frozen=True, eq=False)
class Leader(Bounding):
    """The forced features and then those of `core` have numbers, unless it is empty. With a = |R_ij|,

        both have them:   C_ij = the median of a w_j / w_i, T_ij and a^2 / T_ji,
        only i has them:  C_ij = cap_i  and  C_ji = a^2 / cap_i,
        neither has:      C_ij = a.

    T_ij is tau_i, or almost 0 if j is forced. tau and cap are in multiples of `unit`, and M of its root.
    """

    name = "leader"
    core: Indices
    unit: float
    w: Floats
    tau: Floats
    cap: Floats
    M: Floats

    def evaluate(self, judge: Judge, node: Node) -> Evaluation:
        instance, k, n, fixed = judge.problem.instance, judge.problem.k, node.size, len(node.forced)
        if judge.problem.r != 1 or k - fixed < 2:
            raise Rejected("The leader rule needs r = 1, and two free places.")
        size = fixed + len(self.core) if len(self.core) else 0
        check_unit(self.unit)
        check_numbers("M", self.M, (size, None))
        for name in "w", "tau", "cap":
            check_numbers(name, getattr(self, name), (size,))
        features = np.concatenate([node.forced, self.core, node.free[~node.marks(self.core)]])
        diagonal, Z_diagonal = instance.diagonal[features], _squares(self.M) * self.unit
        diagonal[:size] += Z_diagonal

        def strip(rows: Indices) -> tuple[Floats, Floats]:
            """Each row's best sum, and for each free feature the most that these rows reach beside it."""
            judge.budget.check()
            C = self.shares(judge, features, fixed, rows)
            sums, last = best_sums(C, rows, fixed, k)
            sums += diagonal[rows]
            if rows[0] >= size:
                return sums, sums.max(keepdims=True)
            C[np.arange(len(rows)), rows] = last
            C -= last[:, None]
            np.minimum(C, 0, out=C)
            C += sums[:, None]
            return sums, C[:, fixed:].max(axis=0)

        sums, if_in = [], np.full(n - fixed, -np.inf)
        parts = strips(np.arange(size), n) + strips(np.arange(size, n), n)
        for own, beside in in_threads(
            judge.budget, strip, parts, 4 * n * max(map(len, parts)), len(parts) > 2
        ):
            sums.append(own)
            np.maximum(if_in, beside, out=if_in)
        scores, order = np.concatenate(sums), np.argsort(features[fixed:])
        top, largest = scores.max(), instance.magnitude[features].max() + Z_diagonal.max(initial=0)
        allowance = (k + 1) * (instance.relative_error + gamma(self.M.shape[1] + 8)) * largest + TINY
        allowance = judge.margin * (allowance + 2 * gamma(k + 16) * (abs(top) + 2 * largest + node.excess))
        scores[fixed:], raised = scores[fixed:][order], node.excess + allowance
        bound = float(top + raised)
        return Evaluation(scores, bound, if_in[order] + raised, np.full(n - fixed, bound), float(allowance))

    def shares(self, judge: Judge, features: Indices, fixed: int, rows: Indices) -> Floats:
        """Rows of C, for `features` that begin with those that have numbers. `rows` may not mix the kinds.

        A quotient magnifies an error in a, so a solve raises a to the most that a checker can compute.
        """
        instance, size, q = judge.problem.instance, len(self.w), self.M.shape[1]
        C, own_features = np.empty((len(rows), len(features))), features[rows]
        if rows[0] < size:
            C[:, size:] = self._divisors(self.cap[rows, None])
        else:
            for part in tiles(size, len(features), len(rows)):
                np.abs(instance.block(own_features, features[part]), out=C[:, part])
        room = 0.0
        if size and judge.margin > CHECKING:
            largest = instance.magnitude[features].max() + _squares(self.M).max() * self.unit
            room = (judge.margin - CHECKING) * (instance.relative_error + gamma(q + 8)) * largest
        for part in tiles(0, size, max(len(rows), q)):
            R = instance.block(own_features, features[part])
            if rows[0] < size:
                R += self._factor(rows) @ self._factor(part).T
            a = np.abs(R, out=R)
            a += room
            if rows[0] < size:
                C[:, part] = self._medians(a, rows, np.arange(part.start, part.stop), fixed)
            else:
                with np.errstate(over="ignore"):  # infinity is a true bound
                    np.multiply(a, a / self._divisors(self.cap[part]), out=C[:, part])
        return C

    def _medians(self, a: Floats, rows: Indices, cols: Indices, fixed: int) -> Floats:
        w_i, w_j = (np.maximum(self.w[each].astype(np.float64), 1e-30) for each in (rows, cols))
        own = np.where(cols >= fixed, self._divisors(self.tau[rows, None]), _LEAST)
        with np.errstate(over="ignore"):  # infinity can only raise a median, and leaves it finite
            other = a * a / np.where(rows[:, None] >= fixed, self._divisors(self.tau[cols]), _LEAST)
        return np.clip(a * (w_j / w_i[:, None]), np.minimum(own, other), np.maximum(own, other))

    def _divisors(self, stored: Floats) -> Floats:
        return np.maximum(stored.astype(np.float64) * self.unit, _LEAST)

    def _factor(self, rows: Indices | slice) -> Floats:
        return np.multiply(self.M[rows], np.sqrt(np.float64(self.unit)), dtype=np.float64)


def _squares(M: Floats) -> Floats:
    """The squared norm of each row, with no float64 copy of M."""
    return np.einsum("ij,ij->i", M, M, dtype=np.float64)


def best_sums(C: Floats, rows: Indices, fixed: int, k: int) -> tuple[Floats, Floats]:
    """The largest sum of each row over the rest of a support, and its least free term. Zeroes C_ii."""
    C[np.arange(len(rows)), rows] = 0
    best = np.partition(C[:, fixed:], fixed - k, axis=1)[:, fixed - k :]
    best.sort(axis=1)
    is_forced = rows < fixed  # a free feature takes one of the places itself
    sums = C[:, :fixed].sum(axis=1) + best[:, 1:].sum(axis=1) + best[:, 0] * is_forced
    return sums, np.where(is_forced, best[:, 0], best[:, 1])


def strips(rows: Indices, width: int) -> list[Indices]:
    step = max(_ENTRIES // width, min(64, _MOST_ENTRIES // width), 4)
    return [rows[top : top + step] for top in range(0, len(rows), step)]


def tiles(start: int, stop: int, height: int) -> Iterator[slice]:
    """Runs of the columns from `start` to `stop`, for so many rows."""
    step = max(1, _TILE // height)
    return (slice(left, min(left + step, stop)) for left in range(start, stop, step))


def in_threads(
    budget: Budget,
    work: Callable[[Indices], Answer],
    parts: Sequence[Indices],
    held: int,
    threaded: bool = True,
) -> Iterator[Answer]:
    """The answers in order, from as many threads as fit in memory if each holds `held` numbers."""
    budget = replace(budget, threads=min(budget.threads, max(1, _HELD // held)))
    for first in range(0, len(parts), _QUEUED):
        yield from budget.map(work, parts[first : first + _QUEUED], threaded)
