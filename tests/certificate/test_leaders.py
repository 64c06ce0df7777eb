"""The leader rule and the enumeration against every support of small problems."""

from itertools import combinations

import numpy as np
import pytest

from certpca.budget import Budget
from certpca.core.instance import Instance
from certpca.core.node import Evaluation, Node
from certpca.core.problem import Problem
from certpca.core.rounding import CHECKING
from certpca.core.steps import Judge
from certpca.core.steps.enumeration import Enumeration, Exceeded
from certpca.core.steps.leader import Leader
from certpca.errors import Rejected
from certpca.primal.clusters import clustered
from certpca.search import leading
from certpca.search.settings import Leading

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
