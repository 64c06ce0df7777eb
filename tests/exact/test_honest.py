"""The exact checker accepts what a solve writes, and starts from the input's own numbers."""

import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import certpca
from certpca.core.steps import STEPS, Judge
from certpca.exact import keeping_input, verify_exactly
from tests.exact.making import KINDS, by_hand, draw, kept
from tests.oracles import brute_force

pytest.importorskip("flint")

STORED = Path(__file__).parents[1] / "fixtures" / "v1"


@pytest.mark.parametrize("scale", [1.001e-50, 1e-20, 1, 1e20, 0.999e50])
@pytest.mark.parametrize("kind", KINDS)
def test_an_honest_certificate_is_accepted(kind, scale):
    rng = np.random.default_rng([KINDS.index(kind), int(np.log10(scale)) + 60])
    if scale < 1e-40 and kind in ("dense", "wide", "sparse", "duplicates", "huge means"):
        scale *= 1e13 if kind == "huge means" else 10  # the limit is on the deviations too
    instance, A = draw(kind, rng, scale=scale)
    for forcing, gap in ({}, 1e-7), ({"include": [7], "exclude": [0, 4]}, 1e-4), ({}, 0.3):
        k = int(rng.integers(1, 7))
        r = int(rng.integers(1, min(k, 3) + 1))
        result = certpca.solve(instance, k, r, gap=gap, threads=1, certificate=True, **forcing)
        verdict = verify_exactly(instance, result.certificate, k, r)
        assert verdict.valid, verdict.reason
        assert verdict.upper_bound == result.upper_bound
        assert result.value <= verdict.value <= verdict.upper_bound
        assert verdict.value <= brute_force(A, k, r, **forcing) + 1e-12 * abs(A).max()
        assert verdict.value == pytest.approx(result.value, rel=0, abs=1e-10 * abs(A).max())


@pytest.mark.parametrize(
    ("array", "data", "standardize"),
    [
        (np.zeros((3, 3)), False, False),
        (np.ones((3, 3)), True, True),
        (-np.ones((3, 3)), False, False),
        ([[1, 0], [1, 5e-324], [2, 0]], True, False),
        ([[1, 0], [2, 1e-170], [4, 0]], True, True),
        ([[0, 0.75 * 2.0**-1024], [1, 0.75 * 2.0**-1024 + 5e-324], [0, 0.75 * 2.0**-1024]], True, True),
        ([[0, 5e-324, 1e-13], [0, 0, 1e-13], [-1e-13, -1e-13, 1]], False, False),
    ],
)
def test_zeros_and_subnormal_numbers(array, data, standardize):
    instance = kept(array, data, standardize)
    result = certpca.solve(instance, 2, exclude=range(2, instance.d), threads=1, certificate=True)
    assert verify_exactly(instance, result.certificate).reason is None


@pytest.mark.parametrize("store", [np.array, sparse.csr_array])
@pytest.mark.parametrize(("step", "variance"), [(2.0**-50, 0), (2.0**-50 + 2.0**-52, 1)])
def test_a_column_is_constant_up_to_the_stated_share(store, step, variance):
    instance = kept(store([[1.0], [1 + step], [1.0]]), data=True, standardize=True)
    assert verify_exactly(instance, by_hand(instance, 1, 1, [], 2)).value == pytest.approx(variance)
    assert verify_exactly(instance, by_hand(instance, 1, 1, [], 0.5)).valid == (variance == 0)


def test_a_huge_mean_costs_no_digit():
    column = [2**53 - 5, 2**53, 2**53 - 1]
    variance = sum((x - Fraction(sum(column), 3)) ** 2 for x in column) / 2
    instance = kept(np.array(column)[:, None], data=True)
    value = verify_exactly(instance, by_hand(instance, 1, 1, [], 100)).value
    assert variance * (1 - Fraction(1, 2**52)) <= value <= variance


def test_the_stored_certificate_of_version_1():
    with keeping_input():
        instance = certpca.load(STORED / "certified.npz")
    calls = []
    verdict = verify_exactly(instance, STORED / "certified.cert", progress=lambda *call: calls.append(call))
    assert verdict.value <= brute_force(instance.dense(), 6, 2) + 1e-12 <= verdict.upper_bound
    assert calls == [(done, len(calls) - 1) for done in range(len(calls))]
    assert "k = 6, not 5" in verify_exactly(instance, STORED / "certified.cert", k=5).reason


def test_an_audited_span_is_valued_exactly():
    instance, V = kept(np.diag([3.0, 2, 1])), np.array([[6, 6.00003], [7, 7.00002], [2, 2.00002]])
    normal = np.cross(*np.vectorize(Fraction)(V).T)
    truth = 6 - (normal**2 @ [3, 2, 1]) / (normal @ normal)
    audited = {"support": [0, 1, 2], "loadings": (V / 8).tolist(), "value": 0}
    verdict = verify_exactly(instance, by_hand(instance, 3, 2, [], 9, audited=audited))
    assert truth - Fraction(1, 10**15) <= verdict.audited_value <= truth
    assert 9 - truth <= verdict.max_loss <= 9 - truth + Fraction(1, 10**14)
    too_high = by_hand(instance, 3, 2, [], 9, audited=audited | {"value": float(truth) + 1e-14})
    assert "its loadings prove only" in verify_exactly(instance, too_high).reason


def test_an_audit_is_accepted():
    rng = np.random.default_rng(0)
    instance, _ = draw("dense", rng)
    loadings = rng.standard_normal((9, 2)) * (np.arange(9) < 4)[:, None]
    certificate = certpca.audit(instance, loadings, threads=1, certificate=True).certificate
    ours, theirs = verify_exactly(instance, certificate), certpca.verify(instance, certificate)
    assert ours.audited_support == (0, 1, 2, 3)
    assert theirs.max_loss - 1e-9 <= ours.max_loss <= theirs.max_loss


def test_it_calls_nothing_numerical_in_the_core(monkeypatch):
    instance, _ = draw("duplicates", np.random.default_rng(0))
    certificate = certpca.solve(instance, 4, 2, threads=1, certificate=True).certificate
    for owner in instance, instance.matrix, Judge, *STEPS.values():
        for name in "block", "columns", "factor", "diagonal", "magnitude", "of", "link", "evaluate", "losses":
            monkeypatch.setattr(owner, name, None, raising=False)
    assert verify_exactly(instance, certificate).valid


def test_it_knows_every_kind_of_step():
    from certpca.exact.steps import STEPS as KNOWN

    assert KNOWN.keys() == STEPS.keys()


def test_the_input_is_copied_and_only_on_request():
    A = np.diag([1.0, 2.0])
    instance, plain = kept(A), certpca.Instance.from_matrix(A)
    A[1, 1] = 0
    certificate = by_hand(instance, 1, 1, [], 1.5)
    assert "prove only 2.0" in verify_exactly(instance, certificate).reason
    assert plain.given is None
    with pytest.raises(certpca.InputError, match="keeping_input"):
        verify_exactly(plain, certificate)


def test_a_missing_library_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "flint", None)
    with pytest.raises(certpca.InputError, match=r'pip install "\.\[exact\]"'):
        verify_exactly(kept(np.eye(2)), b"")
