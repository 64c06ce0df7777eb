import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import mpmath
import numpy as np
import pytest
from scipy import sparse

import certpca
from certpca import InputError, Instance, population_guarantee
from certpca.budget import Budget
from certpca.core import semidefinite
from certpca.core.proof import Proof
from certpca.core.steps import Branch, Close, Explicit, Implicit, Judge, Spectral
from certpca.core.steps import implicit as implicit_module
from certpca.core.value import proven_value
from certpca.errors import Rejected
from certpca.instance import Problem
from certpca.multipliers import diagonal
from certpca.primal.solution import fit
from tests.certificate import precise as exact
from tests.families import random_case
from tests.oracles import brute_force, support_values


def judge_of(instance, *problem):
    return Judge.of(Problem.of(instance, *problem), margin=1)


def random_multipliers(judge, A, rng, implicit):
    """Multipliers of any size, of which half nearly cancel A."""
    features, r = judge.root.features, judge.problem.r
    n, unit = len(features), float(np.abs(A).max()) or 1.0
    values, vectors = np.linalg.eigh(A[np.ix_(features, features)] / unit)
    t, noise = values[-r], 10.0 ** rng.choice([-16, -8, -2, 0, 3])
    L, M = (vectors * np.sqrt((sign * (values - t)).clip(0)) for sign in (1, -1))
    L, M = L + noise * rng.standard_normal((n, n)), M + noise * rng.standard_normal((n, n))
    t = float(t + noise * rng.standard_normal()) * unit
    if not implicit:
        return Explicit(t, unit, L, M, noise * rng.standard_normal(n * (n - 1) // 2))
    sigma = 1e-9 * unit - np.linalg.eigvalsh(A)[0]  # of either sign
    D = rng.random(n) * rng.choice([0, 1e-9, 1])
    fixed = int(rng.integers(len(judge.root.forced) + 1))
    return Implicit(t, unit, L, M, sigma, D, noise * rng.random(n), 10.0 ** rng.uniform(-6, 6, n), fixed)


@pytest.fixture
def small_tiles(monkeypatch):
    monkeypatch.setattr(implicit_module, "_TILE", 3)


@pytest.mark.usefixtures("small_tiles")
@pytest.mark.parametrize("implicit", [False, True])
def test_any_multipliers_bound_every_support(implicit):
    for seed in range(400):
        instance, A, k, r, include, exclude = random_case(seed, 9)
        judge = judge_of(instance, k, r, include, exclude)
        root = judge.root
        found = random_multipliers(judge, A, np.random.default_rng(seed), implicit).evaluate(judge, root)
        supports, values = support_values(A, k, r, include, exclude)
        assert values.max() <= min(found.bound, root.bound), seed
        for feature, inside, outside in zip(root.free, found.if_in, found.if_out, strict=True):
            holds = (supports == feature).any(axis=1)
            assert values[holds].max() <= inside, seed
            assert values[~holds].max() <= outside, seed


@pytest.mark.usefixtures("small_tiles")
@pytest.mark.parametrize("implicit", [False, True])
def test_scores_are_just_above_their_exact_values(implicit):
    for seed in range(100):
        _, A, k, r, include, exclude = random_case(seed, 8)
        A = (A + A.T) / 2
        judge = judge_of(Instance.from_matrix(A), k, r, include, exclude)
        multipliers = random_multipliers(judge, A, np.random.default_rng(seed), implicit)
        features = judge.root.features
        truth = exact.scores(
            exact.precise(A[np.ix_(features, features)]), len(judge.root.forced), k, multipliers
        )
        found = multipliers.evaluate(judge, judge.root).scores
        size = multipliers.unit * (100 + (multipliers.L**2).sum() + (multipliers.M**2).sum())
        for computed, true in zip(found.tolist(), truth, strict=True):
            assert true <= computed <= true + 1e-11 * (size + abs(multipliers.t)), seed


@pytest.mark.parametrize("panel", [None, 3], ids=["singly", "in panels"])
def test_tiles_cleared_unseen_hide_no_pair(panel, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((6, 1000)) * np.geomspace(1, 1e-3, 1000)
    A, n = np.cov(X.T), 1000
    L, tau = 0.05 * rng.standard_normal((n, 2)) * X.std(axis=0)[:, None], np.full(n, 0.02)
    x = 2 * np.abs(A - L @ L.T - np.diag(np.diag(A - L @ L.T)))
    b2 = 4 * tau**2 + (np.maximum(x / 2, tau) ** 2 - tau**2).sum(axis=1)
    u = np.diag(A) - (L**2).sum(axis=1) - 1
    judge = judge_of(Instance.from_data(X), 5)
    if panel:
        monkeypatch.setattr(implicit_module, "_PANEL", panel)
        monkeypatch.setattr(judge.problem.instance.matrix, "column_cost", 1.0)
    found = Implicit(1.0, 1.0, L, 0 * L, 0.0, np.zeros(n), tau, np.ones(n)).evaluate(judge, judge.root)
    assert found.scores == pytest.approx((L**2).sum(axis=1) + (u + np.sqrt(u * u + b2)) / 2, abs=1e-9)


def awkward_data(rng):
    X = rng.standard_normal((int(rng.integers(2, 30)), 8))
    X[:, 0] += 1e9
    X[:, 1] = 0.1
    X[:, 2] *= 1e-170
    X[0, 3] = 1e8
    X[:, 4] *= rng.random(len(X)) < 0.4
    X[:, 5] = (1e6 + X[:, 5]) * (rng.random(len(X)) < 0.5)
    return X


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("standardize", [False, True])
def test_every_way_to_read_an_instance_is_within_its_stated_error(form, standardize):
    for seed in range(15):
        X = awkward_data(np.random.default_rng(seed))
        instance, A = Instance.from_data(form(X), standardize), exact.covariance(X, standardize)
        root, everything = np.sqrt(instance.magnitude), np.arange(8)
        size = exact.precise(np.outer(root, root))
        assert instance.relative_error < 1e-11
        assert (abs(A) <= size).all()
        for computed in instance.block(everything, everything), instance.dense():
            assert (abs(exact.precise(computed) - A) <= instance.relative_error * size).all()
        assert (
            abs(exact.precise(instance.diagonal) - A.diagonal()) <= instance.relative_error * size.diagonal()
        ).all()


def test_a_standardized_matrix_is_within_its_stated_error():
    M = np.cov(awkward_data(np.random.default_rng(0))[:, [0, 3, 4, 5, 6, 7]].T)
    M[0, 1] *= 1 + 1e-9
    instance = Instance.from_matrix(M, standardize=True)
    A = exact.unit_diagonal((exact.precise(M) + exact.precise(M.T)) / 2)
    assert abs(exact.precise(instance.dense()) - A).max() <= instance.relative_error


def test_the_proven_value_is_just_below_the_exact_one():
    for seed in range(100):
        _, A, k, r, _, _ = random_case(seed, 7)
        A = (A + A.T) / 2
        problem = Problem.of(Instance.from_matrix(A), k, r)
        solution = fit(problem.instance, np.arange(k), r)
        truth = exact.top_eigenvalues(exact.precise(A[:k, :k]), r)
        proved = proven_value(problem, solution.support, solution.loadings, margin=1)
        assert truth - 1e-12 * np.abs(A).max() <= proved <= truth + mpmath.mpf(10) ** -50 * abs(truth)
        assert proven_value(problem, solution.support, solution.loadings * (1 + 1e-5), margin=1) <= proved


def test_semidefiniteness_is_never_proved_wrongly(monkeypatch):
    monkeypatch.setattr(semidefinite, "_PANEL", 3)
    for seed in range(20):
        X = np.random.default_rng(seed).standard_normal((4, 8))
        instance = Instance.from_matrix(X.T @ X)
        least = -exact.top_eigenvalues(-exact.precise(instance.dense()), 1)
        shifts = judge_of(instance, 2).shifts
        for sigma in -1e-3, 0, *np.geomspace(1e-17, 1e-10, 15):
            assert least + sigma >= 0 or not shifts.prove(sigma, Budget())
        assert shifts.prove(1e-10, Budget())


def test_the_diagonal_bound_is_refused_on_an_indefinite_matrix():
    judge = judge_of(Instance.from_matrix([[0, 1], [1, 0]]), 2)
    with pytest.raises(Rejected, match="semidefinite"):
        diagonal(2, 0.0).link(judge, judge.root)


@pytest.mark.parametrize("samples", [False, True])
def test_a_spectral_step_is_refused_or_bounds_every_support(monkeypatch, samples):
    monkeypatch.setattr(semidefinite, "_PANEL", 3)
    accepted = 0
    for seed in range(300):
        instance, A, k, r, include, exclude = random_case(seed, 9)
        rng = np.random.default_rng(seed)
        if samples:
            X = rng.standard_normal((3, len(A) + 3)) * 10.0 ** rng.integers(-9, 9)
            instance, A = Instance.from_data(X), np.cov(X.T)
        judge = judge_of(instance, k, r, include, exclude)
        features = judge.root.features
        F = (X - X.mean(axis=0))[:, features] if samples else None
        values, vectors = np.linalg.eigh(F @ F.T / 2 if samples else A[np.ix_(features, features)])
        t, unit = rng.choice(values), np.abs(values).max() or 1.0
        L = vectors * np.sqrt((values - t).clip(0) / unit)
        step = Spectral(t + unit * rng.choice([-1e-9, -1e-16, 0, 1e-16, 1e-9, 1e-9]), unit, L, samples)
        with suppress(Rejected):
            found = step.evaluate(judge, judge.root)
            supports, worth = support_values(A, k, r, include, exclude)
            assert worth.max() <= found.bound, seed
            for feature, inside in zip(judge.root.free, found.if_in, strict=True):
                assert worth[(supports == feature).any(axis=1)].max() <= inside, seed
            accepted += 1
    assert 50 < accepted < 200


@pytest.mark.parametrize(
    "change",
    [{"t": np.nan}, {"unit": -1.0}, {"sigma": -1.0}, {"D": np.full(3, 2.0)}, {"tau": -np.ones(3)},
     {"w": np.zeros(3)}, {"L": np.full((3, 1), np.inf)}, {"M": np.zeros((2, 1))}, {"L": np.zeros(3)},
     {"fixed": 1}],
)  # fmt: skip
def test_multipliers_outside_their_domain_are_refused(change):
    judge = judge_of(Instance.from_data(np.eye(3)), 2)
    with pytest.raises(Rejected):
        replace(diagonal(3, 0.0), **change).link(judge, judge.root)


def test_a_float32_t_is_summed_in_float64():
    t, none = np.float32(0.9), np.zeros((3, 0))
    judge = judge_of(Instance.from_matrix(float(t) * np.eye(3)), 3, 3)
    assert Explicit(t, 1.0, none, none, np.zeros(3)).evaluate(judge, judge.root).bound >= 3 * float(t)


def test_a_swap_loses_no_more_than_its_bound():
    for seed in range(130):
        instance, A, k, r, _, _ = random_case(seed, 8)
        judge = judge_of(instance, k, r)
        losses = Branch(0, np.arange(1, len(A))).losses(judge, judge.root)
        worth = {frozenset(S): value for S, value in zip(*support_values(A, k, r), strict=True)}
        noise = 1e-14 * np.abs(A).max()  # of the oracle's two eigenvalue sums
        for S in (S for S in worth if 0 not in S):
            assert all(worth[S] - worth[S - {j} | {0}] <= losses[j - 1] + noise for j in S), seed


def test_a_branch_on_false_twins_still_covers_the_optimum():
    A = np.diag([1.0, 5.0, 1.0])
    proof = Proof(judge := judge_of(Instance.from_matrix(A), 1))
    proof.apply(split := Branch(0, np.array([1])).link(judge, judge.root))
    for child in split.children:
        proof.apply(lowered := diagonal(1, 1e-9).link(judge, child))
        proof.apply(Close().link(judge, lowered.children[0]))
    assert not proof.open
    assert proof.upper_bound >= 5


def test_a_proof_takes_only_links_of_its_own_open_nodes():
    instance = Instance.from_matrix(np.eye(3))
    proof, other = Proof(judge := judge_of(instance, 2)), judge_of(instance, 1)
    smaller = replace(judge.root, free=judge.root.free[:2], bound=0.0)
    for link in Close().link(judge, smaller), Close().link(other, judge.root):
        with pytest.raises(Rejected):
            proof.apply(link)
    with pytest.raises(Rejected, match="larger k"):
        proof.adopt(Proof(other))
    assert proof.upper_bound >= 1


def test_only_the_core_makes_links():
    package = Path(certpca.__file__).parent
    makers = {file for file in package.rglob("*.py") if re.search(r"\b(Link|Judge)\(", file.read_text())}
    assert {file.relative_to(package).parts[0] for file in makers} == {"core"}


def test_the_population_guarantee_holds():
    rng = np.random.default_rng(0)
    for _ in range(50):
        root = rng.standard_normal((7, 7))
        Sigma, A = root.T @ root, np.cov((rng.standard_normal((300, 7)) @ root).T)
        solution = fit(Instance.from_matrix(A), rng.permutation(7)[:3], 2)
        ratio, slack = population_guarantee(
            solution.value, max(solution.value, brute_force(A, 3, 2)), 2, np.linalg.norm(A - Sigma, 2)
        )
        achieved = np.trace(solution.loadings.T @ Sigma[np.ix_(*[solution.support] * 2)] @ solution.loadings)
        assert achieved >= ratio * brute_force(Sigma, 3, 2) - slack
    assert population_guarantee(9, 10, 2, 0.5) == pytest.approx((0.9, 1.9))
    with pytest.raises(InputError, match="epsilon"):
        population_guarantee(9, 10, 2, -1)
