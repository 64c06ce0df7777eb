"""Data that is summed by chunks: its error against whole numbers, and its independence of the reader."""

import pickle
from fractions import Fraction
from functools import reduce
from itertools import pairwise

import numpy as np
import pytest
from scipy import sparse

import certpca
from certpca.budget import Budget, Expired
from certpca.core.instance import Instance, keeping_input
from certpca.core.matrix import data, summed
from certpca.core.matrix.digest import digest_in_a_row, digest_of_dense
from certpca.core.matrix.kept import Kept
from certpca.core.matrix.samples import Samples
from certpca.core.rounding import TINY, gamma
from certpca.errors import InputError

FORMS = [np.asarray, sparse.csr_array]


class Shuffled(Samples):
    """Ragged blocks, in runs that are merged in a random order, as a cluster would."""

    def __init__(self, X, seed):
        self.X, self.width, self.rng, self.passes = X, X.shape[1], np.random.default_rng(seed), 0
        self.stored = X.nnz if sparse.issparse(X) else None

    def cuts(self, top, bottom):
        return list(pairwise([top, *np.sort(self.rng.integers(top, bottom + 1, 5)).tolist(), bottom]))

    def blocks(self, top=0, bottom=None):
        for a, b in self.cuts(top, self.X.shape[0] if bottom is None else bottom):
            yield self.X[a:b] if self.stored is not None else np.asfortranarray(self.X[a:b])

    def fold(self, work, merge):
        self.passes += 1
        runs = [work(a, self.blocks(a, b)) for a, b in self.cuts(0, self.X.shape[0])]
        while len(runs) > 1:
            i = self.rng.integers(len(runs) - 1)
            runs[i : i + 2] = [reduce(merge, runs[i : i + 2])]
        return runs[0]


@pytest.fixture(params=["formed", "held", "read again"])
def holding(request, monkeypatch):
    if request.param != "formed":
        monkeypatch.setattr(data, "_AFFORDABLE", 0)
    if request.param == "read again":
        monkeypatch.setattr(data, "_memory", lambda: -1)
    return summed.Formed if request.param == "formed" else summed.OnDemand


def counts(n=9000, d=130):
    rng = np.random.default_rng(0)
    X = rng.poisson(np.geomspace(8, 0.01, d) * rng.lognormal(0, 0.3, (n, 1)))
    return np.log1p(X).astype(np.float32)


