import random
import re
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from click.testing import CliRunner

from certpca import InputError
from certpca.cli import main
from certpca.study import plan_study, preload


def runs_of(path):
    return plan_study(path).manifest.runs


def test_lists_are_crossed_only_where_they_apply(write):
    path = write("""
        k = [2, 3]
        r = [1, 2]
        bounds = ["search", "none", "diagonal", "socp", "socip", "socip-impl"]
        builders = ["pyomo", "cvxpy"]
        solvers = ["scip", "highs"]
        options = {N = [5, 10], top = [1, 2, 3]}
    """)
    bounds = [run.method.bound for run in runs_of(path)]
    methods = {"search": 1, "none": 1, "diagonal": 1, "socp": 4, "socip": 8, "socip-impl": 24}
    assert {bound: bounds.count(bound) / 4 for bound in bounds} == methods


def test_what_cannot_work_is_skipped_with_its_reason(write):
    plan = plan_study(
        write("""
        k = [2, 9]
        r = [1, 2, 3]
        primals = ["column-thresholding-normalized"]
        bounds = ["sdp"]
        builders = ["pyomo", "cvxpy"]
        solvers = ["clarabel"]
    """)
    )
    assert [(run.case.k, run.case.r, run.method.builder) for run in plan.manifest.runs] == [(2, 1, "cvxpy")]
    reasons = {skip.what: skip.reason for skip in plan.manifest.skipped}
    assert "cannot take sdp" in reasons["sdp pyomo clarabel"]
    assert "use 1 to 8" in reasons["small, k = 9, r = 1"]
    assert "use 1 to k = 2" in reasons["small, k = 2, r = 3"]
    assert "column-thresholding-normalized, r = 2" in reasons


def test_a_model_past_its_limit_is_skipped(write, tmp_path):
    np.savez(tmp_path / "large.npz", A=np.eye(90))
    plan = plan_study(write('k = 2\nbounds = "sdp"\nsolvers = "clarabel"', '["small.npz", "large.npz"]'))
    assert [run.instance for run in plan.manifest.runs] == ["small"]
    assert "too large" in plan.manifest.skipped[0].reason


@pytest.mark.parametrize(
    ("text", "idle"),
    [
        ("options.N = 5\nprimal_options.tpm.s = 2", "options.N, primal_options.tpm"),
        ("solvers = 'scip'\nsolver_options.scip.a = 1", "solver_options.scip, solvers"),
        ("options.N = 5\ngroup = [{bounds = 'socip'}, {options.top = 1}]", "group[1].options.top"),
    ],
)
def test_a_key_that_applies_to_no_run_fails_the_check(write, text, idle):
    shown = CliRunner().invoke(main, ["study", str(write(f"k = 2\n{text}")), "--check"])
    assert (shown.exit_code, shown.stderr) == (2, f"Error: No run uses {idle}.\n")


def test_one_matrix_under_several_names_is_counted_once(write, tmp_path):
    np.save(tmp_path / "copy.npy", np.load(tmp_path / "small.npz")["A"])
    plan = plan_study(write("k = 2", '["small.npz", {path = "small.npz", name = "again"}, "copy.npy"]'))
    assert [run.instance for run in plan.manifest.runs] == ["small"]
    assert [skip.what for skip in plan.manifest.skipped] == ["again", "copy"]


@pytest.mark.parametrize("written", ["cells", "cells/matrix.mtx"])
def test_every_file_of_an_instance_is_part_of_its_key(write, tmp_path, written):
    (folder := tmp_path / "cells").mkdir()
    scipy.io.mmwrite(folder / "matrix.mtx", scipy.sparse.coo_array([[1, 0, 2], [0, 5, 1]]))
    (folder / "barcodes.tsv").write_text("A\nC\nG\n")
    keys = []
    for gene, unread in ("CD4", ""), ("CD4", "more"), ("CD8", ""):
        (folder / "features.tsv").write_text(f"e1\t{gene}\ne2\tACTB\n")
        (folder / "notes.txt").write_text(unread)
        keys.append(runs_of(write("k = 1", f'"{written}"'))[0].key)
    assert keys[0] == keys[1] != keys[2]


