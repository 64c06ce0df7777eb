"""The tree of cases. Its open nodes and its discarded parts cover every support at all times."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from certpca.core.node import Node
from certpca.core.problem import Problem
from certpca.core.separate.node import Assignment
from certpca.core.separate.priced import Priced, priced_root
from certpca.core.separate.problem import Separate
from certpca.core.steps import Judge, Link, Step
from certpca.errors import Rejected

# The size of the open nodes, each counted as its features plus 100: about 400 MB.
MAX_OPEN = 50_000_000


def _root(judge: Judge) -> Node:
    """Every solution of the judge's problem."""
    if isinstance(judge.problem, Separate):
        return Assignment.root(judge)
    return priced_root(judge) if isinstance(judge.problem, Priced) else judge.root


class Proof:
    """An upper bound on the optimum, lowered link by link. It belongs to one thread.

    `record` is told of each link, with the number of its node.
    """

    def __init__(self, judge: Judge, record: Callable[[int, Link], None] | None = None) -> None:
        self.judge, self.root, self._record = judge, _root(judge), record
        self.open = {0: self.root}
        self.node_count = 1
        self._numbers = {self.root: 0}
        self._open_size = self.root.size + 100
        self._discarded, self._ceiling = -math.inf, math.inf

    @property
    def upper_bound(self) -> float:
        return min(self._ceiling, max([self._discarded, *(node.bound for node in self._numbers)]))

    def is_open(self, node: Node) -> bool:
        return node in self._numbers

    def apply(self, link: Link) -> None:
        """Replace an open node by the link's children."""
        if link.judge.problem.whole is not self.judge.problem.whole or link.judge.margin != self.judge.margin:
            raise Rejected("A step was checked for another proof.")
        if not self.is_open(link.node):
            raise Rejected("A step refers to a node that is not open.")
        if link.step.splits and self._open_size > MAX_OPEN:
            raise Rejected("The tree has more open nodes than the limit allows.")
        number = self._numbers.pop(link.node)
        del self.open[number]
        if self._record:
            self._record(number, link)
        self._discarded = max(self._discarded, link.discarded)
        self._open_size += sum(child.size + 100 for child in link.children) - link.node.size - 100
        for child in link.children:
            if link.step.splits:
                number, self.node_count = self.node_count, self.node_count + 1
            self.open[number], self._numbers[child] = child, number

    def replay(self, steps: Iterable[tuple[int, Step]]) -> Iterator[Link]:
        """Apply steps to the nodes of these numbers, and give each one's link."""
        for place, step in steps:
            if place not in self.open:
                raise Rejected(f"A step refers to node {place}, which is not open.")
            self.apply(link := step.link(self.judge, self.open[place]))
            yield link

    def adopt(self, larger: Proof) -> None:
        """Take over the bound of the same problem at a larger k or counts: more features never lower f.

        No certificate holds this step, so a proof that is recorded refuses it.
        """
        own, other = self.judge.problem, larger.judge.problem
        if isinstance(own, Separate) and isinstance(other, Separate):
            within = replace(own, nonzeros=other.nonzeros) == other and own.r == other.r
            within = within and all(map(operator.le, own.nonzeros, other.nonzeros))
        else:
            within = type(own) is Problem and own.k <= other.k and replace(own, k=other.k) == other
        if self._record or not within or larger.judge.margin != self.judge.margin:
            raise Rejected("A bound can be taken over only from a larger k, and not into a certificate.")
        self._ceiling = min(self._ceiling, larger.upper_bound)
