"""Upper bounds from relaxations, built in Pyomo or CVXPY. Neither is imported until it is asked for."""

from certpca.relaxations.choice import (
    BOUNDS,
    Choice,
    choose,
    is_known,
    is_verified,
    option_names,
    uses_solver,
)
from certpca.relaxations.formulations.base import Formulation
from certpca.relaxations.model import Model, build, check, compute
from certpca.relaxations.solvers.base import Run, Solver, SolverOutcome

__all__ = [
    "BOUNDS",
    "Choice",
    "Formulation",
    "Model",
    "Run",
    "Solver",
    "SolverOutcome",
    "build",
    "check",
    "choose",
    "compute",
    "is_known",
    "is_verified",
    "option_names",
    "uses_solver",
]