def test_every_part_of_a_parquet_folder_is_part_of_its_key(write, tmp_path):
    (folder := tmp_path / "parts").mkdir()
    keys = []
    for seed, name in enumerate(["0.parquet", "1.parquet", "1.parquet", "_metadata"]):
        pd.DataFrame(np.random.default_rng(seed).normal(size=(9, 2)), columns=["a", "b"]).to_parquet(
            folder / name
        )
        keys.append(runs_of(write("k = 1", '"parts"'))[0].key)
    assert (len(set(keys)), keys[2]) == (3, keys[3])


def test_groups_replace_top_level_keys_and_a_run_is_planned_once(write):
    path = write("k = [2, 2]\ntime_limit = 5\n[[group]]\n[[group]]\nk = [2, 3]\n[[group]]\ntime_limit = 7")
    assert [(run.case.k, run.method.time_limit) for run in runs_of(path)] == [(2, 5), (3, 5), (2, 7)]


def test_any_change_to_a_run_changes_its_key(write, tmp_path):
    base = 'k = 3\nbounds = "socip"\n'
    changes = ["", "r = 2", "seeds = 1", "gap = 0.01", "time_limit = 5", "threads = 2", "grace = 1"]
    changes += ["memory_limit = 2", "options.N = 5", 'solvers = "highs"', 'builders = "cvxpy"']
    changes += ['primals = "tpm"', 'primals = "tpm"\nprimal_options.tpm.s = 2']
    keys = [runs_of(write(base + change))[0].key for change in changes]
    for change in "standardize = true", 'input = "data"', "include = [0]", 'exclude = ["x0"]':
        keys.append(runs_of(write(base, f'[{{path = "small.npz", {change}}}]'))[0].key)
    same = write(base + 'options.N = 40\nsolvers = "scip"', '[{path = "small.npz", name = "other"}]')
    assert runs_of(same)[0].key == keys[0]
    np.savez(tmp_path / "small.npz", A=np.eye(8))
    keys.append(runs_of(write(base))[0].key)
    assert len(set(keys)) == len(keys)


def test_columns_are_chosen_by_patterns_and_lists(write, tmp_path):
    (tmp_path / "t.csv").write_text("a,b1,b2,c,kind\n1,2,3,4,u\n2,-9,1,1,v\n5,1,4,2,u\n0,3,3,9,v\n")
    (tmp_path / "list.txt").write_text("a\n")
    keys = 'drop = "@list.txt", na = -9, missing = "mean", labels = "kind", exclude = ["b*"]'
    (run,) = runs_of(write("k = 1", f'[{{path = "t.csv", {keys}}}]'))
    assert (run.case.reading["drop"], run.case.exclude) == (["a"], [0, 1])


def test_paths_take_variables_and_equal_stems_stay_apart(write, tmp_path, monkeypatch):
    (tmp_path / "more").mkdir()
    np.savez(tmp_path / "more/small.npz", A=np.eye(3))
    monkeypatch.setenv("MORE", str(tmp_path / "more"))
    plan = plan_study(write("k = 2", '["small.npz", "$MORE/small.npz"]'))
    assert [run.instance for run in plan.manifest.runs] == ["small.npz", "$MORE/small.npz"]
    assert str(tmp_path) not in plan.manifest.model_dump_json()


