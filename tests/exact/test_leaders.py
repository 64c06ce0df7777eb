"""The leader rule and the enumeration: both checkers prove the same, and neither anything false."""

from dataclasses import replace

import numpy as np
import pytest

import certpca
from certpca.budget import Budget
from certpca.core.problem import Problem
from certpca.core.proof import Proof
from certpca.core.rounding import CHECKING, SOLVING
from certpca.core.steps import Branch, Close, Judge
from certpca.core.steps.enumeration import Enumeration
from certpca.core.steps.leader import Leader
from certpca.core.stored import read_claim, read_steps
from certpca.errors import Rejected
from certpca.exact import verify_exactly
from certpca.primal.solution import fit
from tests.exact.making import KINDS, archive, by_hand, draw, kept
from tests.oracles import brute_force
from tests.search.support import searched, tuned

pytest.importorskip("flint")


@pytest.fixture(params=["whole", "in parts"])
def _sizes(request, monkeypatch):
    """Has small inputs take the paths of large ones."""
    if request.param == "in parts":
        for name, size in ("matrices._KEPT_ORDER", 0), ("leaders.AT_ONCE", 12), ("leaders._KEPT", 20):
            monkeypatch.setattr(f"certpca.exact.{name}", size)


def banded(d, rho=0.8):
    return rho ** abs(np.arange(d)[:, None] - np.arange(d))


def plain(**changes):
    none = np.empty(0)
    return replace(Leader(np.arange(0), 1.0, none, none, none, np.empty((0, 0))), **changes)


def random_leader(node, unit, rng):
    core = rng.permutation(node.free)[: rng.integers(len(node.free) + 1)]
    size = len(node.forced) + len(core) if len(core) else 0
    w, tau, cap = rng.lognormal([[0], [-1.5], [-1.5]], 0.3, (3, size))
    tau *= rng.integers(-1, 5, size).clip(-1, 1)
    return Leader(core, unit, w, tau, cap, 0.1 * rng.standard_normal((size, rng.integers(3))))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["leader", "enumeration"])
def test_a_search_is_accepted_and_no_claim_below_the_optimum(name, seed):
    rng = np.random.default_rng(seed)
    if name == "leader":
        X = rng.standard_normal((40, 18)) + rng.standard_normal((40, 1)) * (np.arange(18) < 5)
        instance, A = kept(X, data=True, standardize=True), np.corrcoef(X.T)
    else:
        instance = kept(A := banded(18, rng.uniform(-0.8, 0.8)))
    settings = tuned(
        floors={"small": 0, "promising": 0},
        flatness={"least": 0},
        enumerating={"scattered": 1 if name == "enumeration" else 100, "sample": 2},
        leading={"least_node": 0, "first": 2, "least": 1, "steps": 60},
    )
    problem = Problem.of(instance, 4, 1, include=[1] * (name == "leader" and seed == 0))
    certificate = searched(problem, fit(instance, np.arange(4), 1), Budget(threads=1), settings)[2]
    steps = list(read_steps(certificate, 2))
    assert name in {step.name for _, step in steps}
    assert verify_exactly(instance, certificate).reason is None
    false = read_claim(certificate) | {"upper_bound": brute_force(A, 4, 1, include=problem.include) - 1e-12}
    assert "its steps prove only" in verify_exactly(instance, archive(false, steps)).reason


def test_a_solve_of_a_banded_matrix_is_accepted():
    instance = kept(banded(200))
    certificate = certpca.solve(instance, 6, threads=1, certificate=True).certificate
    assert "enumeration" in {step.name for _, step in read_steps(certificate, 2)}
    assert verify_exactly(instance, certificate).reason is None


@pytest.mark.usefixtures("_sizes")
@pytest.mark.parametrize("kind", KINDS)
def test_random_leaders_prove_the_same_true_bound_for_both(kind):
    rng = np.random.default_rng(KINDS.index(kind))
    for scale, include in (1e-30, []), (1.0, [6]), (1e45, [2, 6]):
        instance, A = draw(kind, rng, d=10, scale=scale)
        unit, k = float(abs(A).max()), len(include) + int(rng.integers(3, 5))
        proof, steps = Proof(Judge.of(Problem.of(instance, k, 1, include), CHECKING)), []

        def take(place, step, proof=proof, steps=steps):
            proof.apply(step.link(proof.judge, proof.open[place]))
            steps.append((place, step))

        take(0, Branch(0, np.array([4])))
        for place, node in list(proof.open.items()):
            named = rng.permutation(node.free)
            take(
                place, replace(random_leader(node, unit, rng), drop=named[:1], keep=named[1 : place % 2 + 1])
            )
        bound = proof.upper_bound
        assert bound >= brute_force(A, k, 1, include=include)
        for claimed, valid in (bound, True), (bound - 1e-9 * abs(bound), False):
            assert verify_exactly(instance, by_hand(instance, k, 1, steps, claimed, include)).valid == valid


