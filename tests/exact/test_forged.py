"""Steps with any numbers prove nothing false, and the two checkers agree on what they do prove."""

from dataclasses import replace

import numpy as np
import pytest

import certpca
from certpca.core import rounding
from certpca.core.problem import Problem
from certpca.core.proof import Proof
from certpca.core.steps import Branch, Close, Explicit, Implicit, Judge, Spectral
from certpca.core.stored import read_claim, read_steps
from certpca.exact import verify_exactly
from tests.exact.making import KINDS, archive, by_hand, draw, kept
from tests.oracles import brute_force

pytest.importorskip("flint")


def random_step(kind, A, X, node, rng):
    """A step that fits the node, and is good enough to lower its bound. X is the data, if it is wide."""
    n, unit = node.size, float(abs(A).max())
    values, vectors = np.linalg.eigh(A[np.ix_(node.features, node.features)] / unit)
    t = max(values[-2], 0) + 1e-3
    L = vectors[:, -1:] * np.sqrt(max(values[-1] - values[-2], 0))
    if kind == "spectral":
        return Spectral(t * unit, unit, L)
    if kind == "samples":
        values, vectors = np.linalg.eigh(gram(X, node) / unit)
        return Spectral((values[-2] + 1e-3) * unit, unit, vectors[:, -1:] * np.sqrt(values[-1]), True)
    L, M = L * rng.random(), 0.1 * rng.standard_normal((n, rng.integers(3)))
    if kind == "explicit":
        return Explicit(t * unit / 2, unit, L, M, 0.05 * rng.standard_normal(n * (n - 1) // 2))
    sigma = 1e-6 * unit - np.linalg.eigvalsh(A)[0]  # negative if A is definite
    D, tau, w = rng.uniform(0, 0.5, n), rng.random(n) * rng.choice([0, 0.2, 0.6]), rng.uniform(0.1, 1, n)
    return Implicit(t * unit / 4, unit, L, M, sigma, D, tau, w, int(rng.integers(len(node.forced) + 1)))


def gram(X, node):
    F = (X - X.mean(axis=0))[:, node.features]
    return F @ F.T / (len(X) - 1)


@pytest.fixture(params=["whole", "in parts"])
def _sizes(request, monkeypatch):
    """Has small inputs take the paths of large ones."""
    if request.param == "in parts":
        for name, size in ("matrices._KEPT_ORDER", 0), ("steps._STRIP", 2):
            monkeypatch.setattr(f"certpca.exact.{name}", size)
        for module in "matrices", "steps", "checker":
            monkeypatch.setattr(f"certpca.exact.{module}.AT_ONCE", 6)


@pytest.mark.usefixtures("_sizes")
@pytest.mark.parametrize(
    ("step", "kind"),
    [*((step, kind) for step in ("explicit", "implicit", "spectral") for kind in KINDS), ("samples", "wide")],
)
def test_a_random_tree_proves_the_same_true_bound_for_both(step, kind):
    rng = np.random.default_rng([len(step), KINDS.index(kind)])
    for scale in 1e-30, 1.0, 1e45:
        instance, A = draw(kind, rng, scale=scale)
        k, r, forcing = 5, int(rng.integers(1, 4)), {"include": [2, 6], "exclude": [3]}
        proof, steps = Proof(Judge.of(Problem.of(instance, k, r, **forcing), rounding.CHECKING)), []

        def take(place, step, proof=proof, steps=steps):
            proof.apply(step.link(proof.judge, proof.open[place]))
            steps.append((place, step))

        feature, *twins = rng.permutation(proof.root.free)[: rng.integers(1, 4)]
        take(0, Branch(int(feature), np.array(twins, np.intp)))
        for place, node in list(proof.open.items()):
            named = rng.permutation(node.free)
            drop, keep = named[: rng.integers(2)], named[1 : rng.integers(1, 3)]
            take(place, replace(random_step(step, A, instance.given, node, rng), drop=drop, keep=keep))
        take(1, Close())

        bound, room = proof.upper_bound, 1e-9 * abs(A).max()
        assert bound >= brute_force(A, k, r, **forcing)
        assert verify_exactly(instance, by_hand(instance, k, r, steps, bound, **forcing)).reason is None
        tightened = by_hand(instance, k, r, steps, bound - room, **forcing)
        assert "its steps prove only" in verify_exactly(instance, tightened).reason


@pytest.mark.parametrize("kind", KINDS)
def test_a_claim_past_the_truth_is_rejected_whatever_is_done_to_the_steps(kind):
    rng = np.random.default_rng(KINDS.index(kind))
    instance, A = draw(kind, rng)
    certificate = certpca.solve(instance, 4, 2, gap=1e-7, threads=1, certificate=True).certificate
    claim, steps, truth = read_claim(certificate), list(read_steps(certificate, 2)), brute_force(A, 4, 2)
    assert verify_exactly(instance, archive(claim, steps)).valid
    too_high = archive(claim | {"value": truth * (1 + 1e-12)}, steps)
    assert "its loadings prove only" in verify_exactly(instance, too_high).reason
    claim["upper_bound"] = truth * (1 - 1e-12)

    def scaled(name, factor):
        return [
            (at, replace(s, **{name: getattr(s, name) * factor}) if hasattr(s, name) else s)
            for at, s in steps
        ]

    forgeries = [steps, [], [(0, Close())], steps[1:], steps[::-1], steps * 2]
    forgeries += [
        scaled(name, f) for name in ("t", "unit", "L", "M", "W", "tau", "D") for f in (-1, 0, 0.9, 2)
    ]
    assert not any(verify_exactly(instance, archive(claim, forged)) for forged in forgeries)


EMPTY, ONES = np.zeros((4, 0)), np.ones(4)
PLAIN = Implicit(0.0, 1.0, EMPTY, EMPTY, 0.0, 0 * ONES, ONES, ONES)


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        (replace(PLAIN, D=ONES), "A + sigma I is not positive semidefinite"),
        (replace(PLAIN, D=2 * ONES, sigma=9.0), "0 <= D <= 1"),
        (replace(PLAIN, tau=-ONES), "tau >= 0"),
        (replace(PLAIN, w=0 * ONES), "w > 0"),
        (replace(PLAIN, fixed=1), "only forced features fixed"),
        (replace(PLAIN, unit=0.0), "unit is not positive"),
        (replace(PLAIN, tau=ONES * np.nan), "not finite"),
        (replace(PLAIN, L=np.ones((3, 1))), "does not fit"),
        (replace(PLAIN, drop=np.array([0]), keep=np.array([0])), "twice"),
        (replace(PLAIN, drop=np.array([4])), "not free"),
        (replace(PLAIN, drop=np.arange(3)), "no support"),
        (Explicit(0.0, 1.0, EMPTY, EMPTY, ONES), "does not fit"),
        (Spectral(2.999999999999999, 1.0, EMPTY), "tI + LL' - A is not positive semidefinite"),
        (Spectral(9.0, 1.0, EMPTY, True), "needs data"),
        (Branch(0, np.array([0])), "twice"),
    ],
)
def test_a_step_outside_its_domain_is_rejected(step, reason):
    instance = kept(np.ones((4, 4)) - np.eye(4))  # its eigenvalues are 3 and -1
    assert reason in verify_exactly(instance, by_hand(instance, 2, 1, [(0, step)], 1e9)).reason


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"support": [0, 0]}, "distinct"),
        ({"support": [0, 7]}, "does not"),
        ({"support": [1, 2]}, "included"),
        ({"support": [0, 3]}, "excluded"),
        ({"loadings": [[1], [1]]}, "not orthonormal"),
        ({"loadings": [[1, 0], [0, 1]]}, "2 rows of 1"),
        ({"audited": {"support": [0, 1], "loadings": [[1, 1], [1, 1]], "value": 0}}, "independent"),
        ({"upper_bound": None}, "finite number"),
    ],
)
def test_a_solution_that_is_not_allowed_is_rejected(changes, reason):
    instance = kept(np.eye(4))
    assert reason in verify_exactly(instance, by_hand(instance, 2, 1, [], 9, [0], [3], **changes)).reason


