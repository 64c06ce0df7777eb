"""The tree of cases. Its open nodes and its discarded parts cover every support at all times."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

from certpca.core.node import Node
from certpca.core.steps import Judge, Link
from certpca.errors import Rejected

# The size of the open nodes, each counted as its features plus 100: about 400 MB.
MAX_OPEN = 50_000_000


class Proof:
    """An upper bound on the optimum, lowered link by link. It belongs to one thread.

    `record` is told of each link, with the number of its node.
    """

    def __init__(self, judge: Judge, record: Callable[[int, Link], None] | None = None) -> None:
        self.judge, self.root, self._record = judge, judge.root, record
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
        if link.judge.problem is not self.judge.problem or link.judge.margin != self.judge.margin:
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

    def adopt(self, larger: Proof) -> None:
        """Take over the bound of the same problem at a larger k, since adding a feature never lowers f.

        No certificate holds this step, so a proof that is recorded refuses it.
        """
        own, other = self.judge.problem, larger.judge.problem
        same = replace(own, k=other.k) == other and larger.judge.margin == self.judge.margin
        if self._record or other.k < own.k or not same:
            raise Rejected("A bound can be taken over only from a larger k, and not into a certificate.")
        self._ceiling = min(self._ceiling, larger.upper_bound)
