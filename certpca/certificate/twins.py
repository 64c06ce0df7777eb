"""Features that can stand in for each other, as duplicates can."""

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.instance import Problem
from certpca.instance.rounding import TINY, gamma

_ENTRIES = 2**22  # of A, read at a time


def swap_losses(problem: Problem, features: Indices, feature: int, twins: Indices, margin: float) -> Floats:
    """For each twin, the most that a support within `features` can lose when `feature` replaces it.

    The swap, with a change of sign if that fits better, alters one row and column of the block by e and its
    diagonal entry by delta. Since a projector's row has norm at most 1/2 off the diagonal, f moves by at
    most |delta| + |e|.
    """
    instance = problem.instance
    others = features[features != feature]
    own = instance.block(np.array([feature]), others)
    distances = []
    for part in np.array_split(twins, 1 + len(twins) * len(others) // _ENTRIES):
        rows, compared = instance.block(part, others), part[:, None] != others
        distances.append(np.minimum(*(np.linalg.norm((rows - s * own) * compared, axis=1) for s in (1, -1))))
    losses = np.concatenate(distances) + np.abs(instance.diagonal[twins] - instance.diagonal[feature])
    misread = 2 * (np.sqrt(problem.k) + 1) * instance.relative_error * instance.magnitude[features].max()
    return losses + margin * (gamma(len(features) + 8) * losses + 1.01 * misread + TINY)
