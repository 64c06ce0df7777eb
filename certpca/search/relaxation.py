"""The projector relaxation of one node, as a state that can be advanced, shrunk and handed to children."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import eigh

from certpca.arrays import Floats, Indices
from certpca.certificate import Explicit, Node
from certpca.certificate.multipliers import upper_entries
from certpca.certificate.proof import Evaluation
from certpca.instance import Problem
from certpca.search.estimate import estimate
from certpca.budget import Budget
from certpca.search.closed_forms import leading_factor
from certpca.search.eigen import GUARD
from certpca.search.settings import TIGHTENING as S
from certpca.search.splitting import iterate


@dataclass(frozen=True, eq=False)
class Frame:
    """A on some features, as (A - shift I) / unit in float32, which puts the scores near 1."""

    problem: Problem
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
        unit = max((value - problem.r * shift) / problem.k, float(np.abs(A).max()) / (4 * problem.k)) or 1.0
        return Frame(problem, features, (A / unit).astype(np.float32), shift, unit)

    def block(self, features: Indices) -> Floats:
        places = np.searchsorted(self.features, features)
        return self.A.take(places, 0).take(places, 1)


@dataclass(frozen=True, eq=False)
class Start:
    """All that the iteration needs to go on from where it was. See `splitting` for the arrays."""

    frame: Frame
    features: Indices
    matrices: Floats
    vectors: Floats
    warm: Floats
    bases: tuple[Floats, Floats]
    rho: Floats
    t: float

    @staticmethod
    def cold(frame: Frame, features: Indices, support: Indices, V: Floats) -> Start:
        """A solution as the primal point, and the multipliers Y = (A - tI)+ and Z = (tI - A)+."""
        k, r, n = frame.problem.k, frame.problem.r, len(features)
        loadings = np.zeros((frame.problem.instance.d, r), np.float32)
        loadings[support] = V
        loadings = loadings[features]
        p, z = (loadings**2).sum(axis=1), np.isin(features, support)
        rho = np.array([S.b0*k / r*(k/r/20)**.3, S.b1*(6 if r>1 else .6), S.b2*.3*k/r, S.b3, S.b4*(k / r) ** 0.45])
        matrices = np.repeat((loadings @ loadings.T)[None], 3, axis=0)
        np.fill_diagonal(matrices[1], p - z)
        np.fill_diagonal(matrices[2], 0)
        vectors = np.array([rho[4] * p, (z - p) / rho[4], z])
        random = np.random.default_rng(0).standard_normal((r + 2 * GUARD, n), dtype=np.float32)
        random[:r] = loadings.T + 0.01 * random[:r]
        warm = np.tile(np.array([0.5, 0.1, 0.1], np.float32), (n, 1))
        other = random
        if r > 1:
            other = leading_factor(frame.block(features), 32)
            matrices[1] += np.float32(S.g / rho[1]) * (other.T @ other)
        return Start(frame, features, matrices, vectors, warm, (random, other), rho, 0.3 * k / r)

    @property
    def size(self) -> int:
        """About how many bytes it and its node take."""
        return self.matrices.nbytes + self.bases[0].nbytes + self.bases[1].nbytes + 64 * len(self.features) + 4000

    def on(self, features: Indices) -> Start:
        """The same on a subset of the features, in their order."""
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

    def __init__(self, start: Start, node: Node) -> None:
        start = start.on(node.features)
        self.frame, self.features, self.fixed = start.frame, start.features, len(node.forced)
        self.k, self.r, n = start.frame.problem.k, start.frame.problem.r, node.size
        self.A = self.frame.block(self.features)
        self.T, self.V = np.empty((2, 3, n, n), np.float32), np.empty((2, 3, n))
        self.T[0], self.V[0] = start.matrices, start.vectors
        self.warm, self.rho, self.t = start.warm, start.rho.copy(), start.t
        room = min(n, S.max_rank)
        self.bases, self.factor = np.empty((2, room, n), np.float32), np.empty((room, n), np.float32)
        self.sizes = np.array([min(room, len(basis)) for basis in start.bases], np.int64)
        for own, basis, size in zip(self.bases, start.bases, self.sizes, strict=True):
            own[:size] = basis[:size]
        self.c, self._sums = np.empty(n), np.empty((3, 2))
        self._projected = False

    @property
    def z(self) -> Floats:
        """The relaxed indicator of the support."""
        return self.V[1, 2].clip(0, 1)

    @property
    def p(self) -> Floats:
        """The relaxed squared loadings."""
        return self.T[1, 0].diagonal()

    def advance(self, steps: int, room: float, budget: Budget) -> None:
        """Take some steps. `room` is how far the bound has to fall, which sets the accuracy."""
        room = min(max(room / self.frame.unit, 1e-6), 1.0)
        controls = np.array([S.step, S.z_floor * room, S.y_floor * room, S.reward * room, S.edge])
        iterate(
            self.A, self.fixed, self.k, self.r, self.T, self.V, self.warm, self.bases, self.sizes, self.factor,
            self.rho, controls, steps, self._projected,
        )  # fmt: skip
        self._projected = True

    def estimate(self) -> Evaluation:
        """About what `multipliers()` would prove."""
        frame = self.frame
        self.t = estimate(self.A, self.fixed, self.k, self.r, self.T, self.warm, self.rho, self.t, self.c, self._sums)
        return Evaluation.of(self.c * frame.unit, self.fixed, self.k, self.r, self.t * frame.unit + frame.shift)

    def multipliers(self) -> Explicit:
        """The multipliers of the last estimate, with Z from a full decomposition that also renews its basis."""
        T, (w0, w1, w2), frame = self.T, self.rho[:3].astype(np.float32), self.frame
        values, vectors = eigh(T[0, 0].T, driver="evd", check_finite=False)
        negative = np.searchsorted(values, 0)
        M = vectors[:, :negative] * np.sqrt(-w0 * values[:negative])
        size = self.sizes[0]
        self.bases[0, :size] = vectors.T[::-1][:size]
        W = w2 * (T[0, 2] - T[1, 2])
        L = np.sqrt(w1) * self.factor[: self.sizes[1]]
        return Explicit(self.t * frame.unit + frame.shift, frame.unit, L.T, M, upper_entries(W - W.T))

    def start(self) -> Start:
        bases = self.bases[0, : self.sizes[0]].copy(), self.bases[1, : self.sizes[1]].copy()
        return Start(self.frame, self.features, self.T[0].copy(), self.V[0].copy(), self.warm, bases, self.rho, self.t)
