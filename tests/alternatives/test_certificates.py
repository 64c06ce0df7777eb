"""Both checkers accept honest lists, and neither accepts a false one."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import certpca
from certpca.certificate.packing import packed
from certpca.core.steps import Branch, Close
from certpca.exact import verify_exactly
from tests.exact.making import KINDS, draw, kept
from tests.oracles import support_values

STORED = Path(__file__).parents[1] / "fixtures" / "v2" / "alternatives.cert"
LISTS = ("always", "sometimes", "undecided")
# At k = r = 3 a support is worth its trace. Within 10% of 27, feature 0 is always in, and 1 to 4 sometimes.
VARIANCES = [12.0, 8, 7, 7, 6, 1, 1]


@pytest.fixture(params=["float", "exact"])
def check(request):
    if request.param == "exact":
        pytest.importorskip("flint")
    return verify_exactly if request.param == "exact" else certpca.verify


@pytest.fixture(scope="module")
def honest():
    instance = kept(np.diag(VARIANCES))
    return instance, certpca.alternatives(instance, 3, 3, within=0.1, certificate=True).certificate


def forged(certificate, claim=None, margin=None, **lists):
    """With other keys in the claim or its lists, or other steps in `margin.bin`: False for no such member."""
    with zipfile.ZipFile(io.BytesIO(certificate)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    stated = json.loads(members["claim.json"]) | (claim or {})
    members["claim.json"] = json.dumps(stated | {"alternatives": stated["alternatives"] | lists})
    if margin is not None:
        members["margin.bin"] = b"".join(packed(*step) for step in margin or ())
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name in members.keys() - ({"margin.bin"} if margin is False else set()):
            archive.writestr(name, members[name])
    return file.getvalue()


def test_the_stored_certificate_is_valid(check):
    M = np.diag(VARIANCES) + np.outer(np.arange(7, 0, -1), np.arange(7, 0, -1)) / 8
    verdict = check(kept(M), STORED)
    supports, values = support_values(M, 3, 2)
    counts = np.bincount((near := supports[values >= 0.95 * values.max()]).ravel(), minlength=7)
    assert (verdict.valid, verdict.within, verdict.undecided) == (True, 0.05, ())
    assert list(verdict.always) == np.flatnonzero(counts == len(near)).tolist()
    assert list(verdict.sometimes) == np.flatnonzero((counts > 0) & (counts < len(near))).tolist() != []


@pytest.mark.parametrize("seed", range(len(KINDS)))
def test_no_feature_can_be_moved_to_a_false_list(seed, check):
    instance, _ = draw(KINDS[seed], np.random.default_rng(seed), d=7)
    result = certpca.alternatives(
        instance, 3, 1 + seed % 2, within=(0, 0.03, 0.2)[seed % 3], certificate=True
    )
    true = {key: getattr(result, key).tolist() for key in LISTS}
    assert {key: check(instance, result.certificate).to_dict()[key] for key in LISTS} == true
    for feature in range(7):
        own = next((key for key in LISTS if feature in true[key]), "never")
        for side in {"always", "sometimes", "never"} - {own}:
            moved = {key: [i for i in true[key] if i != feature] + [feature] * (key == side) for key in LISTS}
            assert not check(instance, forged(result.certificate, **moved))


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"always": [0, 1], "sometimes": [2, 3, 4]}, "steps do not prove"),
        ({"sometimes": [1, 2, 3]}, "steps do not prove"),
        ({"always": [], "sometimes": [0, 1, 2, 3, 4]}, "without a witness"),
        ({"sometimes": [1, 2, 3, 4, 5]}, "without a witness"),
        ({"sometimes": [1, 2, 3, 4, 5], "witnesses": [0, 1, 2, 0, 3, 4, 0, 1, 5]}, "not proved to be within"),
        ({"witnesses": [0, 1, 2, 0, 3, 4, 0, 0, 1]}, "not an allowed support"),
        ({"witnesses": [0, 1, 2, 0, 3, 4, 0, 1, 7]}, "not an allowed support"),
        ({"witnesses": [0, 1, 2, 0, 3]}, "not of k features"),
        ({"sometimes": [1, 2, 3, 4, 5], "spare": [0, 1]}, "not an allowed support"),
        ({"undecided": [0]}, "listed twice"),
        ({"undecided": [7]}, "not an allowed one"),
        ({"within": 0.01}, "not proved to be within"),
        ({"within": 0.5}, "steps d"),
        ({"within": 1}, "a margin from 0"),
        ({"within": -0.1}, "a margin from 0"),
        ({"tolerance": 10}, "cannot check"),
        ({"claim": {"upper_bound": 40}}, "not proved to be within"),
        ({"margin": []}, "steps do not prove"),
        ({"margin": [(0, Close())]}, "steps d"),
        ({"margin": False}, "holds no margin.bin"),
    ],
)
def test_a_forged_claim_is_rejected(honest, check, changes, reason):
    instance, certificate = honest
    assert reason in check(instance, forged(certificate, **changes)).reason


def test_saying_less_is_valid(honest, check):
    less = {"always": [], "sometimes": [1, 2, 3], "undecided": [0, 4, 5, 6]}
    assert check(honest[0], forged(honest[1], margin=[], **less)).undecided == (0, 4, 5, 6)


def test_a_low_claim_of_value_does_not_widen_the_tolerance(honest, check):
    lists = {"sometimes": [1, 2, 3, 4, 5], "undecided": [6], "witnesses": [0, 1, 2, 0, 3, 4, 0, 1, 5]}
    assert "not proved" in check(honest[0], forged(honest[1], {"value": -1e200}, **lists)).reason


def test_a_spare_must_reach_the_margin_by_itself(check):
    instance = kept(np.diag([9.0, 1, 1, 1]) + 1)
    certificate = certpca.alternatives(instance, 2, 1, within=0.05, certificate=True).certificate
    lists = {"always": [0], "sometimes": [1, 2, 3], "witnesses": [0, 1, 0, 2]}
    assert check(instance, forged(certificate, spare=[0], **lists))
    assert "not proved" in check(instance, forged(certificate, spare=[1], **lists)).reason
    assert "without a witness" in check(instance, forged(certificate, spare=[], **lists)).reason


def test_a_twin_cannot_be_hidden_behind_its_duplicate(check):
    """Such a branch is valid for a bound. Here it would say that feature 1 is in no best support."""
    instance = kept(np.ones((2, 2)))
    certificate = certpca.alternatives(instance, 1, within=0, certificate=True).certificate
    steps = [(0, Branch(0, np.array([1])))]
    assert check(instance, forged(certificate, margin=steps)).sometimes == (0, 1)
    hidden = forged(certificate, margin=steps, always=[0], sometimes=[], witnesses=[])
    assert "stand in" in check(instance, hidden).reason


def test_a_witness_must_respect_the_included_and_excluded_features(check):
    instance = kept(np.eye(5))
    certificate = certpca.alternatives(instance, 2, include=[0], exclude=[4], certificate=True).certificate
    for witness in [1, 2], [0, 4]:
        witnesses = [0, 1, 0, 2, 0, 3, *witness]
        assert "not an allowed" in check(instance, forged(certificate, witnesses=witnesses)).reason
