"""SCIP, through PySCIPOpt."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pyscipopt
from pyscipopt.scip import Expr, ExprCons, Term

from certpca.budget import Budget
from certpca.errors import InputError, SolverError
from certpca.relaxations.program import Program
from certpca.relaxations.solvers.base import Run, SolverOutcome, failure, watched
from certpca.relaxations.solvers.dialects import DIALECTS
from certpca.relaxations.solvers.parts import in_parts

_FAILURES = ("infeasible", "unbounded", "inforunbd", "unknown")
_LARGE = 3000  # variables, past which the search for symmetry is left out: it never looks at the clock
_FREEING = 0.3  # of the time that a model took to load, about what it takes to stop and free it
# DUALBOUNDIMPROVED also fires while the tree is cleared, with a bound that is false.
_EVENTS = ("NODEFOCUSED", "ROWADDEDLP", "FIRSTLPSOLVED", "LPSOLVED")
_LIMITS = ("timelimit", "userinterrupt")


def version() -> str:
    model = pyscipopt.Model()
    return f"{model.getMajorVersion()}.{model.getMinorVersion()}.{model.getTechVersion()}"


def solve(program: Program, run: Run) -> SolverOutcome:
    size, program, began = len(program.c), in_parts(program), run.budget.elapsed
    model, x = _model(program, run.budget)
    known = np.flatnonzero(~np.isnan(program.start))
    start = model.createSol() if len(known) == len(x) else model.createPartialSol()
    for j in known:
        model.setSolVal(start, x[j], program.start[j])
    model.addSol(start)
    run = replace(run, budget=run.budget.part(run.budget.remaining - _FREEING * (run.budget.elapsed - began)))
    _set(model, ({"misc/usesymmetry": 0} if len(program.c) > _LARGE else {}) | DIALECTS["scip"].settings(run))
    if run.log:
        model.setLogfile(str(run.log))
    model.attachEventHandlerCallback(
        lambda model, _: run.report(_bound(model), model.getNTotalNodes()),
        [getattr(pyscipopt.SCIP_EVENTTYPE, event) for event in _EVENTS],
    )
    try:
        watched(run.budget, model.optimizeNogil, model.interruptSolve)
        return _outcome(model, x[:size])
    except SolverError:
        raise
    except Exception as error:  # PySCIPOpt raises nothing narrower
        raise failure("SCIP", str(error)) from error
    finally:
        model.setLogfile(None)
        model.freeProb()  # else the handler's reference keeps it until the next collection


def _set(model: Any, settings: dict[str, Any]) -> None:
    known = model.getParams()
    for name, value in settings.items():
        if name not in known:
            raise InputError(f"SCIP has no option {name!r}. Its names are like limits/nodes.")
        try:
            model.setParam(name, value)
        except (OverflowError, TypeError, ValueError) as error:
            raise InputError(f"SCIP refuses the option {name}={value}: {error}") from error


def _bound(model: Any) -> float:
    return np.inf if model.isInfinity(abs(bound := model.getDualbound())) else bound


def _outcome(model: Any, x: list[Any]) -> SolverOutcome:
    if (status := model.getStatus()) in _FAILURES:
        raise failure("SCIP", status)
    best = model.getBestSol() if model.getNSols() else None
    return SolverOutcome(
        bound=_bound(model),
        status=status,
        timed_out=status in _LIMITS,
        nodes=model.getNTotalNodes(),
        x=None if best is None else np.array([model.getSolVal(best, variable) for variable in x]),
    )


def _model(program: Program, budget: Budget) -> tuple[Any, list[Any]]:
    model = pyscipopt.Model("certpca")
    model.hideOutput()
    columns = zip(program.names, program.integer, program.lower, program.upper, program.c, strict=True)
    x = [model.addVar(name, "I" if whole else "C", *numbers) for name, whole, *numbers in columns]
    model.setMaximize()
    terms = np.fromiter(map(Term, x), object)
    for i, name in enumerate(program.row_names):
        budget.check()
        if program.row_lower[i] == -np.inf and program.row_upper[i] == np.inf:
            continue  # PySCIPOpt takes no row without a side
        places, coefficients = program.row(i)
        row = dict(zip(terms[places], coefficients.tolist(), strict=True))
        if products := program.products.get(i):
            for left, right, weight in zip(products.left, products.right, products.weights, strict=True):
                (term,) = (x[left] * x[right]).terms
                row[term] = row.get(term, 0.0) + weight
        sides = (side if np.isfinite(side) else None for side in (program.row_lower[i], program.row_upper[i]))
        model.addCons(ExprCons(Expr(row), *sides), name)
    for i, members in enumerate(program.sos2):
        model.addConsSOS2([x[j] for j in members], list(range(1, len(members) + 1)), f"sos2({i})")
    return model, x
