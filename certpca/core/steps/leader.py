"""The leader rule, for r = 1. If R = A + MM' and C_ij C_ji >= R_ij^2, then f(S) is at most a row sum,

    the largest, over i in S, of  R_ii + (the sum of C_ij over the other j in S),

because v'Av <= v'Rv, and 2 |R_ij v_i v_j| <= C_ij v_i^2 + C_ji v_j^2.
"""

from dataclasses import dataclass

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.core.node import Evaluation, Node
from certpca.core.rounding import TINY, gamma
from certpca.core.steps.base import Bounding, Judge, check_numbers, check_unit
from certpca.errors import Rejected

_ENTRIES = 2**20  # of A, read at a time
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
        diagonal, Z_diagonal = instance.diagonal[features], np.square(self.M, dtype=float).sum(1) * self.unit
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
            return sums, (sums[:, None] - np.maximum(last[:, None] - C[:, fixed:], 0)).max(axis=0)

        sums, if_in = [], np.full(n - fixed, -np.inf)
        parts = strips(np.arange(size), n) + strips(np.arange(size, n), n)
        for own, beside in judge.budget.map(strip, parts, threaded=len(parts) > 2):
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
        """Rows of C, for `features` that begin with those that have numbers. `rows` may not mix the kinds."""
        block, size = judge.problem.instance.block, len(self.w)
        tau, cap = (np.maximum(x.astype(np.float64) * self.unit, _LEAST) for x in (self.tau, self.cap))
        if rows[0] >= size:
            C = block(features[rows], features)
            np.abs(C, out=C)
            C[:, :size] *= C[:, :size] / cap
            return C
        w, is_free = np.maximum(self.w.astype(np.float64), 1e-30), np.arange(size) >= fixed
        M = self.M.astype(np.float64) * np.sqrt(np.float64(self.unit))
        a = np.abs(block(features[rows], features[:size]) + M[rows] @ M.T)
        own = np.where(is_free, tau[rows, None], _LEAST)
        with np.errstate(over="ignore"):  # infinity can only raise a median, and leaves it finite
            other = a * a / np.where(is_free[rows, None], tau, _LEAST)
        C = np.repeat(cap[rows, None], len(features), axis=1)
        C[:, :size] = np.clip(a * (w / w[rows, None]), np.minimum(own, other), np.maximum(own, other))
        return C


def best_sums(C: Floats, rows: Indices, fixed: int, k: int) -> tuple[Floats, Floats]:
    """The largest sum of each row over the rest of a support, and its least free term. Zeroes C_ii."""
    C[np.arange(len(rows)), rows] = 0
    best = np.partition(C[:, fixed:], fixed - k, axis=1)[:, fixed - k :]
    best.sort(axis=1)
    is_forced = rows < fixed  # a free feature takes one of the places itself
    sums = C[:, :fixed].sum(axis=1) + best[:, 1:].sum(axis=1) + best[:, 0] * is_forced
    return sums, np.where(is_forced, best[:, 0], best[:, 1])


def strips(rows: Indices, width: int) -> list[Indices]:
    step = max(64, _ENTRIES // width)
    return [rows[top : top + step] for top in range(0, len(rows), step)]
