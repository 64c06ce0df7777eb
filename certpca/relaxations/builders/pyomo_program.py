"""A Pyomo model in matrix form. Whatever that form cannot hold is refused, never left out."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyomo.core as pyo
from pyomo.common.gc_manager import PauseGC
from pyomo.repn import generate_standard_repn
from scipy.sparse import csr_array

from certpca.arrays import Indices
from certpca.budget import Budget
from certpca.errors import InputError
from certpca.relaxations.builders.pyomo_rows import is_matrix_row
from certpca.relaxations.program import Products, Program, normalised

_READ = {pyo.Block, pyo.Var, pyo.Constraint, pyo.SOSConstraint, pyo.Objective}
_DATA = {pyo.Set, pyo.SetOf, pyo.RangeSet, pyo.Param, pyo.Expression, pyo.BooleanVar, pyo.Suffix}
_ACTIONS = {pyo.BuildAction, pyo.BuildCheck}
_TRANSFORMATIONS = {
    "Disjunct": "gdp.bigm",
    "Disjunction": "gdp.bigm",
    "LogicalConstraint": "contrib.logical_to_disjunctive and then gdp.bigm",
    "Complementarity": "mpec.simple_disjunction and then gdp.bigm",
    "Arc": "network.expand_arcs",
}


def active(model: Any, *kinds: Any) -> list[Any]:
    return list(model.component_data_objects(kinds, active=True))


def check_components(model: Any) -> None:
    """Raise `InputError` if an active component states something that a `Program` would lose."""
    kinds = model.collect_ctypes(active=True) - _READ - _DATA - _ACTIONS
    for kind in sorted(kinds, key=lambda kind: kind.__name__, reverse=True):
        if (name := kind.__name__) != "Port" and (found := active(model, kind)):
            how = f"Transform the model with {_TRANSFORMATIONS[name]}" if name in _TRANSFORMATIONS else None
            raise InputError(
                f"{found[0].name} is a {name}, which no solver here reads. "
                f"{how or 'State it as linear or quadratic constraints'}."
            )
    if any(suffix.local_name == "sosno" for suffix in model.component_objects(pyo.Suffix, active=True)):
        raise InputError("No solver here reads the suffix sosno. Use an SOSConstraint.")
    if any(item.level != 2 for item in active(model, pyo.SOSConstraint)):
        raise InputError("Special ordered sets must be of type 2. Write one of type 1 in binaries.")


def translate(model: Any, extra: Sequence[Any], budget: Budget) -> tuple[Program, list[Any]]:
    """The program of the model with the `extra` constraints, and the variable of each of its columns."""
    columns = _Columns(model)
    objectives = active(model, pyo.Objective)
    objective = _terms(objectives[0])[1] if len(objectives) == 1 else None
    if objective is None or not objective.is_linear() or objectives[0].sense != pyo.maximize:
        raise InputError("The model must have one objective, linear and to be maximised.")
    costed = columns.places(objective.linear_vars)

    constraints = [*active(model, pyo.Constraint), *extra]
    indices, data, limits, products = [columns.places(())], [np.zeros(0)], [], {}
    with PauseGC():
        for i, constraint in enumerate(constraints):
            budget.check()
            if is_matrix_row(constraint):
                places, coefficients = constraint.terms()
                indices.append(columns.shared_places(constraint.x)[places])
                data.append(coefficients)
                limits.append(np.zeros(2))
                continue
            sides, terms = _terms(constraint)
            if terms.nonlinear_expr is not None:
                raise InputError(f"The constraint {constraint.name} must be linear or quadratic.")
            indices.append(columns.places(terms.linear_vars))
            data.append(np.array(terms.linear_coefs, float))
            limits.append(np.subtract(sides, terms.constant))
            if terms.quadratic_vars:
                left, right = map(columns.places, zip(*terms.quadratic_vars, strict=True))
                products[i] = Products(left, right, np.array(terms.quadratic_coefs, float))
    sos2 = [
        columns.places(x for x, _ in sorted(item.get_items(), key=lambda pair: pair[1]))
        for item in active(model, pyo.SOSConstraint)
    ]

    variables, starts = columns.variables, np.cumsum(list(map(len, data)))
    c = np.zeros(len(variables))
    c[costed] = objective.linear_coefs
    scaled, unit = normalised(c)
    lower, upper = np.array(list(map(variable_range, variables)), float).reshape(-1, 2).T
    row_lower, row_upper = np.array(limits).reshape(-1, 2).T
    program = Program(
        c=scaled,
        unit=unit,
        offset=float(objective.constant),
        A=csr_array((np.concatenate(data), np.concatenate(indices), starts), (len(constraints), len(c))),
        row_lower=row_lower,
        row_upper=row_upper,
        products=products,
        sos2=sos2,
        lower=lower,
        upper=upper,
        integer=np.array([x.is_integer() and not x.fixed for x in variables]),
        start=np.array([x.value for x in variables], float),
        names=[x.name for x in variables],
        row_names=[constraint.name for constraint in constraints],
    )
    return program.checked(), variables


class _Columns:
    """The variables of the active blocks, then those of other blocks as they are used, as Pyomo has it."""

    def __init__(self, model: Any) -> None:
        self.variables, self._model = active(model, pyo.Var), model
        self._position = {id(x): j for j, x in enumerate(self.variables)}
        self._shared: dict[int, Indices] = {}

    def shared_places(self, variables: np.ndarray) -> Indices:
        """Of an array that many rows use."""
        if id(variables) not in self._shared:
            self._shared[id(variables)] = self.places(variables)
        return self._shared[id(variables)]

    def places(self, variables: Iterable[Any]) -> Indices:
        position = self._position
        return np.array([position[id(x)] if id(x) in position else self._add(x) for x in variables], np.int32)

    def _add(self, x: Any) -> int:
        if x.parent_component() is None or x.model() is not self._model:
            raise InputError(
                f"The variable {x.name} is in use but is not part of the model. It may have been deleted or "
                "replaced, or belong to another model."
            )
        self._position[id(x)] = len(self.variables)
        self.variables.append(x)
        return self._position[id(x)]


def _terms(item: Any) -> tuple[tuple[float, float], Any]:
    """The two sides of a constraint or objective, and the terms of its body."""
    try:
        if item.ctype is pyo.Objective:
            return _interval(None, None), generate_standard_repn(item.expr)
        low, body, high = item.to_bounded_expression(evaluate_bounds=True)
        return _interval(low, high), generate_standard_repn(body)
    except (ArithmeticError, TypeError, ValueError) as error:
        raise InputError(f"{item.name} cannot be evaluated: {error}") from error


def variable_range(x: Any) -> tuple[float, float]:
    """Its bounds, which with `is_integer` say all that its domain does."""
    if x.fixed:
        return x.value, x.value
    if not (x.is_continuous() or x.is_integer()):
        raise InputError(
            f"The domain of {x.name} must be an interval, or the integers in one. Write a domain with steps "
            "or gaps in terms of integer variables."
        )
    try:
        return _interval(*x.bounds)
    except ValueError as error:
        raise InputError(f"The bounds of {x.name} cannot be evaluated: {error}") from error


def _interval(low: float | None, high: float | None) -> tuple[float, float]:
    return -np.inf if low is None else low, np.inf if high is None else high
