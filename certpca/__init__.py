"""Sparse PCA that proves how far from the best its answer can be."""

from certpca.errors import InputError, SolverError
from certpca.instance import Instance
from certpca.version import __version__

__all__ = ["InputError", "Instance", "SolverError", "__version__"]
