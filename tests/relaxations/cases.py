"""Small matrices, and every pairing that works here."""

from importlib.util import find_spec

import numpy as np
import pytest

import certpca
from certpca.relaxations.choice import PAIRS, RELAXATIONS

needs_gurobi = pytest.mark.skipif(not find_spec("gurobipy"), reason="gurobipy is not installed")


def covariance(d, seed=0):
    X = np.random.default_rng(seed).standard_normal((2 * d, d)) * np.linspace(2, 1, d)
    return X.T @ X / (2 * d)


def indefinite(d, seed=0):
    M = np.random.default_rng(seed).standard_normal((d, d))
    return M + M.T


def cases(rows):
    """Parameters whose last entry is a solver."""
    return [pytest.param(*row, marks=[needs_gurobi] if row[-1] == "gurobi" else []) for row in rows]


TRIPLES = cases((name, *pair) for name, item in RELAXATIONS.items() for pair in PAIRS[item.kind])
INTEGER_PAIRS = cases(PAIRS["integer"])


def solve(A, k, r, name, builder=None, solver=None, N=2, options=None, **settings):
    options = ({"N": N} if "N" in RELAXATIONS[name].options else {}) | (options or {})
    instance = certpca.Instance.from_matrix(A)
    return certpca.solve(
        instance, k, r, bound=name, builder=builder, solver=solver, options=options, **settings
    )
