import numpy as np
import pytest

import certpca
from certpca.certificate import Writer, spooling
from certpca.certificate.packing import packed
from certpca.core.problem import Problem
from certpca.core.proof import Proof
from certpca.core.steps import Branch, Close, Explicit, Judge
from certpca.core.stored import read_steps
from certpca.multipliers import diagonal
from tests.certificate.forging import archive, unpack


@pytest.mark.parametrize("bits", [0, 1, 7, 8, 15, 16, 22, 23, 24, 30])
@pytest.mark.parametrize("exponent", [-140, -30, 0, 60])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_packing_loses_nothing(bits, exponent, dtype):
    rng = np.random.default_rng(bits)
    L, M, W = (
        np.ldexp(rng.integers(-(2**bits), 2**bits, shape), exponent).astype(dtype)
        for shape in ((9, 4), (9, 0), 36)
    )
    certificate = archive(
        {"format_version": 2}, packed(7, Explicit(0.1, 3.0, L, M, W, drop=np.array([2, 5])))
    )
    ((number, step),) = read_steps(certificate, 2)
    ((_, by_the_book),) = unpack(certificate)[1]
    assert (number, step.t, step.unit, step.drop.tolist()) == (7, 0.1, 3.0, [2, 5])
    for name, array in {"L": L, "M": M, "W": W}.items():
        assert np.array_equal(getattr(step, name), array)
        assert np.array_equal(by_the_book[name], array)


def test_a_bound_that_nothing_rests_on_is_left_out():
    judge = Judge.of(Problem.of(certpca.Instance.from_matrix(np.ones((4, 4)) + 99 * np.eye(4)), 3, 2), 1)
    with spooling(None) as spool:
        proof = Proof(judge, (writer := Writer(spool)).record)

        def apply(number, step):
            proof.apply(step.link(judge, proof.open[number]))

        for sigma in 3.0, 2.0, 9.0:
            apply(0, diagonal(4, sigma))
        apply(0, Branch(0, np.empty(0, int)))
        apply(1, diagonal(4, 1.0))
        apply(1, diagonal(4, 0.5))
        apply(2, Close())
        steps = unpack(writer.write(None, {"format_version": 2}))[1]
    assert [heading.get("sigma", heading["step"]) for heading, _ in steps] == [2.0, "branch", 0.5, "close"]


def test_a_certificate_changes_no_result():
    instance = certpca.Instance.from_data(np.random.default_rng(0).standard_normal((30, 70)), True)
    plain, certified = (certpca.solve(instance, 4, certificate=flag) for flag in (False, True))
    assert (plain.value, plain.upper_bound, plain.nodes) == (
        certified.value,
        certified.upper_bound,
        certified.nodes,
    )
