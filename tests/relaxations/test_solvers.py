"""The ways in which a solver can hand back a wrong bound, or none."""

import os
import signal
import threading
from dataclasses import replace
from importlib import import_module

import cvxpy as cp
import numpy as np
import pytest
from scipy.sparse import csr_array

import certpca
from certpca import SolverError
from certpca.budget import Budget
from certpca.relaxations import Run, build
from certpca.relaxations.program import Program
from certpca.relaxations.solvers import clarabel, highs, scip
from tests.oracles import brute_force
from tests.relaxations.cases import INTEGER_PAIRS, cases, covariance, indefinite, needs, solve

INTEGER_SOLVERS = cases([("scip",), ("highs",), ("gurobi",)])


def module(solver):
    return import_module(f"certpca.relaxations.solvers.{solver}")


def linear_program(c, A, row_upper, upper):
    """Maximise c'x with Ax <= row_upper and 0 <= x <= upper."""
    c, A, row_upper, upper = (np.array(x, float) for x in (c, A, row_upper, upper))
    names = [f"x{j}" for j in range(len(c))], [f"row{i}" for i in range(len(A))]
    rows = csr_array(A), np.full(len(A), -np.inf), row_upper
    return Program(c, 1.0, 0.0, *rows, {}, [], 0 * c, upper, c != c, np.nan * c, *names)


def hard_program(solver):
    """An integer model that takes every solver far longer than a test waits, and an optimum below it."""
    A = indefinite(4 if solver == "gurobi" else 12)
    options = {"N": 6, "encoding": "log" if solver == "highs" else "native", "without": "unit-norm"}
    return build(certpca.Instance.from_matrix(A), 3, 2, "socip", solver=solver, **options), brute_force(
        A, 3, 2
    )


@pytest.mark.parametrize("solver", INTEGER_SOLVERS)
def test_a_pure_lp_has_its_bound(solver):
    outcome = module(solver).solve(linear_program([1, 1], [[1, 2]], [4], [3, 3]), Run(Budget()))
    assert outcome.bound == pytest.approx(3.5)


@pytest.mark.parametrize("warm", [True, False])
@pytest.mark.parametrize("seconds", [0.02, 0.2])
@pytest.mark.parametrize("solver", INTEGER_SOLVERS)
def test_a_time_limit_gives_the_dual_bound_with_or_without_an_incumbent(solver, seconds, warm):
    """With native SOS-II there is no integer variable, where some interfaces report the incumbent."""
    model, optimum = hard_program(solver)
    program = model._builder.program()
    if not warm:
        program = replace(program, start=np.nan * program.start)
    budget = Budget(seconds)
    object.__setattr__(budget, "check", lambda: None)  # the limit is to fall in the solver, not the transfer
    outcome = module(solver).solve(program, Run(budget))
    assert outcome.timed_out
    assert program.unit * outcome.bound + program.offset >= optimum
    assert outcome.bound < 1e19 or outcome.bound == np.inf
    if outcome.x is not None:
        assert outcome.bound > program.c @ outcome.x + 1e-3


@pytest.mark.parametrize("builder", ["pyomo", "cvxpy"])
def test_scip_takes_the_warm_start(builder):
    model = build(certpca.Instance.from_matrix(covariance(12)), 4, 2, "socip", builder=builder)
    program = model._builder.program()
    outcome = scip.solve(program, Run(Budget(), tolerance=1e9))
    assert program.c @ outcome.x >= program.c @ program.start - 1e-9
    assert program.unit * program.c @ program.start + program.offset >= model.start.value


@pytest.mark.parametrize("solver", INTEGER_SOLVERS)
def test_ctrl_c_ends_a_run_with_its_bound(solver, monkeypatch, capfd):
    model, optimum = hard_program(solver)
    run = module(solver).watched

    def interrupted(*arguments):
        timer = threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT))
        timer.start()
        try:
            return run(*arguments)
        finally:
            timer.cancel()
            timer.join()

    monkeypatch.setattr(module(solver), "watched", interrupted)
    found = model.solve(time_limit=30)
    assert found.native_status in ("userinterrupt", "kInterrupt", "INTERRUPTED")
    assert optimum <= found.upper_bound < np.inf
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize(("builder", "solver"), INTEGER_PAIRS)
def test_an_all_zero_row_is_kept(builder, solver):
    model = build(certpca.Instance.from_matrix(covariance(3)), 2, 1, builder=builder, solver=solver, N=1)
    x = model.variables["V"][0, 0]
    model.add(x - x >= 1)
    with pytest.raises(SolverError, match=r"(?i)status.*inf"):
        model.solve()


def test_a_bound_below_a_feasible_value_is_a_failure(monkeypatch):
    honest = scip.solve
    monkeypatch.setattr(scip, "solve", lambda *arguments: replace(honest(*arguments), bound=0.0))
    with pytest.raises(SolverError, match="below the feasible value"):
        solve(covariance(4), 2, 1, "socip-impl")


@pytest.mark.parametrize("solver", ["scip", "highs"])
def test_a_bound_that_is_tight_survives_the_solvers_tolerance(solver):
    result = solve(np.diag([103.0, 50, 1]), 1, 1, "socip-impl", solver=solver)
    assert 103 <= result.upper_bound <= 103.011


def test_highs_allows_for_the_coefficients_that_it_drops():
    program = linear_program([1, 0], [[1, -1e-10]], [1], [10, 1e10])
    assert highs.solve(program, Run(Budget())).bound >= 2 - 1e-9


def test_highs_survives_a_change_of_threads():
    program = linear_program([1, 1], [[2, 2]], [3], [3, 3])
    program = replace(program, integer=np.array([True, True]))
    assert [highs.solve(program, Run(Budget(threads=count))).bound for count in (1, 2, 1)] == [1, 1, 1]


@pytest.mark.parametrize("steps", [1, 3, 5])
@pytest.mark.parametrize("name", ["socp", "sdp", "projector-sdp"])
@pytest.mark.parametrize("solver", ["clarabel", "scs"])
def test_a_conic_solver_stopped_early_still_gives_a_bound(solver, name, steps):
    A = covariance(7)
    converged = solve(A, 2, 1, name, solver="clarabel").upper_bound
    options = {"max_iter": steps} if solver == "clarabel" else {"max_iters": 5 * steps}
    early = solve(A, 2, 1, name, solver=solver, solver_options=options)
    assert early.native_status.lower() != "solved"
    assert converged * (1 - 1e-6) <= early.upper_bound < np.inf


def test_the_dual_bound_of_a_conic_program_holds_for_any_multipliers():
    model = build(certpca.Instance.from_matrix(covariance(4)), 2, 2, "socp")
    model.add(cp.sum(model.variables["xi"]) <= 1)
    program = model._builder.conic_program("clarabel")
    optimum = clarabel.solve(program, Run(Budget())).bound
    for seed in range(20):
        z = np.zeros(len(program.b))
        z[: program.dims.zero] = 0.1 * np.random.default_rng(seed).standard_normal(program.dims.zero)
        assert optimum <= program.dual_bound(z, converged=False) < np.inf


@needs("gurobi")
def test_gurobis_size_limit_is_named():
    try:
        result = solve(covariance(10), 3, 2, "socip-impl", solver="gurobi", N=40, time_limit=2)
    except SolverError as error:
        message = str(error)
    else:
        pytest.skip(f"Gurobi has a full licence, and gave {result.upper_bound}")
    assert "bundled licence takes 200 variables" in message
