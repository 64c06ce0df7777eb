"""One thread's work on one node."""

from __future__ import annotations

import math

import numpy as np

from certpca.certificate import Multipliers, Node
from certpca.certificate.proof import Evaluation
from certpca.primal import improve
from certpca.primal.solution import Solution, fit
from certpca.run import Run
from certpca.search.closed_forms import spectral
from certpca.search.relaxation import Relaxation
from certpca.search.settings import TIGHTENING, STATS


class Task:
    """A node, and the best solution known to the task. Other threads' finds do not change its course."""

    def __init__(self, run: Run, node: Node) -> None:
        self.run, self.node, self.best, self.cutoff = run, node, run.best, run.cutoff

    def tighten(self, multipliers: Multipliers) -> Evaluation:
        """Have the core evaluate the multipliers, and fix or close whatever they allow."""
        found = self.run.proof.tighten(self.node, multipliers, self.cutoff); STATS['cert']+=1
        if len(self.run.proof.open) == 1:
            self.run.report(self.node.size)
        return found

    def settle(self) -> None:
        """Close a node that has only one support left."""
        problem = self.run.problem
        self.offer(fit(problem.instance, self.node.forced, problem.r))
        self.run.proof.tighten(self.node, spectral(problem, self.node), math.inf)

    def round(self, relaxation: Relaxation, bound: float) -> None:
        """Look for a better solution from the relaxation's best support, if that comes close."""
        support, value = relaxation.rounded()
        close = value > self.best.value - TIGHTENING.near * (bound - self.best.value)
        if close and not np.array_equal(support, self.best.support):
            STATS['imp']+=1
            self.offer(improve(self.run.problem, support, self.run.budget))

    def offer(self, solution: Solution) -> None:
        if solution.value > self.best.value:
            self.best, self.cutoff = solution, max(self.cutoff, self.run.cutoff_for(solution))
