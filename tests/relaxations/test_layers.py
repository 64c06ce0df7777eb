"""The solvers that the layers reach, and the options, logs and history of all."""

from itertools import pairwise

import cvxpy as cp
import numpy as np
import pytest

import certpca
from certpca import InputError, SolverError
from certpca.relaxations import build, choose
from certpca.relaxations.solvers import scip
from certpca.report.phrases import bound as bound_phrase
from tests.oracles import brute_force
from tests.relaxations.cases import LAYER_PAIRS, cases, covariance, indefinite, needs, on_both, solve

pytestmark = pytest.mark.filterwarnings("ignore:Using the Community license")

A = covariance(5)
BEST = brute_force(A, 3, 1)
DIRECT = [("pyomo", "scip"), ("pyomo", "highs"), ("pyomo", "gurobi")]


@pytest.mark.parametrize(("builder", "solver"), cases(on_both("cplex")))
def test_cplex_gives_scips_bound_on_pitprops(builder, solver, data):
    matrix = certpca.load(data / "pitprops.npz").dense()
    found, own = (solve(matrix, 5, 1, "socip-impl", builder, name, N=10) for name in (solver, "scip"))
    assert found.upper_bound == pytest.approx(own.upper_bound, rel=1e-4)


@pytest.mark.parametrize(("builder", "solver"), cases(DIRECT + LAYER_PAIRS))
def test_each_agrees_with_scip_and_prints_only_to_its_log(builder, solver, tmp_path, capfd):
    (log := tmp_path / "solver.log").write_text("stale")
    result = solve(A, 3, 1, "socip-impl", builder, solver, N=4, solver_log=log, threads=1)
    assert result.upper_bound == pytest.approx(solve(A, 3, 1, "socip-impl", N=4).upper_bound, rel=3e-4)
    assert (result.proof, result.solver, result.at_ceiling) == ("solver", solver, False)
    assert len(log.read_text().splitlines()) > 5
    assert "stale" not in log.read_text()
    assert capfd.readouterr().out == ""
    assert result.history[0].upper_bound > result.history[-1].upper_bound == result.upper_bound
    for early, late in pairwise(result.history):
        assert early.seconds <= late.seconds
        assert early.upper_bound >= late.upper_bound - 1e-5 >= BEST


@pytest.mark.parametrize("solver", cases([("clarabel",), ("scs",), ("ecos",)]))
def test_a_conic_solver_logs_and_gives_multipliers_in_the_units_of_the_matrix(solver, tmp_path, capfd):
    model = build(certpca.Instance.from_matrix(1000 * A), 3, 1, "socp", solver=solver)
    model.add(limit := model.native.objective.expr <= 1500)
    assert model.solve(solver_log=tmp_path / "log").upper_bound == pytest.approx(1500, rel=1e-4)
    assert limit.dual_value == pytest.approx(1, rel=1e-3)
    assert solver in (tmp_path / "log").read_text().lower()
    assert capfd.readouterr() == ("", "")


STOPS = [
    ("pyomo", {"limits/nodes": 1}, "scip"),
    ("pyomo", {"mip_max_nodes": 1}, "highs"),
    ("pyomo", {"NodeLimit": 1}, "gurobi"),
    *((builder, {"mip.limits.nodes": 1}, "cplex") for builder in ("pyomo", "cvxpy")),
    ("pyomo", {"mip.tolerances.mipgap": 1}, "cplex"),
    ("pyomo", {"maxnode": 1}, "xpress"),
    ("pyomo", {"maxNodes": 1}, "cbc"),
]


@pytest.mark.parametrize(("builder", "options", "solver"), cases(STOPS))
def test_an_option_that_stops_the_solver_leaves_its_dual_bound(builder, options, solver):
    """With native SOS-II there is no integer variable, where Pyomo's CPLEX would report the incumbent."""
    matrix, settings = indefinite(5, 3), {"N": 4, "options": {"without": "unit-norm,diagonal"}, "threads": 1}
    whole = solve(matrix, 3, 1, "socip-impl", **settings)
    early = solve(matrix, 3, 1, "socip-impl", builder, solver, solver_options=options, **settings)
    assert early.upper_bound > whole.upper_bound * (1 + 1e-3)
    assert early.status == "finished"
    assert min(moment.upper_bound for moment in early.history) >= early.upper_bound * (1 - 1e-5)


