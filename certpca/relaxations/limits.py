"""How large a model may be, and how exact a solver is. A larger model is refused before it is built."""

from certpca.errors import InputError
from certpca.instance import Problem
from certpca.relaxations.choice import RELAXATIONS, Choice

MARGIN = 1e-6  # solvers' feasibility tolerance, which is added to their bounds
MAX_COEFFICIENTS = 2_100_000  # in socp and the integer models: 1,000 features at r = 2, about 1 GB in SCIP
MAX_VARIABLES = 200_000
# Features in a semidefinite model. Clarabel factors a dense matrix of order d^2 / 2.
MAX_ORDER = {
    ("sdp", "scs"): 500,
    ("sdp", "clarabel"): 80,
    ("projector-sdp", "scs"): 300,
    ("projector-sdp", "clarabel"): 80,
}
_ADVICE = "Exclude features, or use the default search, which has no such limit."


def check_size(problem: Problem, choice: Choice) -> None:
    """Raise `InputError` if the model is past a limit."""
    name, options, r = choice.name, choice.options, problem.r
    d = problem.k if len(problem.include) == problem.k else problem.instance.d - len(problem.exclude)
    if RELAXATIONS[name].kind == "formula":
        return
    if RELAXATIONS[name].kind == "semidefinite":
        if d > MAX_ORDER[name, str(choice.solver)]:
            limits = " and ".join(
                f"{most} on {solver}" for (key, solver), most in MAX_ORDER.items() if key == name
            )
            raise InputError(f"{name} on {d:,} features is too large: the limit is {limits}. {_ADVICE}")
        return
    points = 2 * options.get("N", 1) + 1
    weights = r * min(options.get("top", d), d) * points
    encoding = options.get("encoding")
    per_weight = {"binary": 7, "log": 3 + 2 * points.bit_length()}.get(str(encoding), 3)
    sizes = (
        ("coefficients", r * d * (d + 4 * r) + per_weight * weights, MAX_COEFFICIENTS),
        ("variables", r * d * (r + 3) + (2 if encoding == "binary" else 1) * weights, MAX_VARIABLES),
    )
    for what, count, most in sizes:
        if count > most:
            raise InputError(
                f"{name} on {d:,} features with r = {r} is too large: it has about {count:,} {what}, and the "
                f"limit is {most:,}. {'A lower N has fewer. ' if 'N' in options else ''}{_ADVICE}"
            )
