import copy
import json
import zipfile
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

import certpca
from certpca import InputError, Instance
from certpca.certificate import reading_of
from certpca.core import proof as proof_module
from certpca.options import Reading
from tests.certificate.forging import pack, unpack
from tests.oracles import brute_force

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture(scope="module", params=["v1", "v2"])
def stored(request):
    """The instance and a certificate of each format, whose trees have several kinds of step."""
    certificate = (FIXTURES / request.param / "certified.cert").read_bytes()
    return certpca.load(FIXTURES / "v1" / "certified.npz"), certificate


def test_a_stored_certificate_opens_whole(stored):
    instance, certificate = stored
    claim, steps = unpack(certificate)
    verdict = certpca.verify(instance, certificate)
    assert verdict.valid
    assert (verdict.value, verdict.upper_bound) == (claim["value"], claim["upper_bound"])
    assert verdict.value <= brute_force(instance.dense(), verdict.k, verdict.r) <= verdict.upper_bound
    assert verdict.gap <= 1e-4
    assert {step.get("kind", step["step"]) for step, _ in steps} >= {
        "explicit",
        "implicit",
        "branch",
        "close",
    }
    assert any(step.get("twins") for step, _ in steps)
    assert certpca.verify(instance, pack(claim, steps)).valid
    assert reading_of(certificate) == asdict(Reading(input="matrix", key="A", transpose=False))


def test_a_stored_certificate_for_separate_supports_opens():
    verdict = certpca.verify(
        certpca.load(FIXTURES / "v1" / "certified.npz"), FIXTURES / "v2" / "separate.cert"
    )
    result = certpca.load_result(FIXTURES / "v2" / "separate.json")
    assert (verdict.nonzeros, verdict.value, verdict.upper_bound) == (
        (3, 2),
        result.value,
        result.upper_bound,
    )


def test_a_certificate_for_another_k_or_r_is_rejected_on_request(stored):
    assert certpca.verify(*stored, k=6, r=2).valid
    assert "another problem: k = 6, not 5; r = 2, not 1" in certpca.verify(*stored, k=5, r=1).reason


def lower_bound(claim, steps):
    claim["upper_bound"] *= 1 - 1e-9


def raise_value(claim, steps):
    claim["value"] *= 1 + 1e-9


def stretch_loadings(claim, steps):
    claim["loadings"] = (1.01 * np.array(claim["loadings"])).tolist()
    claim["value"] *= 1.02


def remove_branch(claim, steps):
    steps.remove(next(step for step in steps if step[0]["step"] == "branch"))


def remove_last_subtree(claim, steps):
    last = max(heading["node"] for heading, arrays in steps if arrays)
    steps[:] = [step for step in steps if step[0]["node"] != last]


def poison(claim, steps):
    next(arrays for _, arrays in reversed(steps) if "L" in arrays)["L"][0, 0] = np.nan


def drop_the_best(claim, steps):
    steps[:] = [next(step for step in steps if step[1])]
    steps[0][0].update(drop=claim["support"][:1], keep=[])


def raise_k(claim, steps):
    claim["k"] += 1


def claim_nan(claim, steps):
    claim["upper_bound"] = float("nan")


def claim_huge_array(claim, steps):
    next(heading for heading, arrays in steps if arrays)["arrays"][0][2] = [10**6, 10**6]


def claim_wide_factor(claim, steps):
    heading, arrays = next(step for step in steps if step[1])
    arrays["L"] = np.zeros((len(arrays["L"]), 5000), np.float32)
    heading["arrays"][0][2] = arrays["L"].shape


def nest_lists(claim, steps):
    claim["padding"] = [[]] * 40_000


def claim_later_format(claim, steps):
    claim["format_version"] = 3


@pytest.mark.parametrize(
    "forge",
    [lower_bound, raise_value, stretch_loadings, remove_branch, remove_last_subtree, poison, drop_the_best,
     raise_k, claim_nan, claim_huge_array, claim_wide_factor, nest_lists, claim_later_format],
)  # fmt: skip
def test_a_forgery_is_rejected(stored, forge):
    instance, certificate = stored
    claim, steps = unpack(certificate)
    forge(claim, steps)
    verdict = certpca.verify(instance, pack(claim, steps))
    assert not verdict
    assert verdict.reason
    assert verdict.upper_bound is None


def test_another_input_is_rejected_even_under_its_own_hash(stored):
    instance, certificate = stored
    claim, steps = unpack(certificate)
    A = instance.dense().copy()
    outsider = min(set(range(len(A))) - set(claim["support"]))
    A[outsider, outsider] += 10
    other = Instance.from_matrix(A)
    assert "another input" in certpca.verify(other, certificate).reason
    claim["input"]["sha256"] = other.matrix.digest(claim["format_version"])
    assert "prove only" in certpca.verify(other, pack(claim, steps)).reason
    standardized = Instance.from_matrix(instance.dense(), standardize=True)
    assert "without standardizing" in certpca.verify(standardized, certificate).reason


