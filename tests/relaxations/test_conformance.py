"""One suite over every working (model, builder, solver)."""

from functools import cache
from itertools import product

import numpy as np
import pytest

import certpca
from certpca.budget import Budget
from certpca.instance import Problem
from certpca.ledger import Ledger
from certpca.options import Limits
from certpca.primal.solution import Solution
from certpca.relaxations import BOUNDS, Model, choose
from certpca.relaxations.choice import formulation
from certpca.relaxations.conformance import EDGES
from tests.oracles import brute_force
from tests.relaxations.cases import INTEGER_PAIRS, TRIPLES, cases, covariance, indefinite, solve

# d, k, r and N. One component is enough where the second would only make the tree larger.
SIZES = {"socip": (4, 2, 1, 3), "sdcip": (3, 2, 2, 1), "socip-impl": (4, 3, 2, 2)}
MATRICES = {"covariance": covariance, "indefinite": indefinite}


@cache
def optimal(name, kind, builder=None, solver=None, encoding=None):
    d, k, r, N = SIZES.get(name, (7, 3, 2, 1))
    A = MATRICES[kind](d, seed=int(kind == "covariance"))
    options = ({"top": 2} if name == "socip-impl" else {}) | ({"encoding": encoding} if encoding else {})
    return solve(A, k, r, name, builder, solver, N, options, time_limit=None), brute_force(A, k, r)


@pytest.mark.parametrize("kind", MATRICES)
@pytest.mark.parametrize(("name", "builder", "solver"), TRIPLES)
def test_bound_holds_and_agrees_with_the_default_pairing(name, builder, solver, kind, capfd):
    result, optimum = optimal(name, kind, builder, solver)
    assert result.upper_bound >= optimum
    assert result.upper_bound == pytest.approx(optimal(name, kind)[0].upper_bound, rel=5e-4)
    assert result.status in ("optimal", "finished")
    assert result.proof == ("verified" if formulation(name)[0].kind == "semidefinite" else "solver")
    assert (result.builder, result.solver) == (builder, solver)
    assert result.solver_version[0].isdigit()
    assert result.native_status
    assert 0 < result.build_seconds + result.solve_seconds <= result.seconds
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("encoding", ["binary", "log"])
@pytest.mark.parametrize(("builder", "solver"), INTEGER_PAIRS)
def test_encodings_agree(builder, solver, encoding):
    found = optimal("socip", "covariance", builder, solver, encoding)[0].upper_bound
    assert found == pytest.approx(optimal("socip", "covariance", encoding="native")[0].upper_bound, rel=5e-4)


@pytest.mark.parametrize(("name", "builder", "solver"), TRIPLES)
def test_bound_holds_at_a_short_time_limit(name, builder, solver):
    d, N = (4, 2) if solver == "gurobi" else (14, 40)  # the bundled licence takes 200 variables
    A = indefinite(d, seed=1)
    result = solve(A, 3, 2, name, builder, solver, N, time_limit=0.4)
    assert brute_force(A, 3, 2) <= result.upper_bound < np.inf
    assert min(moment.upper_bound for moment in result.history) >= result.upper_bound - 1e-4


@pytest.mark.parametrize("name", BOUNDS)
def test_bound_holds_with_no_time_at_all(name):
    A = indefinite(8)
    result = solve(A, 3, 2, name, time_limit=0)
    assert brute_force(A, 3, 2) <= result.upper_bound < np.inf
    assert result.status == "time_limit"


@pytest.mark.parametrize("edge", EDGES)
@pytest.mark.parametrize(
    ("name", "builder", "solver"),
    cases([*((name, None, None) for name in BOUNDS), ("socip-impl", "cvxpy", "highs")]),
)
def test_bound_holds_at_the_edges(name, builder, solver, edge):
    A, k, r, forced = EDGES[edge]
    result = solve(A, k, r, name, builder, solver, N=1, **forced)
    assert brute_force(A, k, r, **forced) <= result.upper_bound < np.inf


@pytest.mark.parametrize("name", ["sdp", "socip-impl", "projector-sdp"])
def test_bounds_scale_with_the_matrix(name):
    small, large = (solve(scale * indefinite(5), 2, 1, name).upper_bound / scale for scale in (1e-9, 1e9))
    assert small == pytest.approx(large, rel=3e-4)


def violation(program):
    """The most by which the warm start breaks a constraint."""
    x = program.start
    rows = program.A @ x
    for i, products in program.products.items():
        rows[i] += products.weights @ (x[products.left] * x[products.right])
    spreads = [np.ptp(np.flatnonzero(x[members] > 1e-12)) - 1 for members in program.sos2]
    parts = program.row_lower - rows, rows - program.row_upper, program.lower - x, x - program.upper
    return np.concatenate([*parts, np.abs(x - x.round())[program.integer], spreads]).max()


