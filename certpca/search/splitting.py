"""The projector relaxation of one node, as a state that can be advanced, shrunk and handed to children."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import eigh

from certpca.arrays import Floats, Indices, largest, places_of
from certpca.core.node import Evaluation, Node
from certpca.core.steps import Explicit, Implicit
from certpca.core.steps.explicit import above_diagonal
from certpca.instance import Problem
from certpca.instance.spectrum import leading_factor
from certpca.search import compact
from certpca.search.case import Case
from certpca.search.kernels.douglas_rachford import Controls, Copies, Guesses, State, Weights, iterate
from certpca.search.kernels.eigen import GUARD, Basis
from certpca.search.kernels.estimate import Terms, estimate
from certpca.search.kernels.jit import Block
from certpca.search.settings import Tightening

_ENTRIES = 5_000_000  # of the state, times steps, between looks at the clock


def _weights(problem: Problem, settings: Tightening) -> Weights:
    ratio = max(problem.k / problem.r, settings.least_ratio) / 10
    weights = Weights(
        *(base * ratio**power for base, power in zip(settings.weights, settings.powers, strict=True))
    )
    return weights._replace(upper=settings.single_weight) if problem.r == 1 else weights


def _part(array: Floats, places: Indices) -> Floats:
    """A copy of a vector, or of a square matrix, on these places."""
    return array.take(places) if array.ndim == 1 else array.take(places, 0).take(places, 1)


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
        return _part(self.A, np.searchsorted(self.features, features))


@dataclass(frozen=True, eq=False)
class Start:
    """All that the iteration needs to go on from where it was. Nothing writes to its arrays."""

    frame: Frame
    features: Indices
    point: Copies
    guesses: Guesses
    bases: tuple[Floats, Floats]  # lower and upper
    weights: Weights
    t: float

    @staticmethod
    def cold(case: Case, node: Node) -> Start:
        """The best solution as the point, and for r > 1 most of A as the multiplier Y."""
        problem, best, settings = case.problem, case.best.solution, case.settings.tightening
        r, n, features = problem.r, node.size, node.features
        frame, weights = Frame.of(problem, features, best.value), _weights(problem, settings)
        z = np.isin(features, best.support)
        V = np.zeros((n, r), np.float32)
        V[z] = best.loadings[np.searchsorted(best.support, features[z])]
        p, lower = np.square(V, dtype=float).sum(axis=1), V @ V.T
        upper, rows = lower.copy(), lower.copy()
        np.fill_diagonal(upper, p - z)
        np.fill_diagonal(rows, 0)
        basis = Y_basis = np.random.default_rng(0).standard_normal((r + 2 * GUARD, n), dtype=np.float32)
        basis[:r] = V.T + 0.01 * basis[:r]
        if r > 1:
            Y_basis = leading_factor(frame.block(features), settings.first_rank)
            upper += np.float32(settings.first_Y / weights.upper) * (Y_basis.T @ Y_basis)
        point = Copies(lower, upper, rows, weights.boost * p, (z - p) / weights.boost)
        guesses = Guesses(*np.full((3, n), 0.2, np.float32))
        return Start(frame, features, point, guesses, (basis, Y_basis), weights, 1.0)

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in (*self.point, *self.guesses, *self.bases))

    def suits(self, problem: Problem, settings: Tightening) -> bool:
        """Whether it holds all the problem's features, and was made for a k near enough."""
        near = np.all(np.divide(_weights(problem, settings), self.weights) <= settings.drift)
        return len(self.features) == len(problem.allowed) and bool(near)

    def state(self, features: Indices, rank: int) -> State:
        """A new state on some of the features, in their order, which follows up to `rank` vectors."""
        places, n = places_of(features, self.features), len(features)
        point = Copies(*(_part(array, places) for array in self.point))
        lower, upper = (Basis(np.empty((rank, n), np.float32), np.empty(1, np.int64)) for _ in self.bases)
        for followed, rows in zip((lower, upper), self.bases, strict=True):
            followed.size[0] = size = min(rank, len(rows))
            followed.rows[:size] = rows[:size].take(places, 1)
        guesses = Guesses(*(_part(array, places) for array in self.guesses))
        projection = Copies(*map(np.empty_like, point))
        return State(point, projection, np.zeros(n), guesses, lower, upper, np.empty((rank, n), np.float32))


