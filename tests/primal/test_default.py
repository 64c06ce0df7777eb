from functools import cache

import numpy as np
import pytest

from benchmarks.cases import rows
from certpca.budget import Budget
from certpca.instance import Instance, Problem, generators
from certpca.io import load
from certpca.primal import fit, improve, portfolio, resize
from certpca.primal.scores import gains
from tests.oracles import brute_force
from tests.primal.cases import KINDS, assert_feasible, instance_of, small_problems, tolerance

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def test_portfolio_is_feasible_and_nearly_always_optimal():
    missed = {1: 0, 8: 0}
    for problem, A in small_problems(270):
        optimum = brute_force(A, problem.k, problem.r, problem.include, problem.exclude)
        for effort in missed:
            solution = portfolio(problem, Budget(), effort=effort)
            assert_feasible(problem, A, solution)
            missed[effort] += solution.value < optimum - tolerance(A)
    assert missed[1] <= 5
    assert missed[8] <= 1


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("d", "k", "r"), [(90, 40, 2), (700, 6, 3), (700, 30, 1)])
def test_larger_problems_stay_feasible(kind, d, k, r):
    instance, A = instance_of(kind, d, np.random.default_rng(d + k))
    problem = Problem.of(instance, k, r, [3, 50], range(60, 80))
    solution = portfolio(problem, Budget(), effort=2)
    assert_feasible(problem, A, solution)
    assert solution.value >= portfolio(problem, Budget(0)).value - tolerance(A)


@pytest.mark.parametrize(("d", "include"), [(500, 0), (700, 0), (1300, 640)])
def test_large_supports(d, include):
    instance, A = instance_of("data", d, np.random.default_rng(0))
    problem = Problem.of(instance, include + (10 if include else 450), 2, range(include))
    assert_feasible(problem, A, portfolio(problem, Budget(), effort=2))


def test_an_expired_budget_still_gives_a_solution():
    for problem, A in small_problems(30):
        assert_feasible(problem, A, portfolio(problem, Budget(0)))
        assert_feasible(problem, A, improve(problem, resize(problem, []), Budget(0)))


def test_a_seed_repeats_its_run():
    problem = Problem.of(generators.wigner(700, 5, 0), 12, 2)
    first, again = (portfolio(problem, Budget(), seed=5, effort=3) for _ in range(2))
    np.testing.assert_array_equal(first.support, again.support)
    np.testing.assert_array_equal(first.loadings, again.loadings)


def test_finds_a_correlated_group_among_equal_variances():
    rng = np.random.default_rng(1)
    X = rng.standard_normal((80, 3000))
    group = np.sort(rng.choice(3000, 8, replace=False))
    X[:, group] += 2 * rng.standard_normal((80, 1))
    problem = Problem.of(Instance.from_data(X, standardize=True), 8)
    np.testing.assert_array_equal(portfolio(problem, Budget()).support, group)


def test_improve_never_lowers_the_value():
    rng = np.random.default_rng(2)
    for problem, A in [*small_problems(150, seed=3), *small_problems(27, seed=4, largest=250)]:
        start = np.concatenate([problem.forced, rng.permutation(problem.free)])[: problem.k]
        solution = improve(problem, start, Budget())
        assert_feasible(problem, A, solution)
        assert solution.value >= fit(problem.instance, start, problem.r).value


def test_resize_makes_any_support_feasible():
    rng = np.random.default_rng(5)
    for problem, A in [*small_problems(150, seed=6), *small_problems(27, seed=7, largest=120)]:
        support = resize(problem, rng.integers(len(A), size=rng.integers(2 * len(A))))
        assert_feasible(problem, A, fit(problem.instance, support, problem.r))


def test_resize_follows_the_spike():
    u = np.array([0, 5, 0, 4, 3, 0, 2, 1, 0.0])
    instance = Instance.from_matrix(np.outer(u, u) + np.eye(9))
    assert resize(Problem.of(instance, 4), [1]).tolist() == [1, 3, 4, 6]
    assert resize(Problem.of(instance, 3), np.arange(9)).tolist() == [1, 3, 4]


@pytest.mark.parametrize("r", [1, 2, 4])
def test_gains_match_the_eigenvalues_of_the_bordered_matrix(r):
    W = np.random.default_rng(r).standard_normal((30, 30))
    A = W + W.T
    solution = fit(Instance.from_matrix(A), np.arange(r), r)
    estimates = gains(solution.explained_variance, solution.loadings.T @ A[:r], A.diagonal())
    exact = [np.linalg.eigvalsh(A[np.ix_(S, S)])[1:].sum() for S in ([*range(r), j] for j in range(r, 30))]
    np.testing.assert_allclose(
        estimates[r:], np.array(exact) - solution.value, rtol=1e-12 if r == 1 else 0.01
    )


def test_reaches_the_best_known_values(data):
    read = cache(lambda name: load(data / f"{name}.npz"))
    for row in rows("reference"):
        problem = Problem.of(read(row["instance"]), row["k"], row["r"])
        values = (portfolio(problem, Budget(), seed, 4**seed).value for seed in range(4))
        assert any(value >= row["best_value"] * (1 - 1e-8) for value in values), row
