"""The claim, the tree of cases, and the verdict."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
from flint import arb, ctx

from certpca.arrays import Floats, Indices
from certpca.core.gaps import relative_gap
from certpca.core.instance import Instance
from certpca.core.margin import Lists, leading_vectors, tolerance_of
from certpca.core.nested import steps_of
from certpca.core.problem import Problem
from certpca.core.replay import Verdict, accepted, claimed_problem, with_lists
from certpca.core.separate.problem import Separate
from certpca.core.steps import Step
from certpca.core.stored import (
    MALFORMED,
    MARGIN_FILE,
    STEPS_FILE,
    Certificate,
    integers,
    number,
    read_claim,
    read_steps,
    reason_of,
    rows,
)
from certpca.errors import Rejected
from certpca.exact.balls import (
    Undecided,
    at_most,
    inner,
    parts,
    rounded_down,
    rounded_up,
    to_matrix,
    total,
)
from certpca.exact.margin import check_both_ways, check_sides, edge
from certpca.exact.matrices import AT_ONCE, Covariance, Given, Matrix
from certpca.exact.nodes import Setting
from certpca.exact.separate import SEPARATE_STEPS, check_solution, opening
from certpca.exact.steps import STEPS
from certpca.exact.tree import bounds, first_node, without

PRECISIONS = 128, 512  # bits, tried in turn. An honest claim has room at about the 50th
_SKEW = 0.001  # part of the format: the most that V'V of the certificate's own solution may differ from I
_PRECISION_LOCK = threading.RLock()  # python-flint has one precision for the whole process

Progress = Callable[[int, int], None]


def verdict_of(
    instance: Instance, certificate: Certificate, expected: dict[str, Any], progress: Progress
) -> Verdict:
    for bits in PRECISIONS:
        try:
            with _PRECISION_LOCK, ctx.workprec(bits):
                claim = read_claim(certificate)
                return _verdict(claimed_problem(instance, claim, **expected), claim, certificate, progress)
        except Undecided as error:
            reason = f"Balls of {bits} bits cannot decide whether {error}."
        except MALFORMED as error:
            return Verdict(False, reason=reason_of(error))
    return Verdict(False, reason=reason)


def _verdict(
    problem: Problem, claim: dict[str, Any], certificate: Certificate, progress: Progress
) -> Verdict:
    source, claimed = problem.instance.source, number(claim["upper_bound"])
    A = (Given if source.kind == "matrix" else Covariance)(problem.instance.given, source.standardize)
    _check_feasible(problem, claim)
    value = _value(A, claim, spanned=not isinstance(problem, Separate))
    highest = reduce(arb.max, _bounds(A, problem, certificate, claim["format_version"], progress))
    if not at_most(highest, arb(claimed), "its steps prove its bound"):
        raise Rejected(f"It claims the bound {claimed!r}, but its steps prove only {rounded_up(highest)!r}.")
    verdict = accepted(problem, claim, value, claimed)
    if "alternatives" in claim:
        lists, tolerance = Lists.read(claim["alternatives"], problem), tolerance_of(problem, value, claimed)
        setting = Setting(A, problem.k, problem.r, without(A.d, problem.exclude))
        check_both_ways(lists)
        level = edge(claimed, lists.within) - tolerance
        for features in lists.shown:
            if not at_most(
                level, _reached(A, features, leading_vectors(problem, features)), "a witness is one"
            ):
                raise Rejected("A witness is not proved to be within the margin.")
        steps = _steps(problem, certificate, claim["format_version"], progress, MARGIN_FILE)
        check_sides(setting, first_node(setting, problem.include), steps, lists, value)
        verdict = with_lists(verdict, lists, tolerance)
    if (audited := claim.get("audited")) is None:
        return verdict
    theirs = _value(A, audited)
    return replace(
        verdict,
        audited_support=tuple(audited["support"]),
        audited_value=theirs,
        audited_gap=relative_gap(theirs, max(theirs, claimed)),
        max_loss=max(0.0, rounded_up(arb(claimed) - theirs)),
    )


def _steps(
    problem: Problem, certificate: Certificate, version: int, progress: Progress, name: str
) -> Iterator[tuple[int, Step]]:
    count = sum(1 for _ in read_steps(certificate, version, steps_of(problem), name))
    progress(0, count)
    for done, step in enumerate(read_steps(certificate, version, steps_of(problem), name), 1):
        yield step
        progress(done, count)


def _bounds(
    A: Matrix, problem: Problem, certificate: Certificate, version: int, progress: Progress
) -> Iterator[arb]:
    steps = _steps(problem, certificate, version, progress, STEPS_FILE)
    if isinstance(problem, Separate):
        return bounds(*opening(A, problem), steps, SEPARATE_STEPS)
    setting = Setting(A, problem.k, problem.r, without(A.d, problem.exclude))
    return bounds(setting, first_node(setting, problem.include), steps, STEPS)


def _check_feasible(problem: Problem, claim: dict[str, Any]) -> None:
    support, V = set(integers(claim["support"]).tolist()), rows(claim["loadings"])
    if V.shape != (claim["k"], problem.r):
        raise Rejected(f"The loadings are not {claim['k']} rows of {problem.r} numbers.")
    if not support.issuperset(problem.include) or not support.isdisjoint(problem.exclude):
        raise Rejected("The support does not respect the included and excluded features.")
    if isinstance(problem, Separate):
        check_solution(problem, integers(claim["support"]), V)
    skew = (inner(V.T, V.T) - np.eye(problem.r)).ravel()
    if not at_most(total(skew * skew), arb(_SKEW) * _SKEW, "the loadings are orthonormal"):
        raise Rejected("The loadings are not orthonormal.")


def _value(A: Matrix, solution: dict[str, Any], spanned: bool = True) -> float:
    """What a stored solution reaches, which must be at least its claim."""
    claimed, support, V = number(solution["value"]), integers(solution["support"]), rows(solution["loadings"])
    if V.ndim != 2 or not 1 <= V.shape[1] <= len(V) == len(support) == len(set(support)):
        raise Rejected("The loadings are not a row for each of some distinct features.")
    if support.max() >= A.d:
        raise Rejected("The support has a feature that the input does not.")
    if not at_most(arb(claimed), reached := _reached(A, support, V, spanned), "its loadings reach its value"):
        raise Rejected(
            f"It claims the value {claimed!r}, but its loadings prove only {rounded_down(reached)!r}."
        )
    return max(claimed, rounded_down(reached))


def _reached(A: Matrix, support: Indices, V: Floats, spanned: bool = True) -> arb:
    """The variance in the span of V, Tr((V'V)^-1 V'AV). Unless `spanned`, that of V itself, Tr(V'AV)."""
    strips = (A.block(support[part], support) for part in parts(len(V), AT_ONCE // len(V) + 1))
    H = inner(V.T, np.vstack([inner(strip, V.T) for strip in strips]).T)
    try:
        with ctx.workprec(2 * ctx.prec):  # the inverse loses digits twice where columns are nearly dependent
            return (to_matrix(inner(V.T, V.T)).inv() * to_matrix(H) if spanned else to_matrix(H)).trace()
    except ZeroDivisionError:
        raise Undecided("the loadings are independent") from None
