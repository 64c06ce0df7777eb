import csv
import json
import os
import signal
from concurrent.futures import wait
from contextlib import closing
from functools import partial
from html import unescape
from itertools import product

import numpy as np
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import sparse, stats
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, KFold

import certpca
from certpca import CertifiedSparsePCA, InputError, Instance, SolverError
from certpca.budget import Budget
from certpca.cli import main
from certpca.io import stream
from certpca.io.readers import numpy_files
from certpca.report import plots
from certpca.report.summary import summarise
from certpca.tuning import samples, shortlist
from certpca.tuning.fits import Fitter
from certpca.tuning.workers import Workers
from tests.tasks import hold_this_process


def planted(n=120, d=20, groups=2, size=4, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    X[:, : groups * size] += 1.3 * np.repeat(rng.normal(size=(n, groups)), size, axis=1)
    return X


def tune(X, *grid, standardize=False, missing=None, **keywords):
    instance = Instance.from_data(X, standardize, missing=missing)
    return certpca.tune(instance, *grid, **{"jobs": 1, "resamples": 0} | keywords)


def folds_of(X, count=5):
    return [(X[kept], X[held]) for kept, held in KFold(count, shuffle=True, random_state=0).split(X)]


def scores(tuned):
    return {(trial.size, trial.r): trial.score for trial in tuned.results}


@pytest.fixture(scope="module")
def tuned():
    names = ["<script>", "twin", "twin", "$a$", *(f"g{j}" for j in range(4, 20))]
    instance = Instance.from_data(planted(), feature_names=names)
    return certpca.tune(instance, [2, 4, 8, 12], [1, 2, 3], jobs=1, resamples=6)


@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
@pytest.mark.parametrize(("standardize", "gaps"), list(product([False, True], repeat=2)))
def test_with_every_feature_the_score_is_that_of_pca_fitted_on_each_fold_alone(layout, standardize, gaps):
    rng = np.random.default_rng(1)
    X = planted(43, 8) * rng.uniform(1, 5, 8) * (rng.random((43, 8)) < np.linspace(0.35, 1, 8))
    X[:, 7] += 1e6
    X[(rng.random(X.shape) < 0.1) & gaps] = np.nan
    found = tune(layout(X), 8, [1, 3, 8], standardize=standardize, missing="mean")
    for trial in found.results:
        held_out = []
        for kept, held in folds_of(X):
            kept, held = (np.nan_to_num(part - np.nanmean(kept, axis=0)) for part in (kept, held))
            scale = kept.std(axis=0, ddof=1) if standardize else 1
            held_out += [*PCA(trial.r).fit(kept / scale).score_samples(held / scale)]
        assert_allclose([trial.score, trial.score_error], [np.mean(held_out), stats.sem(held_out)], rtol=1e-7)
    assert_allclose(found.pca_score, found.top.score)


@pytest.mark.parametrize("sizes", [{"n_features_to_select": 4}, {"nonzeros": [3, 2]}])
@pytest.mark.parametrize("layout", [np.array, sparse.csr_matrix])
def test_the_estimator_scores_by_the_gaussian_density(sizes, layout):
    X = planted(20, 16).clip(0)
    model = CertifiedSparsePCA(2, standardize=True, **sizes).fit(layout(X[:12]))
    V, variances = model.components_.T, model.explained_variance_
    noise = (16 - variances.sum()) / 14
    density = stats.multivariate_normal(cov=V * (variances - noise) @ V.T + noise * np.eye(16))
    assert_allclose(model.noise_variance_, noise)
    assert_allclose(
        model.score_samples(layout(X[12:])), density.logpdf((X[12:] - model.mean_) / model.scale_)
    )


def test_the_estimator_scores_as_pca_with_every_feature():
    X = planted(40, 8)
    assert_allclose(CertifiedSparsePCA(3, 8).fit(X[:30]).score(X[30:]), PCA(3).fit(X[:30]).score(X[30:]))


@pytest.mark.parametrize(
    ("name", "own", "sizes"), [("n_features_to_select", "k", [4, 8, 10]), ("nonzeros", "nonzeros", [2, 4])]
)
def test_a_grid_search_agrees_with_tune(name, own, sizes):
    X, model = planted(d=12), CertifiedSparsePCA(2, standardize=True, include=[0], exclude=[11], threads=1)
    search = GridSearchCV(model, {name: sizes}, cv=KFold(2, shuffle=True, random_state=0)).fit(X)
    found = tune(X, **{own: sizes}, r=2, folds=2, standardize=True, include=[0], exclude=[11])
    assert_allclose(list(scores(found).values()), search.cv_results_["mean_test_score"], rtol=1e-4)
    assert found.best.size == search.best_params_[name]
    assert (found.best.k, found.best.support) == (8, list(range(8)))


def test_planted_groups_are_found_and_are_stable(tuned):
    assert (tuned.best.k, tuned.best.r, tuned.best.support) == (8, 2, list(range(8)))
    assert (tuned.structure, tuned.edges, tuned.status) == ("sparse", [], "finished")
    assert {key for key, share in tuned.stability.items() if share == 1} == set(tuned.chosen_keys)
    assert (len(tuned.stability), tuned.stability["twin (index:2)"], tuned.resamples) == (20, 1, 6)
    assert len(tuned.results) == 11
    assert tuned.notes == ["Pairs with fewer features than r were left out: 1."]


@pytest.mark.parametrize("entries", [10**9, 1], ids=["all columns read", "some columns read"])
def test_groups_are_found_among_more_features_than_are_shortlisted(monkeypatch, entries):
    monkeypatch.setattr(shortlist, "_SIZE", 40)
    monkeypatch.setattr(shortlist, "_ENTRIES", entries)
    X = planted(200, 300, groups=3)[:, ::-1]
    found = tune(X, [5, 13, 21], [3, 4], standardize=True, include=[0], exclude=[1], folds=3)
    assert (found.best.support, found.best.r) == ([0, *range(288, 300)], 3)


def test_an_edge_is_reported_only_where_the_grid_could_go_on():
    X = planted()
    assert tune(X, [4, 6], [1, 2]).edges == ["largest k", "largest r"]
    assert tune(X, [10, 16], 2).edges == ["smallest k"]
    assert tune(X[:, :8], [4, 8], 2).edges == []


@pytest.mark.parametrize(
    ("kind", "structure"), [("noise", "none"), ("unequal noise", "none"), ("dense factor", "dense")]
)
def test_it_says_when_there_is_no_sparse_structure(kind, structure):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 30)) * (np.geomspace(0.3, 3, 30) if kind == "unequal noise" else 1)
    found = tune(X + rng.normal(size=(150, 1)) * (kind == "dense factor"), [3, 6, 9], [1, 2])
    assert found.structure == structure
    assert summarise(found).verdict.startswith("No sparse structure was found")


