"""The bound of ordinary PCA, proved by one factorisation."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.core.matrix.base import Covariance
from certpca.core.node import Evaluation, Node
from certpca.core.rounding import TINY, gamma
from certpca.core.semidefinite import can_factor, factorises
from certpca.core.steps.base import MAX_COLUMNS, Bounding, Judge, check_numbers, check_unit
from certpca.errors import Rejected

_ENTRIES = 2**22  # of the data, read at a time


def gram_of_samples(judge: Judge, features: Indices) -> Floats:
    """F'F, of order n, where A = FF' on these features. The two have the same nonzero eigenvalues."""
    matrix = judge.problem.instance.matrix
    if not isinstance(matrix, Covariance) or (n := matrix.shape[0]) > min(len(features), MAX_COLUMNS):
        raise Rejected(f"A step on the samples needs wide data, with at most {MAX_COLUMNS} samples.")
    gram = np.zeros((n, n))
    for part in np.array_split(features, 1 + len(features) * n // _ENTRIES):
        judge.budget.check()
        F = matrix.factor(part)
        gram += F.T @ F
    return gram


@dataclass(frozen=True, eq=False)
class Spectral(Bounding):
    """If tI + LL' - A is semidefinite on the node, then f(S) <= r t + sum over i in S of |L_i|^2.

    With `samples`, the Gram matrix of the samples stands for A, and then f(S) <= r t + |L|^2 for t >= 0.
    L is in multiples of the root of `unit`.
    """

    name = "spectral"
    t: float
    unit: float
    L: Floats
    samples: bool = False

    def rounding(self, judge: Judge, node: Node) -> float:
        """The most that rounding, in the matrix and in its factorisation, can move one of its eigenvalues."""
        instance, (order, width) = judge.problem.instance, self.L.shape
        trace = instance.magnitude[node.features].sum() + np.square(self.L, dtype=float).sum() * self.unit
        relative = 2 * instance.relative_error + 3 * gamma(node.size + width + 8)
        return judge.margin * float(relative * (trace + order * abs(float(self.t))) + TINY)

    def evaluate(self, judge: Judge, node: Node) -> Evaluation:
        problem, t = judge.problem, float(self.t)
        order = problem.instance.matrix.shape[0] if self.samples else node.size
        check_numbers("t", t)
        check_unit(self.unit)
        check_numbers("L", self.L, (order, None))
        if not can_factor(problem, order):
            raise Rejected("The node has too many features for a spectral step.")
        L, rounding = self.L.astype(np.float64) * np.sqrt(np.float64(self.unit)), self.rounding(judge, node)
        H = self._blocks(judge, node.features)
        if (self.samples and t < rounding) or not factorises(
            lambda rows, cols: L[rows] @ L[cols].T - H(rows, cols), order, t - rounding, judge.budget
        ):
            raise Rejected("tI + LL' - A could not be proved positive semidefinite.")
        c = np.einsum("ij,ij->i", L, L) * (1 + judge.margin * gamma(order + L.shape[1] + 8))
        if self.samples:
            t, c = t + float(c.sum()) / problem.r, np.zeros(node.size)
        found = Evaluation.of(problem, node, c, t, judge.margin)
        return replace(found, allowance=found.allowance + 2 * problem.r * rounding)

    def _blocks(self, judge: Judge, features: Indices) -> Callable[[slice, slice], Floats]:
        if self.samples:
            gram = gram_of_samples(judge, features)
            return lambda rows, cols: gram[rows, cols]
        return lambda rows, cols: judge.problem.instance.block(features[rows], features[cols])
