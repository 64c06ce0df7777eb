"""Stage 1: drop most of a large node's features, with multipliers that take O(d) memory.

The multipliers are fitted on a working set of the most promising features and extended to the rest. The fit
is first by descent, which is quick; then, if that drops too little, by stage 2, which is tight.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from certpca.arrays import Floats, Indices, largest
from certpca.core.node import Evaluation, Node
from certpca.core.steps import Implicit
from certpca.core.stored import MAX_STEP
from certpca.multipliers import on_rows
from certpca.primal.default import best_among
from certpca.search import compact, implicit
from certpca.search.case import Case
from certpca.search.flat import Cooled
from certpca.search.splitting import Splitting, Start


@dataclass(frozen=True, eq=False)
class Sieve:
    """How the next round chooses its working set, and whether stage 2 fits it."""

    priority: Floats  # of each of the problem's features
    width: int
    tight: bool = False

    @staticmethod
    def first(case: Case) -> Sieve:
        """The priority is what a feature would add to the best solution, plus some of its variance."""
        instance, best, k, settings = (
            case.problem.instance,
            case.best.solution,
            case.problem.k,
            case.settings.screening,
        )
        floor = 1e-3 * instance.magnitude[best.support].max() + 1e-300
        pull = instance.columns(best.support) @ best.loadings
        gain = (pull**2 / np.maximum(best.explained_variance, floor)).sum(axis=1)
        width = max(min(max(settings.width, settings.per_k * k), settings.widest), 2 * k)
        return Sieve(gain + settings.variance * instance.magnitude, width)

    @property
    def nbytes(self) -> int:
        return self.priority.nbytes


class _Round(NamedTuple):
    slack: float  # the score below which a feature can go, over the score that it takes to be chosen
    spoilers: Indices  # the features that a larger working set should hold; none if it would not help
    merit: Floats  # of branching on each of the problem's features


def needs_screening(case: Case) -> bool:
    settings = case.settings.screening
    enough = min(max(settings.enough, settings.per_k * case.problem.k), settings.limit)
    return case.undecided and case.node.size > enough


def screen(case: Case, sieve: Sieve) -> Sieve | Cooled | int | None:
    """One round. Returns where the next one starts, or a feature to branch on, or None for stage 2."""
    settings, k, before = case.settings.screening, case.problem.k, case.node.size
    last = _round(case, sieve.priority, before if 1.3 * sieve.width > before else sieve.width, sieve.tight)
    node = case.node
    if not needs_screening(case):
        return None
    if node.size <= settings.progress * before:
        return sieve
    is_hard = last.slack <= 0 or not 0 < len(last.spoilers) <= settings.flat_width
    if is_hard and node.size > settings.direct and case.problem.r < k and case.is_flat:
        return Cooled(case.settings.rounds.first)
    if len(last.spoilers):
        priority = sieve.priority.copy()
        priority[last.spoilers] += np.ptp(priority)
        return replace(sieve, priority=priority, width=len(last.spoilers))
    if node.size <= settings.direct:
        return None
    if not sieve.tight and 1.5 * k <= settings.tight_widest:
        return replace(sieve, width=min(max(settings.tight_width, 3 * k), settings.tight_widest), tight=True)
    if last.slack > settings.promising and node.size <= settings.limit:
        return None
    return int(node.free[last.merit[node.free].argmax()])


def _round(case: Case, priority: Floats, size: int, tight: bool) -> _Round:
    """Fit multipliers on the `size` features of highest priority, and use them if they look good enough."""
    node, problem, settings = case.node, case.problem, case.settings.screening
    features, fixed, k = node.features, len(node.forced), problem.k
    inside = np.concatenate([np.arange(fixed), fixed + np.sort(largest(priority[node.free], size - fixed))])
    sample = replace(node, free=features[inside[fixed:]])
    merit = np.zeros(problem.instance.d)
    if tight:
        splitting = _relaxed(case, sample)
        multipliers, found = splitting.implicit(*splitting.factors(), fixed=fixed)
        scores, merit[sample.free] = found.scores, splitting.merit()
    else:
        multipliers, scores = implicit.by_descent(case, sample)
        merit[sample.free] = scores[fixed:]

    own = Evaluation.of(problem, sample, scores, multipliers.t).bound
    is_costly = problem.instance.matrix.column_cost and size <= settings.costly < len(features)
    if is_costly and own > case.cutoff:
        # A better solution leaves more slack, and so more pairs that need not be computed.
        among = np.setdiff1d(sample.features, problem.forced)
        case.try_support(best_among(problem, among, case.best.solution.support, case.budget))
    level, excess = float(np.sort(scores[fixed:])[fixed - k]) or 1e-300, max(own - case.cutoff, 0)
    slack, spoilers = level - excess, features[:0]
    storable = 4 * len(features) * (multipliers.L.shape[1] + multipliers.M.shape[1] + 3) <= MAX_STEP
    if storable and (slack > 0 or node.bound - own > settings.worth * case.room):
        aim = slack if slack > 0 else level / 2  # if none can go, outsiders need only stay out of the bound
        multipliers, scores = implicit.extended(case, inside, multipliers, scores, aim)
        tolerated = own + settings.spoil * max(slack, excess)
        widest = min(len(features), settings.tight_widest if tight else settings.widest)
        if size < widest and len(features) > 3 * settings.trial:
            _try_on_the_strongest(case, multipliers, scores)
        bound = Evaluation.of(problem, node, scores, multipliers.t).bound
        if size >= widest or bound <= tolerated:
            tolerance = case.settings.compacting.tolerance * min(abs(own - case.cutoff), level / 2)
            found = case.tighten(compact.rounded(multipliers, tolerance, k, case.settings.compacting))
            bound, scores = found.bound, found.scores
        if size < widest and (bound > tolerated or slack > settings.roomy * level):
            wider = min(widest, settings.growth * size, 3 * size // 2 + 2 * int((scores > level).sum()))
            scores[inside] = np.inf
            spoilers = features[largest(scores, wider)]
    return _Round(slack / level, spoilers, merit)


def _try_on_the_strongest(case: Case, multipliers: Implicit, scores: Floats) -> None:
    """Raise the estimated scores of the strongest features by what their pairs among themselves add."""
    node, fixed, problem = case.node, len(case.node.forced), case.problem
    settings = case.settings.screening
    count = min(settings.trial, settings.costly) if problem.instance.matrix.column_cost else settings.trial
    strongest = np.sort(largest(problem.instance.magnitude[node.free], count + problem.k - fixed))
    rows = np.concatenate([np.arange(fixed), fixed + strongest])
    found = on_rows(multipliers, rows).evaluate(case.judge, replace(node, free=node.free[strongest]))
    scores[rows] = np.maximum(scores[rows], found.scores)


def _relaxed(case: Case, sample: Node) -> Splitting:
    """Stage 2 on the working set, for a few batches."""
    splitting, bound = Splitting(case, sample, Start.cold(case, sample)), sample.bound
    for _ in range(case.settings.screening.tight_batches):
        bound = min(bound, splitting.advance(bound - case.cutoff).bound)
    splitting.round(bound)
    return splitting