def test_a_truncated_or_compressed_file_is_rejected(stored):
    instance, certificate = stored
    for size in np.linspace(0, len(certificate) - 1, 40, dtype=int):
        assert not certpca.verify(instance, certificate[:size])
    assert "uncompressed" in certpca.verify(instance, pack(*unpack(certificate), zipfile.ZIP_DEFLATED)).reason


def test_a_value_that_is_claimed_too_low_is_not_repeated():
    instance = Instance.from_matrix(np.diag([1.0, 1000, 1000]))
    claim, _ = unpack(certpca.solve(instance, 1, certificate=True).certificate)
    verdict = certpca.verify(instance, pack(claim | {"support": [0], "value": -1e300}, []))
    assert (verdict.value, verdict.gap) == (pytest.approx(1), pytest.approx(999))


def test_a_claim_that_is_not_understood_is_rejected():
    instance = Instance.from_matrix(np.eye(2))
    claim, steps = unpack(certpca.solve(instance, 1, certificate=True).certificate)
    assert "cannot check: 'later'" in certpca.verify(instance, pack(claim | {"later": 1}, steps)).reason


def test_a_certificate_cannot_have_a_list_file_opened(stored):
    claim, steps = unpack(certpca.solve(stored[0], 2, certificate=True).certificate)
    assert reading_of(pack(claim | {"reading": {"drop": ["x"]}}, steps))["drop"] == ("x",)
    assert reading_of(pack(claim | {"reading": {"drop": ["@list.txt"]}}, steps)) == {}


def test_a_missing_certificate_is_bad_input(stored, tmp_path):
    for certificate in tmp_path / "absent", tmp_path, None:
        with pytest.raises(InputError):
            certpca.verify(stored[0], certificate)


def test_a_tree_that_only_grows_is_refused(monkeypatch):
    monkeypatch.setattr(proof_module, "MAX_OPEN", 20_000)
    instance = Instance.from_data(np.random.default_rng(0).standard_normal((3, 1000)))
    claim, _ = unpack(certpca.solve(instance, 5, time_limit=0, certificate=True).certificate)
    steps = [({"step": "branch", "node": 2 * i, "feature": i, "twins": []}, {}) for i in range(500)]
    assert "limit" in certpca.verify(instance, pack(claim, steps)).reason


JUNK = [None, True, -1, 0, 1, 3, 10**30, 0.5, -1e308, float("nan"), "", "close", [], [0], [[0]], [1, 1], {}]


def mutate(claim, steps, rng):
    def pick(items):
        return items[rng.integers(len(items))]

    position = rng.integers(len(steps))
    heading, arrays = steps[position]
    kind = rng.integers(7)
    if kind == 0:
        target = pick([claim, claim["input"], heading, heading])
        target[pick(list(target))] = copy.deepcopy(pick(JUNK))
    elif kind == 1:
        del steps[position]
    elif kind == 2:
        steps.insert(rng.integers(len(steps)), (heading, arrays))
    elif kind == 3 and arrays:
        with np.errstate(all="ignore"):
            arrays[pick(list(arrays))] *= pick([0, -1, 0.9, 1e20, 1e-30, np.inf])
    elif kind == 4 and arrays:
        heading[pick(["drop", "keep"])] = pick([claim["support"][:1], [int(rng.integers(20))]])
    elif kind == 5:
        heading["twins"] = rng.permutation(14)[: rng.integers(4)].tolist()
    else:
        steps.insert(position, ({"step": "close", "node": heading["node"]}, {}))


def test_no_mutation_verifies_a_false_claim(stored):
    instance, certificate = stored
    A, rng, accepted = instance.dense(), np.random.default_rng(0), 0
    optimum = brute_force(A, *(unpack(certificate)[0][key] for key in "kr"))
    # A worse solution, so that a false bound is not caught merely for lying below the value.
    poor = certpca.solve(instance, 6, 2, include=range(6), certificate=True)
    for trial in range(400):
        claim, steps = unpack(certificate)
        claim |= {key: unpack(poor.certificate)[0][key] for key in ("support", "loadings", "value")}
        claim["upper_bound"] = optimum * (1.5 if trial % 2 else 1 - 1e-12)
        mutate(claim, steps, rng)
        forged = bytearray(pack(claim, steps))
        if trial % 10 == 9:
            forged[rng.integers(len(forged))] ^= 1 << rng.integers(8)
        verdict = certpca.verify(instance, bytes(forged))
        json.dumps(verdict.to_dict(), allow_nan=False)
        if verdict:
            accepted += 1
            true = brute_force(A, verdict.k, verdict.r, verdict.include, verdict.exclude)
            assert verdict.value <= true <= verdict.upper_bound, trial
    assert accepted > 20
