"""A native model in matrix form, with whatever a user has added to it. This is what a solver is given.

On the way to it, whatever a solver would drop or misread is refused, and the objective is scaled to order 1.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from certpca.arrays import Floats, Indices
from certpca.errors import InputError
from certpca.relaxations.limits import MARGIN

DROPPED = 1e-9  # solvers may read a coefficient up to this size as 0
_RESIDUAL = 5 * MARGIN  # an absolute and a relative tolerance of the margin, on terms of order 1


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

    def checked(self) -> Program:
        """This program. Raises `InputError` for a number that a solver would drop or misread."""
        _check_finite("The objective", self.c, self.unit, self.offset)
        bad = ~_is_range(self.row_lower, self.row_upper)
        bad[np.searchsorted(self.A.indptr, np.flatnonzero(~np.isfinite(self.A.data)), "right") - 1] = True
        bad[[i for i, products in self.products.items() if not np.isfinite(products.weights).all()]] = True
        if bad.any():
            raise InputError(
                f"The constraint {self.row_names[bad.argmax()]} has a number that is not finite, or limits "
                "that no value meets."
            )
        if (bad := ~_is_range(self.lower, self.upper)).any():
            raise InputError(
                f"The variable {self.names[bad.argmax()]} has bounds that no value meets, or is fixed with "
                "no value."
            )
        reach = np.maximum(np.maximum(-self.lower, self.upper), 1)
        _check_scale(self.names, np.arange(len(self.c)), self.c, reach, MARGIN)  # the tolerance on costs
        _check_scale(self.names, self.A.indices, self.A.data, reach[self.A.indices], DROPPED)
        for row in self.products.values():
            _check_scale(self.names, row.left, row.weights, reach[row.left] * reach[row.right], DROPPED)
        return self


@dataclass(frozen=True, eq=False)
class ConicProgram:
    """Maximise unit * c'x + offset, with b - Ax in the cones that CVXPY's `dims` lists, and x within
    `bounds`, where the solver takes them apart. `source` calls the solver and reads its answer.
    """

    c: Floats
    unit: float
    offset: float
    A: Any
    b: Floats
    dims: Any
    bounds: tuple[Floats, Floats]
    source: Any

    def checked(self, names: list[str], own: np.ndarray) -> ConicProgram:
        """This program. Raises `InputError` for a number that a solver would misread.

        The formulation's `own` variables lie in [-1, 1]. `dual_bound` allows for any other that has bounds.
        """
        _check_finite("The objective", self.c, self.unit, self.offset)
        _check_finite("A constraint", self.A.data, self.b)
        reach, A = np.where(own | np.isfinite(self._box()).all(axis=0), 1, np.inf), csr_array(self.A)
        _check_scale(names, np.arange(len(self.c)), self.c, reach, MARGIN)
        _check_scale(names, A.indices, A.data, reach[A.indices], MARGIN)
        return self

    def dual_bound(self, z: Floats, converged: bool) -> float:
        """A bound on c'x from any z in the dual cone: b'z plus the most that (c - A'z)'x can be.

        The solver's dual objective leaves out the second term, so it is no bound before convergence.
        A variable that has no bounds counts for nothing once the solver has converged, if its residual
        is as small as that implies. An option may have loosened the solver's own test.
        """
        lower, upper = self._box()
        residual = self.c - self.A.T @ z
        most = residual * np.select([residual > 0, residual < 0], [upper, lower])
        settled = converged & np.isinf(most) & (np.abs(residual) <= _RESIDUAL)
        return float(self.b @ z + most[~settled].sum())

    def _box(self) -> tuple[Floats, Floats]:
        """The bounds on x that the inequalities in one variable give."""
        linear = slice(self.dims.zero, self.dims.zero + self.dims.nonneg)
        rows = csr_array(self.A)[linear]
        rows.eliminate_zeros()
        single = np.diff(rows.indptr) == 1
        columns, coefficients = rows[single].indices, rows[single].data
        limits, above = self.b[linear][single] / coefficients, coefficients > 0
        lower, upper = (side.copy() for side in self.bounds)
        np.maximum.at(lower, columns[~above], limits[~above])
        np.minimum.at(upper, columns[above], limits[above])
        return lower, upper


def normalised(c: Floats) -> tuple[Floats, float]:
    """An objective scaled to order 1, where solvers' tolerances apply, and its unit."""
    unit = float(np.abs(c).max(initial=0)) or 1.0
    return (c / unit if np.isfinite(unit) else c), unit


def _is_range(lower: Floats, upper: Floats) -> np.ndarray:
    return (lower <= upper) & (lower < np.inf) & (upper > -np.inf)


def _check_finite(what: str, *numbers: Floats | float) -> None:
    if not all(np.isfinite(part).all() for part in numbers):
        raise InputError(f"{what} has a number that is not finite.")


def _check_scale(names: list[str], columns: Indices, weights: Floats, reach: Floats, tiny: float) -> None:
    """Refuse a term that a solver may lose as `tiny`, if weight times reach can exceed the margin."""
    size = np.abs(weights)
    if len(lost := columns[(size <= tiny) & (size > MARGIN / reach)]):
        raise InputError(
            f"The variable {names[lost[0]]} has a coefficient so small that a solver may take it for 0, "
            "and a range so wide that this matters. Rescale it, or give it tighter bounds."
        )
