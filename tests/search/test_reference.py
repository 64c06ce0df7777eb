"""The benchmark matrices, against the best solutions known."""

import numpy as np
import pytest

import certpca
from benchmarks.cases import rows

ROWS = [
    ("eisen1", 30, 3), ("eisen2", 25, 2), ("colon", 80, 2), ("lymphoma", 120, 1), ("communities", 10, 2),
    ("arrhythmia", 5, 2), ("reddit", 30, 1), ("pcmac", 10, 2), ("prostate", 10, 2), ("arcene", 10, 2),
]  # fmt: skip
BEST = {(row["instance"], row["k"], row["r"]): row["best_value"] for row in rows("reference")}


@pytest.mark.parametrize(("name", "k", "r"), ROWS)
def test_a_row_is_proved(data, tmp_path, name, k, r):
    instance, best = certpca.load(data / f"{name}.npz"), BEST[name, k, r]
    result = certpca.solve(instance, k, r, time_limit=None, certificate=tmp_path / "proof")
    assert result.status == "optimal"
    assert best * (1 - 1e-4) <= result.value
    assert best * (1 - 1e-9) <= result.upper_bound  # the reference has ten digits
    assert certpca.verify(instance, tmp_path / "proof").upper_bound == result.upper_bound


@pytest.mark.parametrize("seconds", [0, 0.05, 0.5])
@pytest.mark.parametrize(("name", "k", "r"), [("lymphoma", 120, 2), ("prostate", 30, 3)])
def test_a_time_limited_certificate_verifies(data, name, k, r, seconds):
    instance = certpca.load(data / f"{name}.npz")
    result = certpca.solve(instance, k, r, time_limit=seconds, certificate=True)
    assert result.upper_bound >= BEST[name, k, r] * (1 - 1e-9)
    assert certpca.verify(instance, result.certificate).valid


def test_a_planted_wigner_spike_is_proved():
    noise = np.random.default_rng(0).standard_normal((1000, 1000))
    A = (noise + noise.T) / np.sqrt(2)
    A[:10, :10] += 10
    result = certpca.solve(certpca.Instance.from_matrix(A), 10)
    assert (result.status, result.support.tolist()) == ("optimal", list(range(10)))
