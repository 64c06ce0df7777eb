"""Instances and problems, which the core defines, and untrusted code on them: generators, eigensolvers."""

from certpca.core.instance import Instance, Position, Source
from certpca.core.problem import Problem

__all__ = ["Instance", "Position", "Problem", "Source"]
