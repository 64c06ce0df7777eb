"""Damage to the bytes of a format 2 file. `CERTPCA_FUZZ` sets the number of trials."""

import io
import json
import os
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest

import certpca
from certpca.core.stored import MAX_JSON, MAX_STEP
from tests.certificate.forging import archive, joined, members, pack, records_of, unpack
from tests.oracles import brute_force

FIXTURES = Path(__file__).parents[1] / "fixtures"
WORDS = [
    b"-1",
    b"0",
    b"1e999",
    b"99999999999",
    b"null",
    b"[]",
    b"true",
    b'"grid3"',
    b'"<f8"',
    b"-100",
    b"NaN",
]


@pytest.fixture(scope="module")
def instance():
    return certpca.load(FIXTURES / "v1" / "certified.npz")


def damaged(content, rng):
    content, place = bytearray(content), int(rng.integers(len(content)))
    match rng.integers(4):
        case 0:
            content[place] ^= 1 << rng.integers(8)
        case 1:
            del content[place : place + rng.integers(1, 50)]
        case 2:
            content[place:place] = rng.bytes(rng.integers(1, 9))
        case _:
            content[place : place + 4] = rng.choice([0, 1, 2**28, 2**31, 2**32 - 1]).astype("<u4").tobytes()
    return bytes(content)


def reworded(record, rng):
    """With one word of its heading replaced."""
    end = 4 + int.from_bytes(record[:4], "little")
    words = record[4:end].replace(b",", b" , ").replace(b":", b" : ").replace(b"]", b" ] ").split()
    words[rng.integers(len(words))] = WORDS[rng.integers(len(WORDS))]
    return len(text := b"".join(words)).to_bytes(4, "little") + text + record[end:]


def test_no_damage_gives_a_false_bound_or_a_traceback(instance):
    claim, content = members((FIXTURES / "v2" / "certified.cert").read_bytes())
    rng, optimum, accepted = np.random.default_rng(0), brute_force(instance.dense(), 6, 2), 0
    poor = members(certpca.solve(instance, 6, 2, include=range(6), certificate=True).certificate)[0]
    claim |= {key: poor[key] for key in ("support", "loadings", "value")}
    for trial in range(int(os.environ.get("CERTPCA_FUZZ", 500))):
        records, layer = records_of(content), trial % 6
        place = rng.integers(len(records))
        records[place] = (
            (reworded if layer < 2 else damaged)(records[place], rng) if layer < 4 else records[place]
        )
        claim["upper_bound"] = optimum * rng.choice([1 - 1e-12, 1.001, 3])
        forged = archive(claim, damaged(content, rng) if layer == 4 else joined(records))
        verdict = certpca.verify(instance, damaged(forged, rng) if layer == 5 else forged)
        json.dumps(verdict.to_dict(), allow_nan=False)
        assert not verdict or verdict.value <= optimum <= verdict.upper_bound, trial
        accepted += verdict.valid
    assert accepted > 10


def test_a_record_that_unpacks_without_end_is_refused(instance):
    claim, _ = members((FIXTURES / "v2" / "certified.cert").read_bytes())
    stream = zlib.compressobj(1)
    record = (
        b"".join(stream.compress(bytes(2**24)) for _ in range((MAX_JSON + MAX_STEP) // 2**24 + 1))
        + stream.flush()
    )
    assert (
        "limit" in certpca.verify(instance, archive(claim, len(record).to_bytes(4, "little") + record)).reason
    )


def test_what_would_fill_the_memory_or_could_be_misread_is_refused(instance):
    certificate = (FIXTURES / "v2" / "certified.cert").read_bytes()
    (claim, content), steps = members(certificate), unpack(certificate)[1]
    with zipfile.ZipFile(crowded := io.BytesIO(certificate), "a") as more:
        for number in range(5000):
            more.writestr(str(number), b"")
    for forged, message in [
        (crowded.getvalue(), "directory"),
        (archive(claim | {"reading": [0] * 7_000_000}, content), "items"),
        (archive(claim, joined([record + b"0" for record in records_of(content)])), "longer"),
        (archive(claim | {"upper_bound": 1.7e308}, content), "1e300"),
        (archive(claim | {"input": claim["input"] | {"centre": False}}, content), "'centre'"),
        (pack(claim, [(heading | {"later": 1}, arrays) for heading, arrays in steps]), "'later'"),
    ]:
        assert message in certpca.verify(instance, forged).reason
