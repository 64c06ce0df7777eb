import json
import os
import pickle
import signal
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import sparse
from sklearn.base import clone

import certpca
from certpca import CertifiedSparsePCA, InputError, Instance, PluginError, primal
from certpca.cli import main
from tests.oracles import brute_force

X = np.random.default_rng(0).normal(size=(20, 6))
A = np.cov(X.T)
NAMES = ["a", "b", "c", "0", "e", "f"]
CHOSEN = np.array([0, 2, 4])
V = np.zeros((6, 2))
V[CHOSEN] = [[1, 2], [0, 5], [-3, 1]]


def solved(answer, k=3, r=2, **keywords):
    instance = Instance.from_matrix(A, NAMES)
    return certpca.solve(instance, k, r, primal=lambda problem: answer, bound="none", **keywords)


def last(problem, seed, skip=0):
    return problem.allowed[::-1][skip : skip + problem.k]


@pytest.mark.parametrize(
    "answer",
    [
        [4, 0, 2],
        {"a", "c", "e"},
        ("e", 0, np.int8(2)),
        range(0, 6, 2),
        CHOSEN,
        pd.Index(["a", "c", "e"]),
        V.any(1),
    ],
)
def test_features_get_their_best_loadings(answer):
    result = solved(answer)
    assert result.features == ["a", "c", "e"]
    assert result.value == pytest.approx(np.linalg.eigvalsh(A[np.ix_(CHOSEN, CHOSEN)])[1:].sum())


@pytest.mark.parametrize(
    "answer",
    [
        V,
        V.T,
        1e200 * V,
        pd.DataFrame(V),
        sparse.csr_array(V),
        primal.Solution(CHOSEN[::-1], V[CHOSEN[::-1]], [9]),
    ],
)
@pytest.mark.parametrize("k", [3, 4])
def test_loadings_are_worth_their_span_whatever_is_claimed(answer, k):
    result = solved(answer, k, include=["f"] * (k - 3))
    assert result.support.tolist() == [0, 2, 4, 5][:k]
    assert result.value == pytest.approx(np.trace(np.linalg.pinv(V) @ A @ V))


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ([0, 2], "number of its features is 2"),
        ([0, 2, "a"], "'a' more than once"),
        ([0, 2, -1], "out of range"),
        ([0, 2, "z"], "no feature named 'z'"),
        ([0, 1, 2], "'b', which is excluded"),
        ([2, 3, 4], "'a', which is included"),
        ([0.0, 2.0, 4.0], "whole numbers or names"),
        (([0, 2, 4], 7.5), "neither a list of features"),
        (None, "returned None"),
        (V[:, 0], "a column for each component"),
        (V * np.nan, "not all finite"),
        (V * 1j, "neither a list of features"),
        (V[:, [0, 0]], "not independent"),
        (V + np.roll(V, 1, 0) * (np.arange(6) > 1)[:, None], "number of its features is 5"),
    ],
)
def test_an_answer_that_is_not_feasible_is_the_plug_ins_fault(answer, message):
    with pytest.raises(PluginError, match=f"<lambda> gave no solution for k = 3, r = 2.*{message}"):
        solved(answer, include=["a"], exclude=["b"])


@pytest.mark.parametrize("make", [lambda: Instance.from_matrix(A), lambda: Instance.from_data(X)])
def test_a_method_that_writes_into_all_it_is_given_changes_no_proof(make):
    def careless(problem):
        instance, chosen = problem.instance, primal.portfolio(problem, certpca.budget.Budget(), 0)
        assert pickle.loads(pickle.dumps(problem)).instance.d == 6
        arrays = instance.dense(), instance.diagonal, instance.magnitude, instance.matrix.diagonal
        for array in *arrays, instance.matrix.dense(), problem.free, problem.allowed:
            array[:] = 0
        instance.d = instance.matrix.relative_error = 0
        np.seterr(all="raise")
        return chosen

    instance, settings = make(), np.geterr()
    result = certpca.solve(instance, 3, primal=careless, certificate=True)
    assert result.value <= brute_force(A, 3, 1) <= result.upper_bound
    assert certpca.verify(make(), result.certificate).upper_bound >= brute_force(A, 3, 1)
    assert (instance.d, np.geterr()) == (6, settings)
    assert np.allclose([instance.diagonal, instance.dense().diagonal()], A.diagonal())


def test_options_are_checked_before_the_method_runs():
    for options, message in ({"skp": 1}, r"last\(problem, seed, skip\).*'skp'"), ({"seed": 1}, "run's own"):
        with pytest.raises(InputError, match=message):
            certpca.solve(Instance.from_matrix(A), 3, primal=last, primal_options=options)


def test_a_path_and_the_estimator_report_the_methods_own_solution():
    method = {"primal": last, "primal_options": {"skip": 1}}
    for result in certpca.path(Instance.from_matrix(A), [2, 3], **method).results:
        assert result.support.tolist() == [2, 3, 4][-result.k :]
        assert result.upper_bound == pytest.approx(brute_force(A, result.k, 1), rel=2e-4)
        assert result.primal.endswith(":last")
    assert clone(CertifiedSparsePCA(1, 2, **method)).fit(X).get_support(True).tolist() == [3, 4]


def test_ctrl_c_ends_a_method_that_has_no_budget():
    def endless(problem):
        os.kill(os.getpid(), signal.SIGINT)
        return [0]

    with pytest.raises(KeyboardInterrupt):
        certpca.solve(Instance.from_matrix(A), 1, primal=endless, bound="none")


def test_the_command_finds_a_file_and_what_it_stores_imports_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("a.npz", A=A)
    (tmp_path / "own.py").write_text("def f(problem, n):\n    print('hello')\n    return range(6 // n)\n")
    command = "solve a.npz --k 3 --primal own:f --json --output r.json --certificate c --primal-option"
    failed, done = (CliRunner().invoke(main, [*command.split(), f"n={n}"]) for n in (0, 2))
    assert failed.exit_code == 1
    assert "own:f failed at own.py, line 3: ZeroDivisionError" in failed.stderr
    assert (json.loads(done.stdout)["support"], done.stderr.split()[0]) == ([0, 1, 2], "hello")
    del sys.modules["own"]
    assert certpca.load_result("r.json").primal == "own:f"
    assert CliRunner().invoke(main, ["verify", "a.npz", "c"]).exit_code == 0
    assert "own" not in sys.modules
