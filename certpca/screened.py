"""A relaxation on the features that the core cannot rule out."""

from __future__ import annotations

import math
from dataclasses import replace
from itertools import takewhile

import numpy as np

from certpca import relaxations
from certpca.atomic import PathLike
from certpca.budget import Budget
from certpca.findings import Bound
from certpca.ledger import Ledger
from certpca.search.settings import Settings
from certpca.search.work import Opening, Waiting, work

_SHARE = 0.5  # of the time, the most that screening may take


def screened_bound(ledger: Ledger, budget: Budget, choice: relaxations.Choice, log: PathLike | None) -> Bound:
    """The larger of the reduced model's bound and the core's bound on the supports that were dropped."""
    problem, dropped = ledger.problem, _screen(ledger, budget.part(_SHARE * budget.remaining))
    # The best solution stays, to start the solver and to check it.
    kept = np.concatenate([ledger.best.solution.support, *(node.features for node in ledger.open)])
    rest = np.setdiff1d(np.arange(problem.instance.d), kept)
    reduced = Ledger(replace(problem, exclude=tuple(rest.tolist())), ledger.limits, ledger.best.solution)
    options = {key: value for key, value in choice.options.items() if key != "screen"}
    found = relaxations.compute(
        reduced,
        budget,
        replace(choice, options=options),
        log=log,
        report=lambda bound, nodes: ledger.report(budget, max(bound, dropped), nodes),
    )
    if found.upper_bound is None or found.upper_bound >= dropped:
        return found
    return replace(found, upper_bound=dropped, at_ceiling=False)


def _screen(ledger: Ledger, budget: Budget) -> float:
    """Take the default search's steps at the root, until it would branch or has left few features.

    Returns what a support that is in no open node is worth at most.
    """
    judge, settings, dropped = ledger.judge.within(budget), Settings(), -math.inf
    waiting, enough = Waiting(judge.root, Opening()), min(settings.screening.enough, judge.root.size - 1)
    while not budget.expired and waiting.node.size > enough:
        advance = work(judge, waiting, ledger.best, settings)
        links = list(takewhile(lambda link: not link.step.splits, advance.links))
        ledger.offer(advance.solution)
        ledger.apply(*links)
        dropped = max([dropped, *(link.discarded for link in links)])
        if len(links) < len(advance.links) or not advance.children:
            break
        (waiting,) = advance.children
    return dropped
