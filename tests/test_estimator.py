import _thread
import pickle
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import certpca
from certpca.estimator import CertifiedSparsePCA
from tests.oracles import brute_force


@pytest.fixture
def X():
    rng = np.random.default_rng(0)
    return rng.normal(size=(40, 3)) @ rng.normal(size=(3, 8)) + rng.normal(size=(40, 8)) + np.arange(8)


@pytest.fixture
def frame(X):
    return pd.DataFrame(X, columns=list("abcdefgh"), index=range(100, 140))


@pytest.mark.parametrize("estimator", [CertifiedSparsePCA(), CertifiedSparsePCA(standardize=True)], ids=repr)
def test_passes_check_estimator(estimator):
    outcomes = estimator_checks.check_estimator(estimator, on_skip=None)
    assert sum(outcome["status"] == "passed" for outcome in outcomes) > 40


@pytest.mark.filterwarnings("ignore:X .* feature names")
@pytest.mark.parametrize(
    "check",
    [
        "check_dataframe_column_names_consistency",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform_pandas",
        "check_global_output_transform_pandas",
        "check_get_feature_names_out_error",
    ],
)
def test_passes_the_checks_on_names(check):
    assert getattr(estimator_checks, check)("CertifiedSparsePCA", CertifiedSparsePCA()) is None


@pytest.mark.parametrize("standardize", [False, True])
def test_brackets_the_optimum_with_a_certificate(X, standardize):
    model = CertifiedSparsePCA(2, 4, standardize=standardize).fit(X)
    A = np.corrcoef(X.T) if standardize else np.cov(X.T)
    assert model.value_ <= brute_force(A, 4, 2) <= model.upper_bound_
    assert model.status_ == "optimal"
    assert model.gap_ <= 1e-4
    assert certpca.verify(certpca.Instance.from_data(X, standardize), model.certificate_).valid
    scores = model.transform(X)
    assert_allclose(np.cov(scores.T), np.diag(model.explained_variance_), atol=1e-10)
    assert_allclose(model.explained_variance_ratio_, model.explained_variance_ / np.trace(A))
    assert_allclose(scores, (X - model.mean_) / model.scale_ @ model.components_.T, atol=1e-12)
    assert_allclose(model.transform(X[3:4]), scores[3:4])
    assert_allclose(model.transform(model.inverse_transform(scores)), scores, atol=1e-10)


def test_anndata_is_read_as_its_array():
    data = pytest.importorskip("anndata").AnnData(np.random.default_rng(0).normal(size=(9, 3)) * [1, 9, 1])
    data.var_names = ["a", "b", "c"]
    model = CertifiedSparsePCA(1, 1).fit(data)
    assert list(model.selected_features_) == ["b"]
    assert model.transform(data).shape == (9, 1)


def test_with_every_feature_it_is_pca(X):
    ours, theirs = CertifiedSparsePCA(3, 8).fit(X), PCA(3).fit(X)
    assert_allclose(ours.components_, theirs.components_, atol=1e-9)
    assert_allclose(ours.explained_variance_ratio_, theirs.explained_variance_ratio_)
    scores = theirs.transform(X)
    assert_allclose(ours.inverse_transform(scores), theirs.inverse_transform(scores), atol=1e-9)


def test_names_reach_the_constraints_and_the_output(frame):
    model = CertifiedSparsePCA(2, 3, include=["h"], exclude=["a", 1]).set_output(transform="pandas")
    scores = model.fit_transform(frame)
    assert list(scores.columns) == ["certifiedsparsepca0", "certifiedsparsepca1"]
    assert scores.index.equals(frame.index)
    assert list(model.selected_features_) == list(frame.columns[model.get_support()])
    assert_array_equal(model.get_support(indices=True), np.flatnonzero(model.components_.any(axis=0)))
    assert model.value_ == pytest.approx(brute_force(frame.cov().to_numpy(), 3, 2, (7,), (0, 1)), rel=1e-4)


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
@pytest.mark.parametrize("standardize", [False, True])
def test_sparse_input_gives_the_dense_answer(X, form, standardize):
    X = np.where(X > 4, X, 0)
    dense, thin = (CertifiedSparsePCA(2, 3, standardize=standardize).fit(given) for given in (X, form(X)))
    assert_allclose(thin.scale_, dense.scale_)
    assert_allclose(thin.transform(form(X)), dense.transform(X), atol=1e-9)


