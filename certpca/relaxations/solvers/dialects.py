"""What each solver calls the settings of a run, and which of its options could make a bound false."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from certpca.errors import InputError
from certpca.relaxations.limits import MARGIN
from certpca.relaxations.solvers.base import Run

_SEEDS = 2_000_000_000  # every solver takes one up to this
_LONGEST = 2e6  # seconds, which GLPK counts in 32-bit milliseconds
_TOLERANCE = re.compile(r"(?!.*gap).*(tol|(?<![a-z])eps|numerics/)")


@dataclass(frozen=True)
class Dialect:
    """The names of its time limit, threads, seed and absolute gap, and the values that we always set.

    `unsafe` finds the options, as name=value in lower case, that cut off solutions or change what the bound
    means. Where a solver takes abbreviations or commands as options, `only` matches all that are allowed.
    """

    seconds: str | None = None
    threads: str | None = None
    seed: str | None = None
    gap: str | None = None
    fixed: Mapping[str, Any] = field(default_factory=dict)
    unsafe: str = "cutoff"
    only: str = ".*"
    first_seed: int = 0
    whole_seconds: bool = False

    def settings(self, run: Run) -> dict[str, Any]:
        """Ours, and then the user's."""
        seconds = min(max(run.budget.remaining, 1e-3), _LONGEST)
        ours = {
            self.seconds: math.ceil(seconds) if self.whole_seconds else seconds,
            self.threads: run.budget.threads,
            self.seed: self.first_seed + run.seed % _SEEDS,
            self.gap: run.tolerance,
        }
        return {**self.fixed, **{name: value for name, value in ours.items() if name}, **run.options}

    def check(self, solver: str, options: Mapping[str, Any], from_multipliers: bool = False) -> None:
        """No option can falsify a bound that we compute from the solver's multipliers."""
        for name, value in options.items():
            key = name.lower()
            if self.seconds and key.replace("_", "") == self.seconds.lower().replace("_", ""):
                raise InputError(f"The solver option {name} is set from the time limit. Give that instead.")
            if from_multipliers:
                continue
            if re.search(self.unsafe, f"{key}={value}".lower()) or not re.fullmatch(self.only, key):
                raise InputError(
                    f"The option {name} could make the bound of {solver} false, so it is refused."
                )
            if _TOLERANCE.match(key) and not (isinstance(value, int | float) and value <= MARGIN):
                raise InputError(
                    f"The option {name} of {solver} must be a number of at most {MARGIN:g}, which is the "
                    "margin that is added to its bound."
                )


DIALECTS = {
    "scip": Dialect(
        "limits/time",
        None,
        "randomization/randomseedshift",
        "limits/absgap",
        {
            "misc/catchctrlc": False,  # SCIP's own handler prints to stdout
            "nlp/disable": True,  # Ipopt serves only heuristics here, and overruns the time limit
            "nodeselection/bfs/stdpriority": 10**6,  # best bound first, with no dives: the bound is the aim
            "nodeselection/bfs/maxplungedepth": 0,
        },
        r"assumeconvex|^numerics/epsilon|^lp/check|^reoptimization/|^constraints/countsols/",
    ),
    "highs": Dialect(
        "time_limit",
        "threads",
        "random_seed",
        "mip_abs_gap",
        {"mip_rel_gap": 0},
        r"^objective_|^solve_relaxation|^infinite_|_matrix_value|^user_\w+_scale|^run_crossover|^solver=|pdlp",
    ),
    "gurobi": Dialect(
        "TimeLimit",
        "Threads",
        "Seed",
        "MIPGapAbs",
        {"MIPGap": 0},
        r"cut_*off|optimality_*target|big_*m|obj_*sc",
    ),
    "cplex": Dialect(
        "timelimit",
        "threads",
        "randomseed",
        "mip.tolerances.absmipgap",
        {"mip.tolerances.mipgap": 0},
        r"cutoff|objdifference|optimalitytarget|(lower|upper)obj=",
    ),
    "xpress": Dialect(
        "timelimit",
        "threads",
        "randomseed",
        "mipabsstop",
        # By default it discards the nodes that could gain less than 0.01%, and leaves them out of its bound.
        {"miprelstop": 0, "miprelcutoff": 0, "mipaddcutoff": 0},
        r"cutoff|nlpsolver|localsolver|ifcheckconvexity|^maxtime",
    ),
    "cbc": Dialect(
        "sec",
        None,
        "randomCbcSeed",
        None,
        {"timeMode": "elapsed", "increment": MARGIN / 10},
        only=r"\w*cuts|cutdepth|(cuts|heuristics)onoff|heuristics|preprocess|presolve|scaling|threads|loglevel"
        r"|max(nodes|solutions)|strongbranching|nodestrategy|trustpseudocosts|feasibilitypump|random(cbc)?seed",
        first_seed=1,  # 0 stands for the time of day
    ),
    "glpk": Dialect(
        "tmlim",
        only=r"cuts|gomory|mir|cover|clique|first|last|mostf|drtom|pcost|[db]fs|best[bp]|fpump|primal|dual"
        r"|(no)?(presol|intopt|scale)",
        whole_seconds=True,
    ),
    "clarabel": Dialect("time_limit", "max_threads"),
    "scs": Dialect("time_limit_secs"),
}


def family(name: str) -> str:
    """The solver behind one of the layers' names, such as cplex_direct or appsi_highs."""
    return name.removeprefix("appsi_").partition("_")[0]


def dialect(name: str) -> Dialect:
    return DIALECTS.get(family(name), Dialect())
