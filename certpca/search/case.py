"""One call's work on one node. It has the core check steps, and changes nothing outside itself."""

from __future__ import annotations

import numpy as np

from certpca.arrays import Indices
from certpca.core.node import Evaluation, Node
from certpca.core.steps import Bounding, Branch, Close, Judge, Link
from certpca.instance import Problem
from certpca.primal import improve
from certpca.primal.incumbent import Incumbent
from certpca.search.settings import Flatness, Settings


def is_flat(problem: Problem, settings: Flatness) -> bool:
    """Whether the variances single out no features, as after standardising."""
    variances = problem.instance.diagonal[problem.allowed]
    rivals = variances >= settings.rival * np.partition(variances, -problem.k)[-problem.k]
    return len(variances) >= settings.least and bool(rivals.mean() >= settings.crowd)


class Case:
    """`links` lead from the node that was given to `node`. Other threads' finds do not change its course."""

    def __init__(self, judge: Judge, node: Node, best: Incumbent, settings: Settings) -> None:
        self.judge, self.node, self.best, self.settings = judge, node, best, settings
        self.problem, self.budget = judge.problem, judge.budget
        self.links: list[Link] = []
        self.closed = False

    @property
    def cutoff(self) -> float:
        return self.best.cutoff

    @property
    def room(self) -> float:
        """How far the node's bound has to fall."""
        return self.node.bound - self.cutoff

    @property
    def undecided(self) -> bool:
        """Whether the node is open, and has more than one support."""
        return not self.closed and len(self.node.free) > 0

    @property
    def is_flat(self) -> bool:
        """Whether the node is large and flat, and there is time to look at every pair."""
        settings, size, budget = self.settings.flatness, self.node.size, self.budget.whole or self.budget
        instance = self.problem.instance
        seconds = size**2 * (1 / settings.speed + instance.matrix.column_cost / (2 * instance.d))
        return (
            self.undecided
            and settings.least <= size
            and seconds <= budget.threads * settings.passes * budget.remaining
            and is_flat(self.problem, settings)
        )

    def tighten(self, step: Bounding, grace: float = 0) -> Evaluation:
        """Have the core evaluate the step, up to `grace` seconds late, and fix or close what it allows."""
        judge = self.judge.within(self.budget.with_grace(grace)) if grace else self.judge
        link, found = step.narrowing(judge, self.node, self.cutoff)
        if link.children[0].bound < self.node.bound or link.discarded > -np.inf:
            self.links.append(link)
            self.node = link.children[0]
        # Where the optimum is near 0, the allowance for rounding can pass the slack. No branch cures that.
        rounding = found.allowance > self.best.slack / 2 and found.bound - 2 * found.allowance <= self.cutoff
        if self.room <= 0 or (rounding and found.allowance < self.settings.branching.rounding * self._scale):
            self.close()
        return found

    @property
    def _scale(self) -> float:
        return self.problem.k * float(self.problem.instance.magnitude[self.node.features].max())

    def close(self) -> None:
        self.links.append(Close().link(self.judge, self.node))
        self.closed = True

    def branch(self, feature: int) -> tuple[Node, ...]:
        self.links.append(Branch(feature, self.twins(feature)).link(self.judge, self.node))
        return self.links[-1].children

    def try_support(self, support: Indices) -> None:
        """Look for a better solution from this one."""
        if not np.array_equal(support, self.best.solution.support):
            self.best = self.best.offered(improve(self.problem, support, self.budget))

    def twins(self, feature: int) -> Indices:
        """The free features that `feature` can replace at a loss that is small beside the gap."""
        node, instance, support = self.node, self.problem.instance, self.best.solution.support
        allowed = self.best.slack / (4 * self.problem.k)
        others = node.free[node.free != feature]
        others = others[np.abs(instance.diagonal[others] - instance.diagonal[feature]) <= allowed]
        if len(others):  # a few columns rule out most of the rest
            columns = support[support != feature][:3]
            sizes = np.abs(instance.block(np.append(others, feature), columns))
            alike = (np.abs(sizes[:-1] - sizes[-1]) <= allowed) | (others[:, None] == columns)
            others = others[alike.all(axis=1)][: self.settings.branching.twins]
        return others[Branch(feature, others).losses(self.judge, node) <= allowed] if len(others) else others
