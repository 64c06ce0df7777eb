"""Exported files, read and solved by other solvers."""

import resource

import cvxpy as cp
import numpy as np
import pyomo.environ as pyo
import pytest

import certpca
from certpca import InputError
from certpca.relaxations import build
from tests.relaxations.cases import covariance, indefinite, solve

pytestmark = pytest.mark.filterwarnings("ignore:Using the Community license")

INSTANCE = certpca.Instance.from_matrix(covariance(5))


def scip(path):
    model = pytest.importorskip("pyscipopt").Model()
    model.hideOutput()
    model.readProblem(str(path))
    model.optimize()
    return model.getObjVal()


def gurobi(path):
    gurobipy = pytest.importorskip("gurobipy")
    with (
        gurobipy.Env(params={"OutputFlag": 0, "Threads": 1}) as env,
        gurobipy.read(str(path), env) as model,
    ):
        model.optimize()
        return model.ObjVal


def cplex(path):
    with pytest.importorskip("cplex").Cplex() as model:
        model.set_results_stream(None)
        model.parameters.threads.set(1)
        model.read(str(path))
        model.solve()
        return model.solution.get_objective_value()


def xpress(path):
    model = pytest.importorskip("xpress").problem()
    model.controls.outputlog, model.controls.threads = 0, 1
    model.readProb(str(path))
    model.optimize()
    return model.attributes.objval


readers = pytest.mark.parametrize("reader", [scip, gurobi, cplex, xpress])


@pytest.fixture(params=[".lp", ".mps"])
def path(request, tmp_path):
    return tmp_path / f"model{request.param}"


@readers
@pytest.mark.parametrize("builder", ["pyomo", "cvxpy"])
@pytest.mark.parametrize(("name", "k", "r"), [("socip-impl", 2, 1), ("socip-impl", 2, 2), ("socp", 2, 2)])
def test_an_exported_model_has_the_same_optimum(name, k, r, builder, reader, path):
    options = {"top": 1} if name == "socip-impl" else {}
    result = solve(indefinite(3), k, r, name, builder, "scip", options=options, export=path)
    assert reader(path) == pytest.approx(result.upper_bound, rel=5e-4)


NAMES = ["CD4+", "CD4-", "CD4_", "CD4%2B", "β", "\N{GREEK SMALL LETTER GAMMA}", "a b", "x" * 300, "x" * 301]
NAMES += ["1", "e1", "inf", "Free", "end", "st", "bounds", "constant", "objective", "MARKER", "$", "*"]


@readers
def test_variables_stay_distinct_whatever_their_names(reader, path):
    """Variable j is worth j + 1 and is held to j + 1, so that any two taken for one lose something."""
    model = build(INSTANCE, 2, 1, "socp")
    xs = [cp.Variable(name=name, bounds=[0, 100]) for name in [*NAMES, "CD4+", "V[0,0]"]]
    limits = [(x <= j).set_label(x.name()) for j, x in enumerate(xs, 1)]
    total = sum(j * x for j, x in enumerate(xs, 1))
    model.native = cp.Problem(cp.Maximize(total), [*model.native.constraints, *limits])
    model.export(path)
    assert reader(path) == pytest.approx(sum(j * j for j in range(1, len(xs) + 1)), abs=0.01)


@readers
def test_every_kind_of_row_and_bound_keeps_its_meaning(reader, path):
    model = build(INSTANCE, 2, 1, "socp", builder="pyomo")
    m = model.native
    m.used = pyo.Var(["CD4+", "CD4-"], domain=pyo.Binary)
    m.whole, m.below, m.unused = pyo.Var(domain=pyo.Integers), pyo.Var(bounds=(None, -2)), pyo.Var()
    m.x, m.fixed, m.w = pyo.Var(range(4)), pyo.Var(), pyo.Var(range(4), bounds=(0, 1))
    m.fixed.fix(3)
    m.neighbours = pyo.SOSConstraint(rule=lambda m: [m.w[0], m.w[3], m.w[1], m.w[2]], sos=2)
    model.add(m.used["CD4+"] + m.used["CD4-"] <= 1, m.whole <= 7.5, m.fixed <= 4, m.x[0] - m.x[0] <= 1)
    model.add(pyo.inequality(-4, m.x[0], 5), pyo.inequality(-4, m.x[1], 5))
    model.add(m.x[2] ** 2 + m.x[2] * m.x[3] + m.x[3] ** 2 <= 3)
    parts = {
        1: m.used["CD4+"] - m.used["CD4-"],
        7: m.whole,
        -2: m.below,
        9: m.x[0] - m.x[1],
        2: m.x[2] + m.x[3],
        3: m.fixed,
        4: 4 * m.w[0] + 3 * m.w[1],
        -10: -10,
    }
    m.objective.expr = sum(parts.values())
    model.export(path)
    assert reader(path) == pytest.approx(sum(parts), abs=2e-3)


def test_both_builders_give_a_row_the_same_name(tmp_path):
    rows = {}
    for builder in "pyomo", "cvxpy":
        model = build(INSTANCE, 3, 2, builder=builder, N=2, encoding="log")
        model.export(tmp_path / "model.lp")
        rows[builder] = dict(
            line.split(":") for line in (tmp_path / "model.lp").read_text().splitlines() if ":" in line
        )
    assert {name for name in rows["pyomo"] if "_definition" not in name} <= set(rows["cvxpy"])
    for i, (row, column) in enumerate(np.ndindex(5, 2)):
        assert all(f" V({row},{column})" in found[f" abs_above({i})"] for found in rows.values())


def test_a_changed_model_is_exported_without_the_cuts_that_rest_on_symmetry(path):
    model = build(INSTANCE, 2, 1, N=4)
    model.export(path)
    assert "sign(0)" in path.read_text()
    model.add(*(x <= 0 for x in model.variables["V"].flat))
    model.export(path)
    assert scip(path) >= model.start.value


def test_export_is_written_whatever_the_limit_and_refused_where_it_cannot_be(tmp_path):
    solve(covariance(5), 2, 1, "socip", export=tmp_path / "model.lp", time_limit=0)
    for name, file, message in ("sdp", "a.lp", "cannot be written"), ("socip", "a.txt", "must end in"):
        with pytest.raises(InputError, match=message):
            solve(covariance(5), 2, 1, name, export=tmp_path / file)
    assert [path.name for path in tmp_path.iterdir()] == ["model.lp"]


def test_an_export_that_runs_out_of_room_keeps_the_earlier_file(path):
    model = build(INSTANCE, 2, 1, N=400)
    path.write_text("earlier")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(InputError, match="Cannot write"):
            model.export(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_text() == "earlier"
