"""Where a node could be split."""

from collections.abc import Iterator

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.core.separate.assign import Assign
from certpca.core.separate.node import Assignment
from certpca.core.steps import Judge
from certpca.separate.ground import Ground
from certpca.separate.kernels.sparse_vectors import FREE
from certpca.separate.pricing import Estimate
from certpca.separate.settings import Branching


def splits(
    judge: Judge, ground: Ground, node: Assignment, estimate: Estimate, slack: float, settings: Branching
) -> Iterator[Assign]:
    """The most promising first. `slack` is the gap that is asked for, in the units of A."""
    merits, kinds = _merits(ground, node, estimate, settings), list(node.kinds)
    while merits.max() >= 0:
        kind, place = divmod(int(merits.argmax()), merits.shape[1])
        feature = int(ground.features[place])
        twins = _twins(judge, node, feature, settings.twin_loss * slack / judge.problem.k, settings.twins)
        merits[kind, np.isin(ground.features[: merits.shape[1]], [feature, *twins])] = -1
        yield Assign(node.slots.index(kinds[kind]), feature, twins)


def _merits(ground: Ground, node: Assignment, estimate: Estimate, settings: Branching) -> Floats:
    """For each kind and feature: large loadings in some of the kind's weighty vectors, but not all, count.

    It is negative where there is nothing to decide.
    """
    kinds, (supports, loadings, components) = list(node.kinds), estimate.vectors
    rules, weights = ground.rules(kinds), estimate.weights.copy()
    cells, size = (supports + ground.size * components[:, None]).ravel(), len(kinds) * ground.size
    weights[[estimate.best(kind) for kind in range(len(kinds))]] += 1e-3
    weights = (weights / np.bincount(components, weights)[components])[:, None]
    used = np.arange(ground.width) < rules.counts[components, None]
    z, p = (
        np.bincount(cells, (weights * x).ravel(), size).reshape(len(kinds), -1) for x in (used, loadings**2)
    )
    merits = (p + 1e-6 * z) * (1.001 - z) ** settings.unsure
    allowed = len(ground.problem.allowed)
    undecided = [len(slot.forced) < slot.size < allowed - len(slot.barred) for slot in kinds]
    merits = np.where((rules.roles == FREE) & np.array(undecided)[:, None], merits, -1.0)
    for feature in ground.problem.include:  # the bound knows of one only once it has a component
        if not any(feature in slot.forced for slot in kinds):
            place = ground.positions([feature])[0]
            merits[:, place] = np.where(rules.roles[:, place] == FREE, 2 + p[:, place], -1.0)
    return merits


def _twins(judge: Judge, node: Assignment, feature: int, loss: float, most: int) -> Indices:
    """The features that this one can change places with, at this loss or less."""
    problem, diagonal = judge.problem, judge.problem.instance.diagonal
    others = problem.free[(problem.free != feature) & (feature not in problem.include)]
    others = others[np.abs(diagonal[others] - diagonal[feature]) <= loss]
    # Duplicates covary as much as they vary.
    others = others[
        np.abs(problem.instance.block(np.array([feature]), others)[0]) >= diagonal[feature] - loss
    ]
    others = np.array([j for j in others[:most].tolist() if node.treats_alike(feature, j)], np.intp)
    return others[Assign(0, feature, others).losses(judge) <= loss] if len(others) else others
