"""The samples' scores, and what they reproduce."""

import csv
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.decomposition import PCA

import certpca
from certpca import InputError, Instance
from certpca.report import plots, write_report
from certpca.report.summary import summarise


@pytest.fixture
def X():
    rng = np.random.default_rng(0)
    return 3 + rng.normal(size=(40, 3)) @ rng.normal(size=(3, 9)) + rng.normal(size=(40, 9))


def labelled(X, labels, r=2):
    instance = Instance.from_data(X)
    instance.labels = labels
    return certpca.solve(instance, 3, r, bound="none")


def regressed(X, scores):
    """The share of the variance of X that least squares on the scores reproduces."""
    X = X - X.mean(axis=0)
    return 1 - np.linalg.lstsq(scores, X)[1].sum() / (X**2).sum()


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("sizes", [{"k": 4, "r": 2}, {"nonzeros": [3, 2]}], ids=str)
def test_scores_and_what_they_reproduce(X, form, standardize, sizes):
    result = certpca.solve(Instance.from_data(form(X), standardize), **sizes, bound="none")
    Z = (X - X.mean(axis=0)) / (X.std(axis=0, ddof=1) if standardize else 1)
    scores = Z[:, result.support] @ result.loadings
    assert_allclose(result.scores, scores, atol=1e-10)
    assert_allclose(result.score_correlations, np.corrcoef(scores.T), atol=1e-10)
    assert result.reproduced_ratio == pytest.approx(regressed(Z, scores))
    assert result.pca_reproduced_ratio == pytest.approx(PCA(2).fit(Z).explained_variance_ratio_.sum())


@pytest.mark.parametrize("n", [20, 100])
def test_many_features_reproduce_what_a_regression_does(n):
    X = np.random.default_rng(0).normal(size=(n, 80))
    result = certpca.solve(Instance.from_data(X), 70, 2, bound="none")
    assert result.reproduced_ratio == pytest.approx(regressed(X, result.scores))


def test_a_matrix_reproduces_what_its_data_does_and_excluded_features_do_not_count(X):
    data, matrix = (
        certpca.solve(instance, 3, 2, exclude=[0])
        for instance in (Instance.from_data(X), Instance.from_matrix(np.cov(X.T)))
    )
    assert matrix.reproduced_ratio == pytest.approx(regressed(X[:, 1:], data.scores))
    assert matrix.pca_reproduced_ratio == pytest.approx(PCA(2).fit(X[:, 1:]).explained_variance_ratio_.sum())


@pytest.mark.parametrize("A", [np.diag([3.0, 1, -1]), [[1, 0, 4], [0, 1, 0], [4, 0, 0.1]]])
def test_an_indefinite_matrix_has_no_shares(A):
    result = certpca.solve(Instance.from_matrix(np.array(A)), 2)
    assert (result.reproduced_ratio, result.near_copies, result.score_correlations) == (None, None, None)


def test_near_copies_are_named(X):
    noise = np.random.default_rng(1).normal(size=(40, 6))
    copied = noise[:, [0, 0, 0, 1, 1, 2]] * [9, -8, 7, 6, 5, 4] + 0.1 * noise[::-1]
    result = certpca.solve(Instance.from_data(copied, feature_names="abcdef"), 6, 2)
    assert sorted(result.near_copies) == [["a", "b", "c"], ["d", "e"]]
    assert "3 of the 6 features nearly repeat another" in dict(summarise(result).facts)["Near-copies"]
    distinct = certpca.solve(Instance.from_data(noise), 6, 2)
    assert distinct.near_copies == []
    nearest = np.abs(np.corrcoef(noise.T) - np.eye(6)).max(axis=1)
    assert distinct.nearest_correlation == pytest.approx(np.median(nearest))

    ax = plots.plot_correlations(result, Figure().subplots())
    order = ["abcdef".index(label.get_text()) for label in ax.get_yticklabels()]
    assert_allclose(ax.images[0].get_array(), np.corrcoef(copied[:, order].T), atol=1e-12)


