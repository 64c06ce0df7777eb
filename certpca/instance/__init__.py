"""The matrix A as an object, and the problem posed on it."""

from certpca.instance.base import Instance, Source
from certpca.instance.problem import Problem

__all__ = ["Instance", "Problem", "Source"]
