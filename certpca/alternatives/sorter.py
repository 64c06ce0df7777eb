"""The search at the margin's edge. It leaves a node open once the witnesses account for all its supports.

A feature is *seen* if a witness has it, and *steady* if every witness has it. A node *fits* if all its
features are seen and every steady one is forced. It *strays* if none of its supports could fit, and is then
searched as in a solve, until it closes or yields a witness. Any other node is split into those two kinds.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import cast

import numpy as np

from certpca.alternatives.edge import Edge
from certpca.alternatives.settings import SETTINGS
from certpca.alternatives.witnesses import Witnesses
from certpca.arrays import Indices
from certpca.budget import Budget
from certpca.core.node import Node
from certpca.core.steps import Branch, Close
from certpca.findings import Bound
from certpca.ledger import Ledger
from certpca.primal import fit
from certpca.primal.solution import Solution
from certpca.search import Search
from certpca.search.case import Case
from certpca.search.work import Advance, Waiting


class Sorter(Search):
    """Searches a ledger whose `best` is an `Edge`. Its owner keeps `upper_bound`, on the optimum, current."""

    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self.witnesses, self.upper_bound, self._budget = (
            Witnesses(ledger.problem),
            ledger.upper_bound,
            Budget(),
        )
        self._parked: list[Node] = []
        self._parked_size, self._offered = 0, -math.inf

    @property
    def edge(self) -> Edge:
        return cast(Edge, self.ledger.best)

    def advance(self, budget: Budget) -> Bound:
        self._budget = budget
        self._aim()
        self._adopt()
        return super().advance(budget)

    def offer(self, solution: Solution) -> None:
        """A better solution moves the edge up, so a node that fitted may no longer fit."""
        if self.ledger.offer(solution):
            self._aim()
            parked, self._parked, self._parked_size = self._parked, [], 0
            for node in parked:
                self._push(Waiting(node, depth=1))

    def _aim(self) -> None:
        self.witnesses.aim(self.edge.hopeful, self.edge.sure(self.upper_bound))
        self.witnesses.explore(self.edge.solution.support, self._budget, SETTINGS.runners_up)

    def _adopt(self) -> None:
        """Offer the best witness, until that brings no better one."""
        problem, witnesses = self.ledger.problem, self.witnesses
        while witnesses.top_value > self._offered:
            self._offered = witnesses.top_value
            self.offer(fit(problem.instance, witnesses.top, problem.r))

    def _questions(self, node: Node) -> tuple[Indices, Indices] | None:
        """The free features that are steady, and those that are unseen. None if the node strays."""
        seen, steady = self.witnesses.seen, self.witnesses.steady
        missing = node.free[steady[node.free]]
        if not seen[node.forced].all() or len(missing) + steady[node.forced].sum() < np.count_nonzero(steady):
            return None
        return missing, node.free[~seen[node.free]]

    def _fits(self, node: Node) -> bool:
        questions = self._questions(node)
        return questions is not None and not any(map(len, questions))

    @staticmethod
    def _rank(waiting: Waiting) -> float:
        """Shallow nodes, and then the lowest bound, so that a time limit finds whole questions settled."""
        return -math.inf if waiting.depth <= 1 else waiting.node.bound

    def _push(self, waiting: Waiting) -> None:
        if not self._settles(waiting):
            self._frontier.push(waiting)

    def _park(self, node: Node) -> None:
        self._parked.append(node)
        self._parked_size += node.size + 100

    def _settles(self, waiting: Waiting) -> bool:
        if super()._settles(waiting):
            return True
        if is_done := self._fits(waiting.node) or self._parked_size > SETTINGS.parked:
            self._park(waiting.node)
        return is_done

    def _take(self, advance: Advance) -> None:
        """As in a solve, but nothing within the margin is closed, and branches are chosen here."""
        self.offer(advance.solution)
        links, last = advance.links, advance.links[-1] if advance.links else None
        if last and isinstance(last.step, Branch):
            self.ledger.apply(*links[:-1])
            self._split(replace(advance.children[0], node=last.node), last.step.feature)
        elif last and isinstance(last.step, Close) and last.discarded > self.edge.cutoff:
            self.ledger.apply(*links[:-1])
            if len(last.node.free):
                self._split(Waiting(last.node, depth=1), int(last.node.free[0]))
            else:
                self.witnesses.explore(last.node.forced, self._budget)
                self._park(last.node)
        else:
            self.ledger.apply(*links)
            for child in advance.children:
                self._push(child)
        self._adopt()

    def _split(self, waiting: Waiting, feature: int) -> None:
        """`feature` is the relaxation's choice."""
        node = waiting.node
        if not self._fits(node):
            self._hunt(node.forced, np.setdiff1d(np.flatnonzero(self.witnesses.steady), node.features))
        questions = self._questions(node)
        if questions is None or (not len(questions[0]) and len(questions[1]) > SETTINGS.questions):
            children = self._branch(node, feature)
        else:
            steady, unseen = questions
            unseen = unseen[: math.ceil(SETTINGS.batch * len(unseen))]
            children = self._set_apart(node, steady if len(steady) else unseen)
            waiting = replace(waiting, depth=1)
        for child in reversed(children):
            self._push(replace(waiting, node=child))

    def _set_apart(self, node: Node, features: Indices) -> tuple[Node, ...]:
        """A child that strays for each of the features that no witness can be found for, and the rest."""
        witnesses = self.witnesses
        for asked in features[:, None]:
            if witnesses.steady[asked]:
                self._hunt(node.forced, asked)
            elif not witnesses.seen[asked]:
                self._hunt(np.append(node.forced, asked), asked[:0])
        strays: list[Node] = []
        for feature in features.tolist():
            if feature in node.free and (witnesses.steady[feature] or not witnesses.seen[feature]):
                children = list(self._branch(node, feature))
                node = children.pop(0 if witnesses.steady[feature] else -1)
                strays += children
        return node, *strays

    def _hunt(self, forced: Indices, barred: Indices) -> None:
        if not self._budget.expired:
            self.witnesses.hunt(self.edge.solution.support, forced, barred, self._budget)

    def _branch(self, node: Node, feature: int) -> tuple[Node, ...]:
        """Only twins that the witnesses treat alike go with the feature."""
        ledger, seen, steady = self.ledger, self.witnesses.seen, self.witnesses.steady
        twins = Case(ledger.judge, node, ledger.best, self._settings).twins(feature)
        twins = twins[(seen[twins] == seen[feature]) & (steady[twins] == steady[feature])]
        ledger.apply(link := Branch(feature, twins).link(ledger.judge, node))
        return link.children
