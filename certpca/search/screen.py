"""Stage 1: drop most of a large node's features, with multipliers that take O(d) memory.

The multipliers are fitted on a working set of the most promising features and extended to the rest. The fit
is first by descent, which is quick; then, if that drops too little, by stage 2, which is tight.
"""

from dataclasses import dataclass, replace

import numpy as np

from certpca.arrays import Floats, Indices, largest
from certpca.certificate import Evaluation, Implicit, Node
from certpca.certificate.archive import MAX_STEP
from certpca.search import implicit
from certpca.search.relaxation import Relaxation, Start
from certpca.search.settings import SCREENING
from certpca.search.task import Task


@dataclass(frozen=True)
class _Round:
    slack: float  # the score below which a feature can go, over the score that it takes to be chosen
    spoilers: Indices  # the features that a larger working set should hold; none if it would not help
    merit: Floats  # of branching on each of the problem's features


def screen(task: Task) -> int | None:
    """Shrink the node. Returns None if it is closed or fit for stage 2, or else a feature to branch on."""
    node, k = task.node, task.run.problem.k
    enough = min(max(SCREENING.enough, SCREENING.per_k * k), SCREENING.limit)
    if node.size <= enough:
        return None
    width = max(min(max(SCREENING.width, SCREENING.per_k * k), SCREENING.widest), 2 * k)
    tight, priority = False, _promise(task)
    while not node.closed and len(node.free) and node.size > enough:
        before = node.size
        last = _round(task, priority, before if 1.3 * width > before else width, tight)
        if node.closed or not len(node.free) or node.size <= SCREENING.progress * before:
            continue
        if len(last.spoilers):
            width = len(last.spoilers)
            priority[last.spoilers] += priority.max() - priority.min()
        elif node.size <= max(SCREENING.direct, enough):
            break
        elif not tight and 1.5 * k <= SCREENING.tight_widest:
            tight, width = True, min(max(SCREENING.tight_width, 3 * k), SCREENING.tight_widest)
        elif last.slack > SCREENING.promising and node.size <= SCREENING.limit:
            break
        else:
            return int(node.free[last.merit[node.free].argmax()])
    return None


def _round(task: Task, priority: Floats, size: int, tight: bool) -> _Round:
    """Fit multipliers on the `size` features of highest priority, and use them if they look good enough."""
    node, problem, budget = task.node, task.run.problem, task.run.budget
    features, fixed, k = node.features, len(node.forced), problem.k
    inside = np.concatenate([np.arange(fixed), fixed + np.sort(largest(priority[node.free], size - fixed))])
    sample = Node(-1, node.forced, features[inside[fixed:]], node.bound)
    merit = np.zeros(problem.instance.d)
    if tight:
        relaxation = _relaxed(task, sample)
        multipliers, scores = implicit.from_relaxation(relaxation, sample, budget)
        merit[sample.free] = relaxation.merit()
    else:
        multipliers, scores = implicit.by_descent(problem, sample, task.best.value, budget)
        merit[sample.free] = scores[fixed:]

    own = Evaluation.of(scores, fixed, k, problem.r, multipliers.t).bound
    level, excess = float(np.sort(scores[fixed:])[fixed - k]) or 1e-300, max(own - task.cutoff, 0)
    slack, spoilers = level - excess, features[:0]
    storable = 4 * len(features) * (multipliers.L.shape[1] + multipliers.M.shape[1] + 3) <= MAX_STEP
    if storable and (slack > 0 or node.bound - own > SCREENING.worth * (node.bound - task.cutoff)):
        aim = slack if slack > 0 else level / 2  # if none can go, outsiders need only stay out of the bound
        multipliers, scores = implicit.extended(problem, features, inside, multipliers, scores, aim, budget)
        tolerated = own + SCREENING.spoil * max(slack, excess)
        widest = min(len(features), SCREENING.tight_widest if tight else SCREENING.widest)
        if size < widest and len(features) > 3 * SCREENING.trial:
            _try_on_the_strongest(task, multipliers, scores)
        bound = Evaluation.of(scores, fixed, k, problem.r, multipliers.t).bound
        if size >= widest or bound <= tolerated:
            found = task.tighten(multipliers)
            bound, scores = found.bound, found.scores
        if size < widest and (bound > tolerated or slack > SCREENING.roomy * level):
            wider = min(widest, SCREENING.growth * size, 3 * size // 2 + 2 * int((scores > level).sum()))
            scores[inside] = np.inf
            spoilers = features[largest(scores, wider)]
    return _Round(slack / level, spoilers, merit)


def _try_on_the_strongest(task: Task, multipliers: Implicit, scores: Floats) -> None:
    """Raise the estimated scores of the strongest features by what their pairs among themselves add."""
    node, fixed, problem = task.node, len(task.node.forced), task.run.problem
    strongest = np.sort(largest(problem.instance.magnitude[node.free], SCREENING.trial + problem.k - fixed))
    rows = np.concatenate([np.arange(fixed), fixed + strongest])
    part = {name: getattr(multipliers, name)[rows] for name in ("L", "M", "D", "tau", "w")}
    found = task.run.proof.evaluate(
        Node(-1, node.forced, node.free[strongest], node.bound), replace(multipliers, **part)
    )
    scores[rows] = np.maximum(scores[rows], found.scores)


def _promise(task: Task) -> Floats:
    """For each feature, what it would add to the best solution to first order, plus some of its variance."""
    instance, best = task.run.problem.instance, task.best
    floor = 1e-3 * instance.magnitude[best.support].max() + 1e-300
    pull = instance.columns(best.support) @ best.loadings
    gain = (pull**2 / np.maximum(best.explained_variance, floor)).sum(axis=1)
    return gain + SCREENING.variance * instance.magnitude


def _relaxed(task: Task, sample: Node) -> Relaxation:
    """Stage 2 on the working set, for a few batches."""
    problem, bound = task.run.problem, sample.bound
    relaxation = Relaxation(problem, sample, Start.cold(problem, sample, task.best))
    for _ in range(SCREENING.tight_batches):
        bound = min(bound, relaxation.advance(bound - task.cutoff, task.run.budget).bound)
    task.round(relaxation, bound)
    return relaxation
