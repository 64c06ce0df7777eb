"""Equations that Pyomo holds as one matrix. An expression takes ten times the memory of its coefficients.

Pyomo's own `MatrixConstraint` would do, but its writers and solver interfaces fail on it.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from pyomo.core.base.constraint import ConstraintData
from pyomo.core.expr import LinearExpression
from scipy.sparse import csr_array

from certpca.arrays import Floats, Indices


class MatrixRow(ConstraintData):
    """Row i of Ax = 0. To Pyomo it is a constraint like any other, whose expression is made when it is read.

    `x` is None once another expression has been set.
    """

    __slots__ = ("A", "x")

    def __init__(self, component: Any, i: int, A: csr_array, x: np.ndarray) -> None:
        super().__init__(component=component)
        self._index, self.A = i, A  # type: ignore[misc]  # the slot is Pyomo's
        self.x: np.ndarray | None = x
        del self._expr

    def terms(self) -> tuple[Indices, Floats]:
        """Places in `x`, and their coefficients."""
        span = slice(*self.A.indptr[self._index : self._index + 2])
        return self.A.indices[span], self.A.data[span]

    def set_value(self, expr: Any) -> None:
        super().set_value(expr)
        self.x = None

    def __getattr__(self, name: str) -> Any:
        if name != "_expr" or self.x is None:
            raise AttributeError(name)
        places, coefficients = self.terms()
        return LinearExpression(linear_coefs=coefficients.tolist(), linear_vars=list(self.x[places])) == 0


def fill(component: Any, A: csr_array, x: np.ndarray) -> None:
    """Make an empty `Constraint`, indexed by the rows of A, state Ax = 0."""
    component._data.update((i, MatrixRow(component, i, A, x)) for i in range(A.shape[0]))


def is_matrix_row(item: Any) -> bool:
    return isinstance(item, MatrixRow) and item.x is not None
