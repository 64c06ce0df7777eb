"""The stage for flat variances at r = 1: Gershgorin's bound, an enumeration, then the leader rule."""

import numpy as np

from certpca.arrays import Floats
from certpca.core.steps.enumeration import MAX_WIDTH, Enumeration, Exceeded, TooNarrow
from certpca.errors import Rejected
from certpca.search.case import Case
from certpca.search.leading import gershgorin, leader_step


def try_leaders(case: Case) -> None:
    if case.problem.r != 1 or case.problem.k - len(case.node.forced) < 2:
        return
    plain = case.tighten(gershgorin()).scores
    while case.undecided and not len(case.node.forced) and _enumerate(case, plain):
        pass
    if case.node.size < case.settings.leading.least_node:
        return
    support = case.best.solution.support
    if case.undecided and (
        step := leader_step(case.judge, case.node, plain, support, case.cutoff, case.settings.leading)
    ):
        case.tighten(step)


def _enumerate(case: Case, plain: Floats) -> bool:
    """Prove the lowest level that a sample finds affordable. True if a better solution came up instead."""
    settings, node, k, cutoff = case.settings.enumerating, case.node, case.problem.k, case.cutoff
    leaders = np.flatnonzero(plain > cutoff)
    if len(leaders) < settings.scattered * k:
        return False
    sample = leaders[np.argsort(-plain[leaders])][:: len(leaders) // settings.sample]
    seconds = min(settings.share * case.budget.remaining, settings.longest) * case.budget.threads
    work = settings.speed * min(seconds * len(sample) / len(leaders), settings.trial)
    for share in settings.levels:
        level = float(np.nextafter(cutoff + share * case.room - node.excess, -np.inf))
        for width in sorted({min(each * k + 1, node.size, MAX_WIDTH) for each in settings.widths}):
            step = Enumeration(level, width)
            try:
                step.rule_out(case.judge, node, sample, int(work / width**2))
                case.tighten(step)
            except TooNarrow:
                continue
            except Exceeded as error:
                case.try_support(error.support)
                return case.cutoff > cutoff
            except Rejected:
                break
            return False
    return False
