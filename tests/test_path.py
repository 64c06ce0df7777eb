import signal
from resource import RLIMIT_NOFILE, getrlimit, setrlimit

import numpy as np
import pytest

import certpca
from certpca import InputError
from tests.families import KINDS, draw
from tests.oracles import brute_force


@pytest.mark.parametrize("certified", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_each_k_is_proved(tmp_path, kind, certified):
    instance, A = draw(kind, 12, np.random.default_rng(2))
    folder = tmp_path / "proofs" if certified else None
    curve = certpca.path(instance, [9, *range(2, 12)], r=2, include=[1], exclude=[5], certificate=folder)
    assert [result.k for result in curve] == list(range(2, 12))
    for result in curve:
        assert result.value <= brute_force(A, result.k, 2, [1], [5]) <= result.upper_bound
        assert result.status == "optimal"
        assert not certified or certpca.verify(instance, folder / f"k{result.k}.cert").gap == result.gap


@pytest.mark.parametrize("certificate", [False, True])
def test_a_certificate_can_be_a_flag(certificate):
    instance = certpca.Instance.from_matrix(np.diag([3.0, 2, 1]))
    for result in certpca.path(instance, [1, 2], certificate=certificate):
        assert (
            certpca.verify(instance, result.certificate, result.k)
            if certificate
            else result.certificate is None
        )


def test_a_folder_never_mixes_inputs_or_problems(tmp_path):
    one, other = (certpca.Instance.from_matrix(np.diag([x, 2, 1, 1, 1])) for x in (3.0, 4.0))
    certpca.path(one, [2, 4], certificate=tmp_path)
    certpca.path(one, [3], certificate=tmp_path)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    for instance, r, message in (other, 1, "k4.cert.*another input"), (one, 2, "k4.cert.*r = 1, not 2"):
        with pytest.raises(InputError, match=message):
            certpca.path(instance, [2, 3], r, certificate=tmp_path)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before
    certpca.path(other, [2, 3, 4], certificate=tmp_path)
    assert all(certpca.verify(other, file) for file in before)


def test_many_sizes_need_few_open_files(tmp_path):
    instance, limits = certpca.Instance.from_matrix(np.diag(np.arange(150.0))), getrlimit(RLIMIT_NOFILE)
    setrlimit(RLIMIT_NOFILE, (100, limits[1]))
    try:
        certpca.path(instance, range(1, 151), certificate=tmp_path)
    finally:
        setrlimit(RLIMIT_NOFILE, limits)
    assert len(list(tmp_path.iterdir())) == 150


def test_a_path_with_no_time_is_still_valid():
    instance, A = draw("indefinite", 12, np.random.default_rng(0))
    for result in certpca.path(instance, range(2, 8), time_limit=0):
        assert result.value <= brute_force(A, result.k, 1) <= result.upper_bound
        assert result.status == "time_limit"


def test_ctrl_c_leaves_the_finished_sizes_optimal():
    def interrupt(k, _):
        if k == 4:
            signal.raise_signal(signal.SIGINT)

    instance, _ = draw("indefinite", 12, np.random.default_rng(0))
    curve = certpca.path(instance, range(2, 6), time_limit=None, progress=interrupt)
    assert [result.status for result in curve] == ["optimal", "optimal", "interrupted", "interrupted"]


@pytest.mark.parametrize("ks", [[], 3, [0], [2.5], range(1, 10**12)])
def test_bad_sizes_are_refused(ks):
    with pytest.raises(InputError):
        certpca.path(certpca.Instance.from_matrix(np.eye(4)), ks)
