"""A CVXPY problem in matrix form, with the names of its variables and constraints."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.reductions.chain import Chain
from scipy import sparse

from certpca.arrays import Floats
from certpca.errors import InputError
from certpca.relaxations.program import ConicProgram, Products, Program, normalised


class Translation:
    """CVXPY's form of a problem for one solver."""

    def __init__(self, problem: Any, solver: str) -> None:
        if not (isinstance(problem.objective, cp.Maximize) and problem.objective.expr.is_affine()):
            raise InputError("The model must have one objective, linear and to be maximised.")
        for parameter in problem.parameters():
            if parameter.value is None:
                raise InputError(f"The parameter {parameter.name()} has no value.")
        try:
            data, self._chain, self._inverse = problem.get_problem_data(solver.upper(), solver_opts={})
        except (cp.error.DCPError, cp.error.SolverError, ValueError) as error:
            raise InputError(f"CVXPY cannot give the model to this solver: {error}") from error
        self._problem, self._data, layout = problem, data, data["param_prob"]
        cost, constant, A, b = layout.apply_parameters()
        c, unit = normalised(-cost)  # CVXPY minimises
        if "dualized" in data:  # the costs have become a right side
            c, unit = -cost, 1.0
        else:
            data["c"] = -c
        lower, upper = (
            np.full(len(c), default) if data.get(key) is None else data[key]
            for key, default in (("lower_bounds", -np.inf), ("upper_bounds", np.inf))
        )
        self._conic = ConicProgram(c, unit, -float(constant), -A, b, layout.cone_dims, (lower, upper), self)

    def solve(self, verbose: bool, options: dict[str, Any]) -> Any:
        """The raw answer of CVXPY's own interface to the solver."""
        return self._chain.solve_via_data(self._problem, self._data, True, verbose, options)

    def read(self, raw: Any) -> Any:
        """The status, point and multipliers in a raw answer."""
        return self._chain.solver.invert(raw, self._inverse[-1])

    def multipliers(self, answer: Any) -> Floats | None:
        """One for each row, moved into the linear and second-order cones. None if the solver gave none."""
        layout, duals, dims = self._data["param_prob"], answer.dual_vars or {}, self._conic.dims
        parts: list[Any] = [duals.get(constraint.id) for constraint in layout.constraints]
        is_permuted = dims.exp and list(self._chain.solver.EXP_CONE_ORDER) != [0, 1, 2]
        if is_permuted or any(part is None for part in parts):
            return None
        z = np.concatenate([np.ravel(part, "F") for part in parts]).astype(float)
        if len(z) != len(self._conic.b) or not np.isfinite(z).all():
            return None
        heads = np.cumsum([dims.zero + dims.nonneg, *dims.soc])
        z[dims.zero : heads[0]] = np.maximum(z[dims.zero : heads[0]], 0)
        squares = z[: heads[-1]] ** 2
        squares[heads[:-1]] = 0
        z[heads[:-1]] = np.maximum(z[heads[:-1]], np.sqrt(np.add.reduceat(squares, heads[:-1])))
        return z

    def solution(self, answer: Any) -> Any:
        """What `read` gave, in the problem's own variables and units."""
        answer.dual_vars = {key: self._conic.unit * dual for key, dual in (answer.dual_vars or {}).items()}
        return Chain(reductions=self._chain.reductions[:-1]).invert(answer, self._inverse[:-1])

    def solution_at(self, x: Floats) -> Any:
        """The same, for a point of `program`."""
        raw = {"status": cp.OPTIMAL_INACCURATE, "primal": x[: len(self._conic.c)], "value": np.nan}
        return self.solution(self.read(raw | {"solve_time": None, "num_iters": None}))

    def conic_program(self, variables: Mapping[str, Any]) -> ConicProgram:
        """`variables` are the formulation's own. CVXPY's copy of one keeps its name or its id."""
        layout, own = self._data["param_prob"], np.zeros(len(self._conic.c), bool)
        ids = {x.id for x in variables.values()}
        for x in layout.variables:
            first = layout.var_id_to_col[x.id]
            own[first : first + x.size] = x.id in ids or x.name() in variables
        return self._conic.checked(self._column_names(), own)

    def program(self, names: Mapping[int, str]) -> Program:
        """From the form for SCIP, which keeps bounds and integers apart. `names` go by a constraint's id.

        Each entry of a cone that is not a multiple of one variable gets a variable, u = b - Ax.
        """
        conic, data = self._conic, self._data
        dims, size = conic.dims, len(conic.c)
        if dims.zero + dims.nonneg + sum(dims.soc) != len(conic.b):
            raise InputError("This solver takes linear constraints and second-order cones, and no others.")
        lower, upper = (side.copy() for side in conic.bounds)
        binary = list(data["bool_vars_idx"])
        lower[binary], upper[binary] = np.maximum(lower[binary], 0), np.minimum(upper[binary], 1)

        A, linear = sparse.csr_array(conic.A), dims.zero + dims.nonneg
        A.eliminate_zeros()
        entries, b = A[linear:], conic.b[linear:]
        heads = np.cumsum([0, *dims.soc])
        head = np.isin(np.arange(len(b)), heads)
        count, first = np.diff(entries.indptr), entries.indptr[:-1]
        column, factor = np.append(entries.indices, 0)[first], -np.append(entries.data, 0)[first]
        constant = head & (count == 0) & (b >= 0)
        plain = (count == 1) & (b == 0) & (~head | ((factor > 0) & (lower[column] >= 0)))
        new = np.flatnonzero(~(plain | constant))
        column[new], factor[new] = size + np.arange(len(new)), 1
        weights = np.where(head, -1, 1) * factor**2

        products = {}
        for cone, (top, end) in enumerate(zip(heads[:-1] + constant[head], heads[1:], strict=True)):
            products[linear + len(new) + cone] = Products(column[top:end], column[top:end], weights[top:end])
        matrix = sparse.block_array(
            [[A[:linear], None], [entries[new], sparse.eye_array(len(new))]], format="csr"
        )
        matrix.resize(matrix.shape[0] + len(products), matrix.shape[1])
        free = np.full(len(new), np.inf)
        rows = list(self._row_names(names))
        return Program(
            c=np.pad(conic.c, (0, len(new))),
            unit=conic.unit,
            offset=conic.offset,
            A=matrix,
            row_lower=np.r_[conic.b[: dims.zero], [-np.inf] * dims.nonneg, b[new], [-np.inf] * len(products)],
            row_upper=np.r_[conic.b[:linear], b[new], (constant * b**2)[head]],
            products=products,
            sos2=[],
            lower=np.r_[lower, np.where(head[new], 0, -free)],
            upper=np.r_[upper, free],
            integer=np.isin(np.arange(size + len(new)), [*binary, *data["int_vars_idx"]]),
            start=np.r_[data["init_value"], b[new] - entries[new] @ data["init_value"]],
            names=[*self._column_names(), *(f"cone_entry[{j}]" for j in range(len(new)))],
            row_names=[
                *rows[:linear],
                *(f"cone_entry_definition[{j}]" for j in range(len(new))),
                *rows[linear:],
            ],
        ).checked()

    def _column_names(self) -> list[str]:
        layout, names = self._data["param_prob"], [""] * len(self._conic.c)
        for x in layout.variables:
            first = layout.var_id_to_col[x.id]
            indices = (",".join(map(str, index[::-1])) for index in np.ndindex(x.shape[::-1]))
            names[first : first + x.size] = (
                f"{x.name()}[{index}]" if index else x.name() for index in indices
            )
        return names

    def _row_names(self, names: Mapping[int, str]) -> Iterator[str]:
        """One for each linear row, then one for each cone. Entries are numbered row by row, as in Pyomo."""
        for place, constraint in enumerate(self._data["param_prob"].constraints):
            shape = constraint.num_cones() if isinstance(constraint, cp.SOC) else constraint.shape
            name = names.get(constraint.id, f"auxiliary_{place}")
            yield from (
                f"{name}[{i}]" for i in np.arange(np.prod(shape, dtype=int)).reshape(shape).ravel("F")
            )
