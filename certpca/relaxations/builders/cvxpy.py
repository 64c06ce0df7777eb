"""CVXPY. Cones are stated outright, so that the layer adds no variables of its own."""

from __future__ import annotations

from typing import Any

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from certpca.arrays import Floats
from certpca.budget import Budget
from certpca.errors import InputError
from certpca.relaxations.builders.base import Expression
from certpca.relaxations.program import ConicProgram, Products, Program, normalised


class CvxpyBuilder:
    """Builds a `Problem`. See `base.Builder` and `base.ConicBuilder`."""

    def __init__(self, name: str, budget: Budget) -> None:
        self.native = cp.Problem(cp.Maximize(0))
        self.variables: dict[str, Expression] = {}
        self.budget = budget
        self._constraints: dict[str, Any] = {}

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
        self.native = cp.Problem(self.native.objective, [*self.native.constraints, constraint])

    def value(self, name: str) -> Floats:
        return self.variables[name].value

    def multiplier(self, name: str) -> Any:
        return self._constraints[name].dual_value

    def snapshot(self) -> Any:
        return self.native  # a Problem cannot be changed, only replaced

    def conic_program(self, solver: str) -> ConicProgram:
        objective = self.native.objective
        if not (isinstance(objective, cp.Maximize) and objective.expr.is_affine()):
            raise InputError("The model must have one objective, linear and to be maximised.")
        self.budget.check()
        try:
            data, self._chain, self._inverse = self.native.get_problem_data(solver.upper(), solver_opts={})
        except (cp.error.DCPError, cp.error.SolverError) as error:
            raise InputError(f"CVXPY cannot give the model to this solver: {error}") from error
        self._data = data
        c, unit = normalised(-data["c"])  # CVXPY minimises, and holds the constant apart
        return ConicProgram(c, unit, -float(self._inverse[-1]["offset"]), data["A"], data["b"], data["dims"])

    def load_conic(self, answer: Any) -> None:
        self.native.unpack(self._chain.invert(answer, self._inverse))

    def program(self) -> Program:
        """Each entry of a cone that is not a multiple of one variable gets a variable, u = b - Ax."""
        conic = self.conic_program("scip")  # CVXPY's form for SCIP keeps bounds and integers apart
        data, dims, size = self._data, conic.dims, len(conic.c)
        lower, upper = (
            np.full(size, default) if data[key] is None else data[key].copy()
            for key, default in (("lower_bounds", -np.inf), ("upper_bounds", np.inf))
        )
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
            names=self._names() + [f"cone_entry[{j}]" for j in range(len(new))],
            row_names=[f"row[{i}]" for i in range(matrix.shape[0])],
        )

    def load(self, x: Floats) -> None:
        answer = {"status": cp.OPTIMAL_INACCURATE, "primal": x[: len(self._data["c"])], "value": np.nan}
        self.load_conic(answer | {"solve_time": None, "num_iters": None})

    def _names(self) -> list[str]:
        layout, names = self._data["param_prob"], [""] * len(self._data["c"])
        for x in layout.variables:
            first = layout.var_id_to_col[x.id]
            indices = (",".join(map(str, index[::-1])) for index in np.ndindex(x.shape[::-1]))
            names[first : first + x.size] = (
                f"{x.name()}[{index}]" if index else x.name() for index in indices
            )
        return names

    def _constrain(self, name: str, constraint: Any) -> None:
        self._constraints[name] = constraint
        self.add(constraint)