def test_a_damaged_file_or_another_input_is_rejected():
    instance = kept(np.eye(4))
    certificate = by_hand(instance, 2, 1, [], 9)
    assert "damaged" in verify_exactly(instance, certificate[:-30]).reason
    assert "another input" in verify_exactly(kept(2 * np.eye(4)), certificate).reason


@pytest.mark.parametrize(
    "step", [Spectral(4 - 1e-9, 1.0, EMPTY), replace(PLAIN, D=ONES, tau=0 * ONES), Close()]
)
def test_it_catches_what_a_core_with_negative_allowances_lets_through(monkeypatch, step):
    monkeypatch.setattr(rounding, "UNIT", -1e-8)
    instance = kept(np.ones((4, 4)))  # the optimum at k = 4 is 4
    certificate = by_hand(instance, 4, 1, [(0, step)], 4 - 1e-9)
    assert certpca.verify(instance, certificate).valid
    assert not verify_exactly(instance, certificate).valid


def test_a_close_call_is_tried_at_a_higher_precision(monkeypatch):
    instance = kept(np.diag([2.0, 3.0]))
    certificate = by_hand(instance, 2, 1, [], 5, loadings=[[1], [2.0**-100]], value=2)  # worth 2 + 2^-200
    assert verify_exactly(instance, certificate).value == 2
    monkeypatch.setattr("certpca.exact.checker.PRECISIONS", (128,))
    assert "cannot decide" in verify_exactly(instance, certificate).reason


def test_what_no_precision_decides_is_rejected_and_says_so():
    instance = kept([[1, 1], [2, 2], [4, 4]], data=True, standardize=True)  # 2I - A is singular
    certificate = by_hand(instance, 2, 1, [(0, Spectral(2.0, 1.0, EMPTY[:2]))], 3)
    reason = verify_exactly(instance, certificate).reason
    assert reason == "Balls of 512 bits cannot decide whether tI + LL' - A is semidefinite."