@pytest.mark.parametrize(
    ("builder", "encoding"), [("pyomo", "native"), *product(["pyomo", "cvxpy"], ["binary", "log"])]
)
@pytest.mark.parametrize("name", ["socip", "socip-impl"])
def test_every_feasible_point_satisfies_every_cut(name, builder, encoding):
    rng = np.random.default_rng(0)
    for trial in range(12):
        d = int(rng.integers(3, 8))
        k = int(rng.integers(1, d + 1))
        r = int(rng.integers(1, min(k, 3) + 1))
        A = (covariance, indefinite)[trial % 2](d, trial)
        support = np.sort(rng.choice(d, k, replace=False))
        block = A[np.ix_(support, support)]
        # The best loadings on a support are where cuts are tightest.
        V = np.linalg.eigh(block)[1][:, -r:] if trial % 3 else np.linalg.qr(rng.standard_normal((k, r)))[0]
        variances, rotation = np.linalg.eigh(V.T @ block @ V)
        point = Solution(support, V @ rotation[:, ::-1], variances[::-1])
        problem = Problem.of(certpca.Instance.from_matrix(A), k, r, include=support[: trial % 2])
        choice = choose(name, builder, options={"encoding": encoding, "N": int(rng.integers(1, 7))})
        program = Model(Ledger(problem, Limits(), point), choice, Budget())._builder.program()
        assert violation(program) < 1e-9
        assert program.unit * program.c @ program.start + program.offset >= point.value - 1e-9


@pytest.mark.parametrize("cut", formulation("socip-impl")[0].cuts)
def test_each_cut_can_be_switched_off(cut):
    def rows(without):
        model = certpca.relaxations.build(certpca.Instance.from_matrix(covariance(4)), 3, 2, without=without)
        return set(model.native.component_map())

    removed = rows(()) - rows(cut)
    assert removed
    assert all(name.startswith(cut.replace("-", "_")) for name in removed)


def test_implied_cuts_do_not_move_the_optimum():
    A = covariance(4)
    bounds = [
        solve(A, 2, 1, "socip-impl", options={"without": cuts}).upper_bound for cuts in ("", "unit-norm")
    ]
    assert bounds[0] == pytest.approx(bounds[1], rel=3e-4)
    bare = solve(A, 2, 1, "socip-impl", options={"without": formulation("socip-impl")[0].cuts})
    assert bare.upper_bound >= bounds[0] * (1 - 3e-4)


def spectrum(A, k):
    values, vectors = np.linalg.eigh(A)
    return values, np.sort(vectors**2, axis=0)[-k:].sum(axis=0)


@pytest.mark.parametrize(("d", "k", "r", "N"), [(6, 1, 1, 8), (6, 2, 1, 8), (5, 3, 1, 2), (3, 2, 2, 2)])
def test_theorem_1_and_proposition_2_4(d, k, r, N):
    """opt <= opt(C') <= (1 + sqrt r)^2 opt, and opt(C') <= SOCIP <= opt(C') + sum r lambda theta^2 / 4N^2."""
    A = covariance(d, seed=d + k)
    optimum, (values, theta2) = brute_force(A, k, r), spectrum(A, k)
    error = r * values @ theta2 / (4 * N**2)
    model = certpca.relaxations.build(certpca.Instance.from_matrix(A), k, r, "socip", builder="cvxpy", N=N)
    bound = model.solve().upper_bound
    V = model.variables["V"].value
    inside = np.trace(V.T @ A @ V)  # V lies in C', so this is at most opt(C')
    assert optimum <= bound <= (1 + np.sqrt(r)) ** 2 * optimum + error
    assert inside <= (1 + np.sqrt(r)) ** 2 * optimum
    assert inside <= bound <= inside + error + 2e-4 * optimum


def test_socp_has_its_closed_form():
    A = covariance(6)
    values, theta2 = spectrum(A, 3)
    assert solve(A, 3, 2, "socp").upper_bound == pytest.approx(2 * values @ theta2, rel=1e-5)


def test_sdcip_cuts_in_the_operator_norm():
    A = indefinite(3)
    norms, bounds = {}, {}
    for name in "socip", "sdcip":
        model = certpca.relaxations.build(certpca.Instance.from_matrix(A), 2, 2, name, encoding="log", N=1)
        bounds[name] = model.solve(gap=1e-3).upper_bound
        norms[name] = np.linalg.norm([[x.value for x in row] for row in model.variables["V"]], 2)
    assert norms["sdcip"] <= 1.001 < norms["socip"]
    assert brute_force(A, 2, 2) <= bounds["sdcip"] < 0.99 * bounds["socip"]
