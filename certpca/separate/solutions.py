"""Good orthonormal solutions, by iterated local search."""

from __future__ import annotations

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.budget import Budget
from certpca.core.separate.node import Slot
from certpca.core.separate.problem import Separate
from certpca.instance.spectrum import leading_factor
from certpca.primal.solution import Solution, as_given, with_stable_signs
from certpca.separate.ground import Ground, chosen
from certpca.separate.kernels.sparse_vectors import FORCED, Penalty, Rules, Vectors, climb_each, settle
from certpca.separate.settings import Solutions

_DUST = 1e-15  # what orthogonalising leaves of a loading that has to be zero


class Finder:
    """It keeps the best solution that it has seen. Only a budget can make two runs with one seed differ."""

    def __init__(self, problem: Separate, settings: Solutions, seed: int, budget: Budget) -> None:
        self.problem, self.ground, self._settings = problem, Ground(problem, settings, budget), settings
        self.rng, self._each = np.random.default_rng(seed), np.arange(problem.r)
        self._sweeps = settings.within_patience(problem.nonzeros, settings.sweeps)
        self._polish = settings.within_patience(problem.nonzeros, settings.polish)
        self._slots = tuple(map(Slot, problem.nonzeros))
        self.seeds, self._seed_values = self._grown(budget)
        self._leading = leading_factor(self.ground.A, problem.r + 2)
        self._scale = max(float(np.abs(self._seed_values).max()), 1.0)
        self._best, self._value = self._single_features()
        self._last, self._last_value = self._best, self._value

    @property
    def solution(self) -> Solution:
        """The best so far. Components of equal count are in decreasing order of variance."""
        problem, ground = self.problem, self.ground
        U = ground.spread(self._best)
        U[np.abs(U) < _DUST] = 0
        variances, order = np.einsum("ij,ij->i", U @ ground.A, U), self._each.copy()
        for count in set(problem.nonzeros):
            alike = np.flatnonzero(np.equal(problem.nonzeros, count))
            order[alike] = alike[np.argsort(-variances[alike].round(12), kind="stable")]
        support = np.union1d(ground.features[U.any(axis=0)], problem.forced)
        return as_given(
            problem.instance, support, with_stable_signs(U[order][:, ground.positions(support)].T)
        )

    def search(self, budget: Budget, effort: float = 1.0) -> None:
        """Settle fresh starts, and then starts that keep part of a good solution."""
        settings, counts = self._settings, self.problem.nonzeros
        affordable = 2 * settings.work / (len(counts) * sum(count**2 for count in counts))
        starts = max(1, int(effort * np.clip(affordable, 4, settings.starts)))
        for turn in range(starts):
            if budget.expired and turn:
                break
            fresh = turn < settings.fresh * starts and effort >= 1
            self.try_start(self._fresh(turn) if fresh else self._perturbed(), budget)

    def try_solution(self, support: Indices, loadings: Floats, budget: Budget) -> None:
        """Go on from columns on these features, which need not be feasible, or be r."""
        positions, given = self.ground.positions(support), min(self.problem.r, loadings.shape[1])
        dense = np.zeros((self.problem.r, self.ground.size))
        dense[:given, positions] = (loadings / np.linalg.norm(loadings, axis=0).clip(1e-300)).T[:given]
        self.try_start(self._filled(dense, self._each[given:], 0.0), budget, as_they_are=True)

    def try_start(self, dense: Floats, budget: Budget, as_they_are: bool = False) -> bool:
        """Settle a row for each component, and say if that beat the best.

        With `as_they_are`, their own supports are tried too, which exchanges could lead away from.
        """
        settings, before, scale = self._settings, self._value, self._scale
        rules, exchanges = self._rules(dense), 0 if budget.expired else settings.exchanges
        vectors, last = self.ground.truncated(dense, self._each, rules), scale * settings.last_weight
        first = scale * float(np.exp(self.rng.uniform(*np.log(settings.weights))))
        if as_they_are:
            self._settle(rules, vectors, Penalty(last / 3, last, self._sweeps, 0), budget)
        elif self.rng.random() < settings.hard:
            first = scale * settings.hard_weight
        self._settle(rules, vectors, Penalty(first, max(first, last), self._sweeps, exchanges), budget)
        return self._value > before + 1e-9 * scale

    def _settle(self, rules: Rules, start: Vectors, penalty: Penalty, budget: Budget) -> None:
        """A result that is near the best gets many more sweeps."""
        settings, A, vectors = self._settings, self.ground.A, chosen(start, self._each)
        multipliers, last = np.zeros((self.problem.r,) * 2), self._scale * settings.last_weight
        value = settle(A, rules, vectors, multipliers, penalty)
        known = abs(value - self._value) <= 1e-9 * self._scale
        self._consider(vectors, value)
        if value >= self._value - settings.near * abs(self._value) and not known and not budget.expired:
            vectors, polish = (
                chosen(vectors, self._each),
                Penalty(last / 3, last, self._polish, min(penalty.exchanges, 1)),
            )
            self._consider(vectors, settle(A, rules, vectors, multipliers, polish))

    def _consider(self, vectors: Vectors, value: float) -> None:
        if value > self._value + 1e-13 * self._scale:
            self._best, self._value = vectors, value
        # The walk also takes slightly worse solutions, so that it leaves the best one's basin.
        if value > self._last_value - self._settings.drift * self._scale * self.rng.exponential():
            self._last, self._last_value = vectors, value

    def _rules(self, dense: Floats) -> Rules:
        """Each included feature goes to the component with room that it promises most to."""
        included = self.ground.positions(self.problem.forced)
        rules, room = self.ground.rules(self._slots), np.array(self.problem.nonzeros)
        for i in self.rng.permutation(included):
            promise = (
                np.abs(dense[:, i]) + np.abs(dense @ self.ground.A[i]) / self._scale + 0.1
            ) * self.rng.random(len(room))
            t = np.where(room > 0, promise, -1).argmax()
            rules.roles[t, i], room[t] = FORCED, room[t] - 1
        return rules

    def _single_features(self) -> tuple[Vectors, float]:
        """A solution that always exists: one feature each, with the included ones first."""
        ground, r = self.ground, self.problem.r
        ranks = ground.A.diagonal().copy()
        ranks[ground.positions(self.problem.forced)] += 3
        own = np.argsort(-ranks, kind="stable")[:r].astype(np.int64)
        supports, loadings = np.repeat(own[:, None], ground.width, axis=1), np.zeros((r, ground.width))
        loadings[:, 0] = 1
        return Vectors(supports, loadings, self._each), float(ground.A.diagonal()[own].sum())

    def _grown(self, budget: Budget) -> tuple[Floats, Floats]:
        """Locally best single components as rows, and their values, from columns that no better covers."""
        ground, A = self.ground, self.ground.A
        rules, none = ground.rules([Slot(int(np.median(self.problem.nonzeros)))]), np.zeros((len(A), 0))
        k, root = int(rules.counts[0]), np.sqrt(np.maximum(np.abs(A.diagonal()), 1e-3))
        columns = ground.truncated(A, np.zeros(len(A), np.intp), rules)
        promise = np.linalg.norm(np.take_along_axis(A, columns.supports[:, :k], axis=1), axis=1) / root
        covered = np.zeros(len(A), bool)
        leaders: list[int] = []
        for j in np.argsort(-promise, kind="stable"):
            if not covered[j] and len(leaders) < max(self._settings.seeds, 2 * self.problem.r):
                covered[columns.supports[j, : (k + 1) // 2]] = True
                leaders.append(j)
        vectors, values = chosen(columns, np.array(leaders)), np.empty(len(leaders))
        exchanges = np.full(len(leaders), 0 if budget.expired else self._settings.exchanges, np.int64)
        climb_each(A, none, np.zeros(len(A)), rules, vectors, exchanges, values)
        return ground.spread(vectors), values

    def _filled(self, dense: Floats, empty: Indices, noise: float) -> Floats:
        """Give each empty row the seed that adds most to the other rows, as seen through noise."""
        seeds, values = self.seeds, self._seed_values
        for t in empty:
            overlap = np.square(seeds @ dense[:, : seeds.shape[1]].T).sum(axis=1)
            worth = values - self._scale * (
                self.rng.random() * overlap - noise * self.rng.gumbel(size=len(values))
            )
            dense[t, : seeds.shape[1]] = seeds[worth.argmax()]
        return dense

    def _fresh(self, turn: int) -> Floats:
        """Seeds that overlap little, or a random basis within the leading eigenvectors."""
        r, rng = self.problem.r, self.rng
        dense = np.zeros((r, self.ground.size))
        if turn and rng.random() < self._settings.spectral:
            basis = self._leading[: rng.integers(r, r + 3)]
            mixed = np.linalg.qr(rng.standard_normal((len(basis), r)))[0].T @ basis
            dense[:, : basis.shape[1]] = mixed
            return dense
        order = self.rng.permutation(self._each) if turn else np.argsort(np.negative(self.problem.nonzeros))
        return self._filled(dense, order, self._settings.noise * self.rng.random() * bool(turn))

    def _perturbed(self) -> Floats:
        """Replace some components, turn two in their plane, or shake all of them."""
        rng, r, move = self.rng, self.problem.r, self.rng.integers(4)
        dense = self.ground.spread(self._last if rng.random() < 0.5 else self._best)
        some = rng.permutation(r)[:2]
        if move == 0 or r == 1:
            some = some[: rng.integers(1, 3)]
            dense[some] = 0
            return self._filled(dense, some, self._settings.noise)
        if move == 1:
            angle = rng.uniform(0, np.pi)
            pulls = dense[some] @ self.ground.A
            dense[some] = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]) @ pulls
        else:
            shaken = some[: move - 1]
            pulls = dense[shaken] @ self.ground.A
            dense[shaken] = pulls * rng.random(pulls.shape) ** rng.random()
        return dense
