"""Array type names, and the selections that the methods share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.integer[Any]]


def largest(scores: Floats, count: int) -> Indices:
    """Positions of the `count` largest scores along the last axis, in no particular order."""
    size = scores.shape[-1]
    return np.argpartition(scores, min(size - count, size - 1), axis=-1)[..., size - count :]


def places_of(wanted: Indices, among: Indices) -> Indices:
    """Where each wanted number stands among distinct ones in any order, which must hold it."""
    order = np.argsort(among)
    return order[np.searchsorted(among, wanted, sorter=order)]