def test_a_plain_solve_makes_no_scores_and_a_pickle_holds_no_samples(X, monkeypatch, tmp_path):
    instance = Instance.from_data(np.tile(X, (200, 1)))
    with monkeypatch.context() as patch:
        patch.setattr(type(instance.matrix), "scores", lambda *_: pytest.fail("a pass over the samples"))
        result = certpca.solve(instance, 3, 2, rotate="varimax")
        summarise(result)
        certpca.save(result, tmp_path / "r.json")
    assert result.scores.shape == (8000, 2)
    stored = pickle.dumps(result)
    assert len(stored) < 10_000
    for back in pickle.loads(stored), certpca.load_result(tmp_path / "r.json"):
        assert back.to_dict() == result.to_dict()
        write_report(back, tmp_path / "r.html")
        with pytest.raises(InputError, match="keeps no samples"):
            back.scores_frame()
    with pytest.raises(InputError, match="keeps no samples"):
        certpca.CertifiedSparsePCA().fit(X).result_.scores_frame()
    with pytest.raises(InputError, match="matrix has no samples"):
        certpca.load_result(Path(__file__).parent / "fixtures/v1/result.json").scores_frame()


def test_frames_and_the_file_keep_names_as_text(X, tmp_path):
    names = ["=1+1", 'a,"b"\nc', "007", "-2+3", *(f"s{i}" for i in range(36))]
    frame = pd.DataFrame(X, names, list("abcdefghi")).assign(PC1=["-1", "@x", "ok", "é"] * 10)
    result = certpca.solve(Instance.from_data(frame, labels="PC1"), 3, 2)
    assert result.loadings_frame().loc[result.features[1], "PC2"] == result.loadings[1, 1]
    scores = result.scores_frame()
    assert (list(scores.index), list(scores)) == (names, ["label", "PC1", "PC2"])
    certpca.save_scores(result, tmp_path / "s.csv")
    with open(tmp_path / "s.csv", encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["sample", "label", "PC1", "PC2"]
    assert [row[:2] for row in rows[:4]] == [
        ["'=1+1", "-1"],
        [names[1], "'@x"],
        ["007", "ok"],
        ["'-2+3", "é"],
    ]
    assert np.array_equal(np.array([row[2:] for row in rows], float), scores[["PC1", "PC2"]])


def test_labels_are_not_taken_for_names(X):
    frame = pd.DataFrame(X, columns=list("abcdefghi")).assign(kind=["x", "y"] * 20)
    scores = certpca.solve(Instance.from_data(frame, labels="kind"), 2).scores_frame()
    assert (list(scores.index), list(scores["kind"])) == (list(range(40)), list(frame["kind"]))


def test_unnamed_samples_keep_their_numbers_when_others_are_dropped(X):
    X[1, 0] = np.nan
    result = certpca.solve(Instance.from_data(X, missing="drop-samples"), 2)
    assert list(map(int, result.scores_frame().index[:3])) == [0, 2, 3]


def test_each_dot_has_the_colour_of_its_label(X):
    labels = ["_b", r"$\oops$", "a", "a"] * 10
    result = labelled(X, labels)
    ax = plots.plot_scores(result, Figure().subplots())
    ax.figure.draw_without_rendering()
    legend, dots = ax.get_legend(), ax.collections[0]
    key = {
        dot.get_color()[:3]: name.get_text()
        for dot, name in zip(legend.get_lines(), legend.texts, strict=True)
    }
    drawn = zip(dots.get_offsets().tolist(), dots.get_facecolors(), strict=True)
    assert {tuple(place): key[tuple(colour[:3])] for place, colour in drawn} == dict(
        zip(map(tuple, result.scores.tolist()), labels, strict=True)
    )
    with pytest.raises(InputError, match="from 1 to 2"):
        plots.plot_scores(result, Figure().subplots(), (0, 1))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("r", [1, 2])
def test_many_labels_are_grouped_and_many_numbers_get_a_scale(X, r):
    words = plots.plot_scores(labelled(X, [f"w{i}" for i in range(40)], r), Figure().subplots())
    assert (words.get_legend().texts if r > 1 else words.get_yticklabels())[
        -1
    ].get_text() == "24 other labels"
    numbers = plots.plot_scores(labelled(X, ["NA", *map(str, range(39))], r), Figure().subplots())
    if r == 1:
        assert sorted(numbers.collections[0].get_offsets()[:, 1].compressed()) == list(range(39))
    else:
        assert numbers.figure.axes[1].get_ylim() == (0, 38)


def test_the_page_of_many_samples_is_small_and_shows_rare_labels_and_outliers(tmp_path):
    X = np.random.default_rng(0).normal(size=(200_000, 3))
    X[77] = 50
    result = labelled(X, ["rare", *["a", "b", "c"] * 66_666, "a"])
    drawn = plots.plot_scores(result, Figure().subplots()).collections[0].get_offsets().tolist()
    assert result.scores[0].tolist() in drawn
    assert result.scores[77].tolist() in drawn
    write_report(result, tmp_path / "r.html")
    assert (tmp_path / "r.html").stat().st_size < 500_000