@pytest.mark.parametrize(
    ("options", "solver"),
    cases(
        [
            ({"constraints/nonlinear/assumeconvex": True}, "scip"),
            ({"numerics/dualfeastol": 0.1}, "scip"),
            ({"limits/time": 5}, "scip"),
            ({"objective_bound": 1}, "highs"),
            ({"solver": "pdlp"}, "highs"),
            ({"CUTOFF": 1}, "gurobi"),
            ({"OptimalityTol": "1e-2"}, "gurobi"),
            ({"mip_tolerances_objdifference": 1}, "cplex"),
            ({"miprelcutoff": 0.1}, "xpress"),
            ({"ratio": 0.1}, "cbc"),
            ({"mipgap": 0.1}, "glpk"),
        ]
    ),
)
def test_an_option_that_could_falsify_the_bound_is_refused(options, solver):
    with pytest.raises(InputError, match=next(iter(options))):
        choose("socip", solver=solver, solver_options=options)


@pytest.mark.parametrize(
    ("builder", "solver"),
    cases(
        [
            *DIRECT,
            *on_both("cplex"),
            ("pyomo", "xpress"),
            *(("cvxpy", s) for s in ("clarabel", "scs", "ecos")),
        ]
    ),
)
def test_an_unknown_option_is_named(builder, solver):
    with pytest.raises((InputError, SolverError), match="colour"):
        solve(A, 3, 1, "socp", builder, solver, solver_options={"colour": 1})


def test_a_loose_tolerance_does_not_lower_a_bound_from_multipliers():
    model = build(certpca.Instance.from_matrix(A), 3, 1, "sdp", solver="scs")
    model.add(model.variables["P"][0, 0] <= 0.3)
    tight, loose = (model.solve(solver_options=given).upper_bound for given in ({}, {"eps": 0.3}))
    assert loose is None or loose >= tight * (1 - 1e-5)


@needs("ecos")
def test_a_solver_whose_bound_cannot_be_read_proves_nothing():
    result = solve(covariance(3), 2, 1, "socip-impl", solver="ecos_bb", N=1)
    assert (result.builder, result.upper_bound, result.proof) == ("cvxpy", None, "none")


@needs("ecos")
def test_a_users_integer_is_not_ignored():
    model = build(certpca.Instance.from_matrix(A), 3, 1, "socp", solver="ecos")
    model.add(model.variables["V"][0, 0] == cp.Variable(integer=True))
    with pytest.raises(InputError, match="CVXPY cannot give"):
        model.solve()


@pytest.mark.parametrize(
    ("builder", "solver"), cases([*on_both("cplex"), *(("pyomo", s) for s in ("gurobi", "xpress", "cbc"))])
)
def test_the_seed_is_in_the_solvers_log(builder, solver, tmp_path):
    solve(A, 3, 1, "socp", builder, solver, seed=10**12 + 424240, solver_log=tmp_path / "log")
    assert "42424" in (tmp_path / "log").read_text()


def test_the_seed_reaches_scip(monkeypatch):
    seeds, honest = [], scip._outcome

    def outcome(model, x):
        seeds.append(model.getParam("randomization/randomseedshift"))
        return honest(model, x)

    monkeypatch.setattr(scip, "_outcome", outcome)
    solve(A, 3, 1, "socp", solver="scip", seed=7)
    assert seeds == [7]


@pytest.mark.parametrize("name", ["socip-impl", "sdp", "projector-sdp"])
def test_a_bound_that_is_only_the_ceiling_says_so(name):
    idle, solved = (solve(A, 3, 1, name, N=4, time_limit=seconds) for seconds in (0, None))
    assert (idle.at_ceiling, solved.at_ceiling) == (True, False)
    assert "only the model's ceiling" in bound_phrase(idle)
    assert np.inf > idle.upper_bound > solved.upper_bound
