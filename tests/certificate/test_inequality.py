from dataclasses import replace

import mpmath
import numpy as np
import pytest
from scipy import sparse

from certpca import InputError, Instance, population_guarantee
from certpca.budget import Budget
from certpca.certificate import Explicit, Implicit, Proof, Rejected, inequality, proven_value, semidefinite
from certpca.certificate.twins import swap_losses
from certpca.instance import Problem
from certpca.primal.solution import fit
from tests.certificate import exact
from tests.families import random_case
from tests.oracles import brute_force, support_values


def random_multipliers(proof, A, rng, implicit):
    """Multipliers of any size, of which half nearly cancel A."""
    features, r = proof.root.features, proof.problem.r
    n, unit = len(features), float(np.abs(A).max()) or 1.0
    values, vectors = np.linalg.eigh(A[np.ix_(features, features)] / unit)
    t, noise = values[-r], 10.0 ** rng.choice([-16, -8, -2, 0, 3])
    L, M = (vectors * np.sqrt((sign * (values - t)).clip(0)) for sign in (1, -1))
    L, M = L + noise * rng.standard_normal((n, n)), M + noise * rng.standard_normal((n, n))
    t = float(t + noise * rng.standard_normal()) * unit
    if not implicit:
        return Explicit(t, unit, L, M, noise * rng.standard_normal(n * (n - 1) // 2))
    sigma = 2 * unit * len(A) * (not proof.problem.instance.semidefinite)
    D = rng.random(n) * rng.choice([0, 1e-9, 1])
    return Implicit(t, unit, sigma, L, M, D, noise * rng.random(n), 10.0 ** rng.uniform(-6, 6, n))


@pytest.fixture
def small_tiles(monkeypatch):
    monkeypatch.setattr(inequality, "_TILE", 3)


@pytest.mark.usefixtures("small_tiles")
@pytest.mark.parametrize("implicit", [False, True])
def test_any_multipliers_bound_every_support(implicit):
    for seed in range(400):
        instance, A, k, r, include, exclude = random_case(seed, 9)
        proof = Proof(Problem.of(instance, k, r, include, exclude), margin=1)
        root = proof.root
        found = proof.evaluate(root, random_multipliers(proof, A, np.random.default_rng(seed), implicit))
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
        proof = Proof(Problem.of(Instance.from_matrix(A), k, r, include, exclude), margin=1)
        multipliers = random_multipliers(proof, A, np.random.default_rng(seed), implicit)
        features = proof.root.features
        truth = exact.scores(
            exact.precise(A[np.ix_(features, features)]), len(proof.root.forced), k, multipliers
        )
        found = proof.evaluate(proof.root, multipliers).scores
        size = multipliers.unit * (100 + (multipliers.L**2).sum() + (multipliers.M**2).sum())
        for computed, true in zip(found.tolist(), truth, strict=True):
            assert true <= computed <= true + 1e-11 * (size + abs(multipliers.t)), seed


def test_tiles_cleared_unseen_hide_no_pair():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((6, 1000)) * np.geomspace(1, 1e-3, 1000)
    A, n = np.cov(X.T), 1000
    L, tau = 0.05 * rng.standard_normal((n, 2)) * X.std(axis=0)[:, None], np.full(n, 0.02)
    x = 2 * np.abs(A - L @ L.T - np.diag(np.diag(A - L @ L.T)))
    b2 = 4 * tau**2 + (np.maximum(x / 2, tau) ** 2 - tau**2).sum(axis=1)
    u = np.diag(A) - (L**2).sum(axis=1) - 1
    proof = Proof(Problem.of(Instance.from_data(X), 5))
    found = proof.evaluate(proof.root, Implicit(1.0, 1.0, 0.0, L, 0 * L, np.zeros(n), tau, np.ones(n)))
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
    features = np.arange(8)
    for seed in range(20):
        X = np.random.default_rng(seed).standard_normal((4, 8))
        instance = Instance.from_matrix(X.T @ X)
        least = -exact.top_eigenvalues(-exact.precise(instance.dense()), 1)
        for sigma in 0, *np.geomspace(1e-17, 1e-10, 15):
            assert least + sigma >= 0 or not semidefinite.is_semidefinite(instance, features, sigma, Budget())
        assert semidefinite.is_semidefinite(instance, features, 1e-10, Budget())


def test_the_diagonal_bound_is_refused_on_an_indefinite_matrix():
    proof = Proof(Problem.of(Instance.from_matrix([[0, 1], [1, 0]]), 2))
    with pytest.raises(Rejected, match="semidefinite"):
        proof.tighten(proof.root, Implicit.diagonal(2))


@pytest.mark.parametrize(
    "change",
    [{"t": np.nan}, {"unit": -1.0}, {"sigma": -1.0}, {"D": np.full(3, 2.0)}, {"tau": -np.ones(3)},
     {"w": np.zeros(3)}, {"L": np.full((3, 1), np.inf)}, {"M": np.zeros((2, 1))}, {"L": np.zeros(3)}],
)  # fmt: skip
def test_multipliers_outside_their_domain_are_refused(change):
    proof = Proof(Problem.of(Instance.from_data(np.eye(3)), 2))
    with pytest.raises(Rejected):
        proof.tighten(proof.root, replace(Implicit.diagonal(3), **change))


def test_a_float32_t_is_summed_in_float64():
    t, none = np.float32(0.9), np.zeros((3, 0))
    proof = Proof(Problem.of(Instance.from_matrix(float(t) * np.eye(3)), 3, 3))
    assert proof.evaluate(proof.root, Explicit(t, 1.0, none, none, np.zeros(3))).bound >= 3 * float(t)


def test_a_swap_loses_no_more_than_its_bound():
    for seed in range(130):
        instance, A, k, r, _, _ = random_case(seed, 8)
        features = np.arange(len(A))
        losses = swap_losses(Problem.of(instance, k, r), features, 0, features[1:], 1)
        worth = {frozenset(S): value for S, value in zip(*support_values(A, k, r), strict=True)}
        noise = 1e-14 * np.abs(A).max()  # of the oracle's two eigenvalue sums
        for S in (S for S in worth if 0 not in S):
            assert all(worth[S] - worth[S - {j} | {0}] <= losses[j - 1] + noise for j in S), seed


def test_a_branch_on_false_twins_still_covers_the_optimum():
    A = np.diag([1.0, 5.0, 1.0])
    proof = Proof(Problem.of(Instance.from_matrix(A), 1))
    for child in proof.branch(proof.root, 0, np.array([1])):
        proof.tighten(child, Implicit.diagonal(1, 1e-9), np.inf)
    assert not proof.open
    assert proof.upper_bound >= 5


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
