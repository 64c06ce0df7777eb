import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

import certpca
from certpca import InputError
from certpca.cli import main
from certpca.study import open_study, run_study
from tests.oracles import brute_force
from tests.study.support import (
    ALLOCATE,
    CRASH,
    EXIT,
    HANG,
    LIE,
    RAISE,
    WAIT,
    background,
    gone,
    started,
    stored,
    table,
    until,
)

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these tests watch processes through /proc")
QUICK = 'bounds = "diagonal"\n'


def command(path, folder):
    return "-m", "certpca", "study", path, "--output", folder, "--workers", 1


def untimed(folder):
    return [{key: cell for key, cell in row.items() if "seconds" not in key} for row in table(folder)]


def test_each_row_holds_the_optimum_and_the_scalars_of_solve(write, tmp_path):
    path = write("""
        k = 3
        r = [1, 2]
        bounds = ["search", "socp"]
        builders = ["pyomo", "cvxpy"]
        solvers = ["scip"]
    """)
    study = run_study(path, tmp_path / "out", workers=1)
    instance = certpca.load(tmp_path / "small.npz")
    assert (len(study.rows), study.failed, study.contradicted, study.pending) == (6, [], [], 0)
    for row in table(tmp_path / "out"):
        optimum = brute_force(instance.dense(), 3, int(row["r"]))
        assert float(row["value"]) <= optimum <= float(row["upper_bound"])
        expected = ["cpu", "cores", "certpca_version", "seconds"]
        if row["bound"] == "socp":
            expected += [
                "build_seconds",
                "solve_seconds",
                "native_status",
                "solver_version",
                "builder_version",
            ]
        assert all(row[column] for column in expected)
    solved = certpca.solve(instance, 3, bound="socp").to_dict()
    assert {key for key, value in solved.items() if isinstance(value, int | float | str)} <= set(row)
    assert not any(str(tmp_path) in file.read_text() for file in (tmp_path / "out").glob("*.*"))


def test_a_run_that_fails_is_a_row_with_its_log_and_the_study_goes_on(write, marks, tmp_path):
    seeds = [HANG, CRASH, RAISE, ALLOCATE, EXIT, 0, LIE]
    groups = f"[[group]]\nseeds = {HANG}\ntime_limit = 0.5\ngrace = 0.5\n[[group]]\nseeds = {seeds[1:]}"
    folder = tmp_path / "out"
    path = write(f"{QUICK}k = 3\nmemory_limit = 2\n{groups}")
    shown = CliRunner().invoke(main, ["study", str(path), "--output", str(folder), "--workers", "1"])
    assert shown.exit_code == 0
    assert shown.stdout.startswith(f"WRONG BOUND on small, k=3, r=1, seed={LIE}")
    rows = {int(row["seed"]): row for row in table(folder)}
    assert [rows[seed]["status"] for seed in seeds] == ["failed"] * 5 + ["finished"] * 2
    for seed, error, log in [
        (HANG, "hard limit of 1 s", "sitecustomize.py"),
        (CRASH, "Segmentation fault", "last words"),
        (RAISE, "RuntimeError: <b>no licence</b>", "Traceback"),
        (ALLOCATE, "out of memory", "MemoryError"),
        (EXIT, "no result", "no result"),
    ]:
        assert error in rows[seed]["error"]
        assert log in (folder / rows[seed]["log"]).read_text()
    assert len({run["pid"] for run in started(marks)}) == len(seeds)
    assert all(gone(run["pid"]) and set(run["threads"]) == {1} for run in started(marks))

    run_study(path, folder)
    assert len(started(marks)) == len(seeds)
    run_study(path, folder, only={"status": "failed", "seed": [RAISE, 0]}, redo=True)
    assert [run["seed"] for run in started(marks)[len(seeds) :]] == [RAISE]
    assert stored(folder) == len(seeds)


