"""Inputs at the ends of float64, and sums that another machine takes in another order."""

import numpy as np
import pytest
from scipy import sparse

import certpca
from certpca import InputError, Instance
from certpca.core.problem import Problem
from certpca.core.rounding import CHECKING, SOLVING
from certpca.core.steps import Implicit, Judge
from tests.certificate import precise
from tests.certificate.forging import pack, unpack

LEAST, X = 5e-324, 0.75 * 2.0**-1024


def proved_or_refused(make, A, k, **keywords):
    """Whether the input was taken. If so, its bound holds for the exact matrix A."""
    try:
        result = certpca.solve(make(), k, **keywords)
    except InputError:
        return False
    assert result.value <= precise.top_eigenvalues(A, 1) <= result.upper_bound
    return True


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_subnormal_data_gets_no_false_bound(form):
    data = np.array([[0, X], [1, X + LEAST], [0, X]])
    assert proved_or_refused(lambda: Instance.from_data(form(data), True), precise.covariance(data, True), 2)
    data = np.array([[1, 0], [1, LEAST]])
    assert not proved_or_refused(lambda: Instance.from_data(form(data)), precise.covariance(data, False), 1)
    data = np.array([[1, 0], [2, LEAST]])
    A = precise.covariance(data, False)[1:, 1:]
    assert proved_or_refused(lambda: Instance.from_data(form(data)), A, 1, exclude=[0])


def test_a_subnormal_entry_of_a_matrix_gets_no_false_bound():
    M = np.array([[0, LEAST, 1e-13], [0, 0, 1e-13], [-1e-13, -1e-13, 1]])
    A = (precise.precise(M) + precise.precise(M.T))[:2, :2] / 2
    assert proved_or_refused(lambda: Instance.from_matrix(M), A, 2, exclude=[2])


def tall_cases():
    rng = np.random.default_rng(0)
    yield (np.arange(10_000)[:, None] % [23, 50] == 0) * 1.0, 1, 1
    base = rng.standard_normal((20_000, 4)) * (rng.random((20_000, 4)) < 0.3)
    yield base[:, [0, 0, 1, 1, 1, 2, 2, 3, 3, 3]] + 0.1, 4, 2
    yield base @ rng.standard_normal((4, 12)), 5, 3


@pytest.mark.parametrize("time_limit", [0, None])
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize(("data", "k", "r"), list(tall_cases()), ids=["counts", "twins", "low rank"])
def test_a_certificate_holds_in_any_order_of_summation(data, k, r, standardize, time_limit):
    """The samples in another order, dense or sparse, have the same exact matrix but other roundings."""
    result = certpca.solve(
        Instance.from_data(data, standardize), k, r, time_limit=time_limit, certificate=True
    )
    claim, steps = unpack(result.certificate)
    by_size = np.argsort(data[:, 0], kind="stable")
    for order in by_size, by_size[::-1], np.random.default_rng(1).permutation(len(data)):
        for form in np.asarray, sparse.csr_array:
            other = Instance.from_data(form(data[order]), standardize)
            claim["input"]["sha256"] = other.matrix.digest(2)
            verdict = certpca.verify(other, pack(claim, steps))
            assert (verdict.reason, verdict.value, verdict.upper_bound) == (
                None,
                result.value,
                result.upper_bound,
            )


@pytest.mark.parametrize("shape", [(9, 6), (130, 20_000), (300_000, 5)])
def test_dense_and_sparse_data_are_one_input(shape):
    rng = np.random.default_rng(0)
    data = rng.standard_normal(shape) * (rng.random(shape) < np.linspace(0, 1, shape[0])[:, None])
    dense, stored = Instance.from_data(data), Instance.from_data(sparse.coo_array(data))
    for solved, checked in (dense, stored), (stored, dense):
        assert certpca.verify(checked, certpca.solve(solved, 2, time_limit=0, certificate=True).certificate)
    data[0, 0] = LEAST
    assert Instance.from_data(data).matrix.digest(2) != dense.matrix.digest(2)


def test_a_threshold_that_ties_with_every_pair_holds_on_another_machine():
    data, n = np.tile((np.arange(4000) % 7 == 0)[:, None] * 1.0, 2000), 2000
    dense, stored = (Instance.from_data(form(data), True) for form in (np.asarray, sparse.csr_array))
    for solved, checked in (dense, stored), (stored, dense):
        none, tau = np.zeros((n, 0)), np.full(n, solved.block(np.array([0]), np.array([1]))[0, 0])
        step = Implicit(0.0, 1.0, none, none, 0.0, np.zeros(n), tau, np.ones(n))
        ours, theirs = Judge.of(Problem(solved, 2), SOLVING), Judge.of(Problem(checked, 2), CHECKING)
        assert step.evaluate(theirs, theirs.root).bound <= step.evaluate(ours, ours.root).bound
