"""Estimates of the bound at the root and at a node's children, and the solutions that they suggest."""

from __future__ import annotations

from typing import NamedTuple, cast

import numpy as np

from certpca.budget import Budget
from certpca.core.separate.node import Assignment
from certpca.core.steps import Link
from certpca.ledger import Ledger
from certpca.primal.solution import Solution
from certpca.separate import branching
from certpca.separate.ground import chosen
from certpca.separate.pricing import Estimate, Pricer
from certpca.separate.settings import Settings
from certpca.separate.solutions import Finder


class Split(NamedTuple):
    link: Link
    estimates: list[Estimate]  # of its children


class Scout:
    """It proves nothing, and hands the ledger only solutions."""

    def __init__(self, ledger: Ledger, finder: Finder, settings: Settings) -> None:
        self.ground, self._ledger, self._finder, self._settings = finder.ground, ledger, finder, settings

    def hope(self, node: Assignment, estimate: Estimate) -> float:
        """About the bound that the estimate's multipliers would prove."""
        return estimate.bound * self.ground.unit + node.excess

    def look(self, budget: Budget, effort: float, near: Solution | None = None) -> None:
        """Search for a better solution."""
        if near:
            self._finder.try_solution(near.support, near.loadings, budget)
        if effort:
            self._finder.search(budget, effort)
        self._ledger.offer(self._finder.solution)

    def first(self, node: Assignment, share: float) -> Estimate:
        return self._pricer(node).first(self._finder.seeds, share)

    def knowing(self, node: Assignment, estimate: Estimate, found: list[Solution]) -> Estimate:
        """With these solutions at r = 1, one for each of the node's kinds, among its vectors."""
        positions = [self.ground.positions(solution.support) for solution in found]
        dense = np.zeros((len(found), self.ground.size))
        for row, places, solution in zip(dense, positions, found, strict=True):
            row[places] = solution.loadings[:, 0]
        return self._pricer(node).knowing(estimate, dense, np.arange(len(dense)))

    def improved(self, node: Assignment, start: Estimate, rounds: int, budget: Budget) -> Estimate:
        """After at most this many rounds. It also tries a solution from the weighty vectors."""
        estimate = self._lowered(node, start, rounds, budget)
        if self.hope(node, estimate) > self._ledger.best.cutoff:
            kinds, components, picks = list(node.kinds), estimate.vectors.components, []
            weights = estimate.weights + 1e-9
            for slot in node.slots:
                keys = np.log(weights) + self._finder.rng.gumbel(size=len(weights))
                picks.append(np.where(components == kinds.index(slot), keys, -np.inf).argmax())
                weights[picks[-1]] = 1e-18  # so that interchangeable components start apart
            dense = self.ground.spread(chosen(estimate.vectors, np.array(picks)))
            if self._finder.try_start(dense, budget, as_they_are=True):
                self.look(budget, self._settings.branching.effort)
        return estimate

    def split(self, node: Assignment, estimate: Estimate, candidates: int, budget: Budget) -> Split | None:
        """The best of a few ways to split the node, by a short trial of each. None if all is decided."""
        ledger, settings, hope = self._ledger, self._settings.branching, self.hope(node, estimate)
        room = max(hope - ledger.best.value, ledger.best.slack, 1e-300)
        steps = branching.splits(ledger.judge, self.ground, node, estimate, ledger.best.slack, settings)
        best, most = None, -np.inf
        for _, step in zip(range(candidates), steps, strict=False):
            link = step.link(ledger.judge, node)
            children = cast(tuple[Assignment, ...], link.children)
            trial = Split(link, [self._inherited(node, estimate, child, budget) for child in children])
            gains = [(hope - self.hope(*own)) / room for own in zip(children, trial.estimates, strict=True)]
            if (score := np.log(np.clip(gains, 0, 1) + settings.least_gain).sum()) > most:
                best, most = trial, score
            if budget.expired or step.feature in ledger.problem.include:
                break
        if best is None:
            return None
        pairs = zip(cast(tuple[Assignment, ...], best.link.children), best.estimates, strict=True)
        return Split(best.link, [self.improved(*own, self._settings.pricing.rounds, budget) for own in pairs])

    def _pricer(self, node: Assignment) -> Pricer:
        return Pricer(self.ground, node, self._settings.pricing, self._finder.rng)

    def _inherited(self, node: Assignment, estimate: Estimate, child: Assignment, budget: Budget) -> Estimate:
        kinds = list(node.kinds)
        origins = np.array([kinds.index(node.slots[child.slots.index(slot)]) for slot in child.kinds])
        start = self._pricer(child).inherited(estimate, origins)
        return self._lowered(child, start, self._settings.branching.trial_rounds, budget)

    def _lowered(self, node: Assignment, start: Estimate, rounds: int, budget: Budget) -> Estimate:
        value = (self._ledger.best.value - node.excess) / self.ground.unit
        enough = value - self._settings.pricing.ample * max(start.bound - value, 0)
        return self._pricer(node).improved(start, value, enough, rounds, budget)
