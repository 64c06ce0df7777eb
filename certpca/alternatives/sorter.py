"""The search at the margin's edge. It leaves a node open once the witnesses account for all its supports.

A feature is *seen* if a witness has it, and *steady* if every witness has it. A node *fits* if all its
features are seen and every steady one is forced. It *strays* if none of its supports could fit, and is then
searched as in a solve, until it closes or yields a witness. Any other node is split into those two kinds.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from certpca.alternatives.edge import Edge
from certpca.alternatives.settings import SETTINGS
from certpca.alternatives.witnesses import Witnesses
from certpca.arrays import Indices
from certpca.budget import Budget
from certpca.core.node import Node
from certpca.core.steps import Branch, Close, Judge
from certpca.findings import Bound
from certpca.ledger import Ledger
from certpca.primal import fit
from certpca.primal.solution import Solution
from certpca.search import Search
from certpca.search.case import Case, is_flat
from certpca.search.settings import Settings
from certpca.search.work import Advance, Waiting, work

# Further runs of the portfolio are left to the solve.
_USUAL = Settings(branching=replace(Settings.branching, first_heuristic=sys.maxsize))
_PATIENT = replace(
    _USUAL,
    tightening=replace(
        Settings.tightening,
        window=SETTINGS.window,
        root_window=SETTINGS.window,
        stall=SETTINGS.stall,
        root_stall=SETTINGS.stall,
    ),
    compacting=replace(Settings.compacting, tolerance=SETTINGS.tolerance),
)


class Sorter(Search):
    """Searches a ledger whose `best` is an `Edge`. Its owner keeps `upper_bound`, on the optimum, current."""

    def __init__(self, ledger: Ledger) -> None:
        self.witnesses, self.upper_bound = Witnesses(ledger.problem), ledger.upper_bound
        self._budget, self._is_flat = Budget(), is_flat(ledger.problem, Settings.flatness)
        self._grown = np.zeros(ledger.problem.instance.d, bool)  # the features that a support was grown from
        self._parked: list[Node] = []
        self._doubted: set[int] = set()  # the steady features that the portfolio has run without
        self._parked_size, self._offered = 0, -math.inf
        super().__init__(ledger, settings=_USUAL)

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
        if not (seen[node.forced].all() and self._holds_steady(node)):
            return None
        return node.free[steady[node.free]], node.free[~seen[node.free]]

    def _holds_steady(self, node: Node) -> bool:
        steady = self.witnesses.steady
        return bool(np.count_nonzero(steady[node.features]) == np.count_nonzero(steady))

    def _fits(self, node: Node) -> bool:
        questions = self._questions(node)
        return questions is not None and not any(map(len, questions))

    def _rank(self, waiting: Waiting) -> tuple[bool, float]:
        """So that a time limit finds whole questions settled, the lowest bound goes first once all have one.

        Nodes that lack a steady feature precede the rest, since each keeps many features undecided.
        """
        return self._holds_steady(waiting.node), -math.inf if waiting.depth <= 1 else waiting.node.bound

    def _job(self, judge: Judge, waiting: Waiting) -> Callable[[], Advance]:
        """Where many features are unseen, iterating on after the bound has settled drops many of them."""
        questions = self._questions(waiting.node)
        is_patient = questions and not len(questions[0]) and len(questions[1]) > SETTINGS.patient_from
        return partial(work, judge, waiting, self.ledger.best, _PATIENT if is_patient else self._settings)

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
                self._canvass(child.node)
                self._push(child)
        self._adopt()

    def _canvass(self, node: Node) -> None:
        """Flat variances have many clusters that no swap reaches. Grow unseen features, while that pays."""
        questions, witnesses, misses = self._questions(node), self.witnesses, 0
        if not self._is_flat or questions is None or len(unseen := questions[1]) > SETTINGS.questions:
            return
        for asked in unseen[~self._grown[unseen], None]:
            if misses == SETTINGS.misses or self._budget.expired:
                break
            if not witnesses.seen[asked]:
                self._grown[asked] = True
                witnesses.hunt(asked, np.append(self.ledger.problem.forced, asked), asked[:0], self._budget)
                misses = 0 if witnesses.seen[asked] else misses + 1

    def _split(self, waiting: Waiting, feature: int) -> None:
        """`feature` is the relaxation's choice."""
        self._canvass(node := waiting.node)
        if not self._fits(node):
            self._hunt(node.forced, np.setdiff1d(np.flatnonzero(self.witnesses.steady), node.features))
        questions = self._questions(node)
        if questions is None or (not len(questions[0]) and len(questions[1]) > SETTINGS.questions):
            children = self._branch(node, feature)
        else:
            steady, unseen = questions
            unseen = unseen[np.argsort(-self.witnesses.promise[unseen], kind="stable")]
            # Where seen features make a node large, bounding it again costs more than it saves.
            if node.size <= max(self._settings.screening.direct, 2 * len(unseen)):
                unseen = unseen[: max(SETTINGS.least_batch, math.ceil(SETTINGS.batch * len(unseen)))]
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
            if witnesses.steady[asked] and asked[0] not in self._doubted:
                self._doubted.add(asked[0])
                witnesses.solve_without(asked, self._budget, self.ledger.limits.seed)
            if not witnesses.seen[asked]:
                self._hunt(np.append(node.forced, asked), asked[:0])
        strays: list[Node] = []
        for feature in features.tolist():
            if self._budget.expired:
                break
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