def test_a_killed_study_resumes_to_the_rows_of_an_unbroken_one(write, marks, tmp_path):
    path, folder = write(f"{QUICK}k = [2, 3]\nseeds = [0, 1, {WAIT}]"), tmp_path / "out"
    with background(*command(path, folder)) as process:
        (waiting,) = until(lambda: started(marks, WAIT))
        until(lambda: stored(folder) == 2)
        with pytest.raises(InputError, match="Another study is running"):
            run_study(path, folder)
        process.kill()
        until(lambda: gone(waiting["pid"]))
    with (folder / "runs.jsonl").open("a") as journal:
        journal.write('{"key": "cut sho')
    assert open_study(folder).pending == 4
    (marks / "go").touch()
    run_study(path, folder, workers=2)
    assert (len(started(marks)), stored(folder)) == (6 + 1, 6)
    run_study(path, tmp_path / "unbroken", workers=1)
    assert untimed(folder) == untimed(tmp_path / "unbroken")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_stop_writes_the_rows_so_far_and_ends_a_run_that_hangs(write, marks, tmp_path, stop):
    path, folder = write(f"{QUICK}k = 2\nseeds = [0, {HANG}, 1]"), tmp_path / "out"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    heed = {"preexec_fn": lambda: signal.signal(stop, signal.SIG_DFL)}
    with background(*command(path, folder), **pipes, **heed) as process:
        (hung,) = until(lambda: started(marks, HANG))
        until(lambda: stored(folder))
        os.killpg(process.pid, stop)
        shown, messages = process.communicate(timeout=45)
    assert process.returncode == 130
    assert "2 still to run" in shown
    assert "resumes" in messages
    assert "Traceback" not in messages
    assert [row["seed"] for row in table(folder)] == ["0"]
    assert gone(hung["pid"])


def test_parts_add_up_and_a_changed_instance_is_solved_again(write, marks, tmp_path):
    path, folder, calls = write(f"{QUICK}k = [2, 3]"), tmp_path / "out", []
    assert run_study(path, folder, only={"k": 3}).pending == 1
    both = run_study(path, folder, only={"k": [2, 3]}, progress=lambda *call: calls.append(call))
    assert ([row["k"] for row in both.rows], calls) == ([2, 3], [(1, 2), (2, 2)])
    assert [run["k"] for run in started(marks)] == [3, 2]
    np.savez(tmp_path / "small.npz", A=7 * np.eye(8))
    assert [row["value"] for row in run_study(path, folder, workers=1).rows] == pytest.approx([7, 7])


def test_an_instance_that_changes_under_a_study_gives_no_row(write, tmp_path):
    def change(done, total):
        np.savez(tmp_path / "small.npz", A=np.eye(8))

    with pytest.raises(InputError, match="changed during the study"):
        run_study(write(f"{QUICK}k = 2"), tmp_path / "out", progress=change)
    assert stored(tmp_path / "out") == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Missing option '--output'"),
        ("--output .", "has a results.csv but no study"),
        ("--output small.npz", "Cannot use small.npz"),
        ("--output out --workers 0", "at least 1"),
        ("--output out --only bound", "COLUMN=VALUE"),
        ("--output out --only colour=red", "--only takes instance"),
        ("--output out --only bound=sdp", "No run of this study has bound=sdp"),
        ("--output out --only status=faild", "No run can have status=faild"),
        ("--output out --workers 2 --scheduler 127.0.0.1:1", "not both"),
    ],
)
def test_bad_usage_is_refused_and_writes_nothing(write, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "results.csv").write_text("mine")
    shown = CliRunner().invoke(main, ["study", str(write("k = 2")), *arguments.split()])
    assert shown.exit_code == 2
    assert message in shown.stderr
    assert sorted(os.listdir()) == ["results.csv", "small.npz", "study.toml"]
    assert (tmp_path / "results.csv").read_text() == "mine"


def test_features_named_by_numbers_stay_the_ones_that_were_meant(write, tmp_path):
    np.savez(tmp_path / "named.npz", A=np.diag([3.0, 2, 1]), feature_names=["2", "0", "1"])
    path = write("k = 1", '[{path = "named.npz", exclude = ["2"]}]')
    assert [row["support"] for row in run_study(path, tmp_path / "out").rows] == [[1]]
    with pytest.raises(InputError, match="2 is the name of the feature at index 0"):
        run_study(write("k = 1", '[{path = "named.npz", exclude = [2]}]'), tmp_path / "out")
