"""No bound lies below a solution that an independent optimiser finds, whatever the multipliers."""

from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest

import certpca
from certpca.budget import Budget
from certpca.core.nested import Deflate
from certpca.core.proof import Proof
from certpca.core.rounding import CHECKING
from certpca.core.separate.assign import Assign
from certpca.core.separate.priced import Priced
from certpca.core.separate.problem import TOLERANCE, problem_of
from certpca.core.steps import Judge
from certpca.exact import keeping_input, verify_exactly
from certpca.ledger import Ledger
from certpca.options import Limits
from certpca.primal import fit
from certpca.separate.attempt import Part, Prover
from certpca.separate.settings import SETTINGS
from tests.families import KINDS, draw
from tests.oracles import support_values
from tests.separate.oracle import best_found

NONE = np.empty(0, np.intp)


def random_case(seed):
    rng = np.random.default_rng(seed)
    d = int(rng.integers(3, 7))
    with keeping_input():
        instance, A = draw(KINDS[seed % len(KINDS)], d, rng, 10.0 ** rng.choice([-12, 0, 0, 12]))
    order, forced = rng.permutation(d).tolist(), rng.random() < 0.4
    exclude = order[: int(forced and d > 3)]
    nonzeros = rng.integers(1, d - len(exclude) + 1, rng.integers(2, 4 if d < 6 else 3)).tolist()
    return instance, A, nonzeros, order[-2:] if forced else [], exclude


def check_feasible(result, A, nonzeros, include=(), exclude=()):
    V, S = result.loadings, result.support
    assert (np.count_nonzero(V, axis=0) <= nonzeros).all()
    assert np.abs(V.T @ V - np.eye(len(nonzeros))).max() <= 1e-12
    assert set(include) <= set(S.tolist()) <= set(range(len(A))) - set(exclude)
    assert (result.k, result.r, result.nonzeros) == (len(S), len(nonzeros), tuple(nonzeros))
    variances = np.diag(V.T @ A[np.ix_(S, S)] @ V)
    assert result.explained_variance == pytest.approx(variances, abs=1e-10 * np.abs(A).max())
    assert variances.sum() - 1e-9 * np.abs(A).max() <= result.value <= variances.sum()


@pytest.mark.parametrize("seed", range(39))
def test_the_optimum_lies_between_the_value_and_the_bound(seed):
    instance, A, nonzeros, include, exclude = random_case(seed)
    result = certpca.solve(
        instance,
        nonzeros=nonzeros,
        include=include,
        exclude=exclude,
        gap=1e-3,
        time_limit=3,
        certificate=True,
    )
    best = best_found(A, nonzeros, include, exclude)
    check_feasible(result, A, nonzeros, include, exclude)
    assert best - 1e-3 * abs(best) - 1e-7 * np.abs(A).max() <= result.value <= result.upper_bound
    assert best <= result.upper_bound
    for verdict in certpca.verify(instance, result.certificate), verify_exactly(instance, result.certificate):
        assert (verdict.reason, verdict.upper_bound) == (None, result.upper_bound)
        assert (verdict.k, verdict.nonzeros) == (result.k, result.nonzeros)


@pytest.mark.parametrize("seed", range(26))
def test_any_multipliers_bound_the_solutions_of_any_node(seed):
    instance, A, nonzeros, _, _ = random_case(seed)
    rng, d, unit = np.random.default_rng(seed), len(A), float(np.abs(A).max()) or 1.0
    judge = Judge.of(problem_of(instance, None, None, nonzeros), CHECKING)
    node = Proof(judge).root
    for feature in rng.permutation(d)[:2].tolist():
        children = Assign(int(rng.integers(len(nonzeros))), feature, NONE).link(judge, node).children
        node = children[rng.integers(len(children))]
    L = rng.standard_normal((d, 2)) * rng.random()
    prices = np.square(L).sum(axis=1) * rng.uniform(0, 1.3, d)
    step = Deflate(unit=unit, rows=np.arange(d), L=L, prices=prices)
    bounds = []
    for own in step.problems(judge, node):
        supports, values = support_values(A - unit * L @ L.T, own.k, 1, own.include, own.exclude)
        bounds.append((values + unit * prices[supports].sum(axis=1)).max())

    def fits(supports):
        pairs = zip(supports, node.slots, strict=True)
        return all(set(slot.forced) <= set(S) and set(S).isdisjoint(slot.barred) for S, slot in pairs)

    assert best_found(A, nonzeros, fits=fits) <= step.bound(judge, node, bounds)