@pytest.mark.parametrize("seed", range(12))
def test_a_dropped_feature_has_the_same_bound_for_both(seed):
    from flint import arb

    from certpca.exact.matrices import Given
    from certpca.exact.nodes import Node, Setting
    from certpca.exact.steps import STEPS

    rng = np.random.default_rng(seed)
    instance, _ = draw("indefinite" if seed % 2 else "matrix", rng)
    judge = Judge.of(Problem.of(instance, 4, 1, range(seed % 3)), CHECKING)
    step = random_leader(judge.root, 1.0, rng)
    setting = Setting(Given(instance.given, False), 4, 1, np.arange(9))
    node = Node(judge.root.features, seed % 3, arb(1000), arb(0))
    for feature, if_in in zip(judge.root.free, step.evaluate(judge, judge.root).if_in, strict=True):
        (lost,) = STEPS["leader"](setting, node, replace(step, drop=np.array([feature]))).discarded
        assert if_in - 1e-11 <= float(lost) <= if_in


@pytest.mark.usefixtures("_sizes")
@pytest.mark.parametrize("kind", KINDS)
def test_an_enumeration_is_accepted_as_a_solve_does_and_never_below_the_optimum(kind):
    rng = np.random.default_rng(KINDS.index(kind))
    for scale, k in (1e-30, 2), (1.0, 3), (1e45, 4):
        instance, A = draw(kind, rng, d=8, scale=scale)
        best, judge = brute_force(A, k, 1), Judge.of(Problem.of(instance, k), SOLVING)
        for width in k, 6, 8:
            for level in best + abs(A).max() * np.array([-1e-12, 1e-11, 0.1]):
                step = Enumeration(float(level), width)
                valid = verify_exactly(instance, by_hand(instance, k, 1, [(0, step)], level)).valid
                if level < best:
                    assert not valid
                    continue
                try:
                    step.evaluate(judge, judge.root)
                except Rejected:
                    assert width < 8
                else:
                    assert valid


def test_the_last_bit_of_a_level_decides():
    instance = kept(np.kron(np.eye(2), np.ones((3, 3))) + np.eye(6))
    for level, valid in (np.nextafter(4, 5), True), (np.nextafter(4, 3), False):
        steps = [(0, Enumeration(float(level), 4)), (0, Close())]
        assert verify_exactly(instance, by_hand(instance, 3, 1, steps, 4.5)).valid == valid


def test_an_enumeration_adds_the_excess():
    instance = kept(np.array([[1, 0.5, 0], [0.5, 1, 0], [0, 0, 3.0]]))
    steps = [(0, Branch(0, np.array([2]))), (1, Enumeration(3.25, 3))]
    assert verify_exactly(instance, by_hand(instance, 2, 1, steps, 3.9)).reason.endswith("prove only 4.0.")


@pytest.mark.parametrize(
    ("k", "r", "step", "reason"),
    [
        (3, 2, plain(), "needs r = 1"),
        (1, 1, plain(), "two free places"),
        (3, 1, plain(core=np.arange(2)), "does not fit"),
        (3, 1, plain(drop=np.array([9])), "not free"),
        (3, 1, Leader(np.zeros(2, int), 1.0, *np.ones((3, 2)), np.ones((2, 1))), "twice"),
        (3, 1, Leader(np.arange(2), 1.0, *np.ones((3, 2)), np.full((2, 1), np.nan)), "not finite"),
        (3, 2, Enumeration(5.0, 4), "needs r = 1"),
        (3, 1, Enumeration(5.0, 2), "k <= width"),
        (3, 1, Enumeration(5.0, 9), "k <= width"),
        (3, 1, Enumeration(1.0, 4), "not above every variance"),
        (3, 1, Enumeration(2.0, 8), "is above the level"),
        (4, 1, Enumeration(3.11, 4), "too few neighbours"),
    ],
)
def test_a_step_that_does_not_fit_is_rejected(k, r, step, reason):
    instance = kept(banded(8))
    certificate = by_hand(instance, k, r, [(0, step)], 100)
    assert reason in verify_exactly(instance, certificate).reason
    assert not certpca.verify(instance, certificate).valid
