"""The one owner of a solve's proof and of its best solution. Methods hand it links and solutions."""

from __future__ import annotations

from collections.abc import Callable

from certpca.budget import Budget
from certpca.core.gaps import relative_gap
from certpca.core.node import Node
from certpca.core.proof import Proof
from certpca.core.rounding import SOLVING
from certpca.core.steps import Bounding, Judge, Link
from certpca.findings import Progress
from certpca.instance import Problem
from certpca.options import Limits
from certpca.primal.incumbent import Incumbent
from certpca.primal.solution import Solution

_REPORT_EVERY = 0.02  # of the time so far, so that the history grows with its logarithm


class Ledger:
    """It belongs to one thread. `record` is told of each link, and `progress` of each entry of `history`."""

    def __init__(
        self,
        problem: Problem,
        limits: Limits,
        solution: Solution,
        record: Callable[[int, Link], None] | None = None,
        progress: Callable[[Progress], None] | None = None,
    ) -> None:
        self.problem, self.limits, self.judge = problem, limits, Judge.of(problem, SOLVING)
        self.best = Incumbent.of(problem, limits.gap, solution)
        self.history: list[Progress] = []
        self._origins: dict[Node, Link] | None = {}
        self._proof, self._progress = Proof(self.judge, record), progress

    @property
    def upper_bound(self) -> float:
        return self._proof.upper_bound

    @property
    def node_count(self) -> int:
        return self._proof.node_count

    @property
    def open(self) -> list[Node]:
        return list(self._proof.open.values())

    def is_open(self, node: Node) -> bool:
        return self._proof.is_open(node)

    def apply(self, *links: Link) -> None:
        for link in links:
            self._proof.apply(link)
            if self._origins is not None:
                before = self._origins.pop(link.node, link)
                self._origins |= dict.fromkeys(
                    link.children, link if isinstance(link.step, Bounding) else before
                )

    def take_origins(self) -> dict[Node, Link]:
        """For each open node, the last link that bounded it, to go on from. None is kept afterwards."""
        origins, self._origins = self._origins or {}, None
        return origins

    def tighten(self, step: Bounding) -> None:
        """Lower the bound of a proof that has one node."""
        (node,) = self.open
        self.apply(step.link(self.judge, node))

    def adopt(self, larger: Ledger) -> None:
        """Take over the bound of the same problem at a larger k."""
        self._proof.adopt(larger._proof)

    def offer(self, solution: Solution) -> bool:
        """Keep the solution if it is better, and say so."""
        before, self.best = self.best, self.best.offered(solution)
        return self.best is not before

    def report(self, budget: Budget, bound: float | None = None, nodes: int | None = None) -> None:
        """Note the proof's state in the history and tell the caller, unless that was done a moment ago.

        A relaxation gives its own bound and nodes, perhaps from its solver's thread while this one waits.
        """
        now = budget.elapsed
        if self.history and now < (1 + _REPORT_EVERY) * self.history[-1].seconds + 0.005:
            return
        value, bound = self.best.value, self.upper_bound if bound is None else bound
        nodes = self.node_count if nodes is None else nodes
        self.history.append(
            Progress(now, value, bound, relative_gap(value, bound), self.features_left, nodes)
        )
        if self._progress:
            self._progress(self.history[-1])

    @property
    def features_left(self) -> int:
        """In the largest open node."""
        sizes = (len(node.forced) + len(node.free) for node in self._proof.open.values())
        return max(sizes, default=self.problem.k)
