import functools
import os
import subprocess
import sys

import numpy as np
import pytest

import certpca
from certpca import InputError
from certpca.study import open_study, plan_study, run_study
from tests.study.support import stored

MINE = """
import numpy as np
from pathlib import Path

def first(problem, skip=0):
    from helping import START
    start = START + skip + int((Path(__file__).parent / "shift.txt").read_text())
    return range(start, start + problem.k)

def drawn(problem):
    return np.random.permutation(problem.instance.d)[: problem.k]
"""


@pytest.fixture
def mine(tmp_path):
    for name, content in ("mine.py", MINE), ("helping.py", "START = 1"), ("shift.txt", "0"):
        (tmp_path / name).write_text(content)


def test_a_method_beside_the_study_runs_and_is_repeated_when_it_changes(write, mine, tmp_path):
    path = write("""
        k = 2
        bounds = "none"
        primals = ["mine:first", "diagonal-thresholding"]
        primal_options."mine:first" = [{}, {skip = 1}, {skip = 9}]
        plugin_files = "*.txt"
    """)
    folder = tmp_path / "out"
    rows = run_study(path, folder, workers=1).rows
    assert [row["support"] for row in rows[:2]] == [[1, 2], [2, 3]]
    assert rows[2]["error"].startswith("The plug-in mine:first gave no solution")
    keys = {row["run"] for row in rows}
    for name, content, kept in [
        ("unused.py", "", 4),
        ("shift.txt", "1", 1),
        ("shift.txt", "0", 4),
        ("helping.py", "START = 2", 1),
    ]:
        (tmp_path / name).write_text(content)
        assert len(keys & {run.key for run in plan_study(path).manifest.runs}) == kept
    assert run_study(path, folder, only={"primal": "mine:first"}, workers=1).rows[0]["support"] == [2, 3]
    assert stored(folder) == 7
    (tmp_path / "mine.py").write_text("raise SystemExit")
    assert len(open_study(folder).rows) == 4


def test_objects_run_and_each_seed_draws_its_own_numbers(write, mine, tmp_path):
    def late(problem, start):
        return range(start, start + problem.k)

    study = {"instances": tmp_path / "small.npz", "k": np.int64(3), "bounds": "none"}
    study["group"] = [
        {"primals": [functools.partial(late, start=4), "named"]},
        {"primals": f"{tmp_path}/mine.py:drawn", "seeds": range(3)},
    ]
    rows = run_study(study, tmp_path / "out", plugins={"named": lambda problem: [0, 1, 7]}, workers=1).rows
    drawn = [sorted(np.random.RandomState(seed).permutation(8)[:3]) for seed in range(3)]
    assert [row["support"] for row in rows] == [[4, 5, 6], [0, 1, 7], *drawn]


MODELS = """
from certpca.relaxations import Formulation, Solver, SolverOutcome

class Trace(Formulation):
    kind = "formula"
    options = {"slack": 0, "total": sum}

    def __init__(self, ledger, slack, total):
        super().__init__(ledger)
        self.bound = float(total(self.matrix().diagonal())) + slack

    def ceiling(self, budget):
        return self.bound

class Idle(Solver):
    takes = "integers", "cones"

    def solve(self, program, run):
        run.write(f"seed {run.seed}, depth {run.options['depth']}")
        return SolverOutcome(float("inf"), "gave up", timed_out=True)
"""


def test_bounds_and_solvers_get_their_options_and_seeds_and_leave_logs_and_histories(write, tmp_path):
    (tmp_path / "models.py").write_text(MODELS)
    path = write("""
        k = 3
        seeds = 7
        bounds = ["models:Trace", "socip"]
        options = {slack = [1, 2], N = 2}
        solvers = ["models:Idle", "scip"]
        solver_options = {"models:Idle" = {depth = 4}, scip = {"limits/nodes" = 1}}
        solver_log = true
    """)
    folder = tmp_path / "out"
    one, two, idle, scip = run_study(path, folder, workers=1).rows
    trace = np.trace(np.load(tmp_path / "small.npz")["A"])
    assert [one["upper_bound"], two["upper_bound"]] == pytest.approx([trace + 1, trace + 2], rel=1e-5)
    assert one["proof"] != "verified"
    assert "seed 7, depth 4" in (folder / idle["log"]).read_text()
    assert idle["at_ceiling"] is True
    assert "†" in (folder / "tables.md").read_text()
    assert scip["nodes"] == 1
    assert "node limit" in (folder / scip["log"]).read_text()
    assert (folder / "history.csv").read_text().endswith(f",{scip['upper_bound']!r}\n")


SCRIPT = """
import os, sys
from certpca.study import plan_study
LIMIT = 1
class Method:
    def __call__(self, problem):
        return [i for i in range(8) if str(i) in {"0", "1", "2"}][: limit()]
def limit():
    return LIMIT
for LIMIT in 1, 2, 1:
    print(plan_study({"instances": "small.npz", "k": 1, "primals": Method()}).manifest.runs[0].key)
"""


def test_an_object_has_the_same_key_in_every_process_until_it_changes(write, tmp_path):
    def keys(hashing):
        environment = os.environ | {"PYTHONHASHSEED": hashing, "PYTHONPATH": certpca.__path__[0] + "/.."}
        command = sys.executable, "-c", "\n" * int(hashing) + SCRIPT
        return subprocess.check_output(command, cwd=tmp_path, env=environment).split()

    first = keys("1")
    assert first == keys("2")
    assert first[0] == first[2] != first[1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('primals = "mine:frist"', "`primals`: Cannot load mine:frist: mine has no frist"),
        ('primals = "mine:first"\nprimal_options."mine:first".skp = 1', "cannot be called"),
        ('primals = "mine:first"\nprimal_options."mine:first".skip = 1979-05-27', "Options are stored"),
        ('bounds = "mine:first"', "`bounds`: The bound mine:first must be a subclass"),
        ('solvers = "mine:first"', "`solvers`: The solver mine:first must be a subclass"),
        ("solver_options.highs.objective_bound = 1", "could make the bound of highs false"),
        ('plugin_files = "*.npy"', "No file matches"),
    ],
)
def test_a_mistake_is_found_before_any_run(write, mine, text, message):
    with pytest.raises(InputError, match=message):
        plan_study(write(f"k = 2\n{text}"))
