"""Wang and Dey's convex integer programs, over V and its coordinates g in the eigenvectors of A.

They need A >= 0, and solvers need numbers of order 1, so they are stated for (A + sigma I) / scale, with
eigenvalues 1 >= lambda_1 >= ... >= 0 and eigenvectors a_j. The objective is turned back into the units of A.

Where only the leading a_j are kept, g goes on with the d rows of what they leave of V. Its columns still have
the norms of V's, and the eigenvalues of those rows lie between 0 and the first one that was left out.
"""

from __future__ import annotations

from collections.abc import Mapping
from itertools import combinations, islice, permutations, product
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from certpca.arrays import Floats
from certpca.budget import Budget
from certpca.instance import Problem
from certpca.ledger import Ledger
from certpca.primal.solution import Solution
from certpca.relaxations.builders.base import Builder, Expression
from certpca.relaxations.formulations.base import Formulation, best_sum
from certpca.relaxations.formulations.eigenpairs import eigenpairs
from certpca.relaxations.formulations.piecewise import approximate_squares
from certpca.relaxations.limits import MARGIN, check_size

_ROUNDING = 1e-9  # far above that of the eigenvalues and the variances, which are at most 1
_MAX_IMAGES = 24  # of one cut of `Sdcip`: all of them up to r = 3


class Socip(Formulation):
    """Maximise sum lambda_j xi_ji over V in C', with a piecewise-linear xi_ji >= g_ji^2 for every j."""

    options: ClassVar[Mapping[str, Any]] = {"encoding": None, "N": 40, "without": ()}  # N is the paper's
    cuts: ClassVar[tuple[str, ...]] = ("unit-norm",)

    def __init__(
        self,
        ledger: Ledger,
        N: int,
        encoding: str | None,
        without: tuple[str, ...] = (),
        top: int | None = None,
        rank: int | None = None,
    ) -> None:
        super().__init__(ledger)
        self.N, self.encoding, self.without, self.top = N, encoding, without, min(top or self.d, self.d)
        values, self.a = eigenpairs(self, self.top, rank)
        self.sigma = max(0.0, -values[-1])
        self.scale = max(values[0] + self.sigma, self.sigma) or 1.0
        lam, kept = (values + self.sigma) / self.scale, len(self.a)
        rest = (0, self.d if kept < self.d else 0)
        self.lam = np.pad(lam[:kept], rest)  # of each row of g, at least
        self.lam_above = np.pad(lam[:kept], rest, constant_values=lam[kept:].max(initial=0))
        self.theta = np.pad(np.sqrt(best_sum(self.a**2, self.forced, self.k)), rest, constant_values=1)
        variances = ledger.problem.instance.diagonal[self.features]
        self.baseline = float(best_sum(np.abs(variances + self.sigma), self.forced, self.k) / self.scale)

        # Tr(V'AV) = r phi + sum (lambda_j - phi) g_ji^2, where the terms of J+, the first `top`, are convex.
        self.phi = float(lam[self.top]) if self.top < self.d else 0.0
        self.gain = self.lam[: self.top] - self.phi
        self.error = self.theta[: self.top] ** 2 / (4 * N**2)  # the most that xi_ji exceeds g_ji^2

    @classmethod
    def check(cls, problem: Problem, name: str, solver: str | None, options: Mapping[str, Any]) -> None:
        check_size(problem, name, options)

    def write(self, b: Builder, start: Solution) -> None:
        V = self._ordered_and_signed(start)
        g = self._set_c_prime(b, V)
        top = slice(self.top)
        approximate_squares(b, g[top], self.a[top] @ V, self.theta[top], self.N, self.encoding)
        objective = self._objective(b)
        self._cuts(b, objective)
        b.maximize(self._in_units(objective))

    def ceiling(self, budget: Budget) -> float:
        return self._in_units(self._ceiling() * (1 + _ROUNDING) + _ROUNDING)

    def _ceiling(self) -> float:
        """What the objective is at most with no solve, as xi_ji <= theta_j^2."""
        return self.r * (self.phi + self.gain @ self.theta[: self.top] ** 2)

    def _in_units(self, objective: Expression) -> Expression:
        return float(self.scale) * objective - float(self.r * self.sigma)

    def _ordered_and_signed(self, start: Solution) -> Floats:
        """The d x r loadings, with sums of at least 0. Their columns are in order of variance already."""
        V = self.loadings(start)
        return V * np.where(V.sum(axis=0) < 0, -1, 1)

    def _set_c_prime(self, b: Builder, start: Floats) -> Expression:
        """V in C', and g_ji = a_j'v_i. The eigenvectors are orthonormal, so g can stand for V in a norm."""
        k, r, theta = self.k, self.r, self.theta[:, None]
        V = b.variable("V", start, -1, 1)
        kept, rotated = len(self.a), self.a @ start
        left = (start - self.a.T @ rotated)[: len(theta) - kept]
        g = b.variable("g", np.r_[rotated, left], -theta, theta)
        b.sum_is_zero("rotation", (sparse.eye_array(kept), g[:kept]), (-self.a, V))
        if len(left):
            one = sparse.eye_array(self.d)
            b.sum_is_zero("remainder", (one, g[kept:]), (self.a.T, g[:kept]), (-one, V))
        b.norms_at_most("column_norms", g.T, np.ones(r))
        for i, j in combinations(range(r), 2):
            b.squares_at_most(f"sum_{i}_{j}", np.ones(len(theta)), g[:, i] + g[:, j], 2.0)
            b.squares_at_most(f"difference_{i}_{j}", np.ones(len(theta)), g[:, i] - g[:, j], 2.0)

        size = b.variable("abs_V", np.abs(start), 0, 1)
        b.at_most("abs_above", V, size)
        b.at_most("abs_below", -V, size)
        b.at_most("column_l1", size.sum(axis=0), np.sqrt(k))
        if r > 1:  # for one column, the row norms are abs_V
            row_norm = b.variable("row_norm", np.linalg.norm(start, axis=1), 0, 1)
            b.norms_at_most("row_norms", V, row_norm)
            b.at_most("row_l1", row_norm.sum(), np.sqrt(r * k))
        return g

    def _objective(self, b: Builder) -> Expression:
        return (self.gain @ b.variables["xi"]).sum() + self.r * self.phi

    def _cuts(self, b: Builder, objective: Expression) -> None:
        if "unit-norm" not in self.without:
            # SOS-II and |v_i| <= 1 imply this, but a solver would learn it only by branching.
            g, xi = b.variables["g"], b.variables["xi"]
            outside = 1.0 * (np.arange(len(self.lam)) >= self.top)
            for i in range(self.r):
                b.squares_at_most(f"unit_norm_{i}", outside, g[:, i], 1 + self.error.sum() - xi[:, i].sum())


