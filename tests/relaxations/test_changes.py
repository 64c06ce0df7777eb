"""A changed model's bound is true, or the change is refused."""

import cvxpy as cp
import numpy as np
import pyomo.environ as pyo
import pytest
from pyomo.gdp import Disjunction
from pyomo.mpec import Complementarity, complements

import certpca
from certpca import InputError
from certpca.relaxations import build, choose, option_names
from certpca.relaxations.conformance import side_constraints
from tests.oracles import brute_force
from tests.relaxations.cases import INTEGER_PAIRS, LAYER_TRIPLES, TRIPLES, covariance, indefinite

A = covariance(4)
INSTANCE = certpca.Instance.from_matrix(A)
BEST = brute_force(A, 2, 1)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("name", "builder", "solver"), TRIPLES)
def test_no_bound_is_below_brute_force_under_random_side_constraints(name, builder, solver, seed):
    side_constraints(choose(name, builder, solver, {"N": 2} if "N" in option_names(name) else {}), seed)


@pytest.mark.filterwarnings("ignore:Using the Community license")
@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize(("name", "builder", "solver"), LAYER_TRIPLES)
def test_nor_is_one_through_a_layers_own_interface(name, builder, solver, seed):
    test_no_bound_is_below_brute_force_under_random_side_constraints(name, builder, solver, seed)


def test_the_bounds_of_two_changed_models_on_pitprops(data):
    instance = certpca.load(data / "pitprops.npz")
    model = build(instance, 5, 1, N=10)
    model.add(model.variables["V"][1, 0] <= 0)
    assert model.solve().upper_bound >= 3.406
    model = build(instance, 5, 1, "projector-sdp")
    model.add(np.array([3, 3, 2, 2, 2, 2, 3, 3, 3, 3, 1, 1, 1]) @ model.variables["z"] <= 7)
    assert model.solve().upper_bound >= 2.12


@pytest.mark.parametrize("builder", ["pyomo", "cvxpy"])
def test_symmetry_is_broken_in_a_changed_model_only_on_request(builder):
    def bound(**settings):
        model = build(INSTANCE, 2, 1, builder=builder, N=4, **settings)
        model.solve()
        model.add(model.variables["V"].sum() <= 0, *(x <= 0 for x in model.variables["V"][:, 0]))
        return model.solve().upper_bound

    assert bound(symmetric=True) < BEST <= min(bound(), bound(symmetric=True, without="sign"))


def test_the_native_model_is_safe_to_give_to_another_solver():
    model = build(INSTANCE, 2, 1, builder="cvxpy", N=4)
    model.solve()
    mine = cp.Problem(model.native.objective, [*model.native.constraints, model.variables["V"] <= 0])
    assert mine.solve("SCIP") >= BEST


def assigned(name, make):
    return lambda m: setattr(m, name, make(m))


def with_variable(**settings):
    return assigned("x", lambda m: pyo.Var(**settings))


def nested_disjunction(m):
    m.inner = pyo.Block()
    m.inner.either = Disjunction(expr=[[m.V[0, 0] == 0], [m.V[1, 0] == 0]])


def logical(m):
    m.flag = pyo.BooleanVar()
    m.rule = pyo.LogicalConstraint(expr=~m.flag)


def foreign(m):
    m.other = [pyo.ConcreteModel()]
    m.other[0].x = pyo.Var()
    m.link = pyo.Constraint(expr=m.other[0].x <= m.s)


def unset_parameter(m):
    m.p = pyo.Param(mutable=True)
    m.link = pyo.Constraint(expr=m.s <= m.p)


def fixed_without_value(m):
    m.x = pyo.Var()
    m.x.fixed = True


def tiny_term(place):
    def change(m):
        m.x = pyo.Var(bounds=(0, 1e10))
        place(m, 1e-10 * m.x)

    return change


