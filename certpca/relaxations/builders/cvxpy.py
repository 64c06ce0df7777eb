"""CVXPY. Cones are stated outright, so that the layer adds no variables of its own."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from certpca.arrays import Floats
from certpca.budget import Budget
from certpca.errors import InputError
from certpca.relaxations.builders.base import Expression
from certpca.relaxations.builders.cvxpy_program import Translation
from certpca.relaxations.program import ConicProgram, Program


class CvxpyBuilder:
    """Builds a `Problem`. See `base.Builder` and `base.ConicBuilder`."""

    def __init__(self, name: str, budget: Budget) -> None:
        self.native = cp.Problem(cp.Maximize(0))
        self.variables: dict[str, Expression] = {}
        self.budget = budget
        self._constraints: dict[str, Any] = {}
        self._aside: list[Any] = []
        self._first_seen: dict[int, Any] = {}

    def variable(
        self, name: str, start: ArrayLike, lower: ArrayLike, upper: ArrayLike, binary: bool = False
    ) -> Expression:
        shape = np.shape(start)
        box = [np.broadcast_to(x, shape).astype(float) for x in (lower, upper)]
        self.variables[name] = x = cp.Variable(
            shape, name, **({"boolean": True} if binary else {"bounds": box})
        )
        x.save_value(np.asarray(start, float))
        return x

    def free(self, name: str, shape: tuple[int, ...], symmetric: bool = False) -> Expression:
        self.variables[name] = cp.Variable(shape, name, symmetric=symmetric)
        return self.variables[name]

    def multiply(self, weights: Floats, x: Expression) -> Expression:
        return cp.multiply(weights, x)

    def matmul(self, M: Floats, X: Expression) -> Expression:
        return M @ X

    def diagonal_matrix(self, x: Expression) -> Expression:
        return cp.diag(x)

    def equal(self, name: str, left: Expression, right: Expression) -> None:
        self._constrain(name, left - right == 0)

    def sum_is_zero(self, name: str, *products: tuple[Any, Expression]) -> None:
        self.budget.check()
        self.equal(name, sum(M @ X for M, X in products), 0)

    def at_most(self, name: str, left: Expression, right: Expression) -> None:
        self._constrain(name, left - right <= 0)

    def norms_at_most(self, name: str, X: Expression, limits: Expression) -> None:
        self._constrain(name, cp.SOC(limits, X, axis=1))

    def squares_at_most(self, name: str, weights: Floats, X: Expression, limit: Expression) -> None:
        weights = np.broadcast_to(weights, X.shape)
        if not weights.any():
            return self.at_most(name, 0, limit)
        x = cp.multiply(np.sqrt(weights[weights > 0]), X[weights > 0])
        if isinstance(limit, float):
            return self._constrain(name, cp.SOC(np.sqrt(limit), x))
        return self._constrain(name, cp.SOC(limit + 1, cp.hstack([limit - 1, 2 * x])))

    def squares_below_products(self, name: str, x: Expression, u: Expression, w: Expression) -> None:
        self._constrain(name, cp.SOC(u + w, cp.vstack([2 * x, u - w]), axis=0))

    def semidefinite(self, name: str, M: Expression) -> None:
        self._constrain(name, M >> 0)

    def sos2(self, name: str, X: Expression) -> None:
        raise InputError("CVXPY has no native SOS-II. Use the encoding binary or log.")

    def maximize(self, objective: Expression) -> None:
        self.native = cp.Problem(cp.Maximize(objective), self.native.constraints)

    def add(self, constraint: Any) -> None:
        if not isinstance(constraint, cp.Constraint):
            raise InputError(
                f"Cannot add a {type(constraint).__name__}. Give a CVXPY constraint such as x <= 1."
            )
        self.native = cp.Problem(self.native.objective, [*self.native.constraints, constraint])

    def set_aside(self, names: Iterable[str]) -> None:
        self._aside += [self._constraints[name] for name in names]
        aside = {constraint.id for constraint in self._aside}
        kept = [constraint for constraint in self.native.constraints if constraint.id not in aside]
        self.native = cp.Problem(self.native.objective, kept)

    def value(self, name: str) -> Floats:
        return self.variables[name].value

    def multiplier(self, name: str) -> Any:
        return self._constraints[name].dual_value

    def snapshot(self) -> Any:
        # CVXPY keeps a variable's bounds in two places, and caches what follows from them in expressions.
        for x in self.native.variables():
            now = _declared(x)
            if x.bounds is not x.attributes["bounds"] or self._first_seen.setdefault(x.id, now) != now:
                raise InputError(
                    f"The bounds or attributes of the variable {x.name()} were changed in place, which CVXPY "
                    "does not follow. Build the model again, and add a constraint."
                )
        return self.native  # a Problem cannot be changed, only replaced

    def conic_program(self, solver: str, whole: bool = False, integer: bool = False) -> ConicProgram:
        extra = [*self._aside] if whole else []
        if integer:
            self.program(whole)  # for its checks, which are those of a solver that branches
            extra.append(cp.Variable(integer=True) == 0)
        return self._translate(solver, extra).conic_program(self.variables)

    def load_conic(self, answer: Any) -> None:
        self.native.unpack(self._translation.solution(answer))

    def program(self, whole: bool = False) -> Program:
        names = {constraint.id: name for name, constraint in self._constraints.items()}
        added = (constraint for constraint in self.native.constraints if constraint.id not in names)
        names |= {constraint.id: constraint.label or f"added_{i}" for i, constraint in enumerate(added, 1)}
        return self._translate("scip", self._aside if whole else []).program(names)

    def load(self, x: Floats) -> None:
        self.native.unpack(self._translation.solution_at(x))

    def _translate(self, solver: str, extra: list[Any]) -> Translation:
        self.budget.check()
        problem = cp.Problem(self.native.objective, [*self.native.constraints, *extra])
        self._translation = Translation(problem, solver)
        return self._translation

    def _constrain(self, name: str, constraint: Any) -> None:
        self._constraints[name] = constraint
        self.add(constraint)


def _declared(x: Any) -> Any:
    """A copy of a variable's bounds and other attributes. A parameter in a bound may change its value."""
    sides = (side.toarray() if sparse.issparse(side) else side for side in x.bounds or ())
    bounds = [id(side) if isinstance(side, cp.Expression) else np.asarray(side).tobytes() for side in sides]
    return bounds, repr(x.attributes | {"bounds": None})
