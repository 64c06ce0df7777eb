"""How to hold the covariance of data. The choice rests on the numbers alone, and not on where they lie."""

import math
import os
from typing import Any

import numpy as np

from certpca.core.matrix.base import Covariance, Namer
from certpca.core.matrix.checks import check_samples, is_sparse, real_array
from certpca.core.matrix.parts import cut
from certpca.core.matrix.passes import Plan, joined
from certpca.core.matrix.samples import Block, InMemory, Samples
from certpca.core.matrix.scaling import LONGEST_SUM
from certpca.core.matrix.summed import Formed, OnDemand
from certpca.core.matrix.wide import Wide

_ORDER = 4096  # the most features of a formed matrix, and the most samples of a wide one
_HEIGHTS = (256, 2048)  # of a dense chunk. Short sums leave room for a shift that is far from the mean
_CELLS = 2**23  # that a chunk stores at most, above the least height
# Nanoseconds for a sample: for each pair of its stored cells, or of all its cells; and the most for one.
_SPARSE_PAIR, _DENSE_PAIR, _AFFORDABLE = 2.5, 0.02, 500


def covariance(X: Any, standardize: bool, name: Namer) -> Covariance:
    """Of an array or of `Samples`."""
    samples = X if isinstance(X, Samples) else InMemory(X)
    n, d = samples.count, samples.width
    if n is not None:
        check_samples(n)
    if isinstance(samples, InMemory) and samples.stored is None and len(samples.array) <= min(d, _ORDER):
        return Wide(real_array(samples.array), standardize, name)
    is_large = samples.stored is None and min(n or 0, d) > _ORDER  # so that one chunk's rows tell enough
    head = _head(samples, max(_CELLS // d, _HEIGHTS[0]) if is_large else _ORDER + 1)
    check_samples(rows := head.shape[0])
    if not (is_large or is_sparse(head)) and rows <= min(d, _ORDER):
        return Wide(real_array(head), standardize, name)
    stored = max(1.0, head.size / rows)  # cells of a sample
    height = int(np.clip(_CELLS / stored, _HEIGHTS[0], LONGEST_SUM if is_sparse(head) else _HEIGHTS[1]))
    if d < rows and min(_SPARSE_PAIR * stored**2, _DENSE_PAIR * d**2) <= _AFFORDABLE * stored:
        return Formed(samples, head, Plan(height, formed=True, held=False), standardize, name)
    size = (samples.stored or stored * (n or 0)) * (head.dtype.itemsize + 4 * is_sparse(head))
    held = isinstance(samples, InMemory) or size <= _memory() / 2
    return OnDemand(samples, head, Plan(height, formed=False, held=held), standardize, name)


def _head(samples: Samples, count: int) -> Block:
    """The first rows."""
    span = next(cut(0, samples.blocks(), count), None)
    return joined(span.content) if span else np.empty((0, samples.width))


def _memory() -> float:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else math.inf
