"""A user's own solver and formulation, and the checks that they can run on them."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

import certpca
from certpca import InputError, SolverError
from certpca.cli.solve import solve as command
from certpca.errors import PluginError
from certpca.relaxations import Solver, SolverOutcome, conformance
from tests.oracles import brute_force
from tests.relaxations import outside
from tests.relaxations.cases import covariance

A = covariance(5)
INSTANCE = certpca.Instance.from_matrix(A)
BEST = brute_force(A, 3, 1)
SMALL = {"bound": "socip-impl", "options": {"N": 2}}


@pytest.mark.parametrize(
    "request_",
    [
        {"solver": outside.Milp, "options": {"N": 1, "top": 1}},
        {"bound": outside.Circles, "builder": "pyomo"},
        {"bound": outside.Circles, "builder": "cvxpy", "solver": outside.Milp()},
    ],
)
def test_sound_ones_conform(request_):
    report = conformance.run(**request_)
    assert not report.failed
    assert all(name.startswith("solver") for name in report.skipped)
    assert str(report).startswith(f"{len(report.passed)} passed")


def test_the_checks_catch_an_incumbent_for_a_bound_a_false_cut_and_a_false_claim():
    assert "below the optimum" in conformance.run(solver=outside.Incumbent).failed["a wide gap"]
    assert "side constraints 0" in conformance.run(outside.Positive, options={"N": 1, "top": 1}).failed
    boastful = type("Boastful", (outside.Milp,), {"takes": ("integers", "sos2")})
    assert list(conformance.run(outside.Circles, solver=boastful).failed) == ["solver: sos2"]


def test_the_command_line_takes_both_by_name(tmp_path):
    np.save(file := tmp_path / "A.npy", A)
    place, log = "tests.relaxations.outside", tmp_path / "log"
    line = f"{file} --k 3 --bound {place}:Circles --option slack=100 --solver {place}:Milp --seed 7 --json"
    done = CliRunner().invoke(command, [*line.split(), "--solver-option=presolve=false", "--solver-log", log])
    result = json.loads(done.stdout)
    assert (result["bound"], result["solver"]) == (f"{place}:Circles", f"{place}:Milp")
    assert result["proof"] == "solver"
    assert BEST + 100 <= result["upper_bound"] < 200
    assert log.read_text() == "seed 7\n"


def test_a_solver_with_no_dual_bound_proves_nothing():
    result = certpca.solve(INSTANCE, 3, solver=outside.Heuristic, **SMALL)
    assert (result.upper_bound, result.proof, result.at_ceiling) == (None, "none", False)


def test_only_the_core_verifies(tmp_path):
    assert certpca.solve(INSTANCE, 3, bound=outside.Boast).proof == "solver"
    with pytest.raises(SolverError, match="core has not proved"):
        certpca.solve(INSTANCE, 3, bound=outside.Boast, certificate=True)
    result = certpca.solve(INSTANCE, 3, bound=outside.Proved, certificate=tmp_path / "proof")
    assert result.proof == "verified"
    assert certpca.verify(INSTANCE, tmp_path / "proof").upper_bound == result.upper_bound >= BEST


def solver_that(does):
    return type("Mine", (outside.Heuristic,), {"solve": lambda self, program, run: does()})


@pytest.mark.parametrize(
    ("request_", "error", "message"),
    [
        ({"bound": outside.Circles, "options": {"slack": -100}}, SolverError, "below the feasible value"),
        (
            {"bound": type("Nan", (outside.Boast,), {"ceiling": lambda *_: np.nan})},
            SolverError,
            "ceiling, nan",
        ),
        ({"bound": outside.Circles, "options": {"slack": "x"}}, PluginError, "Circles failed at outside.py"),
        ({"bound": outside.Circles, "options": {"N": 2}}, InputError, "Its options are: slack, screen"),
        ({"bound": outside.Milp}, InputError, "subclass of certpca.relaxations.Formulation"),
        ({"solver": outside.Circles.write} | SMALL, InputError, "subclass of certpca.relaxations.Solver"),
        ({"solver": Solver} | SMALL, InputError, "would ignore integrality"),
        ({"solver": solver_that(lambda: 1 / 0)} | SMALL, PluginError, "ZeroDivisionError"),
        ({"solver": solver_that(lambda: 3.0)} | SMALL, PluginError, "not a SolverOutcome"),
        ({"solver": solver_that(lambda: SolverOutcome(np.nan, ""))} | SMALL, PluginError, "must be a number"),
        ({"solver": solver_that(lambda: SolverOutcome(0, ""))} | SMALL, SolverError, "below the feasible"),
    ],
)
def test_a_fault_is_named(request_, error, message):
    with pytest.raises(error, match=message):
        certpca.solve(INSTANCE, 3, **request_)
