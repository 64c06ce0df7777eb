"""The projector relaxation of one node, as a state that can be advanced, shrunk and handed to children."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import eigh

from certpca.arrays import Floats, Indices, largest
from certpca.budget import Budget
from certpca.certificate import Evaluation, Explicit, Node
from certpca.certificate.multipliers import upper_entries
from certpca.instance import Problem
from certpca.primal.solution import Solution
from certpca.search.closed_forms import leading_factor
from certpca.search.eigen import GUARD
from certpca.search.estimate import estimate
from certpca.search.settings import TIGHTENING
from certpca.search.splitting import iterate

_ENTRIES = 5_000_000  # of the state, times steps, between looks at the clock


def _weights(problem: Problem) -> Floats:
    rho = np.array(TIGHTENING.weights) * (
        max(problem.k / problem.r, TIGHTENING.least_ratio) / 10
    ) ** np.array(TIGHTENING.powers)
    if problem.r == 1:
        rho[1] = TIGHTENING.single_weight
    return rho


@dataclass(frozen=True, eq=False)
class Frame:
    """A on some sorted features, as (A - shift I) / unit in float32, which puts the scores near 1."""

    features: Indices
    A: Floats
    shift: float
    unit: float

    @staticmethod
    def of(problem: Problem, features: Indices, value: float) -> Frame:
        features = np.sort(features)
        A = problem.instance.block(features, features)
        shift = float(A.diagonal().min())
        A[np.diag_indices_from(A)] -= shift
        unit = max(value - problem.r * shift, float(np.abs(A).max()) / 4) / problem.k or 1.0
        return Frame(features, (A / unit).astype(np.float32), shift, unit)

    def block(self, features: Indices) -> Floats:
        places = np.searchsorted(self.features, features)
        return self.A.take(places, 0).take(places, 1)


@dataclass(frozen=True, eq=False)
class Start:
    """All that the iteration needs to go on from where it was. `splitting` describes the arrays."""

    frame: Frame
    features: Indices
    matrices: Floats
    vectors: Floats
    warm: Floats
    bases: tuple[Floats, Floats]
    rho: Floats
    t: float

    @staticmethod
    def cold(problem: Problem, node: Node, best: Solution) -> Start:
        """A solution as the point, and for r > 1 most of A as the multiplier Y."""
        r, n, features = problem.r, node.size, node.features
        frame = Frame.of(problem, features, best.value)
        z = np.isin(features, best.support)
        V = np.zeros((n, r), np.float32)
        V[z] = best.loadings[np.searchsorted(best.support, features[z])]
        p = (V**2).sum(axis=1)
        rho = _weights(problem)
        matrices = np.repeat((V @ V.T)[None], 3, axis=0)
        np.fill_diagonal(matrices[1], p - z)
        np.fill_diagonal(matrices[2], 0)
        basis = Y_basis = np.random.default_rng(0).standard_normal((r + 2 * GUARD, n), dtype=np.float32)
        basis[:r] = V.T + 0.01 * basis[:r]
        if r > 1:
            Y_basis = leading_factor(frame.block(features), TIGHTENING.first_rank)
            matrices[1] += np.float32(TIGHTENING.first_Y / rho[1]) * (Y_basis.T @ Y_basis)
        vectors = np.array([rho[3] * p, (z - p) / rho[3]])
        return Start(
            frame, features, matrices, vectors, np.full((n, 3), 0.2, np.float32), (basis, Y_basis), rho, 1.0
        )

    @property
    def size(self) -> int:
        """About its bytes."""
        return self.matrices.nbytes + self.bases[0].nbytes + self.bases[1].nbytes + 40 * len(self.features)

    def suits(self, problem: Problem) -> bool:
        """Whether it holds all the problem's features, and was made for a k near enough."""
        whole = len(self.features) == len(problem.allowed)
        return whole and bool(np.all(_weights(problem) <= TIGHTENING.drift * self.rho))

    def on(self, features: Indices) -> Start:
        """A copy on a subset of the features, in their order."""
        order = np.argsort(self.features)
        places = order[np.searchsorted(self.features, features, sorter=order)]
        return replace(
            self,
            features=features,
            matrices=self.matrices.take(places, 1).take(places, 2),
            vectors=self.vectors.take(places, 1),
            warm=self.warm.take(places, 0),
            bases=(self.bases[0].take(places, 1), self.bases[1].take(places, 1)),
        )