@pytest.mark.parametrize(
    ("text", "instances", "message"),
    [
        ("", '"small.npz"', "`k`: This key is required"),
        ("k = 2", None, "`instances`: This key is required"),
        ("k = []", None, "`k`: The list is empty"),
        ("k = [2, 0]", None, "`k[1]`"),
        ("k = [true]", None, "`k[0]`"),
        ("time_limit = nan", None, "`time_limit`"),
        ("gap = 0", None, "`gap`"),
        ("timelimit = 5", None, "`timelimit`: There is no such key. Did you mean `time_limit`?"),
        ("k = 2\nbounds = ['scip']", '"small.npz"', "`bounds`: 'scip' is not one of search, none"),
        ("k = 2\nsolvers = ['simplex']", '"small.npz"', "`solvers`: There is no solver named 'simplex'"),
        ("k = 2\noptions.n = 3", '"small.npz"', "`options`: 'n'"),
        ("k = 2\noptions.N = [3, -1]", '"small.npz"', "`options.N[1]`"),
        ("k = 2\noptions.without = [['cut']]", '"small.npz"', "`options.without[0]`"),
        ("k = 2\nprimal_options.tpm.x = 1", '"small.npz"', "`primal_options.tpm`"),
        ("k = 2\n[[group]]\n[[group]]\nbuilders = 'jump'", '"small.npz"', "`group[1].builders`"),
        ("k = 2\n[[group]]\ninstances = 'no.npz'", None, "`group[0].instances[0]`: There is no file"),
        ("k = 2", '["small.npz", "study.toml"]', "`instances[1]`"),
        ("k = 2", '["$UNSET_NAME/a.npz"]', "`instances[0]`: The environment variable UNSET_NAME is not set"),
        ("k = 2", '[{path = "small.npz", standardise = true}]', "Did you mean `standardize`?"),
        ("k = 2", '[{path = "small.npz", include = ["y"]}]', "`instances[0]`: There is no feature named"),
        ("k = 2", '["small.npz", {path = "small.npz", standardize = true}]', "Give this one a `name`"),
        ("k = = 2", None, "not valid TOML"),
        pytest.param("k = " + "[" * 5000, None, "not valid TOML", id="deep"),
        pytest.param("#" * 10**6, '"small.npz"', "may have 1,000,000 bytes", id="long"),
        pytest.param(
            "".join(f"{key} = {list(range(1, 2000))}\n" for key in ("k", "r", "seeds")),
            '"absent.npz"',
            "more than 100,000 runs",
            id="wide",
        ),
    ],
)
def test_a_mistake_is_named(write, text, instances, message):
    with pytest.raises(InputError, match=re.escape(message)):
        plan_study(write(text, instances))


FULL = """title = "all keys"
instances = ["small.npz", {path = "small.npz", name = "z", standardize = true, include = [1]}]
k = [2, 3]
r = [1, 2]
seeds = [0]
primals = ["portfolio", "tpm"]
bounds = ["search", "socip-impl"]
builders = ["pyomo"]
solvers = ["scip", "highs"]
gap = 0.001
time_limit = 5
grace = 1
memory_limit = 2.5
threads = 1
options.N = [5]
options.encoding = ["native"]
options.without = [["sign"]]
primal_options.tpm = {s = 2}
[[group]]
k = [4]
"""
ODD = [
    "0",
    "-1",
    "1.5",
    "1e999",
    "nan",
    "true",
    "[]",
    "[[]]",
    "{}",
    "{a = 1}",
    "[{}]",
    "1979-05-27",
    "9" * 30,
]
ODD += ['""', '"."', '"$"', '"~nobody-at-all"', '"\\u0000"', '"²"', '"' + "7" * 5000 + '"', "9" * 5000]


def test_a_mutated_file_gives_a_plan_or_one_clear_error(write):
    draw = random.Random(0)
    path = write("")
    values = list(re.finditer(r'"[^"]*"|\b[\d.]+\b|\[[^][]*\]|\{[^}]*\}|true', FULL))
    values += re.finditer(r'"[^"]*"|\b\d+\b', FULL)
    outcomes = []
    for _ in range(1000):
        value = draw.choice(values)
        content = bytearray((FULL[: value.start()] + draw.choice(ODD) + FULL[value.end() :]).encode())
        if draw.random() < 0.3:
            content = bytearray(FULL.encode())
            at = draw.randrange(len(content))
            content[at : at + draw.randrange(12)] = draw.randbytes(draw.randrange(2))
        path.write_bytes(content)
        try:
            outcomes.append(bool(plan_study(path).manifest.model_dump_json()))
        except InputError as error:
            outcomes.append(str(error))
    messages = [outcome for outcome in outcomes if outcome is not True]
    assert 20 < len(messages) < 980
    assert all(message.startswith("Study key `") or path.name in message for message in messages)


@pytest.mark.parametrize("bound", ["search", "socp"])
def test_every_module_to_preload_exists(write, bound):
    (run,) = plan_study(write(f'k = 2\nbounds = "{bound}"')).manifest.runs
    assert [module for module in preload._modules(run) if not find_spec(module)] == []
