"""Gurobi, through gurobipy."""

from __future__ import annotations

from typing import Any

import gurobipy
import numpy as np
from gurobipy import GRB

from certpca.budget import Budget
from certpca.errors import SolverError
from certpca.relaxations.program import Program
from certpca.relaxations.solvers.base import SolverOutcome, failure, watched

_STATUSES = {getattr(GRB.Status, name): name for name in dir(GRB.Status) if name.isupper()}
_LIMITS = ("TIME_LIMIT", "INTERRUPTED")


def version() -> str:
    return ".".join(map(str, gurobipy.gurobi.version()))


def solve(program: Program, budget: Budget, tolerance: float) -> SolverOutcome:
    try:
        with gurobipy.Env(params={"OutputFlag": 0}) as env, gurobipy.Model(env=env) as model:
            return _solve(model, program, budget, tolerance)
    except gurobipy.GurobiError as error:
        if error.errno == GRB.Error.SIZE_LIMIT_EXCEEDED:
            raise SolverError(
                f"Gurobi's bundled licence takes 200 variables in a model with cones, and this one has "
                f"{len(program.c):,}. Get a full licence, or use the solver scip or highs."
            ) from error
        raise failure("Gurobi", str(error)) from error


def _solve(model: Any, program: Program, budget: Budget, tolerance: float) -> SolverOutcome:
    # One more variable, an integer fixed at 0, makes every model a MIP. Without it, a continuous model
    # that stops early has no dual bound.
    model.addVar(ub=0, vtype=GRB.INTEGER)
    kinds = np.where(program.integer, GRB.INTEGER, GRB.CONTINUOUS)
    vector = model.addMVar(len(program.c), program.lower, program.upper, program.c, kinds)
    vector.Start = np.nan_to_num(program.start, nan=GRB.UNDEFINED)
    model.ModelSense = GRB.MAXIMIZE
    x = np.fromiter(vector.tolist(), object)
    for i, (low, high) in enumerate(zip(program.row_lower, program.row_upper, strict=True)):
        budget.check()
        places, coefficients = program.row(i)
        row: Any = gurobipy.LinExpr(coefficients.tolist(), x[places].tolist())
        if products := program.products.get(i):
            row = gurobipy.QuadExpr(row)
            row.addTerms(products.weights.tolist(), x[products.left].tolist(), x[products.right].tolist())
        for sense, side in [("=", low)] if low == high else [(">", low), ("<", high)]:
            if np.isfinite(side):
                (model.addQConstr if products else model.addLConstr)(row, sense, side)
    for members in program.sos2:
        model.addSOS(GRB.SOS_TYPE2, x[members].tolist(), list(range(1, len(members) + 1)))

    settings = {"TimeLimit": budget.remaining, "Threads": budget.threads, "MIPGap": 0, "MIPGapAbs": tolerance}
    for name, value in settings.items():
        model.setParam(name, value)
    watched(budget, model.optimize, model.terminate)
    status = _STATUSES[model.Status]
    if status not in ("OPTIMAL", *_LIMITS):
        raise failure("Gurobi", status)
    bound = getattr(model, "ObjBound", np.inf)
    return SolverOutcome(
        bound=bound if abs(bound) < GRB.INFINITY else np.inf,
        status=status,
        timed_out=status in _LIMITS,
        nodes=int(model.NodeCount),
        x=vector.X if model.SolCount else None,
    )