def test_transform_keeps_sparse_input_sparse():
    X = sparse.random_array((20_000, 200), density=0.002, rng=np.random.default_rng(0), format="csr")
    model = CertifiedSparsePCA(1, 1).fit(X)
    tracemalloc.start()
    model.fit_transform(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.25 * 8 * 20_000 * 200


def test_float32_is_computed_in_float64(X):
    narrow = (X + 1e4).astype(np.float32)
    scores = CertifiedSparsePCA(2, 3).fit_transform(narrow)
    assert scores.dtype == np.float32
    assert_allclose(scores, CertifiedSparsePCA(2, 3).fit_transform(narrow.astype(float)), atol=1e-5)


def test_a_constant_column_contributes_nothing(X):
    X = np.column_stack([np.full(40, 0.1), X[:, 0]])
    model = CertifiedSparsePCA(2, 2, standardize=True).fit(X)
    assert_allclose(model.scale_, [1, X[:, 1].std(ddof=1)])
    assert_allclose(model.transform(X + np.array([5, 0])), model.transform(X))
    assert_allclose(model.inverse_transform(model.transform(X)), X)


def test_pickles_without_the_data(X):
    model = CertifiedSparsePCA(2, 3, keep_certificate=False).fit(np.tile(X, (500, 1)))
    saved = pickle.dumps(model)
    assert model.certificate_ is None
    assert len(saved) < 50_000
    assert_array_equal(pickle.loads(saved).transform(X), model.transform(X))


def test_a_grid_search_finds_the_informative_count(X):
    X = X * np.array([100, 30, 1, 1, 1, 1, 1, 1])
    labels = X[:, 1] > np.median(X[:, 1])
    pipeline = make_pipeline(CertifiedSparsePCA(n_features_to_select=2), LogisticRegression())
    search = GridSearchCV(pipeline, {"certifiedsparsepca__n_components": [1, 2]}, cv=2).fit(X, labels)
    assert search.best_params_ == {"certifiedsparsepca__n_components": 2}


def test_ctrl_c_stops_a_grid_search(X, monkeypatch):
    interrupted = partial(certpca.solve, progress=lambda _: _thread.interrupt_main())
    monkeypatch.setattr("certpca.estimator.solve", interrupted)
    model = CertifiedSparsePCA(2, 4)
    with pytest.raises(KeyboardInterrupt):
        GridSearchCV(model, {"gap": [1e-9]}, scoring=lambda *_: 0).fit(X)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X)
    with pytest.raises(NotFittedError):
        model.transform(X)


def test_the_time_limit_warns_and_the_bound_holds(X):
    with pytest.warns(ConvergenceWarning, match="proven gap of"):
        model = CertifiedSparsePCA(2, 4, time_limit=0).fit(X)
    assert model.value_ <= brute_force(np.cov(X.T), 4, 2) <= model.upper_bound_


@pytest.mark.parametrize(("r", "d", "k"), [(1, 4, 4), (1, 11, 10), (11, 12, 11)])
def test_the_default_count(r, d, k):
    X = np.random.default_rng(0).normal(size=(30, d))
    assert CertifiedSparsePCA(r, gap=10).fit(X).get_support().sum() == k


@pytest.mark.parametrize(
    ("r", "k", "message"),
    [
        (0, 3, "n_components=0"),
        (3, 2, "from n_components=3"),
        (1, 9, "n_features=8"),
        (1, 0.5, "whole number"),
    ],
)
def test_bad_counts_are_refused(X, r, k, message):
    with pytest.raises(ValueError, match=message):
        CertifiedSparsePCA(r, k).fit(X)


TIMES = np.column_stack([1_700_000_000_000_000_000 + np.arange(50), np.arange(50) % 2])
MIXED = pd.DataFrame({0: TIMES[:, 0], 1: TIMES[:, 1] / 2})
CHANGED = {
    "integers": (TIMES, r"2\^53"),
    "lists": (TIMES.tolist(), r"2\^53"),
    "sparse": (sparse.csr_array(TIMES), r"2\^53"),
    "mixed frame": (MIXED, r"2\^53"),
    "sparse frame": (pd.DataFrame(TIMES).astype(pd.SparseDtype(np.int64, 0)), r"2\^53"),
    "masked": (np.ma.masked_equal([[1.0, 2], [3, -999], [0, 5]], -999), "masked"),
}


@pytest.mark.parametrize("method", ["fit", "transform", "inverse_transform"])
@pytest.mark.parametrize("form", CHANGED)
def test_input_that_conversion_would_change_is_refused(X, form, method):
    given, message = CHANGED[form]
    if "sparse" in form and method == "inverse_transform":
        pytest.skip("scores are dense")
    with pytest.raises(ValueError, match=message):
        getattr(CertifiedSparsePCA(2).fit(X[:, :2]), method)(given)


def test_a_tiny_column_has_its_own_scale():
    X = np.array([[1, 0], [2, 1e-170], [4, 0]])
    model = CertifiedSparsePCA(standardize=True).fit(X)
    assert_allclose(model.scale_, [X[:, 0].std(ddof=1), 1e-170 / np.sqrt(3)])
    assert_allclose(model.transform(X).var(ddof=1), model.value_)


def test_the_default_count_respects_the_constraints(X):
    assert CertifiedSparsePCA(exclude=[0]).fit(X).get_support(indices=True).tolist() == list(range(1, 8))
    wide = np.random.default_rng(0).normal(size=(30, 14))
    assert CertifiedSparsePCA(include=range(12)).fit(wide).get_support().sum() == 12


def test_integer_labels_are_names(X):
    frame = pd.DataFrame(X[:, :3], columns=[2, 1, 0])
    with pytest.raises(ValueError, match="0 is the name of the feature at index 2"):
        CertifiedSparsePCA(1, 2, exclude=[0]).fit(frame)
    assert list(CertifiedSparsePCA(exclude=["index:0"]).fit(frame).selected_features_) == ["1", "0"]
    model = CertifiedSparsePCA(exclude=["0"]).fit(frame)
    assert list(model.selected_features_) == ["2", "1"]
    with pytest.raises(ValueError, match="same order"):
        model.transform(frame[[1, 2, 0]])
    assert certpca.audit(certpca.Instance.from_data(frame[[1, 0, 2]]), model).audited_features == ["1", "2"]
    assert list(CertifiedSparsePCA(exclude=[0]).fit(pd.DataFrame(X[:, :2])).selected_features_) == ["x1"]
