"""`nonzeros` through the API, the command line, the estimator, paths, audits and studies."""

import json
import shlex
import signal
import tracemalloc

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import sparse

import certpca
from certpca import InputError, Instance
from certpca.cli import main
from certpca.report.summary import summarise
from certpca.study import run_study
from tests.separate.oracle import best_found, on_supports


@pytest.fixture
def X(tmp_path, monkeypatch):
    """Data that is also x.npz in the working folder."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(1)
    X = rng.normal(size=(30, 3)) @ rng.normal(size=(3, 6)) + rng.normal(size=(30, 6))
    np.savez("x.npz", X=X, feature_names=list("abcdef"))
    return X


@pytest.fixture
def instance(X):
    return certpca.load("x.npz")


def run(line, code=0):
    outcome = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert outcome.exit_code == code, outcome.output
    return " ".join(outcome.output.split())


def dense(result, d=6):
    V = np.zeros((d, result.r))
    V[result.support] = result.loadings
    return V


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({}, "Give k"),
        ({"k": 3, "nonzeros": 2}, "not both"),
        ({"nonzeros": [2, 7]}, "nonzeros = 7 is out of range: use 1 to 6"),
        ({"nonzeros": 6, "exclude": "a"}, "use 1 to 5, the number of features not excluded"),
        ({"nonzeros": 0}, "out of range"),
        ({"nonzeros": []}, "a count for each"),
        ({"nonzeros": "3"}, "whole number"),
        ({"nonzeros": [2.0]}, "whole number"),
        ({"nonzeros": 1, "r": 7}, "No 7 components are orthonormal"),
        ({"nonzeros": 1, "r": 0}, "r must be"),
        ({"nonzeros": [2, 2], "r": 3}, "2 counts, but r = 3"),
        ({"nonzeros": [1, 1], "include": ["a", "b", "c"]}, "3 features are included"),
        ({"nonzeros": 2, "bound": "sdp"}, "no form with a support for each component"),
        ({"nonzeros": 2, "primal": "tpm"}, "chooses shared features"),
    ],
)
def test_a_wrong_combination_is_refused(instance, keywords, message):
    with pytest.raises(InputError, match=message):
        certpca.solve(instance, **keywords)


def test_one_count_is_the_shared_problem_at_one_component(instance):
    own, shared = certpca.solve(instance, nonzeros=3), certpca.solve(instance, 3)
    assert (own.status, own.features) == ("optimal", shared.features)
    assert own.value == pytest.approx(shared.value)
    assert "nonzeros" not in shared.to_dict()


def test_the_command_line_solves_saves_and_verifies(X):
    flags = "--nonzeros 3,2 --include f --exclude b --certificate c --output o.json --report r.html"
    text, result = run(f"solve x.npz {flags}"), certpca.load_result("o.json")
    assert "2 orthogonal components of 3 and 2 features" in text
    assert [len(table.rows) for table in summarise(result).tables[:-1]] == list(
        np.count_nonzero(result.loadings, 0)
    )
    assert result.value == pytest.approx(best_found(np.cov(X.T), (3, 2), [5], [1]), rel=1e-4)
    assert json.loads(run("verify x.npz c --json"))["nonzeros"] == [3, 2]
    assert "no allowed choice of 2 orthogonal components" in run("verify x.npz c --exact")
    assert json.loads(run("solve x.npz --nonzeros 2 --r 3 --bound none --json"))["nonzeros"] == [2, 2, 2]
    assert "not both" in run("solve x.npz --nonzeros 2 --k 3", 2)
    assert "10,10,5" in run("solve x.npz --nonzeros 2:3", 2)


def test_a_stopped_solve_is_valid_and_can_be_resumed(instance):
    stopped = certpca.solve(instance, nonzeros=[3, 3], time_limit=0, certificate=True)
    assert stopped.status == "time_limit"
    assert certpca.verify(instance, stopped.certificate)
    rough = certpca.solve(instance, nonzeros=[3, 3], gap=0.02, resume=stopped.certificate, certificate=True)
    fine = certpca.solve(instance, nonzeros=[3, 3], gap=1e-3, resume=rough.certificate, certificate=True)
    assert fine.status == "optimal"
    assert fine.upper_bound <= rough.upper_bound <= stopped.upper_bound
    assert certpca.verify(instance, fine.certificate)
    for other in {"k": fine.k, "r": 2}, {"nonzeros": [3, 2]}:
        with pytest.raises(InputError, match="another problem"):
            certpca.solve(instance, resume=fine.certificate, **other)
    with pytest.raises(InputError, match="another problem"):
        certpca.solve(
            instance, resume=certpca.solve(instance, 6, 2, certificate=True).certificate, nonzeros=[3, 3]
        )


def test_ctrl_c_leaves_a_certificate(instance):
    def interrupt(progress):
        if progress.nodes == 1 and not seen:
            seen.append(signal.raise_signal(signal.SIGINT))

    seen = []
    result = certpca.solve(instance, nonzeros=[3, 3], certificate=True, progress=interrupt)
    assert result.status == "interrupted"
    assert certpca.verify(instance, result.certificate)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_wide_data_is_solved_without_its_covariance(form):
    rng, d = np.random.default_rng(0), 12_000
    X = rng.normal(size=(20, d)) * (rng.random((20, d)) < 0.2)
    X[:, :8] = rng.normal(size=(20, 1)) * np.linspace(4, 3, 8) + rng.normal(size=(20, 8))
    instance = Instance.from_data(form(X))
    tracemalloc.start()
    result = certpca.solve(instance, nonzeros=[3, 3], gap=0.01, certificate=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.status == "optimal"
    assert result.support.max() < 8
    assert peak < 8 * d * d / 5
    assert certpca.verify(instance, result.certificate)


def test_a_path_solves_each_count(X, instance):
    path = certpca.path(instance, r=2, nonzeros=[3, 1, 2], gap=1e-3)
    assert [result.nonzeros for result in path] == [(1, 1), (2, 2), (3, 3)]
    for result in path:
        assert result.value * 0.9999 <= best_found(np.cov(X.T), result.nonzeros) <= result.upper_bound
    text = run("path x.npz --nonzeros 1:2 --r 2 --certificate proofs --output p.npz --report p.html")
    assert "2 orthogonal components of 1 to 2 features each" in text
    assert certpca.verify(instance, "proofs/nonzeros2.cert", r=2, nonzeros=2)
    assert np.load("p.npz")["loadings_1"].shape == (2, 2)
    assert "not both" in run("path x.npz --nonzeros 1:2 --k 2:3", 2)


def test_the_estimator_takes_counts(X):
    model = certpca.CertifiedSparsePCA(nonzeros=[3, 2], gap=1e-3).fit(X)
    assert (np.count_nonzero(model.components_, axis=1) <= [3, 2]).all()
    assert model.transform(X).var(axis=0, ddof=1) == pytest.approx(model.explained_variance_)
    assert certpca.CertifiedSparsePCA(3, nonzeros=1).fit(X).result_.nonzeros == (1, 1, 1)
    with pytest.raises(InputError, match="not both"):
        certpca.CertifiedSparsePCA(2, 4, nonzeros=2).fit(X)


def test_an_audit_compares_like_with_like(X, instance):
    A, V = np.cov(X.T), np.array([[1, 1, 1, 0, 0, 0], [0, 0, 1, -1, 0, 0.0]]).T
    audit = certpca.audit(instance, V, certificate=True)
    assert (audit.comparison, audit.nonzeros, audit.orthogonal) == ("separate", (3, 2), False)
    assert audit.inner_products[0, 1] == pytest.approx(6**-0.5)
    assert audit.audited_value == pytest.approx(np.trace(np.linalg.solve(V.T @ V, V.T @ A @ V)))
    assert audit.refitted_value == pytest.approx(
        on_supports(A, [(0, 1, 2), (2, 3)], np.random.default_rng(0), 9)
    )
    assert audit.max_loss == pytest.approx(best_found(A, (3, 2)) - audit.audited_value, rel=2e-3)
    assert certpca.verify(instance, audit.certificate).max_loss == audit.max_loss
    assert summarise(audit).tables[-1].rows[0] == ["1", "1", "0.408"]
    shared = certpca.audit(instance, V, k=4)
    assert (shared.comparison, shared.nonzeros, shared.k) == ("shared", None, 4)
    assert certpca.audit(instance, V, nonzeros=3, bound="none").nonzeros == (3, 3)
    for solution, message in (V, "do not fit"), (["a"], "which component"):
        with pytest.raises(InputError, match=message):
            certpca.audit(instance, solution, nonzeros=2)


def test_an_audit_finds_its_own_solution_optimal(instance):
    result = certpca.solve(instance, nonzeros=[3, 2])
    np.savetxt("v.csv", dense(result), delimiter=",")
    assert certpca.audit(instance, result).audited_optimal
    assert "The audited solution is optimal" in run("audit x.npz v.csv")


def test_a_span_that_beats_every_orthogonal_solution_is_not_called_optimal():
    # (1, 1, 0) and (0, 1, 1) span all of A, which no orthogonal pair of two features each can.
    V = np.array([[1, 1, 0], [0, 1, 1.0]]).T
    audit = certpca.audit(Instance.from_matrix(V @ V.T), V)
    assert audit.upper_bound < audit.audited_value == pytest.approx(4)
    assert (audit.max_loss, audit.audited_optimal, audit.swap_in) == (0, False, [])
    assert "their span explains more than any orthogonal ones can" in summarise(audit).verdict


def test_a_study_crosses_counts(X, tmp_path):
    lines = (
        'instances = "x.npz"',
        "k = 3",
        "nonzeros = [1, [3, 2], 9]",
        "r = 2",
        'bounds = ["search", "diagonal"]',
    )
    (tmp_path / "s.toml").write_text("\n".join([*lines, "gap = 1e-3"]))
    study = run_study("s.toml", "out", workers=1)
    rows = {row["problem"]: row for row in study.rows if row["bound"] == "search"}
    assert list(rows) == ["x, k=3, r=2", "x, nonzeros=1+1", "x, nonzeros=3+2"]
    assert rows["x, nonzeros=3+2"]["value"] == pytest.approx(best_found(np.cov(X.T), (3, 2)), rel=1e-3)
    assert {what for what, _ in study.skipped} == {"x, nonzeros = 9, r = 2", "diagonal, nonzeros"}
