"""The two semidefinite relaxations in P = VV'. The trusted core turns their multipliers into a bound."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from certpca.arrays import Floats
from certpca.budget import Budget
from certpca.instance import Problem
from certpca.multipliers import explicit
from certpca.primal.solution import Solution
from certpca.relaxations.builders.base import ConicBuilder, Expression
from certpca.relaxations.formulations.base import Formulation
from certpca.relaxations.limits import check_order


class _Semidefinite(Formulation):
    kind, verified = "semidefinite", True
    most_on_scs: ClassVar[int]

    @classmethod
    def check(cls, problem: Problem, name: str, solver: str | None, options: Mapping[str, Any]) -> None:
        check_order(problem, name, solver, cls.most_on_scs)

    def _projector(self, b: ConicBuilder) -> Expression:
        """Maximise <A, P> over P >= 0 with trace r."""
        P = b.free("P", (self.d, self.d), symmetric=True)
        b.semidefinite("P_semidefinite", P)
        b.equal("trace", P[np.diag_indices(self.d)].sum(), self.r)
        b.maximize(b.multiply(self.matrix(), P).sum())
        return P

    def _prove_baseline_2(self, U: Floats) -> float:
        """(Sum of the r largest eigenvalues of A - U) + r k max |U_ij|. The proof gets at least as low.

        With s the r-th eigenvalue, Y - Z = A - U - sI leaves R = U + sI. The best t, if every |U_ij| were
        the largest one, u, gives r u + u sqrt((k - 1) r (k - r)) <= r k u.
        """
        k, r, u = self.k, self.r, float(np.abs(U).max())
        values, vectors = np.linalg.eigh(self.matrix() - U)
        s, p = values[-r], min(r / k, 0.9)
        t = s + u - u * np.sqrt(k - 1) * (p - 0.5) / np.sqrt(p * (1 - p))
        difference = (vectors * (values - s)) @ vectors.T
        self.ledger.tighten(explicit(difference, -difference, 0 * U, t))
        return float(values[-r:].sum() + r * k * u)


class Sdp(_Semidefinite):
    """Baseline-2: 0 <= P <= I, Tr P = r and sum |P_ij| <= r k."""

    most_on_scs = 500

    def write(self, b: ConicBuilder, start: Solution) -> None:
        P, upper = self._projector(b), np.triu_indices(self.d)
        if self.r > 1:  # else the trace implies it
            b.semidefinite("P_below_identity", np.eye(self.d) - P)
        size = b.free("abs_P", upper[0].shape)
        b.at_most("abs_above", P[upper], size)
        b.at_most("abs_below", -P[upper], size)
        b.at_most("l1", (2 - np.eye(self.d))[upper] @ size, self.r * self.k)

    def ceiling(self, budget: Budget) -> float:
        return max(self._prove_baseline_2(np.zeros((self.d, self.d))), self.ledger.upper_bound)

    def conclude(self, b: ConicBuilder, solver_bound: float) -> float:
        if b.multiplier("l1") is None:
            return np.inf
        U = np.zeros((self.d, self.d))
        U[np.triu_indices(self.d)] = b.multiplier("abs_above") - b.multiplier("abs_below")
        return max(self._prove_baseline_2((U + U.T) / 2), self.ledger.upper_bound)


class ProjectorSdp(_Semidefinite):
    """0 <= P <= Diag(z), with z the relaxed indicator of the support, and a k-support norm on each row.

    With p = diag P and q = z - p, the norm constraint of row i is: O_ij^2 <= u_ij w_ij, u_ij <= q_i,
    sum of w_ij <= p_i, and sum of u_ij over the free j <= q_i times the free places left beside i.
    """

    most_on_scs = 300

    def write(self, b: ConicBuilder, start: Solution) -> None:
        d, forced = self.d, self.forced
        P, z = self._projector(b), b.free("z", (d,))
        b.semidefinite("P_below_z", b.diagonal_matrix(z) - P)
        b.at_most("size", z.sum(), self.k)
        b.at_most("z_at_most_1", z, 1)
        # If only k features are allowed, the root forces them all, which a changed model must not.
        if len(included := np.flatnonzero(np.isin(self.features, self.ledger.problem.include))):
            b.equal("forced", z[included], 1)
        if d == 1:
            return
        rows, columns = self._pairs()
        O, u, w = (b.free(name, rows.shape) for name in "Ouw")
        p = P[np.diag_indices(d)]
        q = z - p
        b.equal("off_diagonal", O, P[rows, columns])
        b.squares_below_products("cones", O, u, w)
        b.at_most("u_entries", u, q[rows])

        def row_sums(x: Expression, counted: np.ndarray) -> Expression:
            return sparse.csr_array((1.0 * counted, (rows, np.arange(len(rows))))) @ x

        places = self.k - forced - 1.0 * (np.arange(d) >= forced)
        b.at_most("u_rows", row_sums(u, columns >= forced), b.multiply(places, q))
        b.at_most("w_rows", row_sums(w, columns >= 0), p)

    def ceiling(self, budget: Budget) -> float:
        self._prove_baseline_2(np.zeros((self.d, self.d)))  # U = 0 gives multipliers of this relaxation too
        return self.ledger.upper_bound

    def conclude(self, b: ConicBuilder, solver_bound: float) -> float:
        if b.multiplier("trace") is not None:
            W = np.zeros((self.d, self.d))
            if self.d > 1:
                W[self._pairs()] = -b.multiplier("off_diagonal") / 2
            Y, Z, t = map(b.multiplier, ("P_below_z", "P_semidefinite", "trace"))
            self.ledger.tighten(explicit(Y, Z, W, float(t)))
        return self.ledger.upper_bound

    def _pairs(self) -> tuple[np.ndarray, ...]:
        return np.nonzero(~np.eye(self.d, dtype=bool))
