import json

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

from certpca.cli import main
from certpca.instance import generators


def run(*words):
    return CliRunner().invoke(main, list(map(str, words)))


def test_wigner_noise_is_goe():
    instance = generators.wigner(1000, 10, 500)
    W = instance.dense() - 500 * instance.truth @ instance.truth.T
    assert stats.kstest(W[np.triu_indices(1000, 1)], "norm").pvalue > 1e-3
    assert stats.kstest(W.diagonal() / np.sqrt(2), "norm").pvalue > 1e-3
    # Dependent entries would move the edges of the semicircle.
    np.testing.assert_allclose(np.linalg.eigvalsh(W)[[0, -1]] / np.sqrt(1000), [-2, 2], atol=0.04)


def test_entries_do_not_depend_on_how_they_are_read():
    A = generators.wigner(300, seed=4).dense()
    lazy, rows, cols = generators.wigner(300, seed=4), np.array([7, 299, 0]), np.array([150, 7])
    np.testing.assert_array_equal(A, A.T)
    np.testing.assert_array_equal(lazy.diagonal, A.diagonal())
    np.testing.assert_array_equal(lazy.columns(cols), A[:, cols])
    np.testing.assert_array_equal(lazy.block(rows, cols), A[np.ix_(rows, cols)])
    assert np.all(np.abs(A) <= np.sqrt(np.outer(lazy.magnitude, lazy.magnitude)))
    assert not np.array_equal(A, generators.wigner(300, seed=5).dense())


@pytest.mark.parametrize(
    ("spike", "sizes"),
    [
        ("flat", np.full(5, 5**-0.5)),
        ("one-peak", [0.5, *[0.75**0.5 / 2] * 4]),
        ("power-law", 60 / np.arange(1, 6) / np.sqrt(5269)),
    ],
)
def test_spike_shapes(spike, sizes):
    u = generators.wigner(40, 5, spike=spike).truth[:, 0]
    np.testing.assert_allclose(np.sort(np.abs(u[u != 0]))[::-1], sizes)


def test_three_peaks_are_the_beta_densities():
    x = (np.arange(5000) + 0.5) / 5000
    u = (
        0.7 * stats.beta.pdf(x, 1500, 3000)
        + 0.5 * stats.beta.pdf(x, 1200, 900)
        + 0.5 * stats.beta.pdf(x, 600, 160)
    )
    assert np.linalg.norm(generators.three_peak().truth[:, 0] - u / np.linalg.norm(u)) < 1e-3


@pytest.mark.parametrize("size", [4, 5])
def test_block_spiked_has_its_covariance(size):
    instance = generators.block_spiked(12, size, 200_000)
    U = instance.truth
    np.testing.assert_allclose(U.T @ U, np.eye(2), atol=1e-12)
    population = U * [55, 52] @ U.T + np.diag(np.repeat([0, 50, 1], [size, size, 12 - 2 * size]))
    root = np.sqrt(population.diagonal())
    assert np.abs((instance.dense() - population) / np.outer(root, root)).max() < 0.015


@pytest.mark.parametrize(
    ("words", "solving"),
    [
        ("wigner --d 200 --s 6 --beta 90", "--k 6 --primal tpm --primal-option s=4"),
        ("wigner --d 200 --s 6 --beta 200 --spike power-law --decay 0.5", "--k 6"),
        ("block-spiked --d 30 --block-size 4 --samples 20000", "--k 4 --r 2 --primal block-spiked"),
    ],
)
def test_solve_recovers_what_generate_planted(tmp_path, words, solving):
    name, *flags = words.split()
    assert run("generate", name, tmp_path / "x.npz", *flags).exit_code == 0
    solved = run("solve", tmp_path / "x.npz", *solving.split(), "--bound", "none", "--json")
    recovery = json.loads(solved.stdout)["recovery"]
    assert recovery["exact_recovery"]
    assert recovery["f_score"] == 1
    assert recovery["distance"] < 0.1


def test_the_file_holds_the_seeded_instance(tmp_path):
    assert run("generate", "three-peak", tmp_path / "x.npz", "--d", 150, "--seed", 3).exit_code == 0
    with np.load(tmp_path / "x.npz") as file:
        np.testing.assert_array_equal(file["A"], generators.three_peak(150, seed=3).dense())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("wigner x.npz --d 5 --s 6", "s must be a whole number from 1 to 5"),
        ("wigner x.npz --beta nan", "beta must be a number"),
        ("wigner x.npz --d 100000", "may have 30,000 rows"),
        ("wigner x.npz --spike tall", "Use one of: flat, one-peak, power-law"),
        ("wigner x.npz --decay 2", "only to the power-law spike"),
        ("wigner x.npz --seed -1", "seed must be"),
        ("wigner x.csv", "must be an .npz file"),
        ("wigner missing/x.npz", "Cannot write"),
        ("three-peak x.npz --block-size 3", "does not take --block-size"),
        ("block-spiked x.npz --d 10 --block-size 6", "block size must be"),
        ("block-spiked x.npz --samples 10000000000", "samples must be"),
    ],
)
def test_bad_parameters_write_nothing(tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    result = run("generate", *words.split())
    assert result.exit_code == 2
    assert message in result.stderr
    assert not list(tmp_path.iterdir())
