"""From a file to the answer, for the awkward inputs that people have."""

import tracemalloc

import numpy as np
import pytest

from certpca import InputError, solve
from certpca.io import load
from tests.oracles import brute_force

X = np.random.default_rng(0).normal(size=(30, 8)) @ np.random.default_rng(1).normal(size=(8, 8))
INDEFINITE = np.array([[1, 0.9, -0.9, 0.1], [0.9, 1, 0.9, 0.2], [-0.9, 0.9, 1, 0.3], [0.1, 0.2, 0.3, 1]])


@pytest.fixture
def loaded(tmp_path):
    def loaded(array, **keywords):
        np.save(tmp_path / "a.npy", array)
        return load(tmp_path / "a.npy", **keywords)

    return loaded


def assert_solved(instance, A, k, r):
    result = solve(instance, k, r)
    assert result.status == "optimal"
    assert result.value == pytest.approx(brute_force(A, k, r), rel=1e-4)
    return result


@pytest.mark.parametrize("dtype", ["u1", "u2", "i8", "f4"])
def test_narrow_types_are_computed_in_float64(dtype, loaded):
    data = (
        np.random.default_rng(0)
        .integers({"u1": 256, "i8": 2**40}.get(dtype, 2**16), size=(30, 6))
        .astype(dtype)
    )
    A = np.cov(data.T.astype(float))
    assert loaded(data).dense() == pytest.approx(A, rel=1e-12)
    assert_solved(loaded(data), A, 3, 2)


def test_an_indefinite_matrix_is_solved_as_given(loaded):
    assert np.linalg.eigvalsh(INDEFINITE)[0] < 0
    assert np.array_equal(loaded(INDEFINITE).dense(), INDEFINITE)
    assert_solved(loaded(INDEFINITE), INDEFINITE, 3, 2)


def test_a_constant_column_is_named_and_shifts_nothing(write):
    rows = "\n".join(",".join(map(repr, [0.1, *row])) for row in X.tolist())
    instance = load(write("flat," + ",".join("abcdefgh") + "\n" + rows), standardize=True)
    result = assert_solved(instance, np.pad(np.corrcoef(X.T), (1, 0)), 3, 1)
    assert result.input.notes == ("Constant, so contributing nothing: flat.",)
    assert result.features == ["abcdefgh"[i - 1] for i in result.support]


@pytest.mark.parametrize(("scale", "shift"), [(1e-12, 0), (1e12, 0), (1, 1e9)])
def test_scale_and_mean_do_not_matter(scale, shift, loaded):
    plain, moved = solve(loaded(X), 3, 2), solve(loaded(X * scale + shift), 3, 2)
    assert moved.support.tolist() == plain.support.tolist()
    assert moved.gap == pytest.approx(plain.gap, abs=1e-4)
    assert moved.value == pytest.approx(plain.value * scale**2, rel=1e-6, abs=0)


@pytest.mark.parametrize(
    ("data", "k", "r"),
    [(X[:, [0, 0, 1, 1, 2, 2]], 3, 2), (X, 8, 2), (X, 3, 3), (X, 1, 1), (X[:2], 3, 2)],
    ids=["duplicates", "k = d", "r = k", "k = 1", "two samples"],
)
def test_edges_are_solved(data, k, r, loaded):
    assert_solved(loaded(data), np.cov(data.T), k, r)


def test_an_all_zero_matrix(write):
    assert assert_solved(load(write("0,0,0\n" * 3)), np.zeros((3, 3)), 2, 1).gap == 0


@pytest.mark.parametrize(("k", "r", "allowed"), [(2, 3, "1 to k = 2"), (9, 1, "1 to 8"), (0, 1, "1 to 8")])
def test_sizes_out_of_range(k, r, allowed, loaded):
    with pytest.raises(InputError, match=allowed):
        solve(loaded(X), k, r)


def test_wide_data_is_solved_without_its_covariance(loaded):
    data = np.random.default_rng(0).normal(size=(23, 54_613))
    planted = [5, 700, 9000, 31_000, 54_612]
    data[:, planted] += 8 * data[:, :1]
    tracemalloc.start()
    try:
        result = solve(loaded(data), 5, time_limit=20)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (result.support.tolist(), result.status) == (planted, "optimal")
    assert peak < 2**30


@pytest.mark.parametrize("name", ["pitprops_txt", "pitdata.csv", "pitprops.mat"])
def test_pitprops_as_published(name, data):
    assert solve(load(data / "as-found" / name), 5).value == pytest.approx(3.406155, abs=1e-6)


def test_matlab_files_as_published(data):
    with pytest.raises(InputError, match=r"eisen1 .79 x 79., eisen2 .118 x 118.*--key"):
        load(data / "as-found/EisenData.mat")
    assert load(data / "as-found/EisenData.mat", key="eisen1").dense() == pytest.approx(
        load(data / "eisen1.npz").dense()
    )
    words = load(data / "as-found/PCMAC.mat")
    assert (words.source.key, words.source.shape) == ("X", (1943, 3289))
    assert words.diagonal == pytest.approx(load(data / "pcmac.npz").diagonal)


def test_arcene_does_not_overflow(data):
    variances = np.load(data / "arcene.npz")["X"].astype(float).var(axis=0, ddof=1)
    assert load(data / "arcene.npz").diagonal == pytest.approx(variances)
