"""Pyomo, with NumPy arrays of its expressions for matrices."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyomo.core as pyo
from numpy.typing import ArrayLike
from pyomo.common.gc_manager import PauseGC
from pyomo.core.expr import LinearExpression, MonomialTermExpression
from pyomo.repn import generate_standard_repn
from scipy.sparse import csr_array

from certpca.arrays import Floats
from certpca.budget import Budget
from certpca.errors import InputError
from certpca.relaxations.builders.base import Expression
from certpca.relaxations.program import Products, Program, normalised


class PyomoBuilder:
    """Builds a `ConcreteModel`. See `base.Builder`."""

    def __init__(self, name: str, budget: Budget) -> None:
        self.native = pyo.ConcreteModel(name)
        self.native.added = pyo.ConstraintList()
        self.variables: dict[str, Expression] = {}
        self.budget = budget
        self._columns: list[Any] = []

    def variable(
        self, name: str, start: ArrayLike, lower: ArrayLike, upper: ArrayLike, binary: bool = False
    ) -> Expression:
        self.budget.check()
        shape = np.shape(start)
        component = pyo.Var(*map(range, shape), domain=pyo.Binary if binary else pyo.Reals)
        self.native.add_component(name, component)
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
        self.native.add_component(name, sets)

    def maximize(self, objective: Expression) -> None:
        self.native.objective = pyo.Objective(expr=objective, sense=pyo.maximize)

    def add(self, constraint: Any) -> None:
        self.native.added.add(constraint)

    def value(self, name: str) -> Floats:
        return _values(self.variables[name])

    def snapshot(self) -> Any:
        # Expressions overload ==, so they are compared by identity, and kept alive inside the wrapper.
        expressions = [_Same(item.expr) for item in self._active(pyo.Constraint, pyo.Objective)]
        sets = [_Same(item) for item in self._active(pyo.SOSConstraint)]
        domains = [(x.bounds, x.is_integer(), x.fixed) for x in self._active(pyo.Var)]
        return expressions, sets, domains

    def program(self) -> Program:
        self._columns = columns = self._active(pyo.Var)
        position = {id(x): j for j, x in enumerate(columns)}

        def places(variables: Iterable[Any]) -> Any:
            return np.array([position[id(x)] for x in variables], np.int32)

        constraints = self._active(pyo.Constraint)
        indices, data, limits, products = [], [], [], {}
        with PauseGC():
            for i, constraint in enumerate(constraints):
                self.budget.check()
                low, body, high = constraint.to_bounded_expression(evaluate_bounds=True)
                terms = generate_standard_repn(body)
                if terms.nonlinear_expr is not None:
                    raise InputError(f"The constraint {constraint.name} must be linear or quadratic.")
                indices.append(places(terms.linear_vars))
                data.append(np.array(terms.linear_coefs, float))
                limits.append(np.subtract(_interval(low, high), terms.constant))
                if terms.quadratic_vars:
                    left, right = map(places, zip(*terms.quadratic_vars, strict=True))
                    products[i] = Products(left, right, np.array(terms.quadratic_coefs, float))
        starts = np.cumsum([0, *map(len, data)])

        objectives = self._active(pyo.Objective)
        terms = generate_standard_repn(objectives[0].expr) if len(objectives) == 1 else None
        if terms is None or not terms.is_linear() or objectives[0].sense != pyo.maximize:
            raise InputError("The model must have one objective, linear and to be maximised.")
        c = np.zeros(len(columns))
        c[places(terms.linear_vars)] = terms.linear_coefs

        sets = self._active(pyo.SOSConstraint)
        if any(item.level != 2 for item in sets):
            raise InputError("Special ordered sets must be of type 2. Write one of type 1 in binaries.")
        box = np.array([(x.value, x.value) if x.fixed else _interval(*x.bounds) for x in columns], float)
        scaled, unit = normalised(c)
        return Program(
            c=scaled,
            unit=unit,
            offset=float(terms.constant),
            A=csr_array((np.concatenate(data), np.concatenate(indices), starts), (len(data), len(c))),
            row_lower=np.array(limits)[:, 0],
            row_upper=np.array(limits)[:, 1],
            products=products,
            sos2=[places(x for x, _ in sorted(item.get_items(), key=lambda pair: pair[1])) for item in sets],
            lower=box[:, 0],
            upper=box[:, 1],
            integer=np.array([x.is_integer() for x in columns]),
            start=np.array([x.value for x in columns], float),
            names=[x.name for x in columns],
            row_names=[constraint.name for constraint in constraints],
        )

    def load(self, x: Floats) -> None:
        for variable, value in zip(self._columns, x.tolist(), strict=True):
            if not variable.fixed:
                variable.set_value(value, skip_validation=True)

    def _active(self, *kinds: Any) -> list[Any]:
        return list(self.native.component_data_objects(kinds, active=True))

    def _constrain(self, name: str, relations: Iterable[Any]) -> None:
        self.budget.check()
        listed = list(relations)
        self.native.add_component(name, pyo.Constraint(range(len(listed)), rule=lambda _, i: listed[i]))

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


def _interval(low: float | None, high: float | None) -> tuple[float, float]:
    return -np.inf if low is None else low, np.inf if high is None else high