def awkward(n):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, 9))
    X[:, :2] += 1e9
    X[:, 1].sort()
    X[:, 2] = 1 + 2.0**-52 * (np.arange(n) >= n // 2)
    X[0, 3] = 1e8
    X[:, 4] = np.where(np.arange(n) < 0.3 * n, 0, 1e6 + X[:, 4])
    X[:, 5] *= 2.0**-600 * (rng.random(n) < 0.3)
    X[:, 6] = 0.1
    X[-3:, 7] = 1e12
    X[:, 8] = rng.random(n) < 0.49
    return X


@pytest.fixture(scope="module")
def scatter():
    """The awkward data, and n (n - 1) times its covariance, in fractions."""
    X = awkward(20_000)
    units = [max(cell.as_integer_ratio()[1] for cell in column) for column in X.T.tolist()]
    whole = np.array(
        [[int(Fraction(x) * unit) for x in row] for row, unit in zip(X.T, units, strict=True)], object
    )
    totals, unit = whole.sum(axis=1), np.array([Fraction(1, unit) for unit in units])
    return X, (len(X) * whole @ whole.T - np.outer(totals, totals)) * np.outer(unit, unit)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("standardize", [False, True])
def test_far_means_and_sorted_rows_are_within_the_stated_error(scatter, holding, form, standardize):
    (X, S), n = scatter, len(scatter[0])
    instance = Instance.from_data(Shuffled(form(X), 0), standardize)
    assert isinstance(instance.matrix, holding)
    assert instance.relative_error < 1e-11
    A, e, a = instance.dense(), Fraction(instance.relative_error), list(map(Fraction, instance.magnitude))
    for i, j in np.ndindex(A.shape):
        computed = Fraction(A[i, j])
        if not standardize:
            assert (computed - S[i, j] / (n * (n - 1))) ** 2 <= e**2 * a[i] * a[j]
        elif {i, j} & {2, 6}:
            assert computed == 0
        else:
            square, size = S[i, j] ** 2 / (S[i, i] * S[j, j]), abs(computed)
            assert max(size - e, 0) ** 2 <= square <= (size + e) ** 2
            assert computed * S[i, j] > 0 or size <= e


@pytest.mark.parametrize("form", FORMS)
def test_the_certificate_does_not_depend_on_how_the_rows_come(holding, form):
    X = counts()
    given = [form(X), Shuffled(form(X), 0), Shuffled(form(X.astype(np.float64)), 1)]
    results = [certpca.solve(Instance.from_data(x), 3, certificate=True, threads=1) for x in given]
    assert len({result.certificate for result in results}) == 1
    other = Instance.from_data(X if form is not np.asarray else sparse.csc_array(X))
    assert certpca.verify(other, results[0].certificate).reason is None


@pytest.mark.parametrize("form", FORMS)
def test_every_reading_agrees_with_numpy(holding, form):
    X = counts()
    matrix, rng = Instance.from_data(Shuffled(form(X), 0), True).matrix, np.random.default_rng(0)
    Z = (X - X.mean(axis=0, dtype=float)) / X.std(axis=0, ddof=1, dtype=float)
    A, V = Z.T @ Z / (len(X) - 1), rng.standard_normal((130, 2))
    for rows, cols in (rng.integers(130, size=(2, size)) for size in (1, 40, 90)):
        assert matrix.block(rows, cols[:50]) == pytest.approx(A[np.ix_(rows, cols[:50])], abs=1e-11)
    assert matrix.matmul(V) == pytest.approx(A @ V, abs=1e-10)
    assert np.allclose(matrix.scores(rows, V[:90]), Z[:, rows] @ V[:90])
    assert np.allclose(matrix.factor(rows), Z[:, rows].T / np.sqrt(len(X) - 1))
    some = np.arange(5, len(X), 7)
    assert (sparse.csr_array(matrix.samples(some)) != sparse.csr_array(X[some])).nnz == 0
    assert matrix.digest(2) == digest_of_dense(X, 2)
    by_column = sparse.csc_array(X)
    old = [X] if form is np.asarray else [by_column.indptr, by_column.indices, by_column.data]
    assert matrix.digest(1) == digest_in_a_row(old)
    assert np.array_equal(pickle.loads(pickle.dumps(matrix)).dense(), matrix.dense())


def test_ordinary_rows_take_one_pass():
    Instance.from_data(samples := Shuffled(counts(d=20) + 1e9 * np.ones(20), 0))
    assert samples.passes == 1


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("cell", [np.nan, np.inf, -np.inf])
def test_a_bad_cell_in_the_last_block_is_named(form, cell):
    X = counts()
    X[8990, 7] = X[8999, 3] = cell
    with pytest.raises(InputError, match=r"Row 8990, column 7 .*'x7'"):
        Instance.from_data(Shuffled(form(X), 0))


def test_data_that_changes_between_passes_is_refused():
    matrix = Instance.from_data(samples := Shuffled(counts(d=20), 0)).matrix
    samples.X[-1, 0] += 1
    for again in lambda: matrix.digest(1), lambda: matrix.scores(np.arange(2), np.eye(2)):
        with pytest.raises(InputError, match="has changed"):
            again()


@pytest.mark.parametrize("form", FORMS)
def test_an_array_may_be_changed_once_it_is_read(holding, form):
    X = form(counts(d=20))
    instance, A = Instance.from_data(X), np.cov(counts(d=20).T)
    X *= 2
    assert instance.dense() == pytest.approx(A)
    assert np.var(instance.matrix.scores(np.arange(1), np.ones((1, 1))), ddof=1) == pytest.approx(A[0, 0])


def test_an_entry_is_computed_once():
    rng = np.random.default_rng(0)
    A, times = np.cov(rng.standard_normal((60, 70))), np.zeros((60, 60), int)

    def compute(rows, cols):
        times[np.ix_(rows, cols)] += 1
        return A[np.ix_(rows, cols)]

    kept, every = Kept(60, 8 * 60 * 60), np.arange(60)
    for rows, cols in (every[:20],) * 2, (every[:25],) * 2, (every, every[:25]), (every[3:9], every):
        assert np.allclose(kept.block(rows, cols, compute), A[np.ix_(rows, cols)])
    assert times.max() == 1
    for size in 0, 8 * 60 * 7:
        small = Kept(60, size)
        for rows, cols in (rng.integers(60, size=(2, 12)) for _ in range(30)):
            assert np.allclose(small.block(rows, cols, compute), A[np.ix_(rows, cols)])


def test_a_pass_that_reads_again_ends_with_its_budget(monkeypatch):
    monkeypatch.setattr(data, "_AFFORDABLE", 0)
    monkeypatch.setattr(data, "_memory", lambda: -1)
    passes, budget, seen = Instance.from_data(Shuffled(counts(20000), 0)).matrix._passes, Budget(), []
    with pytest.raises(Expired):
        passes.total(lambda start, _: (seen.append(start), budget.interrupt.set()), min, budget)
    assert len(seen) == 1


@pytest.mark.parametrize("problem", [{"k": 4, "r": 2}, {"nonzeros": (3, 3)}])
@pytest.mark.parametrize("standardize", [False, True])
def test_a_budget_that_ends_in_any_product_leaves_a_valid_result(monkeypatch, problem, standardize):
    monkeypatch.setattr(data, "_AFFORDABLE", 0)
    monkeypatch.setattr(summed, "_BRIEF", 0)
    X = sparse.csr_array(counts(n=200, d=700))
    with pytest.raises(Expired):
        Instance.from_data(X).within(Budget(0)).dense()
    for allowed in 0, 1, 2, 4, 8, 16:
        calls = iter(range(allowed))

        def total(self, work, cost, calls=calls):
            if self._budget and next(calls, None) is None:
                (self._budget.whole or self._budget).interrupt.set()
            return self._passes.total(work, np.add, self._budget)

        monkeypatch.setattr(summed.OnDemand, "_total", total)
        instance = Instance.from_data(X, standardize)
        result = certpca.solve(instance, **problem, certificate=True, time_limit=0.3)
        assert certpca.verify(instance, result.certificate).reason is None


@pytest.mark.parametrize("form", [sparse.coo_array, sparse.csr_array])
def test_entries_that_are_stored_twice_are_added_alike_for_both_checkers(form):
    rng = np.random.default_rng(1)
    values, rows, cols = (
        rng.random(3000, "f4"),
        np.sort(rng.integers(50, size=3000)),
        rng.integers(10, size=3000),
    )
    places = (
        (values, (rows, cols))
        if form is sparse.coo_array
        else (values, cols, np.searchsorted(rows, range(51)))
    )
    with keeping_input():
        instance = Instance.from_data(form(places, shape=(50, 10)))
    assert instance.matrix.digest(2) == digest_of_dense(instance.given.toarray(), 2)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", [(100, 3), (5, 40)])
def test_magnitudes_leave_room_for_the_first_node_of_a_version_1_proof(form, shape):
    """That node's bound was the sum of variances that were raised by 2 g(5 n + 48)."""
    X = np.random.default_rng(0).random(shape)
    instance = Instance.from_data(form(X * (X > 0.5)))
    assert (instance.magnitude <= instance.diagonal * (1 + gamma(10 * len(X) + 100)) + TINY).all()
