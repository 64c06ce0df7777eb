"""Upper bounds from relaxations, built in Pyomo or CVXPY. Neither is imported until a model is built."""

from certpca.relaxations.choice import BOUNDS, Choice, choose, is_verified, option_names, uses_solver
from certpca.relaxations.model import Model, build, check, compute

__all__ = [
    "BOUNDS",
    "Choice",
    "Model",
    "build",
    "check",
    "choose",
    "compute",
    "is_verified",
    "option_names",
    "uses_solver",
]