class Socp(Socip):
    """`Socip` without SOS-II. Only the two outer breakpoints then matter, so N = 1."""

    kind = "conic"
    options: ClassVar[Mapping[str, Any]] = {}
    cuts = ()

    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger, 1, None, ("unit-norm",))


class Sdcip(Socip):
    """`Socip` over C, where V'V <= I. That is |Vx| <= 1 for all unit x, and these are cut in."""

    _count = 0

    def cut(self, b: Builder, gap: float) -> bool:
        _, singular, directions = np.linalg.svd(b.value("g"), full_matrices=False)
        if singular[0] ** 2 <= 1 + max(gap, 10 * MARGIN):
            return False
        # The model is the same under signed permutations of the columns, so a mirror image would come next.
        signs = [np.array([1, *rest]) for rest in islice(product((1, -1), repeat=self.r - 1), _MAX_IMAGES)]
        images = (sign * x for x in permutations(directions[0]) for sign in signs)
        for x in islice(images, _MAX_IMAGES):
            self._count += 1
            b.squares_at_most(f"operator_norm_{self._count}", np.ones(self.d), b.variables["g"] @ x, 1.0)
        return True


class SocipImpl(Socip):
    """SOS-II on J+ alone. The other eigenvalues, at most phi, give a concave term -s."""

    options: ClassVar[Mapping[str, Any]] = {"encoding": None, "N": 40, "top": 3, "rank": None, "without": ()}
    cuts = ("theta", "theta-xi", "diagonal", "variance", "unit-norm", "order", "sign")

    def _ceiling(self) -> float:
        return min(super()._ceiling(), np.inf if "diagonal" in self.without else self.baseline)

    def _objective(self, b: Builder) -> Expression:
        loss = np.maximum(self.phi - self.lam_above, 0)[:, None]
        # For the cut `diagonal`, s takes up whatever the chords or `rank` add above Baseline-1.
        convex = self.r * self.phi + (self.gain @ b.value("xi")).sum()
        start = max((loss * b.value("g") ** 2).sum(), convex - self.baseline)
        s = b.variable("s", start, 0, self.r * (self.phi + self.gain @ self.error))
        b.squares_at_most("concave_part", loss, b.variables["g"], s)
        return super()._objective(b) - s

    def _cuts(self, b: Builder, objective: Expression) -> None:
        super()._cuts(b, objective)
        V, g, xi, r = b.variables["V"], b.variables["g"], b.variables["xi"], self.r
        if "theta" not in self.without and r > 1:  # for one column, these are the bounds of g
            b.norms_at_most("theta", g[: len(self.a)], self.theta[: len(self.a)])
        if "theta-xi" not in self.without:
            b.at_most("theta_xi", xi.sum(axis=1), self.theta[: self.top] ** 2 + r * self.error)
        if "diagonal" not in self.without:
            b.at_most("diagonal", objective, self.baseline)
        if "variance" not in self.without and self.lam.any():
            b.squares_at_most("variance", self.lam[:, None], g, self.baseline)
        if "order" not in self.without:
            for i in range(r - 1):
                b.squares_at_most(f"order_{i}", self.lam, g[:, i + 1], self.gain @ xi[:, i] + self.phi)
                self.symmetry_cuts.append(f"order_{i}")
        if "sign" not in self.without:
            b.at_most("sign", 0, V.sum(axis=0))
            self.symmetry_cuts.append("sign")
