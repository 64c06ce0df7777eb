"""What makes socip-impl fit many features: low rank, one matrix, short rows and screening."""

import numpy as np
import pyomo.environ as pyo
import pytest

import certpca
from certpca import InputError
from certpca.relaxations import build, check, choose, conformance
from certpca.relaxations.formulations import eigenpairs
from certpca.relaxations.solvers import parts
from tests.families import random_case
from tests.oracles import brute_force
from tests.relaxations.cases import covariance, indefinite, solve


@pytest.mark.parametrize("builder", ["pyomo", "cvxpy"])
def test_low_rank_needs_no_dense_block_and_gives_the_same_bound(builder, monkeypatch):
    data = certpca.Instance.from_data(np.random.default_rng(0).standard_normal((4, 12)))
    options = {"N": 3, "top": 2, "encoding": "log"}
    dense = build(data, 3, builder=builder, **options).solve().upper_bound
    monkeypatch.setattr(eigenpairs, "_LEAST_FEATURES", 1)
    for instance in data, certpca.Instance.from_matrix(data.dense()):
        model = build(instance, 3, builder=builder, **options)
        assert model.variables["g"].shape == (3 + 12, 1)
        assert brute_force(data.dense(), 3, 1) <= model.solve().upper_bound == pytest.approx(dense, rel=1e-3)


def test_coefficients_grow_with_the_samples_and_not_the_features():
    data = certpca.Instance.from_data(np.random.default_rng(0).standard_normal((5, 1000)))
    assert build(data, 3, N=2)._builder.program().A.nnz < 20_000


def test_the_papers_size_is_taken():
    problem = certpca.instance.Problem.of(certpca.Instance.from_matrix(np.eye(2000)), 10, 2)
    check(problem, choose("socip-impl"))
    with pytest.raises(InputError, match="too large"):
        check(problem, choose("socip"))


@pytest.mark.parametrize("matrix", [covariance(7), indefinite(7)])
def test_a_lower_rank_gives_a_true_bound_that_is_no_tighter(matrix):
    exact, rough = (solve(matrix, 3, 1, "socip-impl", options={"top": 1, "rank": rank}) for rank in (7, 2))
    assert brute_force(matrix, 3, 1) <= exact.upper_bound <= rough.upper_bound * (1 + 2e-4)


def test_a_lower_rank_conforms():
    assert not conformance.run(options={"top": 1, "rank": 1, "N": 1}).failed


@pytest.mark.parametrize("builder", ["pyomo", "cvxpy"])
def test_splitting_long_rows_changes_no_bound(builder, monkeypatch):
    whole = solve(covariance(8), 3, 1, "socip-impl", builder).upper_bound
    monkeypatch.setattr(parts, "_LONG", 4)
    monkeypatch.setattr(parts, "_PART", 2)
    assert solve(covariance(8), 3, 1, "socip-impl", builder).upper_bound == pytest.approx(whole, rel=3e-4)


def test_rows_that_are_held_as_a_matrix_are_ordinary_constraints_to_pyomo():
    model = build(certpca.Instance.from_matrix(covariance(4)), 2, N=2, encoding="log")
    before, native = model.solve().upper_bound, model.native
    results = pyo.SolverFactory("scip_direct").solve(native.clone(), options={"display/verblevel": 0})
    assert results.problem.upper_bound == pytest.approx(before, rel=3e-4)
    assert "V[0,0]" in str(native.rotation[0].expr)
    assert model.solve(time_limit=0).at_ceiling  # reading it is no change
    native.rotation[0].set_value(native.g[0, 0] == 0)
    assert model.solve().upper_bound < 0.99 * before


@pytest.mark.parametrize("seed", range(13))
def test_a_screened_bound_is_true(seed):
    instance, A, k, r, include, exclude = random_case(seed, largest=9)
    settings = {"include": include, "exclude": exclude, "options": {"screen": True, "N": 1, "top": 1}}
    result = certpca.solve(instance, k, r, bound="socip-impl", time_limit=0.3, **settings)
    assert result.upper_bound >= brute_force(A, k, r, include, exclude)
    assert result.proof == "solver"


def test_a_screened_bound_covers_a_better_support_that_was_dropped(monkeypatch):
    """With a wide gap, the core may drop the optimum itself."""
    A = np.diag([1.0, 1.05, 0.1, 0.1])
    poor = certpca.primal.fit(certpca.Instance.from_matrix(A), np.array([0]), 1)
    monkeypatch.setattr("certpca.approach.portfolio", lambda *_: poor)
    result = solve(A, 1, 1, "socip-impl", options={"screen": True}, gap=0.1)
    assert result.value < 1.05 <= result.upper_bound <= 1.1


def test_screening_takes_a_model_that_is_too_large_below_the_diagonal_bound(data):
    reddit = certpca.load(data / "reddit.npz")
    settings = {"options": {"screen": True, "N": 4}, "solver_options": {"limits/nodes": 1}}
    result = certpca.solve(reddit, 10, 2, bound="socip-impl", **settings)
    assert 2283.889 <= result.upper_bound < 0.9 * certpca.solve(reddit, 10, 2, bound="diagonal").upper_bound


def test_a_model_that_can_be_changed_or_exported_is_not_screened(tmp_path):
    with pytest.raises(InputError, match="cannot be screened"):
        build(certpca.Instance.from_matrix(covariance(4)), 2, screen=True)
    with pytest.raises(InputError, match="cannot be exported"):
        solve(covariance(4), 2, 1, "socip-impl", options={"screen": True}, export=tmp_path / "model.lp")
