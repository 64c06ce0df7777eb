"""One thread's work on one node."""

from __future__ import annotations

import math

import numpy as np

from certpca.arrays import Indices
from certpca.certificate import Evaluation, Multipliers, Node
from certpca.certificate.twins import swap_losses
from certpca.primal import improve
from certpca.primal.solution import Solution, fit
from certpca.run import Run
from certpca.search.closed_forms import spectral
from certpca.search.relaxation import Relaxation, Start
from certpca.search.settings import BRANCHING, TIGHTENING


class Task:
    """A node, and the best solution known to the task. Other threads' finds do not change its course."""

    def __init__(self, run: Run, node: Node) -> None:
        self.run, self.node, self.best, self.cutoff = run, node, run.best, run.cutoff
        self.root_start: Start | None = None
        self.relaxation: Relaxation | None = None  # stage 2 so far, to go on from if the budget ends

    def tighten(self, multipliers: Multipliers) -> Evaluation:
        """Have the core evaluate the multipliers, and fix or close whatever they allow."""
        found = self.run.proof.tighten(self.node, multipliers, self.cutoff)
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
            self.offer(improve(self.run.problem, support, self.run.budget))

    def twins(self, feature: int) -> Indices:
        """The free features that `feature` can replace at a loss that is small beside the gap."""
        run, node, instance = self.run, self.node, self.run.problem.instance
        allowed = (self.cutoff - self.best.value) / (4 * run.problem.k)
        others = node.free[node.free != feature]
        others = others[np.abs(instance.diagonal[others] - instance.diagonal[feature]) <= allowed]
        if len(others):  # a few columns rule out most of the rest
            columns = self.best.support[self.best.support != feature][:3]
            sizes = np.abs(instance.block(np.append(others, feature), columns))
            others = others[
                ((np.abs(sizes[:-1] - sizes[-1]) <= allowed) | (others[:, None] == columns)).all(axis=1)
            ]
        others = others[: BRANCHING.twins]
        if len(others):
            others = others[
                swap_losses(run.problem, node.features, feature, others, run.proof.margin) <= allowed
            ]
        return others

    def offer(self, solution: Solution) -> None:
        if solution.value > self.best.value:
            self.best, self.cutoff = solution, max(self.cutoff, self.run.cutoff_for(solution))
