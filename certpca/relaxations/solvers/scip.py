"""SCIP, through PySCIPOpt. It also writes the LP and MPS files."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import numpy as np
import pyscipopt
from pyscipopt.scip import Expr, ExprCons, Term

from certpca.budget import Budget
from certpca.relaxations.program import Program
from certpca.relaxations.solvers.base import SolverOutcome, failure, watched

_SETTINGS: dict[str, Any] = {
    "misc/catchctrlc": False,  # SCIP's own handler prints to stdout
    "nlp/disable": True,  # Ipopt serves only heuristics here, and overruns the time limit
    "nodeselection/bfs/stdpriority": 10**6,  # best bound first, with no dives: the bound is the aim
    "nodeselection/bfs/maxplungedepth": 0,
}
_LIMITS = ("timelimit", "userinterrupt")


def version() -> str:
    model = pyscipopt.Model()
    return f"{model.getMajorVersion()}.{model.getMinorVersion()}.{model.getTechVersion()}"


def solve(program: Program, budget: Budget, tolerance: float) -> SolverOutcome:
    model, x = _model(program, budget)
    known = np.flatnonzero(~np.isnan(program.start))
    start = model.createSol() if len(known) == len(x) else model.createPartialSol()
    for j in known:
        model.setSolVal(start, x[j], program.start[j])
    model.addSol(start)
    model.setParams(_SETTINGS | {"limits/time": min(budget.remaining, 1e20), "limits/absgap": tolerance})
    try:
        watched(budget, model.optimizeNogil, model.interruptSolve)
    except Exception as error:  # PySCIPOpt raises nothing narrower
        raise failure("SCIP", str(error)) from error
    status, bound = model.getStatus(), model.getDualbound()
    if status not in ("optimal", "gaplimit", *_LIMITS):
        raise failure("SCIP", status)
    best = model.getBestSol() if model.getNSols() else None
    return SolverOutcome(
        bound=np.inf if model.isInfinity(abs(bound)) else bound,
        status=status,
        timed_out=status in _LIMITS,
        nodes=model.getNTotalNodes(),
        x=None if best is None else np.array([model.getSolVal(best, variable) for variable in x]),
    )


def write(program: Program, path: Path) -> None:
    """Write the program, with its objective in the units of A, in the format of the path's suffix."""
    model, _ = _model(program, Budget(), program.unit)
    model.addObjoffset(program.offset)
    model.writeProblem(str(path), verbose=False)
    with path.open("rb") as file:  # SCIP takes no notice of a write that fails
        file.seek(max(0, path.stat().st_size - 16))
        if not file.read().rstrip().endswith((b"\nEnd", b"\nENDATA")):
            raise OSError("the file was cut short; the disk may be full")


def _model(program: Program, budget: Budget, unit: float = 1.0) -> tuple[Any, list[Any]]:
    model = pyscipopt.Model("certpca")
    model.hideOutput()
    columns = zip(program.names, program.integer, program.lower, program.upper, unit * program.c, strict=True)
    x = [model.addVar(_label(name), "I" if whole else "C", *numbers) for name, whole, *numbers in columns]
    model.setMaximize()
    terms = np.fromiter(map(Term, x), object)
    for i, name in enumerate(program.row_names):
        budget.check()
        places, coefficients = program.row(i)
        row = dict(zip(terms[places], coefficients.tolist(), strict=True))
        if products := program.products.get(i):
            for left, right, weight in zip(products.left, products.right, products.weights, strict=True):
                term = terms[left] * terms[right]
                row[term] = row.get(term, 0.0) + weight
        sides = (side if np.isfinite(side) else None for side in (program.row_lower[i], program.row_upper[i]))
        model.addCons(ExprCons(Expr(row), *sides), _label(name))
    for i, members in enumerate(program.sos2):
        model.addConsSOS2([x[j] for j in members], list(range(1, len(members) + 1)), f"sos2({i})")
    return model, x


def _label(name: str) -> str:
    """The name in the characters that LP files allow."""
    return re.sub(r"[^\w(),.]", "_", name.replace("[", "(").replace("]", ")"), flags=re.ASCII)
