"""The bounds that go through the trusted core."""

import cvxpy as cp
import numpy as np
import pytest

import certpca
from benchmarks.cases import rows
from benchmarks.root import root_bound
from tests.oracles import brute_force
from tests.relaxations.cases import covariance, indefinite, solve


def test_diagonal_is_the_sum_of_the_largest_variances():
    X = np.random.default_rng(0).standard_normal((5, 20_000))
    result = certpca.solve(certpca.Instance.from_data(X), 4, 2, bound="diagonal", primal="tpm")
    assert result.upper_bound == pytest.approx(np.sort(X.var(axis=0, ddof=1))[-4:].sum(), rel=1e-9)
    assert (result.proof, result.builder, result.solver) == ("verified", None, None)


@pytest.mark.parametrize("d", [8, 1100])
def test_diagonal_shifts_an_indefinite_matrix(d):
    A = indefinite(d)
    sigma = -np.linalg.eigvalsh(A[1:, 1:])[0]
    expected = np.sort(A.diagonal()[1:])[-4:].sum() + 3 * sigma
    assert solve(A, 4, 1, "diagonal", exclude=[0], primal="tpm").upper_bound == pytest.approx(
        expected, rel=1e-4
    )


@pytest.mark.parametrize(
    ("A", "k", "r"), [(covariance(9), 2, 1), (covariance(9), 2, 2), (indefinite(9), 3, 2)]
)
def test_sdp_is_baseline_2(A, k, r):
    P = cp.Variable(A.shape, symmetric=True)
    rules = [P >> 0, np.eye(len(A)) - P >> 0, cp.trace(P) == r, cp.sum(cp.abs(P)) <= r * k]
    expected = cp.Problem(cp.Maximize(cp.trace(A @ P)), rules).solve("CLARABEL")
    assert solve(A, k, r, "sdp").upper_bound == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("name", ["diagonal", "sdp", "projector-sdp"])
def test_certificates_verify(name):
    A = indefinite(8)
    result = solve(A, 4, 2, name, include=[1], exclude=[5], certificate=True)
    verdict = certpca.verify(certpca.Instance.from_matrix(A), result.certificate)
    assert verdict.valid
    assert brute_force(A, 4, 2, [1], [5]) <= verdict.upper_bound <= result.upper_bound


@pytest.mark.parametrize(
    ("A", "k", "r", "include"),
    [
        (covariance(10), 4, 1, ()),
        (covariance(12, 1), 5, 3, ()),
        (indefinite(10), 4, 2, ()),
        (indefinite(12), 5, 2, (3,)),
    ],
)
def test_projector_sdp_agrees_with_the_search(A, k, r, include):
    ours = root_bound(certpca.instance.Problem.of(certpca.Instance.from_matrix(A), k, r, include))
    found = solve(A, k, r, "projector-sdp", solver="clarabel", include=include)
    assert found.upper_bound == pytest.approx(ours, rel=1e-4)


def test_baselines_match_the_paper_on_eisen1(data):
    A = np.load(data / "eisen1.npz")["A"]
    row = next(row for row in rows("reference") if (row["instance"], row["k"], row["r"]) == ("eisen1", 10, 3))
    assert solve(A, 10, 3, "diagonal").upper_bound == pytest.approx(row["paper_baseline1"], rel=1e-3)
    assert solve(A, 10, 3, "sdp").upper_bound == pytest.approx(row["paper_baseline2"], rel=1e-3)


def test_pitprops_matches_an_independent_model(data):
    result = solve(np.load(data / "pitprops.npz")["A"], 5, 1, "socip-impl", N=40)
    assert result.upper_bound == pytest.approx(3.459, abs=1e-3)
