"""Both checkers refuse a forged certificate, and one for another problem."""

import io
from dataclasses import replace

import numpy as np
import pytest

import certpca
from certpca.certificate.packing import packed
from certpca.core.nested import SEPARATE_STEPS, Deflate, Share
from certpca.core.separate.assign import Assign
from certpca.core.separate.priced import PRICED_STEPS, Exhaustion
from certpca.core.steps import Branch, Spectral
from certpca.core.stored import read_records, read_steps
from certpca.exact import keeping_input, verify_exactly
from certpca.separate.settings import SETTINGS, WIDE
from tests.certificate.forging import archive, members
from tests.families import draw
from tests.oracles import support_values

CHECKERS = pytest.mark.parametrize("check", [certpca.verify, verify_exactly])
NONE = np.empty(0, np.intp)


@pytest.fixture(scope="module")
def solved():
    with keeping_input():
        instance, _ = draw("standardized", 7, np.random.default_rng(3))
    result = certpca.solve(instance, nonzeros=3, r=2, gap=1e-3, time_limit=None, certificate=True)
    steps = list(read_steps(result.certificate, 2, SEPARATE_STEPS))
    assert {Assign, Deflate} <= {type(step) for _, step in steps}
    return instance, result, members(result.certificate)[0], steps


def forged(claim, steps):
    return archive(claim, b"".join(packed(number, step) for number, step in steps))


def each(steps, kind, change):
    return [(number, change(step) if isinstance(step, kind) else step) for number, step in steps]


@CHECKERS
def test_the_problem_must_be_the_one_that_is_asked_for(solved, check):
    instance, result, claim, steps = solved
    certificate = forged(claim, steps)
    assert check(instance, certificate, r=2, nonzeros=3).to_dict()["nonzeros"] == [3, 3]
    assert "nonzeros = [3, 3], not [3, 2]" in check(instance, certificate, nonzeros=[3, 2]).reason
    assert "another problem" in check(instance, certificate, k=result.k).reason
    shared = certpca.solve(instance, 3, 2, certificate=True).certificate
    assert "another problem" in check(instance, shared, nonzeros=[3, 3]).reason
    assert "nonzeros" not in check(instance, shared).to_dict()


@CHECKERS
def test_a_forged_claim_is_rejected(solved, check):
    instance, result, claim, steps = solved
    V = result.loadings
    leaking = np.where(V == 0, 1e-300, V)
    for change, reason in [
        ({"upper_bound": result.value}, "steps prove only"),
        ({"value": result.upper_bound}, "loadings prove only"),
        ({"nonzeros": [4, 4]}, ""),
        ({"nonzeros": [2, 2]}, "counts"),
        ({"nonzeros": [3, 3, 3]}, "k and r"),
        ({"nonzeros": None}, "whole numbers"),
        ({"loadings": leaking.tolist()}, "counts"),
        ({"loadings": (V * (1 + 1e-9)).tolist()}, "orthonormal to 1e-09"),
    ]:
        verdict = check(instance, forged(claim | change, steps))
        assert not verdict.valid, change
        assert reason in verdict.reason
    as_shared = {key: item for key, item in claim.items() if key != "nonzeros"}
    assert "unknown kind" in check(instance, forged(as_shared, steps)).reason


