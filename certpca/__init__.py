"""Sparse PCA that proves how far from the best its answer can be."""

from certpca.certificate import Verdict, population_guarantee, verify
from certpca.errors import InputError, SolverError
from certpca.instance import Instance
from certpca.path import PathResult, path
from certpca.result import Progress, Result
from certpca.solve import solve
from certpca.version import __version__
