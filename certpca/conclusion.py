"""From a ledger whose work has ended to its result and its certificate."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

from certpca.arrays import Floats
from certpca.atomic import PathLike
from certpca.budget import Budget, Expired
from certpca.certificate import Stated, Writer, claim_of
from certpca.core.gaps import relative_gap
from certpca.core.separate.problem import nonzeros_of
from certpca.core.value import proven_value
from certpca.findings import Bound, Progress, Status
from certpca.instance import Problem
from certpca.instance.spectrum import leading_eigenpairs
from certpca.ledger import Ledger
from certpca.primal import recovery
from certpca.primal.solution import Solution
from certpca.redundancy import likeness, reproduced_ratio, share_of_allowed
from certpca.result import Result

_SAVED = 1e-6  # relative error of a matrix that was saved in float32
_BRIEF = 10**7  # n d r, up to which a product with A takes only milliseconds
_PCA_COLUMNS = 100  # cost about as much as ordinary PCA, where they are computed from much data
GRACE = 0.5  # seconds past the time limit for describing a solution, and again for rotating it


def pca_value(problem: Problem, budget: Budget) -> float | None:
    """What r components on all allowed features explain, unless finding out takes much of the budget."""
    needed = _PCA_COLUMNS * problem.instance.matrix.column_cost / budget.threads
    share = budget.part(min(max(2.0, 3 * needed), 0.15 * budget.remaining + 0.1))
    if needed > share.remaining:
        return None
    with suppress(Expired):
        values = leading_eigenpairs(problem.instance.within(share), problem.allowed, problem.r, share)[0]
    return None if share.expired else float(values.sum())


def _shares(problem: Problem, solution: Solution, pca: float | None) -> Floats | None:
    """Of the trace. None where the matrix is seen to be indefinite, since its trace is then no total."""
    instance, variances = problem.instance, solution.explained_variance
    trace = float(instance.diagonal.sum())
    own = float(instance.diagonal[solution.support].sum())
    seen = variances.sum() > own + _SAVED * trace or (pca or 0) > (1 + _SAVED) * trace
    negative = min(instance.diagonal.min(), variances.min() + _SAVED * trace) < 0
    return None if trace <= 0 or negative or seen else variances / trace


def _redundancy(problem: Problem, solution: Solution, pca: float | None, budget: Budget) -> dict[str, Any]:
    """These fields, as far as there is time for those that read the data."""
    matrix, late = problem.instance.matrix, replace(budget, seconds=budget.seconds + GRACE)
    found = {"pca_reproduced_ratio": share_of_allowed(problem, pca)}
    with suppress(Expired):
        found |= likeness(problem.within(late), solution)
        if matrix.is_held or math.prod(matrix.shape) * problem.r <= _BRIEF or not late.expired:
            found["reproduced_ratio"] = reproduced_ratio(problem.within(late), solution)
    return found


def conclude(ledger: Ledger, budget: Budget, solution: Solution, found: Bound, pca: float | None) -> Result:
    """The result, named as a default solve's."""
    problem, instance, upper_bound = ledger.problem, ledger.problem.instance, found.upper_bound
    value = proven_value(problem, solution.support, solution.loadings)
    gap = relative_gap(value, upper_bound)
    status: Status = "time_limit" if found.timed_out else "finished"
    if gap is not None and gap <= ledger.limits.gap:
        status = "optimal"
    if budget.interrupted:
        status = "interrupted"
    last = Progress(budget.elapsed, value, upper_bound, gap, ledger.features_left, found.nodes or 0)
    shares = _shares(problem, solution, pca)
    return Result(
        value=value,
        gap=gap,
        status=status,
        k=len(solution.support),
        nonzeros=nonzeros_of(problem),
        r=problem.r,
        support=solution.support,
        features=[instance.feature_names[i] for i in solution.support],
        loadings=solution.loadings,
        explained_variance=solution.explained_variance,
        explained_variance_ratio=shares,
        dense_pca_ratio=min(1.0, value / pca) if pca is not None and min(value, pca) > 0 else None,
        seconds=last.seconds,
        input=instance.source,
        include=problem.include,
        exclude=problem.exclude,
        primal="portfolio",
        bound="search",
        recovery=None if instance.truth is None else recovery(instance.truth, solution),
        history=[*ledger.history, last],
        instance=instance if instance.matrix.kind == "data" else None,
        **({} if shares is None else _redundancy(problem, solution, pca, budget)),
        **{key: item for key, item in vars(found).items() if key != "timed_out"},
    )


def certified(
    result: Result, problem: Problem, writer: Writer, target: PathLike | None, audited: Stated | None = None
) -> Result:
    """The result with its certificate, which is written to `target`, or with none is kept as bytes."""
    best = Stated(result.support, result.loadings, result.value)
    claim = claim_of(problem, best, cast(float, result.upper_bound), audited)
    return replace(result, certificate=writer.write(target, claim))
