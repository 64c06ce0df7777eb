"""Outer approximation of convex quadratic constraints, one square at a time.

A constraint sum q_j x_j^2 + a'x <= b becomes the row sum q_j w_j + a'x <= b with w_j >= x_j^2, and a cone
sum q_j x_j^2 <= h t^2 becomes sum q_j w_j <= h t with w_j t >= x_j^2. For any number rho, the tangent
w_j >= 2 rho x_j - rho^2 t is valid, with t = 1 in the first case. Constraints that share a square share its
tangents, so far fewer are needed than with tangents to whole cones.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import sparse

from certpca.arrays import Floats, Indices
from certpca.errors import InputError
from certpca.relaxations.program import Program

_FIRST_SLOPES = (-1.0, -0.25, 0.25, 1.0)  # the models' variables lie in [-1, 1]
_SMALLEST_SLOPE = 1e-4  # its square must survive as a coefficient


class Tangents:
    """`linear` is the program with no quadratic terms, in the variables (x, w, 1)."""

    def __init__(self, program: Program) -> None:
        size = len(program.c)
        squares: dict[tuple[int, int], int] = {}  # (x, t) to the number of its w; t = -1 stands for 1
        entries: list[tuple[int, int, float]] = []
        for i, products in program.products.items():
            t = _head(program, i)
            for x, weight in zip(products.left.tolist(), products.weights.tolist(), strict=True):
                entries.append(
                    (i, x if weight < 0 else size + squares.setdefault((x, t), len(squares)), weight)
                )
        self._x, self._t = np.array(list(squares), np.intp).reshape(-1, 2).T
        self._w = size + np.arange(len(squares))
        self._size = size + len(squares) + 1
        self._t[self._t < 0] = self._size - 1

        A = program.A.copy()
        A.resize(A.shape[0], self._size)
        rows, columns, weights = np.array(entries).reshape(-1, 3).T
        sums = sparse.csr_array((weights, (rows.astype(int), columns.astype(int))), A.shape)
        start, added = np.r_[program.start, np.zeros(len(squares)), 1], (0, len(squares) + 1)
        start[self._w] = start[self._x] ** 2 / np.maximum(start[self._t], 1e-12)
        self.linear = replace(
            program,
            c=np.pad(program.c, added),
            A=A + sums,
            products={},
            lower=np.r_[program.lower, np.zeros(len(squares)), 1],
            upper=np.r_[program.upper, np.full(len(squares), np.inf), 1],
            integer=np.pad(program.integer, added),
            start=start,
        )

    def first(self) -> sparse.csr_array:
        """Rows R of a coarse approximation, Rx <= 0."""
        every = np.arange(len(self._w))
        return self._rows(np.tile(every, len(_FIRST_SLOPES)), np.repeat(_FIRST_SLOPES, len(every)))

    def at(self, point: Floats, tolerance: float) -> sparse.csr_array:
        """Rows R, Rx <= 0, that the point violates by more than `tolerance`."""
        x, w, t = point[self._x], point[self._w], point[self._t]
        slope = x / np.maximum(t, np.maximum(1e-3 * np.abs(x), 1e-12))
        violated = (2 * slope * x - slope**2 * t - w > tolerance) & (np.abs(slope) > _SMALLEST_SLOPE)
        return self._rows(np.flatnonzero(violated), slope[violated])

    def _rows(self, which: Indices, slope: Floats) -> sparse.csr_array:
        columns = np.c_[self._x[which], self._t[which], self._w[which]]
        data = np.c_[2 * slope, -(slope**2), -np.ones(len(which))]
        starts = 3 * np.arange(len(which) + 1)
        return sparse.csr_array((data.ravel(), columns.ravel(), starts), (len(which), self._size))


def _head(program: Program, i: int) -> int:
    """The variable t of the cone in row i, or -1 if the row is a convex sum of squares."""
    products = program.products[i]
    heads = products.left[products.weights < 0]
    if (products.left == products.right).all() and program.row_lower[i] == -np.inf:
        if not len(heads):
            return -1
        homogeneous = program.row_upper[i] == 0 and not len(program.row(i)[0])
        if len(heads) == 1 and homogeneous and program.lower[heads[0]] >= 0:
            return int(heads[0])
    raise InputError(
        f"A linear solver cannot take the constraint {program.row_names[i]}. Write it as a sum of squared "
        "variables that is at most a linear expression or the square of a nonnegative variable, or "
        "use scip or gurobi."
    )
