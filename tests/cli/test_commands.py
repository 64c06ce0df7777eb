import re
import sys
from pathlib import Path

import numpy as np
import pytest

import certpca
from certpca.cli import COMMANDS
from tests.oracles import brute_force, support_values


def test_version(run):
    assert run("--version").stdout == f"certpca {certpca.__version__}\n"


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_every_help_has_an_example(run, command):
    assert re.search(rf"Examples?:\n\s+certpca {command}", run(f"{command} --help").stdout)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_is_under_a_purpose(run, command):
    rest = run(f"{command} --help").stdout.partition("\nHelp:\n")[2]
    assert re.findall(r"--[\w-]+", rest) == ["--help"]


def test_options_take_the_forms_that_users_try(answer, run):
    assert answer("alternatives x.npz -k 3 -r 2 --within 2% --gap 0.5%")["within"] == 0.02
    assert answer("tune x.npz -k 3 -r 2 --threads 1 --resamples 0")["best"]["r"] == 2
    assert "0.01 or 1%" in run("solve x.npz -k 3 --gap small", 2).stderr


def test_verify_says_when_its_files_are_swapped(run):
    run("solve x.npz --k 3 --certificate c")
    assert "give the input first" in run("verify c x.npz", 2).stderr


def test_solve_brackets_the_optimum(X, answer):
    result = answer("solve x.npz --k 3 --r 2")
    assert result["value"] <= brute_force(np.cov(X.T), 3, 2) <= result["upper_bound"]
    assert (result["status"], result["proof"]) == ("optimal", "verified")
    assert np.shape(result["loadings"]) == (3, 2)


def test_the_manual_has_every_json_key(answer):
    manual = (Path(__file__).parents[2] / "docs" / "json.md").read_text()
    result = answer("solve x.npz --k 3 --certificate c --output s.json")
    lines = "verify x.npz c", "audit x.npz s.json", "path x.npz --k 2:3", "alternatives x.npz --k 3"
    others = map(answer, [*lines, "tune x.npz --k 3 --jobs 1 --resamples 0"])
    keys = set(result).union(result["input"], result["history"][0], *others)
    assert {key for key in keys if f"`{key}`" not in manual} == set()


def test_text_shows_names_as_they_are(X, run):
    outcome = run("solve x.npz --k 8 --r 2")
    assert outcome.stdout.startswith("Optimal: it is proven that no choice of 8 features beats")
    assert f"{brute_force(np.cov(X.T), 8, 2):.7g}" in outcome.stdout
    for shown in "[bold]beta", ":smile:", "\\x1b[2Jwipe", "30 samples x 8 features":
        assert shown in outcome.stdout
    assert "\x1b" not in outcome.stdout
    assert outcome.stderr == ""


def test_features_are_forced_by_name_or_index(answer):
    result = answer("solve x.npz --k 4 --include 'alpha, 1' --include a,b --exclude 0,4")
    assert (result["include"], result["exclude"]) == ([0, 1, 2], [4, 7])


def test_without_a_bound_nothing_is_claimed(run, answer):
    assert "nothing is proven" in run("solve x.npz --k 3 --bound none").stdout
    result = answer("solve x.npz --k 3 --bound none")
    assert (result["upper_bound"], result["gap"], result["proof"]) == (None, None, "none")


