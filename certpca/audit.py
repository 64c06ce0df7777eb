"""How much a solution from another tool could be losing."""

from dataclasses import fields
from typing import Any, cast

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.certificate import Stated
from certpca.core.gaps import most_lost, relative_gap
from certpca.core.problem import MAX_K
from certpca.core.separate.problem import Counts, check_sizes, nonzeros_of, problem_of
from certpca.core.value import span_value
from certpca.errors import InputError, Rejected, Unsaved
from certpca.instance import Instance, Position, Problem
from certpca.options import Limits
from certpca.primal.solution import fit
from certpca.result import AuditResult, Result
from certpca.solve import solve

_DEPENDENT = 1e-6  # singular values of the unit components below this are float32 rounding
_ORTHOGONAL = 1e-5  # the largest cosine between components that count as orthogonal
_TIE = 1e-10  # values this close, relative to their size, differ only in their rounding allowances


def audit(
    instance: Instance,
    solution: Any,
    k: int | None = None,
    r: int | None = None,
    *,
    nonzeros: Counts | None = None,
    **solve_keywords: Any,
) -> AuditResult:
    """Judge a solution against the best of its own kind.

    `solution` is loadings in either orientation (an array or a DataFrame), a list of features by name or
    index, a `Result`, a fitted estimator, or the path of a file with one of these. Loadings are judged by
    their span. k defaults to the number of features that they use, and r to their rank, or to 1 for a list.
    Unless k is given, components with different supports are compared with the best orthogonal ones that
    have the same counts, or those of `nonzeros`. Their span may beat that, if they are not orthogonal.
    The other keywords are those of `solve`. A certificate holds the audited solution, and so proves its loss.
    """
    from certpca.io.solutions import read_solution

    Problem.of(instance, 1)
    given = read_solution(instance, solution)
    order = np.argsort(given.support)
    support, notes = given.support[order], list(given.notes)
    size = len(support)
    if size > MAX_K:
        raise InputError(f"The solution uses {size:,} features, and an audit takes at most {MAX_K:,}.")
    own, orthogonal = (None, True) if given.loadings is None else _independent(given.loadings[order], notes)
    if counts := _counts(instance, own, k, r, nonzeros, notes):
        r, refit = len(counts), _refit(instance, support, cast(Floats, own))
    else:
        k, r = _sizes(instance, size, None if own is None else own.shape[1], k, r, notes)
        refit = fit(instance, support, min(r, size)).loadings
    judged = cast(Floats, refit if own is None else own)
    try:
        audited = span_value(instance, support, judged)
        refitted = None if refit is None else span_value(instance, support, refit)
    except Rejected as error:
        raise InputError(f"{error} Leave out the components that the others nearly span.") from error
    if refitted is not None and (_tied(refitted, audited) or (counts and orthogonal and refitted < audited)):
        refitted = audited

    if solve_keywords.get("start") is None:
        solve_keywords["start"] = list(map(Position, support))
    stated, unsaved = Stated(support, judged, audited), None
    try:
        best = solve(instance, k, r, nonzeros=counts, audited=stated, **solve_keywords)
    except Unsaved as error:
        best, unsaved = error.result, str(error)
    bound = best.upper_bound
    allowed = np.isin(best.include, support).all() and not np.isin(best.exclude, support).any()
    above = bound is not None and audited > bound
    if not allowed:
        notes.append(
            "The solution breaks the include or exclude list. The bound covers only those that do not."
        )
    elif above and stated.loadings.shape[1] < r:
        notes.append(f"It has fewer than r = {r} components, and on this matrix more explain less. Lower r.")
    elif above and counts and not orthogonal:
        notes.append(
            "No orthogonal components with these counts reach its span. --k compares it with all spans."
        )
    reach = audited if refitted is None else max(refitted, audited)
    as_good = allowed and (reach >= best.value or _tied(reach, best.value))
    target = support if as_good else best.support
    gap = None if bound is None else relative_gap(audited, max(audited, bound))
    close = gap is not None and gap <= solve_keywords.get("gap", Limits.gap)

    def names(indices: Indices) -> list[str]:
        return [instance.feature_names[i] for i in indices]

    result = AuditResult(
        **{item.name: getattr(best, item.name) for item in fields(Result)},
        audited_value=audited,
        refitted_value=refitted,
        audited_gap=gap,
        audited_support=support,
        audited_features=names(support),
        max_loss=None if bound is None else most_lost(audited, bound),
        gain=0.0 if _tied(best.value, audited) else best.value - audited,
        swap_out=names(np.setdiff1d(support, target)),
        swap_in=names(np.setdiff1d(target, support)),
        comparison="separate" if counts else "shared",
        orthogonal=orthogonal,
        inner_products=None if own is None else _cosines(own),
        audit_notes=notes,
        audited_optimal=bool(close and as_good and (orthogonal if counts else not above)),
    )
    if unsaved:
        raise Unsaved(unsaved, result)
    return result


