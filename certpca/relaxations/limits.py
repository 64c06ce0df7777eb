"""How large a model may be, and how exact a solver is. A larger model is refused before it is built."""

from collections.abc import Mapping
from typing import Any

from certpca.errors import InputError
from certpca.instance import Problem

MARGIN = 1e-6  # solvers' feasibility tolerance, which is added to their bounds
MAX_COEFFICIENTS = 2_100_000  # in socp, socip and sdcip: 1,000 features at r = 2
MAX_IN_IMPL = 8_200_000  # the paper's largest: 2,000 features at r = 2, under 4 GB in SCIP
MAX_DECOMPOSED = 4000  # features, or samples if they are few: the decomposition cannot be stopped
MAX_VARIABLES = 200_000
# Features in a semidefinite model on any solver but SCS. They factor a dense matrix of order d^2 / 2.
MAX_INTERIOR = 80
_ADVICE = "Exclude features, or use the default search, which has no such limit."


def rows(problem: Problem) -> int:
    """How many features a model has."""
    return problem.k if len(problem.include) == problem.k else problem.instance.d - len(problem.exclude)


def check_order(problem: Problem, name: str, solver: str | None, on_scs: int) -> None:
    """Raise `InputError` if a semidefinite model is past its limit."""
    if (d := rows(problem)) > (on_scs if solver == "scs" else MAX_INTERIOR):
        raise InputError(
            f"{name} on {d:,} features is too large: the limit is {on_scs} on scs and {MAX_INTERIOR} on "
            f"other solvers. {_ADVICE}"
        )


def check_size(problem: Problem, name: str, options: Mapping[str, Any]) -> None:
    """Raise `InputError` if one of Wang and Dey's models with cones is past a limit."""
    d, r = rows(problem), problem.r
    points = 2 * options.get("N", 1) + 1
    weights = r * min(options.get("top", d), d) * points
    encoding = options.get("encoding")
    per_weight = {"binary": 7, "log": 3 + 2 * points.bit_length()}.get(str(encoding), 3)
    order, most, fewer = d, MAX_COEFFICIENTS, ["N"] if "N" in options else []
    if "top" in options:  # the eigenvectors that it keeps are used twice
        matrix, most, fewer = problem.instance.matrix, MAX_IN_IMPL, ["N", "rank"]
        order = matrix.shape[0] if matrix.kind == "data" and options["top"] <= matrix.shape[0] < d / 2 else d
    kept = max(options.get("top", d), min(options.get("rank", order), order))
    sizes = (
        ("coefficients", r * d * (min(d, 2 * kept) + 4 * r) + per_weight * weights, most),
        ("eigenvalues", order, MAX_DECOMPOSED),
        ("variables", r * d * (r + 3) + (2 if encoding == "binary" else 1) * weights, MAX_VARIABLES),
    )
    advice = f"A lower {' or '.join(fewer)} may fit. " if fewer else ""
    for what, count, most in sizes:
        if count > most:
            raise InputError(
                f"{name} on {d:,} features with r = {r} is too large: it has about {count:,} {what}, and the "
                f"limit is {most:,}. {advice}{_ADVICE}"
            )
