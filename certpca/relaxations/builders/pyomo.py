"""Pyomo, with NumPy arrays of its expressions for matrices."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyomo.core as pyo
from numpy.typing import ArrayLike
from pyomo.common.gc_manager import PauseGC
from pyomo.common.modeling import unique_component_name
from pyomo.core.expr import LinearExpression, MonomialTermExpression
from scipy import sparse

from certpca.arrays import Floats
from certpca.budget import Budget
from certpca.errors import InputError
from certpca.relaxations.builders.base import Expression
from certpca.relaxations.builders.pyomo_program import active, check_components, translate, variable_range
from certpca.relaxations.builders.pyomo_rows import fill, is_matrix_row
from certpca.relaxations.program import Program


class PyomoBuilder:
    """Builds a `ConcreteModel`. See `base.Builder`."""

    def __init__(self, name: str, budget: Budget) -> None:
        self.native = pyo.ConcreteModel(name)
        self.variables: dict[str, Expression] = {}
        self.budget = budget
        self._columns: list[Any] = []
        self._own: dict[str, Any] = {}
        self._aside: list[Any] = []
        self._attach("added", pyo.ConstraintList())

    def variable(
        self, name: str, start: ArrayLike, lower: ArrayLike, upper: ArrayLike, binary: bool = False
    ) -> Expression:
        self.budget.check()
        shape = np.shape(start)
        component = pyo.Var(*map(range, shape), domain=pyo.Binary if binary else pyo.Reals)
        self._attach(name, component)
        numbers = (np.broadcast_to(x, shape).ravel().tolist() for x in (start, lower, upper))
        for entry, value, low, high in zip(component.values(), *numbers, strict=True):
            entry.bounds = low, high
            entry.set_value(value, skip_validation=True)
        self.variables[name] = np.fromiter(component.values(), object).reshape(shape)[()]
        return self.variables[name]

    def multiply(self, weights: Floats, x: Expression) -> Expression:
        return weights * x

    def matmul(self, M: Floats, X: Expression) -> Expression:
        product = np.empty((len(M), X.shape[1]), object)
        with PauseGC():
            for i, j in np.ndindex(product.shape):
                self.budget.check()
                terms = zip(M[i].tolist(), X[:, j], strict=True)
                product[i, j] = LinearExpression(list(map(MonomialTermExpression, terms)))
        return product

    def equal(self, name: str, left: Expression, right: Expression) -> None:
        self._constrain(name, (a == b for a, b in _entries(left, right)))

    def sum_is_zero(self, name: str, *products: tuple[Any, Expression]) -> None:
        self.budget.check()
        M = sparse.hstack([sparse.csr_array(M) for M, _ in products], format="csr")
        X = np.concatenate([X for _, X in products])
        A = sparse.kron(M, sparse.eye_array(X.shape[1]), format="csr")
        self._attach(name, rows := pyo.Constraint(range(A.shape[0])))
        fill(rows, A, X.ravel())

    def at_most(self, name: str, left: Expression, right: Expression) -> None:
        self._constrain(name, (a <= b for a, b in _entries(left, right)))

    def norms_at_most(self, name: str, X: Expression, limits: Expression) -> None:
        self.at_most(name, (self._as_variables(name, X) ** 2).sum(axis=1), limits**2)

    def squares_at_most(self, name: str, weights: Floats, X: Expression, limit: Expression) -> None:
        weights = np.broadcast_to(weights, X.shape)
        if weights.any():
            self.at_most(name, weights[weights > 0] @ self._as_variables(name, X[weights > 0]) ** 2, limit)
        else:
            self.at_most(name, 0, limit)

    def sos2(self, name: str, X: Expression) -> None:
        sets = pyo.SOSConstraint(range(len(X)), rule=lambda _, i: list(X[i]), sos=2)
        self._attach(name, sets)

    def maximize(self, objective: Expression) -> None:
        self.native.objective = pyo.Objective(expr=objective, sense=pyo.maximize)

    def add(self, constraint: Any) -> None:
        self._check_own()
        try:
            self.native.added.add(constraint)
        except (AttributeError, TypeError, ValueError) as error:
            raise InputError(
                f"Cannot add a {type(constraint).__name__}. Give a relation such as x <= 1, or assign a "
                f"component to the native model. {error}"
            ) from error

    def set_aside(self, names: Iterable[str]) -> None:
        for name in names:
            self._own[name].deactivate()
            self._aside += self._own[name].values()

    def value(self, name: str) -> Floats:
        return _values(self.variables[name])

    def snapshot(self) -> Any:
        model = self.native
        self._check_own()
        check_components(model)
        # Expressions overload ==, so they are compared by identity, and kept alive inside the wrapper.
        expressions = [
            _Same(item if is_matrix_row(item) else item.expr)
            for item in active(model, pyo.Constraint, pyo.Objective)
        ]
        sets = [[(_Same(x), at) for x, at in item.get_items()] for item in active(model, pyo.SOSConstraint)]
        domains = [(variable_range(x), x.is_integer(), x.fixed) for x in active(model, pyo.Var)]
        aside = [_Same(item.expr) for item in self._aside if item.model() is model]
        return expressions, sets, domains, aside

    def program(self, whole: bool = False) -> Program:
        program, self._columns = translate(self.native, self._aside if whole else (), self.budget)
        return program

    def load(self, x: Floats) -> None:
        for variable, value in zip(self._columns, x.tolist(), strict=True):
            if not variable.fixed:
                variable.set_value(value, skip_validation=True)

    def _attach(self, name: str, component: Any) -> None:
        name = unique_component_name(self.native, name)  # a user may have taken the name of a later cut
        self.native.add_component(name, component)
        self._own[name] = component

    def _check_own(self) -> None:
        """Pyomo lets an assignment replace a component, and only logs a warning."""
        for name, ours in self._own.items():
            found = self.native.component(name)
            if found is not ours and (found is not None or ours.ctype is pyo.Var):
                raise InputError(
                    f"The model's own component {name!r} was {'deleted' if found is None else 'replaced'}. "
                    "Build the model again, and give yours another name."
                )

    def _constrain(self, name: str, relations: Iterable[Any]) -> None:
        self.budget.check()
        listed = list(relations)
        self._attach(name, pyo.Constraint(range(len(listed)), rule=lambda _, i: listed[i]))

    def _as_variables(self, name: str, X: Expression) -> Expression:
        """X, through new variables if need be: solvers see that a sum of squared variables is convex."""
        if all(entry.is_variable_type() for entry in X.flat):
            return X
        copy = self.variable(f"{name}_terms", _values(X), -np.inf, np.inf)
        self.equal(f"{name}_definition", copy, X)
        return copy


class _Same:
    def __init__(self, item: Any) -> None:
        self.item = item

    def __eq__(self, other: Any) -> bool:
        return self.item is other.item


def _entries(left: Expression, right: Expression) -> Iterable[tuple[Any, Any]]:
    arrays = (
        x.astype(object) if isinstance(x, np.ndarray) else np.fromiter([x], object) for x in (left, right)
    )
    return zip(*(x.flat for x in np.broadcast_arrays(*arrays)), strict=True)


def _values(X: Expression) -> Floats:
    return np.vectorize(pyo.value, otypes=[float])(X)