class Relaxation:
    """The iteration at a node, for as long as the node's features stay as they are."""

    def __init__(self, problem: Problem, node: Node, start: Start) -> None:
        start, n = start.on(node.features), node.size
        self.problem, self.frame, self.features = problem, start.frame, start.features
        self._fixed, self._excess, self._rho, self._t = len(node.forced), node.excess, start.rho, start.t
        self._A, self._warm = self.frame.block(self.features), start.warm
        self._T, self._V = np.empty((2, 3, n, n), np.float32), np.empty((2, 2, n))
        self._T[0], self._V[0] = start.matrices, start.vectors
        self._projected = False
        rank = min(n, max(TIGHTENING.max_rank, 2 * problem.r))
        self._bases, self._factor = np.empty((2, rank, n), np.float32), np.empty((rank, n), np.float32)
        self._sizes = np.array([min(rank, len(basis)) for basis in start.bases], np.int64)
        for own, basis, size in zip(self._bases, start.bases, self._sizes, strict=True):
            own[:size] = basis[:size]
        self.z = np.zeros(n)  # the relaxed indicator of the support

    def advance(self, room: float, budget: Budget) -> Evaluation:
        """Take a batch of steps, and estimate what `multipliers()` would then prove.

        `room` is how far the bound has to fall, which sets the accuracy.
        """
        k, r, n, fixed, frame = self.problem.k, self.problem.r, len(self.z), self._fixed, self.frame
        room = min(max(room / frame.unit, 1e-6), 1.0)
        edge = min(TIGHTENING.edge, min(TIGHTENING.edge_mass, 0.2 * (k - fixed), 0.2 * (n - k)) / n)
        floors, reward = room * np.array(TIGHTENING.floors), room * TIGHTENING.reward
        controls = np.array([TIGHTENING.over_relaxation, *floors, reward, edge])
        stride = TIGHTENING.batch if TIGHTENING.batch * n * n <= _ENTRIES else 1
        for _ in range(TIGHTENING.batch // stride):
            budget.check()
            iterate(
                self._A, fixed, k, r, self._T, self._V, self.z, self._warm, self._bases, self._sizes,
                self._factor, self._rho, controls, stride, self._projected,
            )  # fmt: skip
            self._projected = True
        c = np.empty(n)
        self._t = estimate(self._A, fixed, k, r, self._T, self._warm, self._rho, self._t, c)
        return Evaluation.of(c * frame.unit, fixed, k, r, self._t * frame.unit + frame.shift, 1, self._excess)

    def multipliers(self) -> Explicit:
        """The present multipliers. Z needs a full decomposition, which also renews its basis."""
        T, (w0, w1, w2), frame = self._T, self._rho[:3].astype(np.float32), self.frame
        values, vectors = eigh(T[0, 0].T, driver="evd", check_finite=False)
        self._bases[0, : self._sizes[0]] = vectors.T[::-1][: self._sizes[0]]
        negative = np.searchsorted(values, 0)
        L = np.sqrt(w1) * self._factor[: self._sizes[1]].T
        M = vectors[:, :negative] * np.sqrt(-w0 * values[:negative])
        W = w2 * (T[0, 2] - T[1, 2])
        return Explicit(self._t * frame.unit + frame.shift, frame.unit, L, M, upper_entries(W - W.T))

    def rounded(self) -> tuple[Indices, float]:
        """The support with the largest z, and about its value."""
        places = largest(self.z + (np.arange(len(self.z)) < self._fixed), self.problem.k)
        values = np.linalg.eigvalsh(self._A[np.ix_(places, places)].astype(np.float64))[-self.problem.r :]
        return np.sort(self.features[places]), float((values * self.frame.unit + self.frame.shift).sum())

    def merit(self) -> Floats:
        """How much branching on each free feature promises; always above 0."""
        p = self._T[1, 0].diagonal()
        return ((p + 1e-6) * (1.001 - self.z) ** TIGHTENING.unsure * (self.z + 1e-4) / (self.z + 1e-2))[
            self._fixed :
        ]

    def start(self) -> Start:
        bases = self._bases[0, : self._sizes[0]].copy(), self._bases[1, : self._sizes[1]].copy()
        matrices, vectors = self._T[0].copy(), self._V[0].copy()
        return Start(self.frame, self.features, matrices, vectors, self._warm, bases, self._rho, self._t)
