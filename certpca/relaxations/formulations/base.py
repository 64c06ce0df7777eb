"""What every formulation starts from and offers."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from certpca.arrays import Floats, largest
from certpca.budget import Budget
from certpca.errors import InputError
from certpca.instance import Problem
from certpca.ledger import Ledger
from certpca.primal.solution import Solution

# The kinds of model, and what a solver must take for each.
NEEDS = {
    "formula": (),
    "conic": ("cones",),
    "integer": ("integers", "cones"),
    "semidefinite": ("semidefinite",),
}
MAX_DENSE = 10_000  # features of a matrix that a formulation holds whole


class Formulation:
    """A relaxation of the ledger's problem. Its rows are the root's features: forced ones, then free ones.

    A user may add constraints, so the model must hold every orthonormal V with at most k nonzero rows, and
    not just an optimal one. A constraint that does not is named in `symmetry_cuts`.
    """

    kind: ClassVar[str] = "integer"
    options: ClassVar[Mapping[str, Any]] = {}  # the constructor's keywords; a default of None is not passed
    cuts: ClassVar[tuple[str, ...]] = ()  # what the option `without` may name
    verified: ClassVar[bool] = False  # whether `conclude` has the core prove its bound, which is checked

    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self.k, self.r = ledger, ledger.problem.k, ledger.problem.r
        self.features, self.forced = ledger.judge.root.features, len(ledger.judge.root.forced)
        self.d = len(self.features)
        self.symmetry_cuts: list[str] = []

    @classmethod
    def check(cls, problem: Problem, name: str, solver: str | None, options: Mapping[str, Any]) -> None:
        """Raise `InputError` if the model would be too large."""

    def matrix(self) -> Floats:
        """A, on the model's rows."""
        if self.d > MAX_DENSE:
            raise InputError(
                f"A model's matrix of {self.d:,} features is too large: the limit is {MAX_DENSE:,}."
            )
        return self.ledger.problem.instance.block(self.features, self.features)

    def loadings(self, solution: Solution) -> Floats:
        """The solution's V, on the model's rows."""
        V = np.zeros((self.ledger.problem.instance.d, self.r))
        V[solution.support] = solution.loadings
        return V[self.features]

    def write(self, b: Any, start: Solution) -> None:
        """State the model, with its objective in the units of A."""

    def cut(self, b: Any, gap: float) -> bool:
        """Add constraints that the loaded solution violates, and say whether there were any."""
        return False

    def ceiling(self, budget: Budget) -> float:
        """The bound that takes no solve, which is all that a formula has."""
        return math.inf

    def conclude(self, b: Any, solver_bound: float) -> float:
        """The bound that follows from a solve, in which the solver's own may be infinite."""
        return solver_bound


def best_sum(scores: Floats, forced: int, k: int) -> Floats:
    """The largest sum of k scores along the last axis that takes all of the first `forced`."""
    free = scores[..., forced:]
    chosen = np.take_along_axis(free, largest(free, k - forced), -1) if k > forced else free[..., :0]
    return scores[..., :forced].sum(axis=-1) + chosen.sum(axis=-1)
