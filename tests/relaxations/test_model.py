"""Choosing, building and changing a model."""

import subprocess
import sys

import cvxpy as cp
import numpy as np
import pyomo.environ as pyo
import pytest

import certpca
from certpca import InputError, SolverError
from certpca.relaxations import build, choose, option_names, uses_solver
from tests.oracles import brute_force
from tests.relaxations.cases import INTEGER_PAIRS, covariance, solve

A = covariance(5)
INSTANCE = certpca.Instance.from_matrix(A)


def test_defaults():
    impl = choose("socip-impl", options={"N": "7", "without": "sign, order"})
    assert (impl.builder, impl.solver) == ("pyomo", "scip")
    assert impl.options == {"encoding": "native", "N": 7, "top": 3, "without": ("order", "sign")}
    assert choose("socip", solver="highs").options["encoding"] == "log"
    assert choose("sdp").builder == "cvxpy"
    assert option_names("sdp") == frozenset()
    assert not uses_solver("diagonal")


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (("lasso",), "Use one of: diagonal, sdp"),
        (("sdp", "pyomo"), "pyomo with scs cannot take sdp.*Use the builder cvxpy"),
        (("socip", "cvxpy", "clarabel"), "cannot take socip: it would ignore integrality"),
        (("socip", None, "simplex"), "no solver named 'simplex'"),
        (("socip", None, "ipopt"), "only local optima"),
        (("socp", "cvxpy", "scipy"), "has no cones"),
        (("socip", "cvxpy", None, {"encoding": "native"}), "no native SOS-II"),
        (("socip", None, "highs", {"encoding": "native"}), "no native SOS-II"),
        (("socip", None, None, {"top": 2}), "no option 'top'. Its options are: encoding, N, without"),
        (("socip-impl", None, None, {"N": 0}), "whole number"),
        (("socip-impl", None, None, {"N": True}), "whole number"),
        (("socip-impl", None, None, {"without": "sign,colour"}), "no cut of socip-impl named 'colour'"),
    ],
)
def test_what_cannot_work_is_refused_with_what_would(request_, message):
    with pytest.raises(InputError, match=message):
        choose(*request_)


def test_a_missing_solver_is_named_and_not_replaced(monkeypatch):
    monkeypatch.setattr(
        "certpca.relaxations.solvers.catalog.find_spec", lambda name: name not in ("gurobipy", "pyscipopt")
    )
    with pytest.raises(InputError, match=r'pip install "\.\[gurobi\]".*These are: highs'):
        choose("socip", solver="gurobi")
    with pytest.raises(InputError, match="scip is not installed"):
        choose("socip")


def test_choosing_and_the_diagonal_bound_load_no_modelling_layer():
    code = (
        "import sys, certpca, certpca.relaxations as r; r.choose('socip');"
        "certpca.solve(certpca.Instance.from_matrix([[2, 1], [1, 2]]), 1, bound='diagonal');"
        "sys.exit(len({'pyomo', 'cvxpy', 'pyscipopt', 'highspy'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(
    ("d", "name", "settings"),
    [
        (50_000, "socip-impl", {}),
        (50_000, "socp", {}),
        (50_000, "sdp", {}),
        (200, "projector-sdp", {"solver": "clarabel"}),
        (10, "socip", {"N": 10**8}),
    ],
)
def test_a_model_too_large_is_refused(d, name, settings):
    instance = certpca.Instance.from_data(np.random.default_rng(0).standard_normal((3, d)))
    with pytest.raises(InputError, match=r"too large.*limit is"):
        build(instance, 3, 2, name, **settings)


@pytest.mark.parametrize(("builder", "solver"), INTEGER_PAIRS)
def test_an_added_constraint_reaches_the_solver(builder, solver):
    model = build(INSTANCE, 2, 1, builder=builder, solver=solver, N=4)
    before = model.solve()
    best = int(model.start.support[np.abs(model.start.loadings).argmax()])
    model.add(model.variables["V"][best, 0] ** 2 <= 0.01)
    after = model.solve()
    assert (
        brute_force(A, 2, 1, exclude=[best]) <= after.upper_bound < brute_force(A, 2, 1) <= before.upper_bound
    )
    assert abs(model.variables["V"][best, 0].value) <= 0.101
    assert after.proof == "solver"


def test_a_pyomo_model_is_changed_in_place():
    model = build(INSTANCE, 2, 1, N=20)
    native = model.native
    assert isinstance(native, pyo.ConcreteModel)
    native.used = pyo.Var(range(5), domain=pyo.Binary)
    native.link = pyo.Constraint(range(5), rule=lambda m, j: m.abs_V[j, 0] <= m.used[j])
    native.count = pyo.Constraint(expr=sum(native.used.values()) <= 2)
    assert model.solve().upper_bound == pytest.approx(brute_force(A, 2, 1), rel=3e-3)
    best = int(model.start.support[0])
    native.V[best, 0].fix(0)
    assert model.solve().upper_bound == pytest.approx(brute_force(A, 2, 1, exclude=[best]), rel=3e-3)
    native.curved = pyo.Constraint(expr=pyo.exp(native.s) <= 2)
    with pytest.raises(InputError, match="curved must be linear or quadratic"):
        model.solve()


def test_highs_refuses_a_quadratic_that_it_cannot_cut():
    model = build(INSTANCE, 2, 1, solver="highs", N=2)
    model.add(model.native.V[0, 0] * model.native.V[1, 0] <= 0)
    with pytest.raises(InputError, match="use scip or gurobi"):
        model.solve()
    assert model.solve("scip").upper_bound > 0


@pytest.mark.parametrize("solver", ["clarabel", "scs"])
def test_a_changed_semidefinite_model_is_no_longer_verified(solver):
    model = build(INSTANCE, 2, 1, "projector-sdp", solver=solver)
    assert model.solve().proof == "verified"
    best = int(model.start.support[0])
    model.native = cp.Problem(
        model.native.objective, [*model.native.constraints, model.variables["z"][best] == 0]
    )
    found = model.solve()
    assert found.proof == "solver"
    assert found.upper_bound == pytest.approx(
        solve(A, 2, 1, "projector-sdp", exclude=[best]).upper_bound, rel=1e-3
    )
    assert model.solve(time_limit=0).upper_bound is None


def test_a_changed_model_that_is_infeasible_says_so():
    model = build(INSTANCE, 2, 1, N=2)
    model.add(model.native.V[0, 0] >= 2)
    with pytest.raises(SolverError, match="changes to the model"):
        model.solve()