REFUSED = {
    "inner.either is a Disjunction.*gdp.bigm": nested_disjunction,
    "rule is a LogicalConstraint": logical,
    "pair is a Complementarity": assigned(
        "pair", lambda m: Complementarity(expr=complements(m.V[0, 0] >= 0, m.V[1, 0] >= 0))
    ),
    "suffix sosno": assigned("sosno", lambda m: pyo.Suffix(direction=pyo.Suffix.EXPORT)),
    "domain of x": with_variable(domain=pyo.RangeSet(0, 10, 2)),
    "domain of x must": with_variable(domain=pyo.RangeSet(0.5, 2.5, 1)),
    "domain of x must be": with_variable(domain=pyo.Set(initialize=[0, 2, 5])),
    "variable x has bounds that no value meets": with_variable(bounds=(1, 0)),
    "fixed with no value": fixed_without_value,
    "'s' was replaced": assigned("s", lambda m: pyo.Var()),
    "'sign' was replaced": assigned("sign", lambda m: pyo.Constraint(expr=m.s <= 1)),
    "'V' was deleted": lambda m: m.del_component("V"),
    "x is in use but is not part of the model": foreign,
    "link cannot be evaluated": unset_parameter,
    "link has a number that is not finite": assigned(
        "link", lambda m: pyo.Constraint(expr=np.inf * m.s <= 1)
    ),
    "x has a coefficient so small": tiny_term(lambda m, term: m.added.add(m.s <= term)),
    "x has a coefficient so": tiny_term(lambda m, term: m.added.add(m.s <= term * m.abs_V[0, 0])),
    "x has a coefficient": tiny_term(lambda m, term: m.objective.set_value(m.s + term)),
    "one objective": lambda m: m.objective.set_sense(pyo.minimize),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_pyomo_change_that_would_be_lost_is_refused(message, tmp_path):
    model = build(INSTANCE, 2, 1, N=2)
    REFUSED[message](model.native)
    for action in model.solve, lambda: model.export(tmp_path / "model.lp"):
        with pytest.raises(InputError, match=message):
            action()


def test_highs_refuses_a_users_sos2():
    model = build(INSTANCE, 2, 1, solver="highs", N=2)
    model.native.mine = pyo.SOSConstraint(rule=lambda m: list(m.abs_V.values()), sos=2)
    with pytest.raises(InputError, match="highs has no SOS-II"):
        model.solve()


@pytest.mark.parametrize("solver", ["scip", "highs"])
def test_a_transformed_disjunction_holds(solver):
    model = build(INSTANCE, 2, 1, solver=solver, N=10)
    m, (i, j) = model.native, model.start.support.tolist()
    m.either = Disjunction(expr=[[m.V[i, 0] == 0], [m.V[j, 0] == 0]])
    pyo.TransformationFactory("gdp.bigm").apply_to(m)
    assert max(brute_force(A, 2, 1, exclude=[one]) for one in (i, j)) <= model.solve().upper_bound
    assert min(abs(m.V[i, 0].value), abs(m.V[j, 0].value)) < 1e-5


def test_the_transformations_that_the_refusals_name_work():
    model = build(INSTANCE, 2, 1, N=2)
    for message in list(REFUSED)[:3]:
        REFUSED[message](model.native)
    for name in "contrib.logical_to_disjunctive", "mpec.simple_disjunction", "gdp.bigm":
        pyo.TransformationFactory(name).apply_to(model.native)
    assert model.solve().proof == "solver"


def test_a_variable_of_a_deactivated_block_keeps_its_bounds_and_loses_its_constraints():
    model = build(INSTANCE, 2, 1, N=2)
    m = model.native
    m.off = pyo.Block()
    m.off.x = pyo.Var(bounds=(0, 2.5), domain=pyo.Integers)
    m.off.limit = pyo.Constraint(expr=m.off.x <= 1)
    m.off.deactivate()
    m.objective.expr = m.off.x
    assert model.solve().upper_bound == pytest.approx(2, abs=1e-3)


@pytest.mark.parametrize(("builder", "solver"), INTEGER_PAIRS)
def test_a_constraint_with_no_finite_side_changes_nothing(builder, solver):
    model = build(INSTANCE, 2, 1, builder=builder, solver=solver, N=2)
    before = model.solve().upper_bound
    model.add(model.variables["s"] <= np.inf)
    assert model.solve().upper_bound == pytest.approx(before, rel=3e-4)


def test_highs_keeps_an_integer_within_bounds_that_exclude_its_warm_start():
    model = build(INSTANCE, 2, 1, solver="highs", N=2)
    m = model.native
    m.bonus = pyo.Var(domain=pyo.Integers, initialize=5)
    m.bonus.setub(1)
    m.objective.expr += m.bonus
    model.solve()
    assert m.bonus.value == pytest.approx(1)


def test_a_later_cut_does_not_take_a_users_name():
    model = build(certpca.Instance.from_matrix(indefinite(3)), 2, 2, "sdcip", encoding="log", N=1)
    model.native.operator_norm_1 = mine = pyo.Var()
    assert model.solve(gap=1e-2).upper_bound >= brute_force(indefinite(3), 2, 2)
    assert model.native.operator_norm_1 is mine


@pytest.mark.parametrize("builder", ["pyomo", "cvxpy"])
@pytest.mark.parametrize("item", [False, "x <= 1", [1]])
def test_only_a_constraint_can_be_added(builder, item):
    with pytest.raises(InputError, match="Cannot add a"):
        build(INSTANCE, 2, 1, builder=builder, N=2).add(item)


@pytest.mark.parametrize("solver", ["clarabel", "scs", "scip", "highs"])
def test_a_cvxpy_parameter_needs_a_value_and_is_followed(solver):
    model, most = build(INSTANCE, 2, 1, "socp", builder="cvxpy", solver=solver), cp.Parameter(name="most")
    model.add(model.native.objective.expr <= most)
    with pytest.raises(InputError, match="parameter most has no value"):
        model.solve()
    for most.value in 1.0, 2.0:
        assert model.solve().upper_bound == pytest.approx(most.value, rel=1e-3)


@pytest.mark.parametrize(
    "change",
    [
        lambda V: V.bounds[1].fill(0.1),
        lambda V: setattr(V, "bounds", [-0.1, 0.1]),
        lambda V: V.attributes.update(bounds=[-0.1, 0.1]),
        lambda V: V.attributes.update(nonneg=True),
    ],
)
def test_a_cvxpy_variable_changed_in_place_is_refused(change):
    model = build(INSTANCE, 2, 1, builder="cvxpy", N=2)
    change(model.variables["V"])
    with pytest.raises(InputError, match="variable V were changed in place"):
        model.solve()


@pytest.mark.parametrize("solver", ["scip", "highs"])
@pytest.mark.parametrize(
    "make",
    [lambda V: cp.exp(V[0, 0]) <= 2, lambda V: V[:3] @ np.ones((1, 3)) >> 0, lambda V: V[0, 0] <= np.nan],
)
def test_a_cvxpy_constraint_that_the_solver_cannot_hold_is_refused(make, solver):
    model = build(INSTANCE, 2, 1, builder="cvxpy", solver=solver, N=2)
    model.add(make(model.variables["V"]))
    with pytest.raises(InputError):
        model.solve()


@pytest.mark.filterwarnings("ignore::FutureWarning")  # from inside FiniteSet
@pytest.mark.parametrize("solver", ["scip", "highs"])
def test_the_attributes_of_a_users_cvxpy_variables_hold(solver):
    model = build(INSTANCE, 2, 1, builder="cvxpy", solver=solver, N=2)
    S, D = cp.Variable((2, 2), symmetric=True), cp.Variable((2, 2), diag=True)
    whole, flags = cp.Variable(integer=True), cp.Variable((2, 2), boolean=True)
    low, step = cp.Variable(nonpos=True), cp.Variable()
    mine = [S[0, 1] <= 1, D <= 1, whole <= 2.5, flags <= np.array([[1, 0.5], [2, 1]])]
    mine += [cp.FiniteSet(step, [0, 2, 5]), step <= 4]
    total = S[1, 0] + cp.sum(D) + whole + cp.sum(flags) + low + step
    model.native = cp.Problem(cp.Maximize(total), [*model.native.constraints, *mine])
    assert model.solve().upper_bound == pytest.approx(1 + 2 + 2 + 3 + 0 + 2, abs=1e-3)


@pytest.mark.parametrize("solver", ["clarabel", "scs"])
def test_a_tiny_cost_counts_on_a_bounded_variable_and_is_refused_on_a_free_one(solver):
    def bound(x):
        model = build(INSTANCE, 2, 1, "projector-sdp", solver=solver)
        objective, limit = model.native.objective.expr + 1e-8 * x, x + model.variables["z"][0] <= 1e8
        model.native = cp.Problem(cp.Maximize(objective), [*model.native.constraints, limit])
        return model.solve().upper_bound

    assert bound(cp.Variable(bounds=[0, 1e8])) >= BEST + 1 - 1e-8
    with pytest.raises(InputError, match="x has a coefficient so small"):
        bound(cp.Variable(name="x"))