def test_one_outlier_is_named_and_hides_no_structure():
    X = planted()
    X[40, 15] = 100
    found = tune(X, [4, 8, 12], [1, 2], standardize=True)
    assert found.structure == "sparse"
    assert "Outliers weigh heavily in the scores: sample 41." in found.notes[0]


def test_copies_of_a_sample_do_not_pass_for_structure():
    X = np.random.default_rng(0).normal(size=(20, 30))
    once, thrice = (tune(np.tile(X, (copies, 1)), [3, 9], [1, 2]) for copies in (1, 3))
    assert thrice.structure == "none"
    assert_allclose(thrice.results[0].score_error, once.results[0].score_error, rtol=0.1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize(
    "kind", ["rank 1", "twins", "one nonzero", "one known", "four samples", "huge", "tiny"]
)
def test_degenerate_data_has_finite_scores(kind, standardize):
    X = planted(12, 5, 1)
    single = np.arange(12)[:, None] == 3
    X = {
        "rank 1": np.outer(X[:, 0], X[0]),
        "twins": X[:, [0, 0, 1, 1, 4]],
        "one nonzero": single * X,
        "one known": np.hstack([np.where(single, 0.1, np.nan), X[:, 1:]]),
        "four samples": X[:4],
        "huge": X * 1e45,
        "tiny": X * 1e-45,
    }[kind]
    found = tune(X, [1, 3, 5], [1, 2, 5], folds=4, resamples=2, standardize=standardize, missing="mean")
    assert np.isfinite([*scores(found).values(), found.noise_score, found.pca_score]).all()
    assert found.best.r == 1 or kind != "rank 1"


def test_a_feature_that_is_constant_in_training_does_not_move_a_standardised_score():
    X = planted(30, 8)
    model = CertifiedSparsePCA(2, 8, standardize=True)
    wider = np.column_stack([X, np.arange(30) >= 20])
    assert_allclose(model.fit(wider[:20]).score(wider[20:]), model.fit(X[:20]).score(X[20:]))


def test_the_samples_are_capped_by_what_they_store(monkeypatch):
    monkeypatch.setattr(samples, "_ENOUGH_SAMPLES", 10)
    monkeypatch.setattr(samples, "_MOST_CELLS", 4000)
    X = planted(400)
    found = tune(X, 8)
    assert (found.samples, found.notes[0][:32]) == (200, "A random 200 of the 400 samples ")
    assert tune(sparse.csr_array(X * (X > 1)), 8).samples == tune(X, 8, max_samples=1000).samples == 400


def test_a_streamed_file_with_gaps_is_tuned_as_if_it_were_loaded(tmp_path, monkeypatch):
    X = planted()
    X[np.random.default_rng(0).random(X.shape) < 0.1] = X[:, 9] = np.nan
    np.save(tmp_path / "x.npy", X)
    expected = tune(np.delete(X, 9, axis=1), [4, 8], 2, missing="mean", max_samples=50)
    monkeypatch.setattr(stream, "LEAST_CELLS", 0)
    monkeypatch.setattr(stream, "BLOCK_CELLS", 300)
    monkeypatch.setattr(numpy_files, "_LEAST_ROWS", 1)
    instance = certpca.load(tmp_path / "x.npy", missing="mean")
    assert isinstance(instance.filled.args[0], stream.Stream)
    found = certpca.tune(instance, [4, 8], 2, max_samples=50, jobs=1, resamples=0)
    assert scores(found) == pytest.approx(scores(expected), rel=1e-12)


def test_small_whole_numbers_do_not_overflow():
    X = (40 * planted().clip(0)).astype(np.uint8)
    assert scores(tune(sparse.csr_array(X), 8, 2)) == pytest.approx(scores(tune(X.astype(float), 8, 2)))


def test_with_no_time_there_is_still_an_answer():
    found = tune(planted(), [4, 8], [1, 2], time_limit=0, resamples=4)
    assert (found.status, found.structure, found.folds, list(scores(found))) == (
        "time_limit", "unknown", 1, [(4, 1)],
    )  # fmt: skip
    assert sum(found.stability.values()) == len(found.best.features) == 4
    assert "Only 1 of 4 pairs" in found.notes[0]


def test_ctrl_c_compares_every_pair_on_the_same_folds(monkeypatch):
    X, along = planted(d=8), Fitter.along

    def interrupted(fitter, budget, fold, pairs):
        if (fold, pairs[0].r) == (2, 2):
            os.kill(os.getpid(), signal.SIGINT)
            budget.interrupt.wait(60)
        return along(fitter, budget, fold, pairs)

    monkeypatch.setattr(Fitter, "along", interrupted)
    found = tune(X, 8, [1, 2])
    assert (found.status, found.folds) == ("interrupted", 2)
    for trial in found.results:
        expected = [PCA(trial.r).fit(kept).score(held) for kept, held in folds_of(X)[:2]]
        assert_allclose(trial.score, np.mean(expected))


def test_helpers_take_tasks_and_their_death_is_an_error(tmp_path):
    task = partial(partial, hold_this_process, os.getpid())
    with closing(Workers(tmp_path, task("ready"), 2)) as workers:
        answers = dict(workers.run([task("first"), task("second"), task("last")], Budget(60)))
        assert answers[0] == os.getpid() != answers[1] == answers[2]
        (tmp_path / "last").unlink()
        with pytest.raises(SolverError, match="--jobs 1"):
            list(workers.run([task("first"), task("die")], Budget(60)))


def test_the_result_is_the_same_whatever_the_jobs(monkeypatch):
    def once_ready(workers, *arguments):
        wait(workers._busy)
        return run(workers, *arguments)

    X, run = planted(), Workers.run
    monkeypatch.setattr(Workers, "run", once_ready)
    alone, shared = (
        tune(X, [4, 8, 12], [1, 2], resamples=8, seed=3, jobs=jobs).to_dict() | {"seconds": 0}
        for jobs in (1, 2)
    )
    for one, other in zip(*([own.pop("best"), *own.pop("results")] for own in (alone, shared)), strict=True):
        assert one == {key: pytest.approx(x, rel=1e-9) if type(x) is float else x for key, x in other.items()}
    assert alone == {key: pytest.approx(x, rel=1e-9) if type(x) is float else x for key, x in shared.items()}
    assert scores(tune(X, 8, seed=3)) != scores(tune(X, 8, seed=4))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"k": [4, 21]}, "k = 21 is out of range"),
        ({"k": 2, "r": [3, 4]}, "r = 3 is out of range"),
        ({"k": []}, "1 to 500 values of k"),
        ({"k": range(1, 10**12)}, "1 to 500 values of k"),
        ({"k": [2.5]}, "k must be a whole number"),
        ({"k": 4, "nonzeros": 4}, "but not both"),
        ({"k": 1, "include": [0, 1]}, "2 features are included"),
        ({"k": 4, "folds": 1}, "folds must be a whole number, at least 2"),
        ({"k": 4, "folds": 121}, "120 for 121 folds"),
        ({"k": 4, "jobs": 0}, "jobs must be"),
        ({"k": 4, "max_samples": 3, "folds": 2}, "at least 4 distinct samples"),
    ],
)
def test_a_bad_request_is_refused(keywords, message):
    with pytest.raises(InputError, match=message):
        tune(planted(), **keywords)


