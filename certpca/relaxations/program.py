"""A native model in matrix form, with whatever a user has added to it. This is what a solver is given.

The layers' own solver interfaces cannot be interrupted, leave translation outside the time limit and drop
warm starts, and CVXPY's for SCIP takes time in proportion to cones times nonzeros.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from certpca.arrays import Floats, Indices


@dataclass(frozen=True, eq=False)
class Products:
    """The sum of weights * x[left] * x[right]."""

    left: Indices
    right: Indices
    weights: Floats


@dataclass(frozen=True, eq=False)
class Program:
    """Maximise unit * c'x + offset, with row_lower <= Ax + products <= row_upper and lower <= x <= upper.

    `products` maps a row to its quadratic part. `start` is NaN where a variable has no value.
    """

    c: Floats
    unit: float
    offset: float
    A: csr_array
    row_lower: Floats
    row_upper: Floats
    products: dict[int, Products]
    sos2: list[Indices]
    lower: Floats
    upper: Floats
    integer: np.ndarray
    start: Floats
    names: list[str]
    row_names: list[str]

    def row(self, index: int) -> tuple[Indices, Floats]:
        """The columns and coefficients of a row of A."""
        span = slice(*self.A.indptr[index : index + 2])
        return self.A.indices[span], self.A.data[span]


@dataclass(frozen=True, eq=False)
class ConicProgram:
    """Maximise unit * c'x + offset, with b - Ax in the cones that CVXPY's `dims` lists."""

    c: Floats
    unit: float
    offset: float
    A: Any
    b: Floats
    dims: Any

    def dual_bound(self, z: Floats, converged: bool) -> float:
        """A bound on c'x from any z in the dual cone: b'z plus the most that (c - A'z)'x can be.

        The solver's dual objective leaves out the second term, so it is no bound before convergence.
        A variable that has no bounds counts for nothing once the solver has converged.
        """
        linear = slice(self.dims.zero, self.dims.zero + self.dims.nonneg)
        rows = csr_array(self.A)[linear]
        rows.eliminate_zeros()
        single = np.diff(rows.indptr) == 1
        columns, coefficients = rows[single].indices, rows[single].data
        residual = self.c - self.A.T @ z
        most = np.where(residual == 0, 0.0, np.inf)
        binding = coefficients * residual[columns] > 0
        np.minimum.at(
            most, columns[binding], (residual[columns] * self.b[linear][single] / coefficients)[binding]
        )
        return float(self.b @ z + (most[np.isfinite(most)] if converged else most).sum())


def normalised(c: Floats) -> tuple[Floats, float]:
    """An objective scaled to order 1, where solvers' tolerances apply, and its unit."""
    unit = float(np.abs(c).max(initial=0)) or 1.0
    return c / unit, unit