class Splitting:
    """The iteration at a node, for as long as the node's features stay as they are."""

    def __init__(self, case: Case, node: Node, start: Start) -> None:
        problem, n = case.problem, node.size
        self.node, self.frame, self._case, self._settings = node, start.frame, case, case.settings.tightening
        self._block = Block(self.frame.block(node.features), len(node.forced), problem.k, problem.r)
        self._state = start.state(node.features, min(n, max(self._settings.max_rank, 2 * problem.r)))
        self._weights, self._t, self._fresh = start.weights, start.t, True
        self._terms = Terms(*np.empty((4, n)))

    def advance(self, room: float) -> Evaluation:
        """Take a batch of steps, and estimate what the multipliers would then prove.

        `room` is how far the bound has to fall, which sets the accuracy.
        """
        settings, (A, fixed, k, _) = self._settings, self._block
        room, n = min(max(room / self.frame.unit, 1e-6), 1.0), len(A)
        edge = min(settings.edge, min(settings.edge_mass, 0.2 * (k - fixed), 0.2 * (n - k)) / n)
        lower_floor, upper_floor = (room * floor for floor in settings.floors)
        controls = Controls(settings.over_relaxation, lower_floor, upper_floor, room * settings.reward, edge)
        stride = settings.batch if settings.batch * n * n <= _ENTRIES else 1
        for _ in range(settings.batch // stride):
            self._case.budget.check()
            self._iterate(controls, stride)
            self._fresh = False
        self._t = self._estimate()
        return self._evaluation(self._terms.c)

    def _iterate(self, controls: Controls, steps: int) -> None:
        iterate(self._block, self._state, self._weights, controls, steps, self._fresh)

    def _estimate(self) -> float:
        return estimate(self._block, self._state, self._weights, self._t, self._terms)

    def _evaluation(self, scores: Floats) -> Evaluation:
        return Evaluation.of(self._case.problem, self.node, scores * self.frame.unit, self._true_t)

    @property
    def _true_t(self) -> float:
        return self._t * self.frame.unit + self.frame.shift

    def factors(self) -> tuple[Floats, Floats]:
        """L and M. The latter takes a full decomposition, which also renews the basis."""
        state, weights = self._state, self._weights
        values, vectors = eigh(state.point.lower.T, driver="evd", check_finite=False)
        followed, negative = state.lower_basis.size[0], np.searchsorted(values, 0)
        state.lower_basis.rows[:followed] = vectors.T[::-1][:followed]
        L = np.float32(np.sqrt(weights.upper)) * state.factor[: state.upper_basis.size[0]].T
        return L[:, L.any(axis=0)], vectors[:, :negative] * np.sqrt(
            np.float32(-weights.lower) * values[:negative]
        )

    def implicit(self, L: Floats, M: Floats, fixed: int) -> tuple[Implicit, Evaluation]:
        """With a derived split that counts on `fixed` forced features, and about what it proves."""
        block, settings = self._block._replace(fixed=fixed), self._case.settings.compacting
        step, scores = compact.derived(block, L, M, self._t, self._terms.c, self._state.guesses, settings)
        return replace(step, t=self._true_t, unit=self.frame.unit), self._evaluation(scores)

    def step(self, tolerance: float) -> Explicit | Implicit:
        """The present multipliers in few bits, at a loss of about `tolerance` in the bound."""
        settings, state, n = self._case.settings.compacting, self._state, self.node.size
        spacing = compact.spacing(tolerance / self.frame.unit, self._block.k, settings)
        factors, cutoff = [compact.triangular(factor) for factor in self.factors()], self._case.cutoff
        finer = spacing / settings.finer
        if n <= settings.explicit:
            W = np.float32(self._weights.rows) * (state.point.rows - state.projection.rows)
            L, M, W = (compact.on_grid(array, finer) for array in (*factors, (W - W.T)[above_diagonal(n)]))
            return Explicit(self._true_t, self.frame.unit, L, M, W)
        for grid in spacing, finer:
            L, M = (compact.on_grid(factor, grid) for factor in factors)
            step, found = self.implicit(L, M, self._block.fixed)
            if not self._evaluation(self._terms.c).bound <= cutoff < found.bound:  # or rounding kept it open
                break
        return step

    def round(self, bound: float) -> None:
        """Look for a better solution from the support with the largest z, if that comes close."""
        (A, fixed, k, r), frame, value = self._block, self.frame, self._case.best.value
        places = largest(self._state.z + (np.arange(len(A)) < fixed), k)
        values = np.linalg.eigvalsh(_part(A, places).astype(np.float64))[-r:] * frame.unit + frame.shift
        if values.sum() > value - self._settings.near * (bound - value):
            self._case.try_support(np.sort(self.node.features[places]))

    def merit(self) -> Floats:
        """How much branching on each free feature promises; always above 0."""
        p, z = self._state.projection.lower.diagonal(), self._state.z
        merit = (p + 1e-6) * (1.001 - z) ** self._settings.unsure * (z + 1e-4) / (z + 1e-2)
        return merit[self._block.fixed :]

    def start(self) -> Start:
        state = self._state
        lower, upper = (
            basis.rows[: basis.size[0]].copy() for basis in (state.lower_basis, state.upper_basis)
        )
        point, guesses = Copies(*map(np.copy, state.point)), Guesses(*map(np.copy, state.guesses))
        return Start(self.frame, self.node.features, point, guesses, (lower, upper), self._weights, self._t)