def test_settings_reach_the_solve_typed(run, monkeypatch):
    seen = {}

    def failing(*_, **keywords):
        seen.update(keywords)
        raise certpca.SolverError("The solver gave up.")

    monkeypatch.setattr(sys.modules["certpca.solve"], "solve", failing)
    outcome = run("solve x.npz --k 3 --option a=2 --option b=false --option c=x=y --primal-option d=1e-3", 1)
    assert (seen["options"], seen["primal_options"]) == ({"a": 2, "b": False, "c": "x=y"}, {"d": 0.001})
    assert (outcome.stdout, outcome.stderr) == ("", "Error: The solver gave up.\n")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("solve missing.npz --k 2", "missing.npz"),
        ("solve corrupt.npz --k 2", "corrupt.npz"),
        ("solve nan.npy --k 2", "nan"),
        ("solve lopsided.npz --k 2", "symmetric"),
        ("solve x.npz --k 9", "1 to 8"),
        ("solve x.npz --k 2 --r 3", "1 to k = 2"),
        ("solve x.npz --k 2 --gap nan", "gap"),
        ("solve x.npz --k 2 --time-limit -1", "time limit"),
        ("solve x.npz --k 2 --include nobody", "nobody"),
        ("solve '\x1b[2J.npz' --k 2", r"\\x1b"),
        ("path x.npz --k 2:999999999", "1 to 8"),
        ("path x.npz --k 1:4 --r 2", "1 to k = 1"),
        ("verify x.npz missing.cert", "missing.cert"),
    ],
)
def test_bad_input_gets_one_message(run, line, message):
    Path("corrupt.npz").write_bytes(Path("x.npz").read_bytes()[:200])
    np.save("nan.npy", [[1, 2], [3, np.nan], [0, 1]])
    np.savez("lopsided.npz", A=[[1, 2], [3, 1]])
    outcome = run(f"{line} --json", 2)
    assert outcome.stdout == ""
    assert re.fullmatch(f"Error: .*(?i:{message}).*\n", outcome.stderr)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("solve x.npz", "--k"),
        ("solve x.npz --k 2 --option fast", "KEY=VALUE"),
        ("path x.npz --k 2-5", "2:40"),
        ("path x.npz --k 2:5:0", "2:40"),
        ("path x.npz --k 5:2", "smaller number first"),
        ("frobnicate", "No such command"),
    ],
)
def test_bad_usage(run, line, message):
    assert message in run(line, 2).stderr


def test_verify_reads_the_file_as_the_solve_did(X, run, answer):
    np.save("genes.npy", X.T)
    solved = answer("solve genes.npy --k 3 --r 2 --transpose --standardize --exclude 2 --certificate c")
    checked = answer("verify genes.npy c")
    assert checked["valid"]
    assert all(checked[key] == solved[key] for key in ("value", "upper_bound", "gap", "input"))
    printed = run("verify genes.npy c").stdout
    for shown in "Valid", "no allowed choice", "3 features, 2 components", "transposed", "variance 1":
        assert shown in printed
    assert re.search("Kept out +x2", printed)
    assert not answer("verify genes.npy c --no-standardize", 1)["valid"]


def test_verify_rejects_other_input_and_damage(X, run, answer):
    np.save("a.npy", np.cov(X.T))
    run("solve a.npy --k 3 --certificate c")
    assert run("verify x.npz c", 1).stdout.startswith("Rejected. The certificate is for another input")
    Path("c").write_bytes(Path("c").read_bytes()[:-30])
    assert answer("verify a.npy c", 1)["upper_bound"] is None


@pytest.mark.parametrize(("given", "ks"), [("2:4", [2, 3, 4]), ("2:7:2", [2, 4, 6]), ("5,2:3,3", [2, 3, 5])])
def test_path(X, run, answer, given, ks):
    results = answer(f"path x.npz --k {given} --r 2 --certificate proofs")["results"]
    assert [result["k"] for result in results] == ks
    for k, result in zip(ks, results, strict=True):
        assert result["value"] <= brute_force(np.cov(X.T), k, 2) <= result["upper_bound"]
        assert answer(f"verify x.npz proofs/k{k}.cert")["k"] == k
    assert run(f"path x.npz --k {given}").stdout.startswith("Optimal at every k")


def test_audit_of_the_worst_support_and_of_the_best(X, run, answer):
    supports, values = support_values(np.cov(X.T), 3, 1)
    V = np.zeros((8, 1))
    V[supports[values.argmin()]] = 1
    np.save("theirs.npy", V)
    result = answer("audit x.npz theirs.npy --output best.json --report audit.html")
    assert result["refitted_value"] == pytest.approx(values.min())
    printed = run("audit x.npz theirs.npy").stdout
    assert f"can be beaten: a variance of {values.max():.7g} is reachable" in printed
    assert "Swap in" in printed
    assert "Swap in" in Path("audit.html").read_text()
    assert run("audit x.npz best.json").stdout.startswith("The audited solution is optimal.")
    forbidden = run(f"audit x.npz best.json --exclude {result['support'][1]}").stdout
    assert forbidden.startswith("The audited solution is not an allowed one")
