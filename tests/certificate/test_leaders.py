"""The leader rule and the enumeration against every support of small problems."""

import threading
import tracemalloc
from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest
from scipy import sparse

from certpca.budget import Budget, Expired
from certpca.core.instance import Instance
from certpca.core.node import Evaluation, Node
from certpca.core.problem import Problem
from certpca.core.rounding import CHECKING, SOLVING
from certpca.core.steps import Judge
from certpca.core.steps.enumeration import Enumeration, Exceeded
from certpca.core.steps.leader import Leader, in_threads
from certpca.errors import Rejected
from certpca.primal.clusters import clustered
from certpca.search import leading
from certpca.search.settings import Leading
from tests.search.support import Countdown

SEEDS = range(60)


def matrix(rng: np.random.Generator, d: int) -> np.ndarray:
    """Correlated, indefinite, tied, banded, duplicated or with a negative diagonal, at any scale."""
    G, x = rng.standard_normal((d, d)), np.arange(d)
    kinds = (
        np.corrcoef(G[:, :4] + 2 * rng.standard_normal(4)),
        G + G.T,
        np.round((G + G.T) / 2),
        rng.uniform(-0.9, 0.9) ** np.abs(x[:, None] - x),
        np.corrcoef(G[rng.integers(d // 2, size=d)]),
        np.abs(G + G.T) - 4 * np.eye(d),
    )
    return kinds[rng.integers(len(kinds))] * 10.0 ** rng.choice([0, 0, -30, 30])


class Small:
    """A random node, with the value of each of its supports."""

    def __init__(self, seed: int, may_force: bool = True) -> None:
        self.rng = rng = np.random.default_rng(seed)
        d, self.k = int(rng.integers(8, 13)), int(rng.integers(2, 7))
        A, order = matrix(rng, d), rng.permutation(d)
        fixed, self.scale = int(rng.integers(self.k - 1)) * may_force, float(np.abs(A).max())
        problem = Problem.of(Instance.from_matrix(A), self.k, 1, order[:fixed], order[d - rng.integers(2) :])
        self.judge = Judge.of(problem, CHECKING, Budget(threads=1))
        self.node = Node.of(self.k, problem.forced, problem.free, np.inf)
        self.supports = np.array([(*problem.forced, *S) for S in combinations(problem.free, self.k - fixed)])
        self.values = np.linalg.eigvalsh(A[self.supports[:, :, None], self.supports[:, None, :]])[:, -1]

    def check(self, found: Evaluation) -> None:
        assert found.bound >= self.values.max()
        for feature, if_in, if_out in zip(self.node.free, found.if_in, found.if_out, strict=True):
            holds = (self.supports == feature).any(axis=1)
            assert if_in >= self.values[holds].max()
            assert if_out >= self.values[~holds].max()


@pytest.mark.parametrize("seed", SEEDS)
def test_any_numbers_give_true_bounds(seed: int) -> None:
    small = Small(seed)
    rng, node = small.rng, small.node
    for spread in 0.05, 0.5, 20:
        core = rng.permutation(node.free)[: rng.integers(len(node.free) + 1)]
        size = len(node.forced) + len(core) if len(core) else 0
        w, tau, cap = (rng.lognormal(-0.5, spread, size).clip(0, 1e30) for _ in range(3))
        M = rng.standard_normal((size, rng.integers(3))) * spread
        if spread > 1:
            w, tau, cap = (x * rng.integers(-1, 3, size) / 2 for x in (w, tau, cap))
        step = Leader(core, small.scale, w, tau, cap, M)
        small.check(step.evaluate(small.judge, node))

        features = np.concatenate([node.forced, core, np.setdiff1d(node.free, core)])
        sides = [rows for rows in np.split(np.arange(node.size), [size]) if len(rows)]
        C = np.vstack([step.shares(small.judge, features, len(node.forced), rows) for rows in sides])
        R = small.judge.problem.instance.block(features, features)
        R[:size, :size] += small.scale * M @ M.T
        assert np.allclose(C * C.T, R * R, rtol=1e-9, atol=1e-12 * small.scale**2)


@pytest.mark.parametrize("seed", SEEDS)
def test_tight_numbers_give_true_bounds(seed: int) -> None:
    settings = Leading(first=1, least=1, steps=100)
    small = Small(seed)
    plain, best = leading.gershgorin().evaluate(small.judge, small.node), small.values.argmax()
    small.check(plain)
    cutoff = float(small.values[best] + 1e-4 * abs(small.values[best]))
    if step := leading.leader_step(
        small.judge, small.node, plain.scores, small.supports[best], cutoff, settings
    ):
        small.check(step.evaluate(small.judge, small.node))


@pytest.mark.parametrize("seed", SEEDS)
def test_enumeration_proves_no_level_below_the_optimum(seed: int) -> None:
    small = Small(seed, may_force=seed % 4 == 0)
    for width in range(small.k, small.node.size + 1):
        for short in 0, 1e-9, 0.02:
            level = small.values.max() - short * small.scale
            with pytest.raises(Rejected):
                Enumeration(level, width).evaluate(small.judge, small.node)


@pytest.mark.parametrize("seed", SEEDS)
def test_full_enumeration_proves_the_optimum_or_finds_it(seed: int) -> None:
    small = Small(seed, may_force=False)
    best, width = small.values.max(), small.node.size
    small.check(Enumeration(best + 1e-9 * small.scale, width).evaluate(small.judge, small.node))
    if (level := best - 1e-6 * small.scale) > small.judge.problem.instance.diagonal.max():
        with pytest.raises(Exceeded) as caught:
            Enumeration(level, width).evaluate(small.judge, small.node)
        assert (
            small.values[(small.supports == caught.value.support).all(axis=1)] >= level - 1e-9 * small.scale
        )


def test_two_components_are_refused() -> None:
    judge = Judge.of(Problem.of(Instance.from_matrix(np.eye(6)), 3, 2), CHECKING)
    for step in leading.gershgorin(), Enumeration(1.5, 4):
        with pytest.raises(Rejected):
            step.evaluate(judge, Node.of(3, np.arange(0), np.arange(6), np.inf))


@pytest.mark.parametrize("seed", range(30))
def test_clusters_are_feasible(seed: int) -> None:
    rng = np.random.default_rng(seed)
    k, order = int(rng.integers(3, 9)), rng.permutation(40)
    include, exclude = order[: rng.integers(3)], order[40 - rng.integers(3) :]
    problem = Problem.of(Instance.from_matrix(matrix(rng, 40)), k, int(rng.integers(1, k)), include, exclude)
    if found := clustered(problem, 20, Budget()):
        assert len(set(found[0].support)) == k
        assert len(set(found[1]) & set(problem.free)) == 20
        assert set(include) <= set(found[0].support) <= set(problem.allowed)


def judged(instance: Instance, k: int, margin: float = CHECKING, threads: int = 1) -> tuple[Judge, Node]:
    judge = Judge.of(Problem.of(instance, k), margin, Budget(threads=threads))
    return judge, judge.root


def twins_of(X: np.ndarray, rng: np.random.Generator) -> list[Instance]:
    """Instances with one exact matrix, whose entries round differently."""
    shuffled = X[rng.permutation(len(X))]
    return [Instance.from_data(each, True) for each in (X, sparse.csr_array(X), shuffled)]


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("magnifier", ["w", "cap"])
def test_a_solve_leaves_room_for_magnified_rounding(magnifier: str, seed: int) -> None:
    rng = np.random.default_rng(seed)
    X = np.linalg.qr(np.column_stack([np.ones(9), rng.standard_normal((9, 8))]))[0][:, 1:]
    instances = twins_of(X + 1e-5 * rng.standard_normal(X.shape), rng)
    size = 8 if magnifier == "w" else 4
    w, tiny = np.where(np.arange(size) % 2, 1e-4, 1) ** (magnifier == "w"), np.full(size, 1e-9)
    step = Leader(np.arange(size), 1.0, w, tiny, tiny, np.empty((size, 0)))
    made = [step.evaluate(*judged(instance, 3, SOLVING)) for instance in instances]
    for ours, theirs in product(made, (step.evaluate(*judged(instance, 3)) for instance in instances)):
        assert theirs.bound <= ours.bound
        assert (theirs.if_in <= ours.if_in).all()


def on_a_graph(rng: np.random.Generator, d: int) -> np.ndarray:
    """Counts of a sample for each edge of a regular graph, so that most correlations tie."""
    ends = np.concatenate([np.column_stack([np.arange(d), rng.permutation(d)]) for _ in range(2)])
    return np.eye(d)[ends].sum(axis=1)


@pytest.mark.parametrize("seed", range(10))
def test_rounding_does_not_decide_between_tied_neighbours(seed: int) -> None:
    rng = np.random.default_rng(seed)
    instances = twins_of(on_a_graph(rng, 14) * rng.integers(1, 1000, 14), rng)
    for level, width in product((1.35, 1.5, 1.6), range(3, 10)):
        step, outcomes = Enumeration(level, width), set()
        for instance in instances:
            try:
                outcomes.add(step.rule_out(*judged(instance, 3), np.arange(14), 10**6))
            except Rejected as error:
                outcomes.add(type(error))
        assert len(outcomes) == 1


@pytest.mark.filterwarnings("error")
def test_a_level_barely_above_the_variances_overflows_nothing() -> None:
    with pytest.raises(Exceeded):
        Enumeration(5e-324, 5).evaluate(*judged(Instance.from_matrix(1 - np.eye(5)), 3))


@pytest.mark.parametrize("seed", range(20))
def test_the_sizes_of_the_parts_change_nothing(seed: int, monkeypatch: pytest.MonkeyPatch) -> None:
    small = Small(seed)
    rng, node, best = small.rng, replace(small.node, excess=small.scale), small.values.max()
    size = len(node.forced) + 5
    w, tau, cap = rng.lognormal(-0.5, 0.5, (3, size))
    step = Leader(rng.permutation(node.free)[:5], small.scale, w, tau, cap, rng.standard_normal((size, 2)))
    whole = step.evaluate(small.judge, node)
    for name in "_ENTRIES", "_MOST_ENTRIES", "_TILE", "_QUEUED":
        monkeypatch.setattr(f"certpca.core.steps.leader.{name}", 9 if name == "_TILE" else 2)
    for name in "_ENTRIES", "_GROUP":
        monkeypatch.setattr(f"certpca.core.steps.enumeration.{name}", 5)
    found = step.evaluate(small.judge, node)
    assert np.allclose(found.if_in, whole.if_in, rtol=0, atol=1e-12 * small.scale)
    small.values += node.excess
    small.check(found)
    for width in range(small.k, node.size + 1):
        with pytest.raises(Rejected):
            Enumeration(best - 1e-9 * small.scale, width).evaluate(small.judge, node)


@pytest.mark.parametrize(
    ("d", "size", "columns"), [(10**6, 0, 0), (10**6, 10**5, 1), (16_000, 16_000, 4096), (10**6, None, None)]
)
def test_a_forged_step_holds_little_memory(d: int, size: int | None, columns: int | None) -> None:
    instance = Instance.from_data(np.random.default_rng(0).standard_normal((3, d)), True)
    judge, node = judged(instance, 4)
    step: Enumeration | Leader = Enumeration(1.5, 256)
    if size is not None:
        ones = np.ones(size, np.float32)
        step = Leader(np.arange(size), 1.0, ones, ones, ones, np.broadcast_to(ones[:, None], (size, columns)))
    tracemalloc.start()
    try:
        with pytest.raises(Expired):
            step.evaluate(judge.within(Countdown(1, threads=1)), node)
        assert tracemalloc.get_traced_memory()[1] < 2**28
    finally:
        tracemalloc.stop()


def test_threads_are_limited_by_what_each_holds() -> None:
    parts = [np.arange(1)] * 8
    names = in_threads(Budget(threads=64), lambda part: threading.get_ident(), parts, 2**27)
    assert set(names) == {threading.get_ident()}