def _tied(a: float, b: float) -> bool:
    return abs(a - b) <= _TIE * abs(a)


def _independent(V: Floats, notes: list[str]) -> tuple[Floats, bool]:
    """Independent columns of V, and whether all were orthogonal. Adds to `notes`.

    They are scaled by powers of two and nothing else, since a computed basis has a slightly different span.
    """
    peaks = np.abs(V).max(axis=0)
    if not peaks.any():
        raise InputError("The loadings are all zero, so there is nothing to audit.")
    if not peaks.all():
        notes.append(
            f"Components left out for being all zero: {np.count_nonzero(peaks == 0)} of {len(peaks)}."
        )
    V = np.ldexp(V, -np.frexp(peaks)[1])[:, peaks > 0]
    unit = V / np.linalg.norm(V, axis=0)
    rank, count = int(np.linalg.matrix_rank(unit, _DEPENDENT)), V.shape[1]
    if rank < count:
        from scipy.linalg import qr

        notes.append(
            f"The {count} components are not orthogonal, and span a space of dimension {rank}, "
            f"so {rank} of them that span it are judged."
        )
        return V[:, np.sort(qr(unit, mode="r", pivoting=True)[1][:rank])], False
    cosine = float(np.abs(_cosines(V) - np.eye(count)).max())
    if cosine > _ORTHOGONAL:
        notes.append(
            f"The components are not orthogonal (cosines up to {cosine:.2g}), so their span is judged. "
            "The sum of their own variances may be larger, since it counts some variance twice."
        )
    return V, cosine <= _ORTHOGONAL


def _cosines(V: Floats) -> Floats:
    unit = V / np.linalg.norm(V, axis=0)
    return unit.T @ unit


def _counts(
    instance: Instance,
    V: Floats | None,
    k: int | None,
    r: int | None,
    nonzeros: Counts | None,
    notes: list[str],
) -> tuple[int, ...] | None:
    """The counts to audit at, or None if the comparison is with shared features. Adds to `notes`."""
    own = () if V is None else tuple(np.count_nonzero(V, axis=0).tolist())
    if nonzeros is not None:
        check_sizes(k, nonzeros)
        if V is None:
            raise InputError(
                "A list of features does not say which component has which. Give loadings, or k."
            )
        counts = cast(tuple[int, ...], nonzeros_of(problem_of(instance, None, r, nonzeros)))
        counts = counts * len(own) if r is None and len(counts) == 1 else counts
        if len(counts) != len(own) or np.greater(sorted(own), sorted(counts)).any():
            raise InputError(f"The components have {list(own)} nonzeros, which do not fit {list(counts)}.")
        return counts
    if V is None or k is not None or np.array_equal(V.any(axis=1), V.all(axis=1)):
        return None
    if r not in (None, len(own)):
        notes.append(f"The components have different supports, but they are not r = {r}, so k is shared.")
        return None
    notes.append(
        "The components have different supports, so they are compared with the best of the same counts. "
        f"--k {len(V)} compares them with components that share all of their features."
    )
    return own


def _refit(instance: Instance, support: Indices, V: Floats) -> Floats | None:
    from certpca.separate.refit import refit
    from certpca.separate.settings import SETTINGS

    return refit(instance.block(support, support), V, SETTINGS.solutions)


def _sizes(
    instance: Instance, size: int, rank: int | None, k: int | None, r: int | None, notes: list[str]
) -> tuple[int, int]:
    """The k and r to audit at, for `size` features with loadings of this rank, if any. Adds to `notes`."""
    if k is None:
        k = size
        notes.append(f"k = {k} is the number of features that the solution uses, over all its components.")
    if rank is None:
        notes.append("The solution is a list of features, so it is given the best loadings on them.")
    if r is None:
        r = rank or 1
        notes.append(f"r = {r} is the rank of the loadings." if rank else "r = 1, since none was given.")
    Problem.of(instance, k, r)
    if size > k:
        raise InputError(
            f"The solution uses {size} features over all its components, which is more than k = {k}."
        )
    if rank is not None and rank > r:
        raise InputError(f"The loadings have rank {rank}, which is more than r = {r}.")
    if size < k:
        notes.append(f"The solution uses only {size} of the k = {k} features allowed.")
    if (spanned := rank or min(r, size)) < r:
        notes.append(f"The solution has only {spanned} of the r = {r} components that it is compared with.")
    return k, r
