"""value <= optimum <= upper_bound, with no tolerance, and a certificate that verifies."""

import itertools

import numpy as np
import pytest
from scipy.linalg import block_diag

import certpca
from certpca.budget import Budget
from certpca.instance import Problem
from certpca.ledger import Ledger
from certpca.options import Limits
from certpca.primal.solution import fit
from certpca.search import Search, tree
from tests.families import KINDS, draw, random_case
from tests.oracles import brute_force, support_values
from tests.search.support import Countdown, miniature, searched, tuned


def check(instance, result, optimum):
    assert result.value <= optimum <= result.upper_bound
    verdict = certpca.verify(instance, result.certificate)
    assert verdict.valid, verdict.reason
    assert (verdict.value, verdict.upper_bound) == (result.value, result.upper_bound)


@pytest.mark.parametrize("gap", [1e-4, 1e-9])
def test_small_instances_are_solved_and_proved(gap):
    for seed in range(260):
        instance, A, k, r, include, exclude = random_case(seed + (1000 if gap < 1e-4 else 0))
        result = certpca.solve(instance, k, r, gap=gap, include=include, exclude=exclude, certificate=True)
        optimum = brute_force(A, k, r, include, exclude)
        check(instance, result, optimum)
        assert set(include) <= set(result.support) - set(exclude)
        # Only an optimum that is 0 to within rounding can keep a relative gap open.
        assert result.status == "optimal" or abs(optimum) * gap < 1e-11 * np.abs(A).max(), seed


def search_from_the_worst(A, problem, budget, settings=None):
    supports, values = support_values(A, problem.k, problem.r, problem.include, problem.exclude)
    worst = fit(problem.instance, supports[values.argmin()], problem.r)
    pca = np.linalg.eigvalsh(A[np.ix_(problem.allowed, problem.allowed)])[-problem.r :].sum()
    ledger, found, certificate = searched(problem, worst, budget, settings, pca=pca)
    assert ledger.best.value <= values.max() <= found.upper_bound
    assert certpca.verify(problem.instance, certificate).valid
    return ledger, found


def test_a_poor_start_and_an_early_stop(monkeypatch):
    monkeypatch.setattr(tree, "portfolio", lambda problem, *_: fit(problem.instance, feasible, problem.r))
    stopped = 0
    for seed in range(260):
        instance, A, k, r, include, exclude = random_case(seed, 13)
        problem = Problem.of(instance, k, r, include, exclude)
        feasible = np.append(problem.forced, problem.free)[:k]
        budget = Countdown(seconds=[0, 4, 9, 15, 30, 10**9][seed % 6], threads=1)
        ledger, found = search_from_the_worst(A, problem, budget)
        stopped += found.timed_out
        assert found.timed_out or found.upper_bound <= ledger.best.cutoff + 1e-11 * np.abs(A).max(), seed
    assert stopped > 30


@pytest.mark.parametrize("limit", [5, 100])
@pytest.mark.parametrize("kind", KINDS)
def test_screening_and_branching_on_large_nodes(kind, limit):
    for seed in range(3):
        instance, A = draw(kind, 14, np.random.default_rng(seed), 10.0 ** (12 * (seed - 1)))
        problem = Problem.of(instance, 3, 1 + seed % 2, include=[0] * (seed == 2))
        ledger, found = search_from_the_worst(A, problem, Budget(), miniature(limit))
        assert not found.timed_out
        assert found.upper_bound <= ledger.best.cutoff + 1e-11 * np.abs(A).max()


def test_a_search_goes_on_after_its_budget_ends():
    instance, A = draw("ties", 16, np.random.default_rng(1))
    ledger = Ledger(Problem.of(instance, 6, 2), Limits(), fit(instance, np.arange(6), 2))
    search = Search(ledger, settings=tuned(tightening={"root_stall": 1.0, "stall": 1.0}))
    optimum, turns = brute_force(A, 6, 2), 0
    while ledger.open:
        turns += 1
        found = search.advance(Countdown(seconds=10 * turns, threads=1))
        assert ledger.best.value <= optimum <= found.upper_bound
    assert turns > 2
    assert found.upper_bound <= ledger.best.cutoff


@pytest.mark.parametrize(
    ("A", "optimum"), [(np.zeros((300, 300)), 0), (np.eye(300), 2), (np.ones((300, 300)), 9)]
)
def test_matrices_where_every_support_ties(A, optimum):
    instance = certpca.Instance.from_matrix(A)
    result = certpca.solve(instance, 9, 2, gap=1e-9, certificate=True)
    check(instance, result, optimum)
    assert result.status == "optimal"


@pytest.mark.parametrize("r", [1, 3])
@pytest.mark.parametrize(
    "v",
    [
        np.ones(40),
        np.ones(50),
        np.arange(1.0, 41),
        *(np.random.default_rng(0).standard_normal(d) for d in (150, 900)),
    ],
    ids=["ones40", "ones50", "ramp", "random150", "random900"],
)
def test_an_optimum_of_zero_ends_the_search(v, r):
    result = certpca.solve(certpca.Instance.from_matrix(-np.outer(v, v)), 10, r)
    assert result.value <= 0 <= result.upper_bound < 1e-8 * (v @ v)
    assert (result.status, result.nodes) == ("finished", 1)


def test_an_optimum_of_zero_below_ordinary_pca_ends_the_search():
    v = np.arange(1.0, 7)
    A = block_diag(-np.outer(v, v), np.ones((10, 10)) - 9 * np.eye(10))
    result = certpca.solve(certpca.Instance.from_matrix(A), 3)
    assert result.value <= 0 <= result.upper_bound < 1e-8
    assert result.status == "finished"


def test_duplicates_do_not_multiply_the_tree():
    rng = np.random.default_rng(3)
    X = np.repeat(rng.standard_normal((12, 8)), 25, axis=1) * rng.choice([-1, 1], 200)
    counts = (c for c in itertools.combinations_with_replacement(range(8), 7))
    A = np.cov(X[:, ::25].T)
    optimum = max(np.linalg.eigvalsh(A[np.ix_(c, c)])[-2:].sum() for c in counts)
    instance = certpca.Instance.from_data(X)
    result = certpca.solve(instance, 7, 2, certificate=True)
    check(instance, result, optimum)
    assert result.status == "optimal"
    assert result.nodes < 200


def test_a_search_is_repeatable_on_one_thread_or_two():
    instance, _ = draw("standardized", 60, np.random.default_rng(0))
    first, *others = (certpca.solve(instance, 8, 3, threads=threads) for threads in (1, 2, 2))
    assert first.nodes > 1
    for other in others:
        assert (other.value, other.upper_bound, other.nodes) == (first.value, first.upper_bound, first.nodes)
