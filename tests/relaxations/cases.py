"""Small matrices, and every pairing that works here."""

import pytest

import certpca
from certpca.relaxations import BOUNDS, option_names
from certpca.relaxations.choice import BUILDERS, formulation
from certpca.relaxations.conformance import covariance, indefinite
from certpca.relaxations.solvers.catalog import is_installed

__all__ = ["covariance", "indefinite"]


def needs(solver):
    return pytest.mark.skipif(not is_installed(solver), reason=f"{solver} is not installed")


def cases(rows):
    """Parameters whose last entry is a solver."""
    return [pytest.param(*row, marks=[needs(row[-1])] if row[-1] else []) for row in rows]


def triples(integer, conic, semidefinite):
    pairs = {"formula": [], "conic": conic + integer, "integer": integer, "semidefinite": semidefinite}
    return cases((name, *pair) for name in BOUNDS for pair in pairs[formulation(name)[0].kind])


def on_both(*solvers):
    return [(builder, solver) for solver in solvers for builder in BUILDERS]


_CONIC = [("cvxpy", "clarabel"), ("cvxpy", "scs")]
INTEGER_PAIRS = cases(on_both("scip", "highs", "gurobi"))
TRIPLES = triples(on_both("scip", "highs", "gurobi"), _CONIC, _CONIC)
LAYER_PAIRS = [*on_both("cplex", "xpress", "cbc"), ("pyomo", "glpk")]
LAYER_TRIPLES = triples(LAYER_PAIRS, [("cvxpy", "ecos")], [])


def solve(A, k, r, name, builder=None, solver=None, N=2, options=None, **settings):
    options = ({"N": N} if "N" in option_names(name) else {}) | (options or {})
    instance = certpca.Instance.from_matrix(A)
    return certpca.solve(
        instance, k, r, bound=name, builder=builder, solver=solver, options=options, **settings
    )
