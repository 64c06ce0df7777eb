"""Many supports at once, on a small dense part of A: the ground that the default solution works on."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from certpca.arrays import Floats, Indices, largest, places_of
from certpca.instance import Problem
from certpca.primal.solution import ritz

# Blocks of the Krylov space in which a large support is refitted. A good guess then ends within about 1e-6.
_KRYLOV_BLOCKS = 4


@dataclass(frozen=True)
class Batch:
    """n supports (n x k), with Ritz vectors (n x k x w) and decreasing values (n x w) of A on each.

    w is r + 1 where k allows: the spare vector takes over when a swap removes a whole component.
    """

    supports: Indices
    vectors: Floats
    values: Floats

    def __len__(self) -> int:
        return len(self.supports)

    def __getitem__(self, which: Indices) -> Batch:
        return Batch(self.supports[which], self.vectors[which], self.values[which])

    def __setitem__(self, which: Indices, other: Batch) -> None:
        self.supports[which], self.vectors[which] = other.supports, other.vectors
        self.values[which] = other.values

    def totals(self, r: int) -> Floats:
        return self.values[:, :r].sum(axis=1)

    def best(self, r: int, count: int) -> Batch:
        """The `count` best distinct supports, best first."""
        order = np.argsort(-self.totals(r), kind="stable")
        distinct = {np.sort(self.supports[i]).tobytes(): i for i in order}
        return self[np.array(list(distinct.values())[:count])]


class Pool:
    """A on the included features and some free ones, scaled to entries of at most 1.

    Supports are positions in `features`. The included features come first, and are in every support.
    """

    def __init__(self, problem: Problem, free: Indices) -> None:
        self.k, self.r, self.forced = problem.k, problem.r, len(problem.forced)
        self.features = np.concatenate([problem.forced, free])
        self.size = len(self.features)
        self.A = problem.instance.block(self.features, self.features)
        self.A /= max(self.A.max(), -self.A.min()) or 1.0
        self.diagonal = self.A.diagonal().copy()

    def positions(self, features: Indices) -> Indices:
        return places_of(features, self.features)

    def threshold(self, scores: Floats, count: int) -> Indices:
        """For each row of scores, which it overwrites, the included features and the best others."""
        scores[:, : self.forced] = np.inf
        return largest(scores, count).copy()

    def blocks(self, rows: Indices, cols: Indices) -> Floats:
        return self.A.take(rows[:, :, None] * self.size + cols[:, None, :])

    def fit(self, supports: Indices, guess: Floats | None = None) -> Batch:
        """The leading vectors on each support: exact if it is small, else refined from `guess`.

        `guess` is n x w x size, and only its entries on the support are used.
        """
        blocks, width = self.blocks(supports, supports), self.r + 1
        if supports.shape[1] < 2 * _KRYLOV_BLOCKS * width:
            values, vectors = np.linalg.eigh(blocks)
            return Batch(supports, vectors[..., ::-1][..., :width], values[:, ::-1][:, :width])
        powers: list[Floats] = [
            blocks @ np.random.default_rng(0).standard_normal((supports.shape[1], width))
            if guess is None
            else np.take_along_axis(guess, supports[:, None, :], axis=2).mT
        ]
        while len(powers) < _KRYLOV_BLOCKS:
            powers.append(blocks @ powers[-1])
        return Batch(supports, *ritz(blocks, np.concatenate(powers, axis=2), width))

    def spread(self, batch: Batch) -> Floats:
        """V' for each support, with zeros off it: n x w x size."""
        V = np.zeros((len(batch), batch.values.shape[1], self.size))
        np.put_along_axis(V, batch.supports[:, None, :], batch.vectors.mT, axis=2)
        return V

    def product(self, batch: Batch) -> Floats:
        """(AV)' for each support: n x w x size."""
        if 16 * batch.supports.shape[1] < self.size:  # gathering a few rows beats multiplying by zeros
            return batch.vectors.mT @ self.A[batch.supports]
        V = self.spread(batch)
        return (V.reshape(-1, self.size) @ self.A).reshape(V.shape)