@CHECKERS
def test_forged_steps_are_rejected(solved, check):
    instance, _, claim, steps = solved
    spectral = Spectral(100.0, 1.0, np.zeros((7, 0)))
    for changed in [
        [(0, spectral), *steps],
        [(0, Assign(2, 0, NONE)), *steps],
        [(0, Assign(0, 7, NONE)), *steps],
        [(0, Assign(0, 0, NONE)), (1, Assign(1, 0, np.array([1]))), *steps],
        each(steps, Assign, lambda step: replace(step, twins=np.setdiff1d(np.arange(7), step.feature))),
        each(steps, Deflate, lambda step: replace(step, prices=-step.prices)),
        each(steps, Deflate, lambda step: replace(step, prices=step.prices / 2)),
        each(steps, Deflate, lambda step: replace(step, prices=step.prices * 2)),
        each(steps, Deflate, lambda step: replace(step, L=step.L / 2)),
        each(steps, Deflate, lambda step: replace(step, L=step.L.astype(float) * np.nan)),
        each(steps, Deflate, lambda step: replace(step, rows=0 * step.rows)),
        each(steps, Deflate, lambda step: replace(step, lengths=step.lengths[1:])),
        each(steps, Deflate, lambda step: replace(step, proofs=b"", lengths=0 * step.lengths)),
        each(steps, Deflate, lambda step: Share(proofs=b"", lengths=np.array([0]))),
    ]:
        assert not check(instance, forged(claim, changed)).valid


@CHECKERS
def test_priced_features_have_no_twins_and_no_nested_steps(solved, check):
    instance, _, claim, steps = solved
    step = next(step for _, step in steps if isinstance(step, Deflate) and step.prices.any())
    assert list(read_records(io.BytesIO(step.proofs), 2, PRICED_STEPS))
    for inner, reason in (Branch(0, np.array([1])), "no twins"), (step, "unknown kind"):
        record = packed(0, inner)
        holding = replace(step, proofs=record, lengths=np.array([len(record)]))
        assert reason in check(instance, forged(claim, [(0, holding), *steps])).reason


@CHECKERS
def test_the_shared_problem_bounds_counts_that_fill_the_matrix(check):
    with keeping_input():
        instance, A = draw("data", 5, np.random.default_rng(0))
    shared = certpca.solve(instance, 5, 2, certificate=True)
    records, own = members(shared.certificate)[1], certpca.solve(instance, nonzeros=[5, 5], certificate=True)
    claim, steps = members(own.certificate)[0], [(0, Share(proofs=records, lengths=np.array([len(records)])))]
    assert check(instance, forged(claim | {"upper_bound": shared.upper_bound + 1e-8 * np.trace(A)}, steps))
    assert not check(instance, forged(claim | {"upper_bound": shared.upper_bound}, steps))


@CHECKERS
def test_an_exhaustion_proves_the_best_support_and_no_less(solved, check):
    instance, _, claim, _ = solved
    A, rng = np.corrcoef(instance.given.T), np.random.default_rng(0)
    L, prices = rng.normal(size=(7, 2)) / 4, rng.random(7) / 8
    supports, values = support_values(A - L @ L.T, 3, 1)
    best = (values + prices[supports].sum(axis=1)).max()
    bound = (np.square(L).sum(axis=1) - prices).clip(0).sum() + 2 * best
    for level, claimed, valid in (
        (best + 1e-11, 1e-7, True),
        (best - 1e-11, 1e-7, False),
        (best + 1e-11, 1e-9, False),
    ):
        record = packed(0, Exhaustion(level))
        step = Deflate(
            unit=1.0, rows=np.arange(7), L=L, prices=prices, proofs=record, lengths=np.array([len(record)])
        )
        assert check(instance, forged(claim | {"upper_bound": bound + claimed}, [(0, step)])).valid == valid


@pytest.mark.parametrize("settings", [SETTINGS, WIDE], ids=["with prices", "without"])
def test_both_checkers_accept_a_proof_that_screens_and_branches(settings, monkeypatch):
    monkeypatch.setattr("certpca.separate.tree._settings_for", lambda problem: settings)
    with keeping_input():
        instance, _ = draw("data", 60, np.random.default_rng(1))
    result = certpca.solve(instance, nonzeros=[4, 3], gap=2e-3, time_limit=None, certificate=True)
    steps = [
        step for _, step in read_steps(result.certificate, 2, SEPARATE_STEPS) if isinstance(step, Deflate)
    ]
    assert any(step.prices.any() for step in steps) == (settings is SETTINGS)
    assert any(step.L.size for step in steps)
    for check in certpca.verify, verify_exactly:
        assert check(instance, result.certificate).upper_bound == result.upper_bound
