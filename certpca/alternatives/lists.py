"""From the open nodes and the witnesses to the three lists, and to the supports that are shown."""

from bisect import bisect_left

import numpy as np

from certpca.alternatives.edge import Edge
from certpca.alternatives.settings import SETTINGS
from certpca.alternatives.witnesses import Witnesses, worth_of
from certpca.arrays import Floats, Indices
from certpca.core.margin import ALWAYS, NEVER, OPEN, Lists, Survey, witness_value, witnessed
from certpca.core.node import Node
from certpca.core.rounding import SOLVING
from certpca.instance import Problem


def lists_of(edge: Edge, sure: float, witnesses: Witnesses, survey: Survey, nodes: list[Node]) -> Lists:
    """The strongest lists that the proof bears. The core checks them as `verify` will."""
    problem, nodes = edge.problem, [node for node in nodes if node.bound > edge.cutoff]
    sides, forced = np.full(problem.instance.d, NEVER), np.zeros(problem.instance.d, int)
    for node in nodes:
        sides[node.features] = OPEN
        forced[node.forced] += 1
    sides[forced == len(nodes)] = ALWAYS
    reached = witnesses.reached.min(axis=0)
    sides[reached >= edge.hopeful] = OPEN  # within the noise, a discarded support can be a witness
    while unlike := [group for group in map(list, survey.twins) if np.ptp(sides[group])]:
        sides[np.concatenate(unlike)] = OPEN
    sometimes = np.flatnonzero(reached >= sure)
    lists = Lists(
        edge.gap,
        np.flatnonzero(sides == ALWAYS),
        sometimes,
        np.flatnonzero((sides == OPEN) & (reached < sure)),
        witnesses.at(witnesses.holding(sometimes)),
        witnesses.spare if witnesses.spare_value >= sure else sometimes[:0],
    )
    survey.check(problem, lists, nodes, edge.cutoff)
    return lists


def supports_of(edge: Edge, sure: float, witnesses: Witnesses, lists: Lists) -> tuple[Indices, Floats]:
    """Distinct supports within the margin and their values, best first: the witnesses and some more."""
    values, best = np.array(witnesses.values), edge.solution.support
    if edge.value < sure:
        return lists.witnesses[:0], values[:0]
    leading = np.argsort(-values, kind="stable")[: SETTINGS.runners_up]
    places = np.union1d(leading[values[leading] >= sure], witnesses.holding(lists.sometimes))
    supports, values = np.vstack([best, witnesses.at(places)]), np.append(edge.value, values[places])
    if len(lists.spare):
        filled, estimates = _filled(edge.problem, sure, lists, supports)
        supports, values = np.vstack([supports, filled]), np.append(values, estimates)
    values = values.clip(sure, edge.value)  # ties with the best solution differ from it only by rounding
    firsts = np.sort(np.unique(supports, axis=0, return_index=True)[1])
    order = firsts[np.argsort(-values[firsts], kind="stable")]
    return supports[order], values[order]


def _filled(problem: Problem, sure: float, lists: Lists, shown: Indices) -> tuple[Indices, Floats]:
    """Supports from the spare, for the features that none of `shown` has, with as many in each as fit."""
    spare, lacking = lists.spare, ~witnessed(problem, shown)[0]
    loose = np.intersect1d(spare, lists.sometimes)
    worth = worth_of(problem.instance.block(spare, spare), problem.r)[np.searchsorted(spare, loose)]
    loose = loose[np.argsort(worth)][: min(len(spare) - problem.r, SETTINGS.most_new - 1)]

    def falls_out(count: int) -> bool:
        return witness_value(problem, np.setdiff1d(spare, loose[:count]), SOLVING) < sure

    loose = loose[: bisect_left(range(1, len(loose) + 1), True, key=falls_out)]
    base, room = np.setdiff1d(spare, loose), len(loose) + 1
    new = lists.sometimes[lacking[lists.sometimes] & ~np.isin(lists.sometimes, spare)]
    added = np.append(new, loose[: -len(new) % room]).reshape(-1, room)
    if lacking[spare].any():
        added = np.vstack([added, np.append(loose, np.setdiff1d(problem.allowed, spare)[0])])
    supports = np.hstack([np.tile(base, (len(added), 1)), added])
    return np.sort(supports, axis=1), _values(problem, base, added)


def _values(problem: Problem, base: Indices, added: Indices) -> Floats:
    """f of `base` with each row of `added`. For a large base, that within its leading vectors' span."""
    instance, r, m = problem.instance, problem.r, added.shape[1]
    values, vectors = np.linalg.eigh(instance.block(base, base))
    width = min(len(base), r + SETTINGS.ritz)
    totals, step = np.empty(len(added)), max(1, SETTINGS.strip // m)
    for top in range(0, len(added), step):
        n, features = len(added[top : top + step]), added[top : top + step].ravel()
        blocks, each = np.zeros((n, width + m, width + m)), np.arange(n)
        blocks[:, :width, :width] = np.diag(values[-width:])
        blocks[:, width:, :width] = (instance.block(features, base) @ vectors[:, -width:]).reshape(n, m, -1)
        blocks[:, width:, width:] = instance.block(features, features).reshape(n, m, n, m)[each, :, each]
        totals[top : top + step] = np.linalg.eigvalsh(blocks)[:, -r:].sum(axis=1)
    return totals
