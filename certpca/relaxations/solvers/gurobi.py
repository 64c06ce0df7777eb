"""Gurobi, through gurobipy."""

from __future__ import annotations

from typing import Any

import gurobipy
import numpy as np
from gurobipy import GRB

from certpca.errors import InputError, SolverError
from certpca.relaxations.program import Program
from certpca.relaxations.solvers.base import Run, SolverOutcome, failure, watched
from certpca.relaxations.solvers.dialects import DIALECTS

_STATUSES = {getattr(GRB.Status, name): name for name in dir(GRB.Status) if name.isupper()}
_LIMITS = ("TIME_LIMIT", "INTERRUPTED")
_ENDINGS = ("OPTIMAL", "INTERRUPTED")  # and each limit


def version() -> str:
    return ".".join(map(str, gurobipy.gurobi.version()))


def solve(program: Program, run: Run) -> SolverOutcome:
    try:
        with gurobipy.Env(params={"OutputFlag": 0}) as env, gurobipy.Model(env=env) as model:
            return _solve(model, program, run)
    except gurobipy.GurobiError as error:
        if error.errno == GRB.Error.SIZE_LIMIT_EXCEEDED:
            raise SolverError(
                f"Gurobi's bundled licence takes 200 variables in a model with cones, and this one has "
                f"{len(program.c):,}. Get a full licence, or use the solver scip or highs."
            ) from error
        raise failure("Gurobi", str(error)) from error


def _solve(model: Any, program: Program, run: Run) -> SolverOutcome:
    # One more variable, an integer fixed at 0, makes every model a MIP. Without it, a continuous model
    # that stops early has no dual bound.
    model.addVar(ub=0, vtype=GRB.INTEGER)
    kinds = np.where(program.integer, GRB.INTEGER, GRB.CONTINUOUS)
    vector = model.addMVar(len(program.c), program.lower, program.upper, program.c, kinds)
    vector.Start = np.nan_to_num(program.start, nan=GRB.UNDEFINED)
    model.ModelSense = GRB.MAXIMIZE
    x = np.fromiter(vector.tolist(), object)
    for i, (low, high) in enumerate(zip(program.row_lower, program.row_upper, strict=True)):
        run.budget.check()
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

    logged = {"LogToConsole": 0, "LogFile": str(run.log), "OutputFlag": 1} if run.log else {}
    for name, value in (logged | DIALECTS["gurobi"].settings(run)).items():
        try:
            setattr(model.Params, name, value)
        except (AttributeError, TypeError, ValueError, gurobipy.GurobiError) as error:
            raise InputError(f"Gurobi refuses the option {name}={value}: {error}") from error

    def report(model: Any, where: int) -> None:
        if where == GRB.Callback.MIP and abs(bound := model.cbGet(GRB.Callback.MIP_OBJBND)) < GRB.INFINITY:
            run.report(bound, int(model.cbGet(GRB.Callback.MIP_NODCNT)))

    watched(run.budget, lambda: model.optimize(report, wheres=[GRB.Callback.MIP]), model.terminate)
    status = _STATUSES[model.Status]
    if status not in _ENDINGS and not status.endswith("_LIMIT"):
        raise failure("Gurobi", status)
    bound = getattr(model, "ObjBound", np.inf)
    return SolverOutcome(
        bound=bound if abs(bound) < GRB.INFINITY else np.inf,
        status=status,
        timed_out=status in _LIMITS,
        nodes=int(model.NodeCount),
        x=vector.X if model.SolCount else None,
    )
