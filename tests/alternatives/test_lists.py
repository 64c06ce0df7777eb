"""The lists are those of brute force, and are true at any moment."""

import signal
from dataclasses import replace

import numpy as np
import pytest

import certpca
from certpca import Instance
from certpca.alternatives import lists, sorter, witnesses
from certpca.approach import Approach
from certpca.primal import fit
from tests.families import KINDS, draw, random_case
from tests.oracles import support_values

MARGINS = (0, 0.001, 0.01, 0.05, 0.3)


def check(result, instance, A, include=(), exclude=(), complete=True):
    """Supports at the edge to rounding may count either way, but exact ties with the optimum must count."""
    supports, values = support_values(A, result.k, result.r, include, exclude)
    edge, noise = values.max() - result.within * abs(values.max()), 1e-14 * result.k * np.abs(A).max()
    surely, possibly = supports[values >= edge + noise], supports[values >= edge - result.tolerance]
    assert result.tolerance <= 1e-6 * abs(result.upper_bound) + 1e-100
    assert result.tolerance < 1e-8 * result.k * np.abs(A).max() + 1e-100
    if not result.within:
        surely = supports[values >= edge - noise * complete]
    always, sometimes, undecided = (
        set(x.tolist()) for x in (result.always, result.sometimes, result.undecided)
    )
    assert len(always | sometimes | undecided) == len(always) + len(sometimes) + len(undecided)
    for support in map(set, surely.tolist()):
        assert always <= support <= always | sometimes | undecided
    shown = list(map(tuple, result.supports.tolist()))
    assert len(set(shown)) == len(shown)
    assert set(shown) <= set(map(tuple, possibly.tolist()))
    assert all(0 < sum(i in support for support in shown) < len(shown) for i in sometimes)
    worth = dict(zip(map(tuple, supports.tolist()), values, strict=True))
    assert result.support_values == pytest.approx([worth[each] for each in shown], abs=result.tolerance)
    assert (np.diff(result.support_values) <= 0).all()
    assert result.value <= values.max() + noise
    assert values.max() - noise <= result.upper_bound
    if complete:
        assert not undecided
        assert shown[0] == tuple(result.support)
    verdict = certpca.verify(instance, result.certificate)
    assert verdict, verdict.reason
    assert list(map(set, (verdict.always, verdict.sometimes, verdict.undecided))) == [
        always,
        sometimes,
        undecided,
    ]


@pytest.mark.parametrize("seed", range(78))
def test_the_lists_are_those_of_brute_force(seed):
    instance, A, k, r, include, exclude = random_case(seed)
    options = {"within": MARGINS[seed % 5], "include": include, "exclude": exclude, "certificate": True}
    check(certpca.alternatives(instance, k, r, threads=1, **options), instance, A, include, exclude)


@pytest.mark.parametrize("seed", range(26))
def test_the_tree_alone_finds_the_witnesses_and_a_better_solution(seed, monkeypatch):
    """From a poor solution, with a gap that accepts it, no local search, and branches on any feature."""
    rng = np.random.default_rng(seed)
    instance, A = draw(KINDS[seed % len(KINDS)], 10, rng)
    monkeypatch.setattr(Approach, "solution", lambda self, budget: fit(instance, np.arange(4), 1 + seed % 2))
    monkeypatch.setattr(witnesses.Witnesses, "hunt", lambda *_: None)
    monkeypatch.setattr(sorter, "SETTINGS", replace(sorter.SETTINGS, questions=seed % 3))
    result = certpca.alternatives(
        instance, 4, 1 + seed % 2, within=MARGINS[seed % 5], gap=10, certificate=True
    )
    check(result, instance, A)


@pytest.mark.parametrize("moment", [0, 1, 2, 4, 7])
def test_an_interrupt_leaves_true_lists_and_a_valid_certificate(moment, monkeypatch):
    instance, A = draw("indefinite", 16, np.random.default_rng(moment))
    calls, take = iter(range(10**6)), sorter.Sorter._take

    def interrupting(self, advance):
        take(self, advance)
        if next(calls) == moment:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(sorter.Sorter, "_take", interrupting)
    result = certpca.alternatives(instance, 5, 2, within=0.03, certificate=True)
    assert result.status == "interrupted"
    check(result, instance, A, complete=False)


@pytest.mark.parametrize("kind", KINDS)
def test_with_no_time_what_is_not_settled_is_undecided(kind):
    instance, A = draw(kind, 12, np.random.default_rng(1))
    result = certpca.alternatives(instance, 4, 2, time_limit=0, include=[3], exclude=[5], certificate=True)
    assert (result.status, result.always.tolist(), len(result.undecided)) == ("time_limit", [3], 10)
    check(result, instance, A, [3], [5], complete=False)


@pytest.mark.parametrize(("standardize", "within"), [(True, 0.03), (False, 0.2)])
def test_screening_and_the_leader_rule_hide_no_support(standardize, within):
    rng = np.random.default_rng(2)
    X = rng.standard_normal((25, 400)) * rng.lognormal(0, 0.4, 400)
    X[:, -10:] = X[:, :10]
    instance = Instance.from_data(X, standardize)
    result = certpca.alternatives(instance, 2, within=within, time_limit=None, certificate=True)
    check(result, instance, np.corrcoef(X.T) if standardize else np.cov(X.T))


def test_all_duplicates_are_listed_without_trying_each_choice_of_them():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((40, 12)) + rng.standard_normal((40, 1)) * np.linspace(3, 0, 12)
    source = np.repeat(np.arange(12), 20)
    instance = Instance.from_data(X[:, source] * rng.choice([-1, 1], 240))
    result = certpca.alternatives(instance, 6, 2, within=0, certificate=True)
    assert result.sometimes.tolist() == np.flatnonzero(np.isin(source, source[result.support])).tolist()
    assert not len(result.always) + len(result.undecided)
    assert certpca.verify(instance, result.certificate)


@pytest.mark.parametrize(("within", "sometimes"), [(0.125, [1, 2]), (0.125 - 1e-8, [])])
def test_a_support_exactly_on_the_edge_is_within(within, sometimes):
    result = certpca.alternatives(Instance.from_matrix(np.diag([5.0, 3, 2, 1])), 2, 2, within=within)
    assert (result.sometimes.tolist(), result.undecided.tolist()) == (sometimes, [])


def test_where_any_feature_will_do_the_witnesses_stay_few(monkeypatch):
    monkeypatch.setattr(lists, "SETTINGS", replace(lists.SETTINGS, ritz=3))
    rng = np.random.default_rng(0)
    X = rng.standard_normal((30, 2000)) + rng.standard_normal((30, 1)) * (np.arange(2000) < 20) * 5
    result = certpca.alternatives(instance := Instance.from_data(X), 20, 1, within=0.4, certificate=True)
    assert len(result.sometimes) == len(np.unique(result.supports)) == 2000
    assert len(result.supports) < 500
    values = [np.linalg.eigvalsh(np.cov(X[:, support].T))[-1] for support in result.supports]
    assert min(values) >= 0.6 * result.value
    assert result.support_values == pytest.approx(values, rel=1e-3)
    assert len(result.certificate) < 100_000
    assert certpca.verify(instance, result.certificate)


def test_rounding_errors_above_the_margin_leave_features_undecided():
    instance = Instance.from_matrix(np.diag([1, 0.5, 0.1, -1e13]))
    result = certpca.alternatives(instance, 1, within=0.01, certificate=True)
    assert not len(result.sometimes)
    assert set(result.always) <= {0} <= {*result.always, *result.undecided}
    assert certpca.verify(instance, result.certificate)
