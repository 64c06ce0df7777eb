"""What every formulation starts from and offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from certpca.arrays import Floats, largest
from certpca.ledger import Ledger
from certpca.primal.solution import Solution


class Formulation(ABC):
    """A relaxation of the ledger's problem. Its rows are the root's features: forced ones, then free ones.

    A user may add constraints, so the model must hold every orthonormal V with at most k nonzero rows, and
    not just an optimal one. A constraint that does not is named in `symmetry_cuts`.
    """

    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self.k, self.r = ledger, ledger.problem.k, ledger.problem.r
        self.features, self.forced = ledger.judge.root.features, len(ledger.judge.root.forced)
        self.d = len(self.features)
        self.symmetry_cuts: list[str] = []

    def matrix(self) -> Floats:
        return self.ledger.problem.instance.block(self.features, self.features)

    @abstractmethod
    def write(self, b: Any, start: Solution) -> None:
        """State the model, with its objective in the units of A."""

    def cut(self, b: Any, gap: float) -> bool:
        """Add constraints that the loaded solution violates, and say whether there were any."""
        return False

    @abstractmethod
    def conclude(self, b: Any, solver_bound: float) -> float:
        """The finite bound to report. `b` is None, and the solver's bound infinite, if time ran out first."""


def best_sum(scores: Floats, forced: int, k: int) -> Floats:
    """The largest sum of k scores along the last axis that takes all of the first `forced`."""
    free = scores[..., forced:]
    chosen = np.take_along_axis(free, largest(free, k - forced), -1) if k > forced else free[..., :0]
    return scores[..., :forced].sum(axis=-1) + chosen.sum(axis=-1)
