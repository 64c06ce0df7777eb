"""The part of A that is held densely, and sparse vectors on it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

import numpy as np

from certpca.arrays import Floats, Indices, largest
from certpca.budget import Budget
from certpca.core.separate.node import Slot
from certpca.core.separate.problem import Separate
from certpca.primal.reading import affordable, affordable_pool, first_distinct, neighbours_by_promise
from certpca.separate.kernels.sparse_vectors import BARRED, FORCED, Rules, Vectors
from certpca.separate.settings import Solutions


class Ground:
    """A / unit on `features`, with entries of at most 1. It only grows, so positions in it stay valid."""

    def __init__(self, problem: Separate, settings: Solutions, budget: Budget) -> None:
        self.problem, self.width = problem, max(problem.nonzeros)
        self.unit = float(problem.instance.magnitude[problem.allowed].max()) or 1.0
        self.features: Indices = np.empty(0, np.intp)
        self.A: Floats = np.empty((0, 0))
        self._positions = np.full(problem.instance.d, -1)
        size = affordable_pool(problem, max(settings.features, int(settings.per_place * problem.k)), budget)
        few = len(problem.allowed) <= size
        self.positions(problem.allowed if few else _promising(problem, size, settings, budget))
        self.positions(problem.forced)

    @property
    def size(self) -> int:
        return len(self.features)

    def positions(self, features: Indices | Sequence[int]) -> Indices:
        """Of distinct features, which are added if they are new."""
        features = np.asarray(features, np.intp)
        if len(new := features[self._positions[features] < 0]):
            self._positions[new] = self.size + np.arange(len(new))
            self.features = np.concatenate([self.features, new])
            self.A = np.ascontiguousarray(
                self.problem.instance.block(self.features, self.features) / self.unit
            )
        return self._positions[features]

    def rules(self, slots: Sequence[Slot]) -> Rules:
        marked = [(self.positions(slot.forced), self.positions(slot.barred)) for slot in slots]
        if self.size < (needed := max(slot.size + len(slot.barred) for slot in slots)):
            self.positions(self.problem.allowed[:needed])
        roles = np.zeros((len(slots), self.size), np.int8)
        for row, (forced, barred) in zip(roles, marked, strict=True):
            row[forced], row[barred] = FORCED, BARRED
        return Rules(np.array([slot.size for slot in slots], np.int64), roles)

    def truncated(self, dense: Floats, components: Indices, rules: Rules) -> Vectors:
        """Each row on the largest entries that its component's rules allow."""
        roles, counts = rules.roles[components], rules.counts[components]
        sizes = np.where(roles == FORCED, np.inf, np.where(roles == BARRED, -1.0, np.abs(dense)))
        supports = largest(sizes, self.width)
        order = np.argsort(-np.take_along_axis(sizes, supports, axis=1), axis=1, kind="stable")
        supports = np.take_along_axis(supports, order, axis=1).astype(np.int64)
        used = np.arange(self.width) < counts[:, None]
        loadings = np.take_along_axis(dense, supports, axis=1) * used
        loadings[~loadings.any(axis=1), 0] = 1.0
        loadings /= np.abs(loadings).max(axis=1, keepdims=True)
        loadings /= np.linalg.norm(loadings, axis=1, keepdims=True)
        return Vectors(np.where(used, supports, supports[:, :1]), loadings, components.astype(np.int64))

    def spread(self, vectors: Vectors) -> Floats:
        """The vectors as rows, with zeros off their supports."""
        count = len(vectors.supports)
        cells = vectors.supports + self.size * np.arange(count)[:, None]
        dense = np.bincount(cells.ravel(), vectors.loadings.ravel(), count * self.size)
        return cast(Floats, dense.reshape(count, self.size))


def chosen(vectors: Vectors, which: Indices) -> Vectors:
    return Vectors(*(array[which] for array in vectors))


def joined(*parts: Vectors) -> Vectors:
    return Vectors(*map(np.concatenate, zip(*parts, strict=True)))


def _promising(problem: Separate, size: int, settings: Solutions, budget: Budget) -> Indices:
    """The largest entries of the most promising columns, of which those of largest variance are read."""
    instance, allowed, k = problem.instance, problem.allowed, max(problem.nonzeros)
    by_variance = allowed[np.argsort(-instance.diagonal[allowed], kind="stable")]
    read = by_variance[: affordable(instance, max(settings.features, settings.entries // instance.d), budget)]
    least = settings.rival * instance.diagonal[by_variance[problem.k - 1]]
    near = neighbours_by_promise(instance, read, allowed, min(size, 3 * k), k, budget, least)
    return first_distinct([by_variance[: size // 6], near, by_variance], size)
