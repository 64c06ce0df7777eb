"""The projector relaxation of one node, as a state that can be advanced, shrunk and handed to children."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import eigh

from certpca.arrays import Floats, Indices, largest
from certpca.certificate import Explicit, Node
from certpca.certificate.multipliers import upper_entries
from certpca.certificate.proof import Evaluation
from certpca.instance import Problem
from certpca.primal.solution import Solution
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
    def cold(problem: Problem, node: Node, best: Solution) -> Start:
        """A solution as the primal point, and the multipliers Y = (A - tI)+ and Z = (tI - A)+."""
        k, r, n, features, support, V = problem.k, problem.r, node.size, node.features, best.support, best.loadings
        frame = Frame.of(problem, features, best.value)
        loadings = np.zeros((frame.problem.instance.d, r), np.float32)
        loadings[support] = V
        loadings = loadings[features]
        p, z = (loadings**2).sum(axis=1), np.isin(features, support)
        rho = np.array([S.b0*10*(k/r/10)**S.e0, (S.b1*6*(k/20)**S.e1 if r>1 else S.b3*.6), S.b2*3*(k/r/10)**S.e2, S.b4*2.8*(k/r/10)**S.e4])
        matrices = np.repeat((loadings @ loadings.T)[None], 3, axis=0)
        np.fill_diagonal(matrices[1], p - z)
        np.fill_diagonal(matrices[2], 0)
        vectors = np.array([rho[3] * p, (z - p) / rho[3]])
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
        self.T, self.V = np.empty((2, 3, n, n), np.float32), np.empty((2, 2, n))
        self.T[0], self.V[0] = start.matrices, start.vectors
        self.warm, self.rho, self.t = start.warm, start.rho.copy(), start.t
        room = min(n, S.max_rank)
        self.bases, self.factor = np.empty((2, room, n), np.float32), np.empty((room, n), np.float32)
        self.sizes = np.array([min(room, len(basis)) for basis in start.bases], np.int64)
        for own, basis, size in zip(self.bases, start.bases, self.sizes, strict=True):
            own[:size] = basis[:size]
        self.c, self.z = np.empty((2, n))
        self._projected = False

    @property
    def p(self) -> Floats:
        """The relaxed squared loadings."""
        return self.T[1, 0].diagonal()

    def advance(self, room: float, budget: Budget) -> None:
        """Take some steps. `room` is how far the bound has to fall, which sets the accuracy."""
        room = min(max(room / self.frame.unit, 1e-6), 1.0)
        controls = np.array([S.step, S.z_floor * room, S.y_floor * room, S.reward * room, min(S.edge, S.mass*min(self.k-self.fixed,len(self.z)-self.k)/len(self.z))])
        stride = S.batch if len(self.A) < 700 else 1
        for _ in range(S.batch // stride):
            budget.check()
            iterate(
                self.A, self.fixed, self.k, self.r, self.T, self.V, self.z, self.warm, self.bases, self.sizes,
                self.factor, self.rho, controls, stride, self._projected,
            )  # fmt: skip
            self._projected = True

    def estimate(self) -> Evaluation:
        """About what `multipliers()` would prove."""
        frame = self.frame
        self.t = estimate(self.A, self.fixed, self.k, self.r, self.T, self.warm, self.rho, self.t, self.c)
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

    def rounded(self) -> tuple[Indices, float]:
        """The support with the largest z, and about its value."""
        places = largest(self.z + (np.arange(len(self.z)) < self.fixed), self.k)
        values = np.linalg.eigvalsh(self.A[np.ix_(places, places)].astype(np.float64))[-self.r :]
        return np.sort(self.features[places]), float((values * self.frame.unit + self.frame.shift).sum())

    def merit(self) -> Floats:
        """How much branching on each free feature promises."""
        relaxation=self
        f = relaxation.fixed
        z, p = relaxation.z[f:], relaxation.p[f:]
        diag = np.abs(relaxation.A.diagonal()[f:] + relaxation.frame.shift/relaxation.frame.unit)+1e-9
        Y = relaxation.rho[1]*(relaxation.T[0,1].diagonal()-relaxation.T[1,1].diagonal())[f:]
        if S.rule == 0:
            return np.minimum(z, 1 - z) * (z + S.ra) * diag**S.rb
        if S.rule == 1:
            return z**S.ra * (1.001 - z)**S.rd * diag**S.rb * ((p+1e-6)/(z+1e-2))**S.rc
        if S.rule == 2:
            W=relaxation.T[0,2,f:]-relaxation.T[1,2,f:]
            return z**S.ra * (1.001 - z)**S.rd * diag**S.rb * ((W*W).sum(1)+1e-12)**S.rc
        if S.rule == 3:
            O=relaxation.T[1,2,f:]
            slack=(p*(z-p)-(O*O).sum(1)).clip(1e-9)
            return z**S.ra * (1.001 - z)**S.rd * diag**S.rb * slack**S.rc
        if S.rule == 4:
            return z**S.ra * (1.001 - z)**S.rd * diag**S.rb * (Y.clip(0)+1e-6)**S.rc

    def start(self) -> Start:
        bases = self.bases[0, : self.sizes[0]].copy(), self.bases[1, : self.sizes[1]].copy()
        return Start(self.frame, self.features, self.T[0].copy(), self.V[0].copy(), self.warm, bases, self.rho, self.t)
