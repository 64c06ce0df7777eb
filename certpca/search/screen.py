"""Stage 1: drop most of a large node's features, with multipliers that take O(d) memory.

The multipliers are fitted on a working set of the most promising features and extended to the rest. The fit
is first by descent, which is quick; then, if that drops too little, by stage 2, which is tight.
"""

import numpy as np

from certpca.arrays import Floats, Indices, largest
from certpca.certificate import Node
from certpca.certificate.proof import Evaluation
from certpca.search import implicit
from certpca.search.relaxation import Relaxation, Start
from certpca.search.settings import SCREENING, LOG
from certpca.search.task import Task


def screen(task: Task) -> int | None:
    """Shrink the node. Returns None if it is closed or fit for stage 2, or else a feature to branch on."""
    node, problem, budget = task.node, task.run.problem, task.run.budget
    k, r = problem.k, problem.r
    enough = max(SCREENING.enough, SCREENING.per_k * k)
    width, tight = max(SCREENING.width, SCREENING.per_k * k), False
    priority = _promise(task) if node.size > enough else np.empty(0)
    while not node.closed and len(node.free) and node.size > enough:
        features, fixed, before = node.features, len(node.forced), node.size
        size = before if 1.3 * width > before else width
        inside = np.concatenate([np.arange(fixed), fixed + np.sort(largest(priority[node.free], size - fixed))])
        sample = Node(-1, node.forced, features[inside[fixed:]], node.bound)
        if tight:
            relaxation = _relaxed(task, sample)
            multipliers, scores = implicit.from_relaxation(relaxation, sample, budget)
            LOG('   admm',relaxation.estimate().bound/task.best.value-1)
        else:
            multipliers, scores = implicit.by_descent(problem, sample, task.best.value, budget)
        own = Evaluation.of(scores, fixed, k, r, multipliers.t).bound
        level = float(np.sort(scores[fixed:])[fixed - k])
        room = level - max(own - task.cutoff, 0)  # a feature that scores less can go

        spoiled = False
        if room > 0 or node.bound - own > SCREENING.worth * (node.bound - task.cutoff):
            multipliers, scores = implicit.extended(problem, features, inside, multipliers, scores, room, budget)
            tolerated = own + max(SCREENING.spoil * room, 0.3 * (own - task.cutoff))
            widest = size >= min(before, SCREENING.widest_tight if tight else SCREENING.widest)
            bound = Evaluation.of(scores, fixed, k, r, multipliers.t).bound
            if widest or bound <= tolerated:
                found = task.tighten(multipliers)
                bound, scores = found.bound, found.scores
            spoiled = not widest and (bound > tolerated or room > SCREENING.roomy * level)
        LOG('screen',node.id,before,size,tight,'->',node.size,'room %.2f'%(room/level),'gap %.4f'%(own/task.best.value-1),(scores>level).sum(),budget.elapsed)
        if node.size <= SCREENING.progress * before:
            continue
        if spoiled:  # the outsiders that score the most join the working set
            width = int(min(SCREENING.growth * size, 1.5 * size + 2 * np.count_nonzero(scores > level)))
            scores[inside] = np.inf
            priority[features[largest(scores, min(width, before))]] += priority.max()
        elif node.size <= max(SCREENING.direct, enough):
            break
        elif not tight:
            tight, width = True, min(width, max(SCREENING.tight_width, 3 * k))
        elif room > SCREENING.promising * level and node.size <= SCREENING.limit:
            break
        elif (merit := np.isin(sample.free, node.free) * (1e-9 + relaxation.merit())).any():
            return int(sample.free[merit.argmax()])
    return None


def _promise(task: Task) -> Floats:
    """For each feature, what it would add to the best solution to first order, plus some of its variance."""
    instance, best = task.run.problem.instance, task.best
    floor = 1e-3 * instance.magnitude[best.support].max() + 1e-300
    pull = instance.columns(best.support) @ best.loadings
    gain = (pull**2 / np.maximum(best.explained_variance, floor)).sum(axis=1)
    return gain + SCREENING.variance * instance.magnitude


def _relaxed(task: Task, sample: Node) -> Relaxation:
    """Stage 2 on the working set, until it stalls."""
    relaxation, bounds = Relaxation(Start.cold(task.run.problem, sample, task.best), sample), [sample.bound]
    while len(bounds) <= SCREENING.tight_batches and bounds[-1] > task.cutoff:
        relaxation.advance(min(bounds) - task.cutoff, task.run.budget)
        bounds.append(relaxation.estimate().bound)
    task.round(relaxation, bounds[-1])
    return relaxation
