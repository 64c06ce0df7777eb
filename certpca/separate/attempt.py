"""A nested step in the making: a ledger and a search for each of the problems that it needs bounds for."""

from __future__ import annotations

import io
import math
from dataclasses import dataclass, replace

import numpy as np

from certpca.arrays import Indices
from certpca.budget import Budget
from certpca.certificate import Spool, Writer
from certpca.core.nested import Deflate, Nested, Share
from certpca.core.problem import Problem
from certpca.core.separate.node import Assignment
from certpca.core.separate.priced import Priced
from certpca.core.steps import Link
from certpca.core.stored import MAX_STEP
from certpca.ledger import Ledger
from certpca.options import MIN_GAP, Limits
from certpca.primal.solution import Solution, fit
from certpca.search import Search
from certpca.separate.ground import Ground
from certpca.separate.priced import PricedSearch
from certpca.separate.pricing import Estimate
from certpca.separate.settings import Settings


class Part:
    """One of the problems, to be proved within `slack` of its best support. `support` is a good one."""

    def __init__(
        self, problem: Problem, support: Indices, slack: float, prover: Prover, pca: float | None = None
    ) -> None:
        solution, self.writer = fit(problem.instance, support, problem.r), Writer(Spool(io.BytesIO()))
        gap = min(max(slack / (abs(solution.value) or 1.0), MIN_GAP), 1e9)
        limits = Limits(gap, None, None, prover.ledger.limits.seed)
        self.ledger = Ledger(problem, limits, solution, self.writer.record if prover.kept else None)
        self._search: Search
        if isinstance(problem, Priced):
            value = solution.value + float(problem.prices[support].sum())
            self.ledger.best = replace(self.ledger.best, value=value, cutoff=value + slack)
            pull = np.abs(problem.instance.columns(solution.support) @ solution.loadings[:, 0])
            priority = (
                problem.prices + pull**2 / max(abs(solution.value), 1e-300) + problem.instance.magnitude / 2
            )
            self._search = PricedSearch(self.ledger, prover.settings.priced, prover.settings.sizes, priority)
        else:
            self._search = Search(self.ledger, pca)
        self._planned = self.ledger.best.cutoff

    @property
    def surprise(self) -> float:
        """How much better a support the search has found than the one that it was given."""
        return self.ledger.best.cutoff - self._planned

    def advance(self, budget: Budget, tolerated: float) -> None:
        if isinstance(self._search, PricedSearch):
            self._search.ceiling = self._planned + tolerated
        self._search.advance(budget)


class Attempt:
    """`step` lacks only its proofs. A part may stop once its `surprise` passes `tolerated`."""

    def __init__(self, step: Nested, parts: list[Part], tolerated: float = math.inf) -> None:
        self._step, self.parts, self._tolerated = step, parts, tolerated
        self.slices = 0  # calls of `advance`

    @property
    def refuted(self) -> bool:
        return any(part.surprise > self._tolerated for part in self.parts)

    @property
    def finished(self) -> bool:
        return not any(part.ledger.open for part in self.parts)

    @property
    def solutions(self) -> list[Solution]:
        return [part.ledger.best.solution for part in self.parts]

    def advance(self, budget: Budget) -> None:
        """The open parts take equal shares of the time."""
        self.slices += 1
        waiting = [part for part in self.parts if part.ledger.open]
        for done, part in enumerate(waiting):
            if not self.refuted:
                part.advance(budget.part(budget.remaining / (len(waiting) - done)), self._tolerated)

    def link(self, outer: Ledger, node: Assignment) -> Link | None:
        """With the proofs as they stand. None if it would not lower the bound, or could not be stored."""
        records = [part.writer.records() for part in self.parts]
        step = replace(self._step, proofs=b"".join(records), lengths=np.array(list(map(len, records))))
        link = step.link_from(outer.judge, node, [part.ledger.upper_bound for part in self.parts])
        return link if link.children[0].bound < node.bound and len(step.proofs) <= MAX_STEP // 2 else None


@dataclass(frozen=True)
class Prover:
    """Begins attempts for a ledger. `kept` says that their proofs are wanted for a certificate."""

    ledger: Ledger
    settings: Settings
    kept: bool
    pca: float | None = None  # about the value of ordinary PCA

    def sharing(self, node: Assignment, support: Indices, slack: float) -> Attempt:
        """From a good support of the shared problem."""
        (problem,) = Share().problems(self.ledger.judge, node)
        return Attempt(Share(), [Part(problem, support, slack, self, self.pca)])

    def deflating(
        self, node: Assignment, ground: Ground, estimate: Estimate, slack: float, surprise: float
    ) -> Attempt:
        """With the estimate's multipliers. It stops at a support that beats that by `surprise` slacks."""
        order, slack = np.argsort(ground.features[estimate.rows]), slack / len(node.slots)
        L, prices = estimate.X[order, :-1].astype(np.float32), estimate.prices[order].astype(np.float32)
        step, parts = (
            Deflate(unit=ground.unit, rows=ground.features[estimate.rows[order]], L=L, prices=prices),
            [],
        )
        for kind, problem in enumerate(step.problems(self.ledger.judge, node)):
            support = ground.features[estimate.vectors.supports[estimate.best(kind), : problem.k]]
            parts.append(Part(problem, np.sort(support), slack, self))
        return Attempt(step, parts, surprise * slack if surprise < math.inf else math.inf)
