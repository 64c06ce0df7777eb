"""Flat variances: the stages for them against brute force, and textbook cases against closed forms."""

from dataclasses import replace

import numpy as np
import pytest

import certpca
from benchmarks.root import root_case
from certpca import Instance
from certpca.budget import Budget
from certpca.instance import Problem
from certpca.primal.solution import fit
from certpca.search import flat
from certpca.search.floors import try_largest_pairs
from certpca.search.splitting import Splitting, Start
from certpca.search.work import Opening, Waiting, work
from tests.certificate.forging import unpack
from tests.families import KINDS, draw
from tests.oracles import brute_force
from tests.search.support import miniature, searched

PLACES = np.arange(700)


def clusters(d, seed=0):
    """Standardised data, in which many groups of features are about equally tight."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((30, d // 8))[:, np.arange(d) % (d // 8)] + rng.standard_normal((30, d)) / 2
    return X + rng.standard_normal((30, 1)) / 2


@pytest.mark.parametrize("kind", KINDS)
def test_annealed_nodes_bound_every_support(kind):
    small = miniature()
    settings = replace(
        small,
        flatness=replace(small.flatness, least=6, crowd=0),
        screening=replace(small.screening, direct=9, flat_width=0, progress=0),
        whitening=replace(small.whitening, memory=0),
        rounds=replace(small.rounds, saturated=12, stall=1),
    )
    for seed, r in enumerate((1, 2, 3)):
        instance, A = draw(kind, 13, np.random.default_rng(seed), 10.0 ** (12 * (seed - 1)))
        problem = Problem.of(instance, 4, r, include=[0] * (seed == 1))
        ledger, found, certificate = searched(problem, fit(instance, np.arange(4), r), Budget(), settings)
        assert ledger.best.value <= brute_force(A, 4, r, problem.include) <= found.upper_bound
        assert not found.timed_out
        assert certpca.verify(instance, certificate).valid


def test_the_annealing_comes_near_the_relaxation_however_the_matrix_is_held():
    X = clusters(300)
    case = root_case(Problem.of(Instance.from_data(X, True), 10, 2))
    splitting, value = Splitting(case, case.node, Start.cold(case, case.node)), case.best.value
    relaxed = min(splitting.advance(0.0).bound for _ in range(30))
    for instance, memory in (case.problem.instance, 0), (Instance.from_matrix(np.corrcoef(X.T)), 10**9):
        case = root_case(Problem.of(instance, 10, 2))
        case.settings = replace(case.settings, whitening=replace(case.settings.whitening, memory=memory))
        flat.anneal(case, flat.Cooled(0.2))
        assert case.node.bound - relaxed < 0.1 * (10 - value)


def test_a_resumed_solve_goes_on_from_the_stored_annealing(monkeypatch):
    instance, starts, anneal = Instance.from_data(clusters(700), True), [], flat.anneal

    def one_round(case, cooled):
        starts.append(cooled.step)
        after = anneal(case, replace(cooled, seconds=0.02 if len(starts) == 1 else 0.4))
        case.budget.interrupt.set()
        return after

    monkeypatch.setattr("certpca.search.work.anneal", one_round)
    first = certpca.solve(instance, 12, 3, time_limit=None, certificate=True)
    second = certpca.solve(instance, 12, 3, time_limit=None, resume=first.certificate)
    assert starts[0] is None
    assert np.array_equal(starts[1].M, unpack(first.certificate)[1][-1][1]["M"])
    assert second.upper_bound < first.upper_bound < 11.999


@pytest.mark.parametrize("r", [1, 2])
@pytest.mark.parametrize(("correlation", "block"), [(0, 1), (0.5, 700), (0.6, 20)])
def test_equal_correlations_close_at_the_root(correlation, block, r):
    A = (1 - correlation) * np.eye(700) + correlation * np.equal.outer(PLACES // block, PLACES // block)
    result = certpca.solve(Instance.from_matrix(A), 10, r, time_limit=None)
    assert (result.status, result.nodes) == ("optimal", 1)
    assert result.value == pytest.approx(10 * correlation + r * (1 - correlation))


def test_a_chain_is_proved_by_its_leaders():
    A = 0.8 ** np.abs(np.subtract.outer(PLACES, PLACES))
    result = certpca.solve(Instance.from_matrix(A), 8, time_limit=None, certificate=True)
    assert (result.status, result.value) == ("optimal", pytest.approx(np.linalg.eigvalsh(A[:8, :8])[-1]))
    assert certpca.verify(Instance.from_matrix(A), result.certificate).valid


def test_standardized_clusters_are_proved_as_data_and_as_a_matrix():
    X = clusters(1600)
    data, matrix = (
        certpca.solve(instance, 8, time_limit=None)
        for instance in (Instance.from_data(X, True), Instance.from_matrix(np.corrcoef(X.T)))
    )
    assert data.status == matrix.status == "optimal"
    assert data.value == pytest.approx(matrix.value, rel=1e-4)


def test_the_first_bounds_of_noise_are_no_worse_than_the_textbook():
    X = np.random.default_rng(0).standard_normal((40, 900))
    instance, A = Instance.from_data(X, True), np.corrcoef(X.T)
    case, pca = root_case(Problem.of(instance, 150)), np.linalg.eigvalsh(A)[-1]
    advance = work(case.judge, Waiting(case.node, Opening(), pca=pca), case.best, case.settings)
    assert advance.children[0].node.bound <= pca * (1 + 1e-9)
    case = root_case(
        Problem.of(Instance.from_data(np.random.default_rng(0).standard_normal((400, 300)), True), 6, 2)
    )
    b2 = np.sort((case.problem.instance.dense() - np.eye(300)) ** 2)[:, -5:].sum(axis=1)
    t = np.linspace(1, 2, 999)[:, None]
    floor = (2 * t[:, 0] + np.sort(1 - t + np.sqrt((1 - t) ** 2 + b2))[:, -6:].sum(axis=1) / 2).min()
    try_largest_pairs(case)
    assert case.node.bound <= floor * (1 + 1e-4)
