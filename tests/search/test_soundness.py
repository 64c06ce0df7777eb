"""value <= optimum <= upper_bound, with no tolerance, and a certificate that verifies."""

import io
import itertools
from dataclasses import dataclass, field

import numpy as np
import pytest

import certpca
from certpca.budget import Budget
from certpca.certificate import writing
from certpca.instance import Problem
from certpca.primal.solution import fit
from certpca.run import Run
from certpca.search import Search, search
from certpca.search.settings import BRANCHING, SCREENING, TIGHTENING
from tests.families import KINDS, draw, random_case
from tests.oracles import brute_force, support_values


def tune(monkeypatch, settings, **changes):
    for name, value in changes.items():
        monkeypatch.setitem(vars(settings), name, value)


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


@dataclass(frozen=True)
class Countdown(Budget):
    """Ends after it has been looked at a given number of times."""

    looks: itertools.count = field(default_factory=itertools.count)

    @property
    def remaining(self):
        return max(0, self.seconds - next(self.looks))


def search_from_the_worst(instance, A, problem, budget):
    supports, values = support_values(A, problem.k, problem.r, problem.include, problem.exclude)
    file = io.BytesIO()
    with writing(file) as writer:
        run = Run(problem, budget, fit(instance, supports[values.argmin()], problem.r), writer=writer)
        found = search(run)
        writer.finish(problem, run.best.support, run.best.loadings, run.value, found.upper_bound)
    assert run.value <= values.max() <= found.upper_bound
    assert certpca.verify(instance, file.getvalue()).valid
    return run, found


def test_a_poor_start_and_an_early_stop(monkeypatch):
    tune(monkeypatch, BRANCHING, first_heuristic=10**9)
    stopped = 0
    for seed in range(260):
        instance, A, k, r, include, exclude = random_case(seed, 13)
        budget = Countdown(seconds=[0, 2, 5, 9, 20, 10**9][seed % 6], threads=1)
        run, found = search_from_the_worst(instance, A, Problem.of(instance, k, r, include, exclude), budget)
        stopped += found.timed_out
        assert found.timed_out or found.upper_bound <= run.cutoff + 1e-12 * np.abs(A).max(), seed
    assert stopped > 30


@pytest.mark.parametrize("limit", [5, 100])
@pytest.mark.parametrize("kind", KINDS)
def test_screening_and_branching_on_large_nodes(monkeypatch, kind, limit):
    """With every size scaled down, 14 features take the roads of 50,000."""
    tune(monkeypatch, SCREENING, enough=5, direct=5, limit=limit, width=7, per_k=1, tight_width=7, trial=3)
    tune(monkeypatch, BRANCHING, spectral_size=0, memory=20_000)
    for seed in range(3):
        instance, A = draw(kind, 14, np.random.default_rng(seed), 10.0 ** (12 * (seed - 1)))
        problem = Problem.of(instance, 3, 1 + seed % 2, include=[0] * (seed == 2))
        run, found = search_from_the_worst(instance, A, problem, Budget(60))
        assert not found.timed_out
        assert found.upper_bound <= run.cutoff + 1e-12 * np.abs(A).max()


def test_a_search_resumes_after_its_budget_ends(monkeypatch):
    tune(monkeypatch, TIGHTENING, root_stall=1.0, stall=1.0)
    instance, A = draw("ties", 16, np.random.default_rng(1))
    run = Run(Problem.of(instance, 6, 2), Budget(), fit(instance, np.arange(6), 2))
    tree, optimum, turns = Search(run), brute_force(A, 6, 2), 0
    while run.proof.open:
        turns += 1
        run.budget = run.proof.budget = Countdown(seconds=10 * turns, threads=1)
        tree.advance()
        assert run.value <= optimum <= tree.bound.upper_bound
    assert turns > 2
    assert tree.bound.upper_bound <= run.cutoff


@pytest.mark.parametrize(
    ("A", "optimum"), [(np.zeros((300, 300)), 0), (np.eye(300), 2), (np.ones((300, 300)), 9)]
)
def test_matrices_where_every_support_ties(A, optimum):
    instance = certpca.Instance.from_matrix(A)
    result = certpca.solve(instance, 9, 2, gap=1e-9, certificate=True)
    check(instance, result, optimum)
    assert result.status == "optimal"


def test_an_optimum_of_zero_ends_the_search():
    result = certpca.solve(certpca.Instance.from_matrix(-np.ones((40, 40))), 10)
    assert result.value <= 0 <= result.upper_bound < 1e-10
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
