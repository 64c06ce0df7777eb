import errno
import signal
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from scipy import sparse
from threadpoolctl import threadpool_info, threadpool_limits

import certpca
import certpca.search  # with the BLAS that it loads
from certpca import InputError, Instance
from certpca.budget import Budget
from certpca.instance.spectrum import leading_eigenpairs
from tests.families import draw
from tests.oracles import brute_force


@pytest.fixture
def case():
    return draw("data", 14, np.random.default_rng(0))


def test_a_result_describes_its_solution(case):
    instance, A = case
    result = certpca.solve(instance, 5, 2)
    V, block = result.loadings, A[np.ix_(result.support, result.support)]
    assert pytest.approx(np.eye(2)) == V.T @ V
    assert pytest.approx(np.diag(result.explained_variance)) == V.T @ block @ V
    assert (V[np.abs(V).argmax(axis=0), [0, 1]] > 0).all()
    assert result.explained_variance_ratio.sum() == pytest.approx(result.value / np.trace(A))
    assert result.dense_pca_ratio == pytest.approx(result.value / np.linalg.eigvalsh(A)[-2:].sum())
    assert result.features == [f"x{i}" for i in result.support]
    assert result.history[-1].upper_bound == result.upper_bound


def test_the_share_of_ordinary_pca_is_on_the_allowed_features():
    result = certpca.solve(Instance.from_matrix(np.diag([1000.0, 2, 1])), 2, exclude=[0])
    assert result.dense_pca_ratio == pytest.approx(1)


@pytest.mark.parametrize("A", [[[1, 5], [5, 1]], [[1, 5, 0], [5, 1, 0], [0, 0, 5.5]], [[1, 0], [0, -0.5]]])
def test_an_indefinite_matrix_has_no_share_of_a_total(A):
    assert certpca.solve(Instance.from_matrix(A), 2).explained_variance_ratio is None


def test_blas_gets_its_threads_back_whichever_solve_ends_first(case):
    def solve(mine, wait_for):
        certpca.solve(case[0], 5, progress=lambda _: (mine.set(), wait_for.wait()))

    first_in, second_in, first_out = (threading.Event() for _ in range(3))
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(2) as pool:
        before = threadpool_info()
        first = pool.submit(solve, first_in, second_in)
        first_in.wait()
        second = pool.submit(solve, second_in, first_out)
        first.result()
        first_out.set()
        second.result()
        assert threadpool_info() == before


def test_a_named_method_keeps_its_solution_under_a_tight_bound(case):
    instance, A = case
    alone = certpca.solve(instance, 5, primal="diagonal-thresholding", bound="none")
    bounded = certpca.solve(instance, 5, primal="diagonal-thresholding", certificate=True)
    assert (alone.upper_bound, alone.gap, alone.proof, alone.status) == (None, None, "none", "finished")
    assert bounded.value == alone.value
    assert bounded.upper_bound == pytest.approx(brute_force(A, 5, 1), rel=1e-4)
    assert certpca.verify(instance, bounded.certificate).gap == bounded.gap


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"k": 0}, "use 1 to 14"),
        ({"k": 14, "exclude": [0]}, "use 1 to 13"),
        ({"k": 2.0}, "whole number"),
        ({"r": 4}, "use 1 to k = 3"),
        ({"include": [1], "exclude": ["x1"]}, "both included and excluded"),
        ({"include": range(4)}, "more than k"),
        ({"include": "y"}, "no feature named 'y'"),
        ({"exclude": [14]}, "use 0 to 13"),
        ({"gap": 0}, "at least 1e-09"),
        ({"time_limit": float("nan")}, "time limit"),
        ({"threads": 0}, "threads"),
        ({"seed": -1}, "seed"),
        ({"bound": "serach"}, "search, none, diagonal"),
        ({"solver": "scip"}, "Name a relaxation"),
        ({"bound": "none", "certificate": True}, "nothing to certify"),
        ({"bound": "socip", "certificate": True}, "no certificate"),
    ],
)
def test_bad_arguments_get_a_message(case, keywords, message):
    with pytest.raises(InputError, match=message):
        certpca.solve(case[0], **{"k": 3} | keywords)


@pytest.mark.parametrize(
    ("make", "array", "message"),
    [
        (Instance.from_matrix, [[1, 2], [3, 4]], "row 0, column 1"),
        (Instance.from_matrix, np.ones((2, 3)), "square"),
        (Instance.from_matrix, np.eye(2) * 1j, "real numbers"),
        (Instance.from_matrix, np.eye(2) * 1e200, "Rescale"),
        (Instance.from_data, [[1, 2], [3, np.nan]], "Row 1, column 1"),
        (Instance.from_data, sparse.csr_array([[1, 0], [np.inf, 0]]), "Row 1, column 0"),
        (Instance.from_data, np.array([[2**60], [2**60 + 100]]), "Subtract an offset"),
        (Instance.from_data, sparse.csr_array([[2**60], [2**60 + 100]]), "Subtract an offset"),
        (partial(Instance.from_matrix, standardize=True), np.diag([1, 1e-323]), "too small to divide"),
        (Instance.from_data, [[1, 2]], "2 samples"),
        (Instance.from_data, [1, 2], "2-D"),
    ],
)
def test_bad_arrays_get_a_message(make, array, message):
    with pytest.raises(InputError, match=message):
        make(array)


def test_wide_data_is_solved_without_its_covariance():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((23, 54_613))
    X[:, 100:110] += 5 * rng.standard_normal((23, 1))
    result = certpca.solve(Instance.from_data(X), 10)
    assert (result.status, result.support.tolist()) == ("optimal", list(range(100, 110)))


@pytest.mark.parametrize("kind", ["low rank", "data", "sparse"])
def test_leading_eigenvalues_match_a_full_decomposition(kind):
    instance, A = draw(kind, 300, np.random.default_rng(0))
    assert leading_eigenpairs(instance, np.arange(300), 3, Budget())[0] == pytest.approx(
        np.linalg.eigvalsh(A)[:-4:-1], rel=1e-5
    )


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_request_to_stop_returns_the_result_so_far(case, name):
    (instance, A), number = case, getattr(signal, name)
    default = signal.default_int_handler if name == "SIGINT" else signal.SIG_DFL
    previous = signal.signal(number, default)
    try:
        result = certpca.solve(
            instance, 5, 2, certificate=True, progress=lambda _: signal.raise_signal(number)
        )
        assert signal.getsignal(number) is default
    finally:
        signal.signal(number, previous)
    assert result.status == "interrupted"
    assert result.value <= brute_force(A, 5, 2) <= result.upper_bound
    assert certpca.verify(instance, result.certificate).valid


@pytest.mark.parametrize(
    "job",
    [
        lambda instance, folder: certpca.solve(instance, 5, certificate=folder / "k5.cert"),
        lambda instance, folder: certpca.audit(instance, [0, 1, 2, 3, 4], certificate=folder / "k5.cert"),
        lambda instance, folder: certpca.path(instance, [5], certificate=folder),
    ],
)
def test_a_full_disk_costs_neither_the_result_nor_an_earlier_certificate(case, tmp_path, monkeypatch, job):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    expected = job(case[0], tmp_path)
    earlier = (tmp_path / "k5.cert").read_bytes()
    monkeypatch.setattr(zipfile._ZipWriteFile, "write", full)
    with pytest.raises(certpca.Unsaved, match="No space left") as failure:
        job(case[0], tmp_path)
    assert type(failure.value.result) is type(expected)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [earlier]
