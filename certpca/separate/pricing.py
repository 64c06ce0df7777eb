"""The search for L and the prices at a node, by column generation. Its bound is only an estimate.

A point X has a row for each feature: that of L, and then an angle that sets the feature's price.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.budget import Budget
from certpca.core.separate.node import Assignment
from certpca.instance.spectrum import leading_factor
from certpca.separate.ground import Ground, chosen, joined
from certpca.separate.kernels.master import Model, descend
from certpca.separate.kernels.sparse_vectors import BARRED, FORCED, Vectors, climb_each, variances_of
from certpca.separate.settings import Pricing


@dataclass(frozen=True, eq=False)
class Estimate:
    """A point on the ground's `rows`, about the bound that it gives, and the vectors that hold that bound up.

    All is in the ground's unit. The vectors' components are places in the node's `kinds`.
    """

    rows: Indices
    X: Floats
    prices: Floats
    bound: float
    vectors: Vectors
    values: Floats  # u'(A - LL')u + the prices of its support, for each vector u
    weights: Floats  # each vector's share of its component

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in (self.rows, self.X, *self.vectors, self.values, self.weights))

    def thinned(self) -> Estimate:
        """With only the best vector of each component."""
        kept = np.array([self.best(kind) for kind in np.unique(self.vectors.components)])
        return replace(
            self, vectors=chosen(self.vectors, kept), values=self.values[kept], weights=np.ones(len(kept))
        )

    def best(self, kind: int) -> int:
        return int(np.where(self.vectors.components == kind, self.values, -np.inf).argmax())


class Pricer:
    """The rounds at one node. A round lowers the bound over a pool of vectors, and then adds to the pool."""

    def __init__(self, ground: Ground, node: Assignment, settings: Pricing, rng: np.random.Generator) -> None:
        self._ground, self._settings, self._rng = ground, settings, rng
        self._rules = ground.rules(list(node.kinds))
        self._copies = np.array(list(node.kinds.values()), float)
        self._kinds = np.arange(len(self._copies))

    def first(self, seeds: Floats, share: float) -> Estimate:
        """From these rows, with LL' this share of what A has above its (r + 1)-th eigenvalue."""
        ground, r = self._ground, self._ground.problem.r
        rank = min(self._settings.rank + 2 * r, self._settings.max_rank)
        X = np.zeros((ground.size, rank + 1))
        if share:
            factor = leading_factor(ground.A, r + 1)
            values = np.square(factor).sum(axis=1) + 1e-300
            factor = (factor.T * np.sqrt(share * (1 - values[-1] / values).clip(0)))[:, :rank]
            X[:, : factor.shape[1]] = factor
        dense = np.pad(seeds, ((0, 0), (0, ground.size - seeds.shape[1])))
        kinds = np.repeat(self._kinds, len(dense))
        vectors = ground.truncated(np.tile(dense, (len(self._kinds), 1)), kinds, self._rules)
        return self._priced(X, vectors, np.ones(len(kinds)), refit=True)

    def inherited(self, parent: Estimate, origins: Indices) -> Estimate:
        """The parent's point and vectors. Kind j of this node takes those of its kind `origins[j]`."""
        kinds, which = np.nonzero(origins[:, None] == parent.vectors.components)
        vectors, rules = (
            chosen(parent.vectors, which)._replace(components=kinds.astype(np.int64)),
            self._rules,
        )
        roles = rules.roles[kinds[:, None], vectors.supports]
        held = ((roles == FORCED) & self._used(vectors)).sum(axis=1)
        fits = (held == (rules.roles == FORCED).sum(axis=1)[kinds]) & (roles != BARRED).all(axis=1)
        if len(unfit := np.flatnonzero(~fits)):
            dense = self._ground.spread(chosen(vectors, unfit))
            mended = self._ground.truncated(dense + 1e-6 * dense @ self._ground.A, kinds[unfit], rules)
            vectors.supports[unfit], vectors.loadings[unfit] = mended.supports, mended.loadings
        return self._priced(self._dense(parent), vectors, parent.weights[which], refit=True)

    def knowing(self, estimate: Estimate, dense: Floats, kinds: Indices) -> Estimate:
        """The estimate once these rows are among its vectors."""
        vectors = joined(estimate.vectors, self._ground.truncated(dense, kinds, self._rules))
        return self._priced(self._dense(estimate), vectors, np.append(estimate.weights, np.ones(len(kinds))))

    def improved(self, best: Estimate, cutoff: float, enough: float, rounds: int, budget: Budget) -> Estimate:
        """Stops early at the bound `enough`, below the cutoff, or once the rounds gain little."""
        settings, r = self._settings, self._ground.problem.r
        stiffness, bounds = settings.stiffness, [best.bound]
        for turn in range(rounds):
            if best.bound <= enough or budget.expired:
                break
            room = max(best.bound - cutoff, (cutoff - enough) / 4, 1e-7)
            noise = settings.noise * np.sqrt(room) * (turn % settings.patience == 0)
            X, weights, promised = self._descended(best, settings.temperature * room / r, stiffness, noise)
            trial = self._priced(X, best.vectors, weights)
            gained, hoped = best.bound - trial.bound, best.bound - promised
            best = trial if gained > 0 else self._valued(self._dense(best), trial.vectors, trial.weights)
            stiffness *= 0.5 if gained > hoped / 2 or hoped <= 0 else 1 if gained > 0 else 1.5
            stiffness = min(max(stiffness, settings.stiffnesses[0]), settings.stiffnesses[1])
            bounds.append(best.bound)
            window = max(settings.patience, rounds // 8)
            if len(bounds) > window and max(bounds[-window - 1 :]) - best.bound < settings.settled * room:
                break
        return best

    def _dense(self, estimate: Estimate) -> Floats:
        X = np.zeros((self._ground.size, estimate.X.shape[1]))
        X[estimate.rows] = estimate.X
        return X

    def _used(self, vectors: Vectors) -> np.ndarray:
        return np.arange(self._ground.width) < self._rules.counts[vectors.components, None]

    def _prices(self, X: Floats) -> Floats:
        shares = self._settings.priced * (1 + np.sin(self._settings.turn * X[:, -1])) / 2
        return np.square(X[:, :-1]).sum(axis=1) * shares

    def _variances(self, vectors: Vectors) -> Floats:
        values = np.empty(len(vectors.components))
        variances_of(self._ground.A, vectors, values)
        return values

    def _values(self, X: Floats, vectors: Vectors) -> Floats:
        images = vectors.loadings[:, None, :] @ X[vectors.supports, :-1]
        prices = (self._prices(X)[vectors.supports] * self._used(vectors)).sum(axis=1)
        return self._variances(vectors) - np.square(images).sum(axis=(1, 2)) + prices

    def _valued(self, X: Floats, vectors: Vectors, weights: Floats, values: Floats | None = None) -> Estimate:
        values = self._values(X, vectors) if values is None else values
        best, rows = np.full(len(self._kinds), -np.inf), np.flatnonzero(X[:, :-1].any(axis=1))
        np.maximum.at(best, vectors.components, values)
        X = X[rows]
        prices = self._prices(X)
        bound = np.square(X[:, :-1]).sum() - prices.sum() + self._copies @ best
        return Estimate(rows, X, prices, float(bound), vectors, values, weights)

    def _descended(
        self, centre: Estimate, temperature: float, stiffness: float, noise: float
    ) -> tuple[Floats, Floats, float]:
        """A new point, the vectors' weights there, and the bound if there were no other vectors."""
        settings, vectors = self._settings, centre.vectors
        X, weights = self._dense(centre), np.empty(len(vectors.components))
        used = np.zeros(len(X), bool)
        used[vectors.supports] = used[centre.rows] = True
        local, anchor = vectors._replace(supports=(np.cumsum(used) - 1)[vectors.supports]), X[used]
        moved = (
            anchor + noise / np.sqrt(anchor.size) * self._rng.standard_normal(anchor.shape)
            if noise
            else anchor.copy()
        )
        terms = local, self._variances(vectors), self._copies, self._rules.counts
        reach = 1 + abs(centre.bound)
        descend(
            Model(*terms, settings.priced, settings.turn, temperature, anchor, stiffness, reach),
            moved,
            weights,
            settings.steps,
        )
        X[used] = moved
        return X, weights, self._valued(X, vectors, weights).bound

    def _priced(self, X: Floats, vectors: Vectors, weights: Floats, refit: bool = False) -> Estimate:
        """Add vectors that are good at the point, found from the weighty ones, and drop the least useful."""
        settings, ground, rng, L = self._settings, self._ground, self._rng, X[:, :-1].copy()
        order = np.argsort(-np.log(weights + 1e-12) - rng.gumbel(size=len(weights)))
        ranks = _ranks(vectors.components, order)
        near = np.flatnonzero(ranks < (len(ranks) if refit else settings.active))
        exchanges = np.where(ranks[near] < settings.climbers, ground.width, ranks[near] % 2)
        # Far starts: a step of the power method from a random feature, or from a shaken vector.
        kinds = np.repeat(self._kinds, settings.climbers)
        far = ground.spread(chosen(vectors, rng.integers(len(weights), size=len(kinds))))
        far *= rng.standard_normal(far.shape) * (rng.random((len(far), 1)) < 0.5)
        far[np.arange(len(far)), rng.integers(ground.size, size=len(far))] += 0.3
        new = joined(
            chosen(vectors, near), ground.truncated(far @ ground.A - far @ L @ L.T, kinds, self._rules)
        )
        found, exchanges = (
            np.empty(len(new.components)),
            np.append(exchanges, np.full(len(kinds), ground.width)),
        )
        climb_each(ground.A, L, self._prices(X), self._rules, new, exchanges, found)

        values, vectors = np.append(self._values(X, vectors), found), joined(vectors, new)
        useful, weights = np.append(weights > 1e-3, found > -np.inf), np.append(weights, np.zeros(len(found)))
        order = np.lexsort((-values, vectors.components))
        repeated = np.abs(np.diff(values[order], prepend=np.inf)) < 1e-11
        order = order[~repeated | (np.diff(vectors.components[order], prepend=-1) != 0)]
        useful |= _ranks(vectors.components, order) == 0
        order = order[np.argsort(~useful[order], kind="stable")]
        kept = np.flatnonzero(_ranks(vectors.components, order) < settings.pool)
        return self._valued(X, chosen(vectors, kept), weights[kept], values[kept])


def _ranks(groups: Indices, order: Indices) -> Indices:
    """Each item's place in `order` among those of its group. An item that is not in `order` comes last."""
    order = order[np.argsort(groups[order], kind="stable")]
    ranks = np.full(len(groups), np.iinfo(np.int32).max)
    ranks[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return ranks