@pytest.mark.parametrize("seed", range(13))
def test_a_priced_search_ends_at_the_best_of_all_supports(seed):
    rng = np.random.default_rng(seed)
    d, k = [(60, 3), (16, 6), (9, 4)][seed % 3]
    instance, A = draw(KINDS[seed], d, rng)
    prices, scale = rng.random(d) * np.ptp(A) / k, np.abs(A).max()
    problem = Priced(instance, k, prices=prices)
    outer = Ledger(replace(problem), Limits(), fit(instance, np.arange(k), 1))
    part = Part(problem, np.arange(k), 1e-3 * scale, Prover(outer, SETTINGS, kept=False))
    part.advance(Budget(), np.inf)
    supports, values = support_values(A, k, 1)
    best = (values + prices[supports].sum(axis=1)).max()
    assert best <= part.ledger.upper_bound <= best + 1.01e-3 * scale


@pytest.mark.parametrize("seed", range(10))
def test_exchanging_twins_costs_no_more_than_their_loss(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((8, 5))
    X[:, 1] = rng.choice([-1, 1]) * X[:, 0] + 0.1 * rng.standard_normal(8)
    A = X.T @ X
    judge = Judge.of(problem_of(certpca.Instance.from_matrix(A), None, 2, 3), CHECKING)
    changes = []
    for sign in 1, -1:
        P = np.eye(5)[[1, 0, 2, 3, 4]] * [sign, sign, 1, 1, 1]
        changes.append(np.linalg.eigvalsh(A - P @ A @ P.T).clip(0).sum())  # the most over all projectors
    having, lacking = Assign(0, 0, np.array([1])).link(judge, Proof(judge).root).children
    assert min(changes) <= having.excess <= 3 * min(changes)
    assert (lacking.excess, [slot.barred for slot in lacking.slots]) == (0, [(0, 1), (0, 1)])


@pytest.mark.parametrize("nonzeros", [(2, 2), (2, 2, 1), (1, 3)])
def test_the_leaves_of_any_tree_cover_every_choice_of_supports(nonzeros):
    rng, instance = np.random.default_rng(0), certpca.Instance.from_matrix(np.eye(4))
    proof = Proof(Judge.of(problem_of(instance, None, None, nonzeros, include=[3]), CHECKING))
    for _ in range(40):
        node = list(proof.open.values())[rng.integers(len(proof.open))]
        t, feature = int(rng.integers(len(nonzeros))), int(rng.integers(4))
        if feature not in node.slots[t].forced + node.slots[t].barred:
            proof.apply(Assign(t, feature, NONE).link(proof.judge, node))
    covered = {
        tuple(sorted(supports))
        for node in proof.open.values()
        for supports in product(*map(_supports, node.slots))
    }
    for supports in product(*(combinations(range(4), count) for count in nonzeros)):
        assert tuple(sorted(supports)) in covered or 3 not in set().union(*supports)


def _supports(slot):
    free = [i for i in range(4) if i not in slot.barred]
    return [S for S in combinations(free, slot.size) if set(slot.forced) <= set(S)]


@pytest.mark.parametrize("sign", [1, -1])
def test_the_bound_holds_for_loadings_at_the_edge_of_the_tolerance(sign):
    A = sign * (np.ones((3, 3)) + 1e-3 * np.eye(3))
    result = certpca.solve(certpca.Instance.from_matrix(A), nonzeros=[3, 3, 3], gap=1e-9, time_limit=2)
    values, vectors = np.linalg.eigh(np.eye(3) + sign * 0.99 * TOLERANCE * np.ones((3, 3)))
    V = vectors * np.sqrt(values) @ vectors.T
    assert np.trace(A) + 8e-9 < np.trace(V.T @ A @ V) <= result.upper_bound
