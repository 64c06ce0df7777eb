"""A solver and formulations as a user would write them, some of them wrong."""

import numpy as np
from scipy import optimize

from certpca.multipliers import diagonal
from certpca.relaxations import Formulation, Solver, SolverOutcome
from certpca.relaxations.formulations.socip import SocipImpl


class Milp(Solver):
    takes = ("integers",)

    def solve(self, program, run):
        run.write(f"seed {run.seed}\n")
        rows = optimize.LinearConstraint(program.A, program.row_lower, program.row_upper)
        found = optimize.milp(
            -program.c,
            integrality=program.integer,
            bounds=(program.lower, program.upper),
            constraints=rows,
            options={"time_limit": run.budget.remaining, **run.options},
        )
        bound = found.mip_dual_bound if program.integer.any() else found.fun
        return SolverOutcome(None if bound is None else -bound, found.message, found.status == 1, x=found.x)


class Heuristic(Solver):
    """It has a point, and is honest about having no bound."""

    takes = ("integers", "cones", "sos2")

    def solve(self, program, run):
        return SolverOutcome(np.inf, "feasible", x=program.start)


class Incumbent(Heuristic):
    def solve(self, program, run):
        return SolverOutcome(program.c @ program.start, "optimal", x=program.start)


class Circles(Formulation):
    """Gershgorin's bound on each eigenvalue, with binaries that choose the rows."""

    options = {"slack": 0.0}  # noqa: RUF012

    def __init__(self, ledger, slack):
        super().__init__(ledger)
        self.slack = slack

    def write(self, b, start):
        A = self.matrix()
        others = np.sort(np.abs(A - np.diag(A.diagonal())))[:, self.d - self.k + 1 :].sum(axis=1)
        chosen = 1.0 * np.isin(self.features, start.support)
        z = b.variable("z", chosen, 0, 1, binary=True)
        p = b.variable("p", (self.loadings(start) ** 2).sum(axis=1), 0, 1)
        b.at_most("size", z.sum(), self.k)
        b.at_most("used", p, z)
        b.equal("trace", p.sum(), self.r)
        b.maximize((A.diagonal() + others) @ p + self.slack)


class Positive(SocipImpl):
    """With a cut that is false."""

    def write(self, b, start):
        super().write(b, start)
        b.at_most("positive", 0, b.variables["V"])


class Boast(Formulation):
    """A true bound, which the core has never seen."""

    kind, verified = "formula", True

    def ceiling(self, budget):
        return np.linalg.eigvalsh(self.matrix())[-self.r :].sum() + 1e-9


class Proved(Boast):
    def ceiling(self, budget):
        assert self.ledger.judge.shifts.prove(1e-9, budget)
        self.ledger.tighten(diagonal(self.d, 1e-9))
        return self.ledger.upper_bound