def test_a_matrix_is_refused():
    with pytest.raises(InputError, match="a matrix has none"):
        certpca.tune(Instance.from_matrix(np.eye(5)), [2, 3])


@pytest.mark.parametrize("suffix", [".json", ".npz"])
def test_a_saved_tuning_is_read_back(tuned, tmp_path, suffix):
    certpca.save(tuned, tmp_path / f"t{suffix}")
    loaded = certpca.load_result(tmp_path / f"t{suffix}")
    assert (loaded.to_dict(), summarise(loaded)) == (tuned.to_dict(), summarise(tuned))


def test_the_displays_show_the_result_and_names_as_text(tuned):
    html = tuned._repr_html_()
    assert "<script" not in html
    assert "<script>" in unescape(html)
    ax = plots.plot_tuning(tuned, Figure().subplots())
    drawn = {(k, r): y for r, bars in enumerate(ax.containers, 1) for k, y in bars[0].get_xydata()}
    assert drawn == {pair: score - tuned.top.score for pair, score in scores(tuned).items()}
    ax = plots.plot_stability(tuned, Figure().subplots())
    assert [label.get_text() for label in ax.get_yticklabels()] == tuned.chosen_keys


def test_the_command_reads_a_table_and_writes_its_outputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X = planted(d=12)
    np.savetxt("x.csv", X, delimiter=",", header=",".join(f"g{j}" for j in range(12)), comments="")
    line = "tune x.csv --k 4:10:2 --r 1,2 --drop g11 --exclude g10 --standardize --jobs 1 --resamples 2"
    outcome = CliRunner().invoke(main, [*line.split(), "--json", "--output", "t.csv", "--report", "t.html"])
    assert outcome.exit_code == 0, outcome.output
    record = json.loads(outcome.stdout, parse_constant=pytest.fail)
    assert [record["best"][key] for key in ("k", "r", "features")] == [8, 2, [f"g{j}" for j in range(8)]]
    expected = scores(tune(X[:, :11], [4, 6, 8, 10], [1, 2], exclude=[10], standardize=True))
    with open("t.csv") as file:
        for rows in record["results"], csv.DictReader(file):
            assert {(int(x["k"]), int(x["r"])): float(x["score"]) for x in rows} == pytest.approx(expected)
    assert "Best: 8 features, 2 components" in (tmp_path / "t.html").read_text()
