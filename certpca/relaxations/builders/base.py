"""What a formulation may ask of a modelling layer."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Protocol

from numpy.typing import ArrayLike

from certpca.arrays import Floats
from certpca.budget import Budget
from certpca.relaxations.program import ConicProgram, Program

# An affine scalar, vector or matrix. It has +, -, @, scalar *, indexing, .T and .sum(axis), as in NumPy.
Expression = Any


class Builder(Protocol):
    """Every variable and constraint has a name, which the native model keeps."""

    native: Any
    variables: dict[str, Expression]
    budget: Budget  # long steps raise `Expired` once it ends

    def variable(
        self, name: str, start: ArrayLike, lower: ArrayLike, upper: ArrayLike, binary: bool = False
    ) -> Expression:
        """A bounded variable with the shape of `start`, its warm start."""

    def multiply(self, weights: Floats, x: Expression) -> Expression:
        """The entrywise product."""

    def matmul(self, M: Floats, X: Expression) -> Expression:
        """M @ X, for a large dense M."""

    def equal(self, name: str, left: Expression, right: Expression) -> None: ...

    def sum_is_zero(self, name: str, *products: tuple[Any, Expression]) -> None:
        """The sum of M @ X is 0, for pairs of a large matrix M, dense or sparse, and rows X of a variable."""

    def at_most(self, name: str, left: Expression, right: Expression) -> None: ...

    def norms_at_most(self, name: str, X: Expression, limits: Expression) -> None:
        """|X[i]| <= limits[i] for each row i. The limits are numbers, or a nonnegative variable."""

    def squares_at_most(self, name: str, weights: Floats, X: Expression, limit: Expression) -> None:
        """The sum of weights * X^2 is at most `limit`, for weights >= 0."""

    def sos2(self, name: str, X: Expression) -> None:
        """Each row is zero but for two neighbouring entries, by the solver's own constraint."""

    def maximize(self, objective: Expression) -> None: ...

    def add(self, constraint: Any) -> None:
        """Add a constraint written in the layer's own terms."""

    def set_aside(self, names: Iterable[str]) -> None:
        """Take these constraints out of the native model. Only a `whole` program has them."""

    def value(self, name: str) -> Floats:
        """The variable's value: its warm start, or the last solution loaded."""

    def snapshot(self) -> Any:
        """An object that compares equal to a later one only if the native model is the same.

        Raises `InputError` for a change that a program would not follow.
        """

    def program(self, whole: bool = False) -> Program:
        """The native model as it is now, and if `whole`, the constraints that were set aside."""

    def load(self, x: Floats) -> None:
        """Set the native variables from a solution of the last `program`."""


class ConicBuilder(Builder, Protocol):
    """A layer that also has semidefinite constraints, multipliers and the conic solvers."""

    def free(self, name: str, shape: tuple[int, ...], symmetric: bool = False) -> Expression:
        """A variable with no bounds and no warm start."""

    def diagonal_matrix(self, x: Expression) -> Expression: ...

    def semidefinite(self, name: str, M: Expression) -> None: ...

    def squares_below_products(self, name: str, x: Expression, u: Expression, w: Expression) -> None:
        """x^2 <= u w with u, w >= 0, entry by entry."""

    def multiplier(self, name: str) -> Any:
        """The multiplier y of a constraint, in the Lagrangian: objective - y'(left - right). Or None."""

    def conic_program(self, solver: str, whole: bool = False, integer: bool = False) -> ConicProgram:
        """As `program`, in the form for this solver. With `integer`, it is a MIP whatever the model."""

    def load_conic(self, answer: Any) -> None:
        """Set variables and multipliers from the solver's answer to the last `conic_program`."""
