from pathlib import Path

import numpy as np
import pytest

import certpca
from certpca import InputError, Instance
from certpca.instance import Problem
from certpca.primal.solution import fit
from tests.families import KINDS, draw
from tests.oracles import brute_force
from tests.search.support import Countdown, miniature, searched

STORED = Path(__file__).parent / "fixtures" / "v1"


@pytest.mark.parametrize("kind", KINDS)
def test_a_stopped_search_goes_on_to_a_certificate_that_stands_alone(kind):
    instance, A = draw(kind, 14, np.random.default_rng(0))
    problem = Problem.of(instance, 4, 2, [1], [2])
    for looks in 0, 20, 80, 300:
        budget = Countdown(looks, threads=1)
        _, found, old = searched(problem, fit(instance, np.array([0, 1, 3, 4]), 2), budget, miniature())
        for time_limit in 0, None:
            result = certpca.solve(
                instance, 4, 2, include=[1], exclude=[2], resume=old, time_limit=time_limit, certificate=True
            )
            assert result.value <= brute_force(A, 4, 2, [1], [2]) <= result.upper_bound <= found.upper_bound
            assert certpca.verify(instance, result.certificate).upper_bound == result.upper_bound
        assert result.status == "optimal"


def test_a_finished_proof_of_format_1_needs_no_more_time(tmp_path):
    instance, file = certpca.load(STORED / "certified.npz"), tmp_path / "own.cert"
    file.write_bytes((STORED / "certified.cert").read_bytes())
    result = certpca.solve(instance, 6, 2, resume=file, certificate=file, time_limit=0)
    assert (result.status, certpca.verify(instance, file).upper_bound) == ("optimal", result.upper_bound)
    assert list(tmp_path.iterdir()) == [file]


@pytest.mark.parametrize("kind", ["standardized", "near duplicates", "indefinite"])
def test_a_tighter_gap_reopens_what_it_must_and_never_loses_ground(kind):
    instance, A = draw(kind, 16, np.random.default_rng(1))
    rough = certpca.solve(instance, 6, 2, gap=0.05, certificate=True)
    for time_limit in 0, None:
        result = certpca.solve(
            instance, 6, 2, gap=1e-8, resume=rough.certificate, time_limit=time_limit, certificate=True
        )
        assert rough.value <= result.value <= brute_force(A, 6, 2) <= result.upper_bound <= rough.upper_bound
        assert certpca.verify(instance, result.certificate).gap == result.gap
    assert result.gap <= 1e-8


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"k": 3}, "k = 2, not 3"),
        ({"r": 2}, "r = 1, not 2"),
        ({"exclude": [3]}, r"exclude = \[\], not \[3\]"),
        ({"instance": Instance.from_matrix(2 * np.eye(4))}, "another input"),
        ({"instance": Instance.from_matrix(np.eye(4), standardize=True)}, "without standardizing"),
        ({"bound": "sdp"}, "Only the bound 'search'"),
        ({"resume": b"PK"}, "damaged"),
        ({"resume": "absent.cert"}, "Cannot read"),
    ],
)
def test_another_problem_is_refused_and_its_certificate_stays(tmp_path, change, message):
    asked = {"instance": Instance.from_matrix(np.eye(4)), "k": 2, "certificate": tmp_path / "old.cert"}
    before = certpca.solve(**asked).certificate.read_bytes()
    with pytest.raises(InputError, match=message):
        certpca.solve(**asked | {"resume": asked["certificate"]} | change)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]
