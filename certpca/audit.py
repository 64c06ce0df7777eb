"""How much a solution from another tool could be losing."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.certificate import proven_value, relative_gap
from certpca.errors import InputError, Unsaved
from certpca.instance import Instance, Problem
from certpca.instance.problem import MAX_K
from certpca.primal.solution import fit
from certpca.result import Result
from certpca.solve import solve

_DEPENDENT = 1e-6  # singular values of the unit components below this are float32 rounding
_ORTHOGONAL = 1e-5  # the largest cosine between components that count as orthogonal
_TIE = 1e-10  # values this close, relative to their size, differ only in their rounding allowances


@dataclass(frozen=True, eq=False, kw_only=True)
class AuditResult(Result):
    """The best known solution and its bound, as in `Result`, beside the audited one. See docs/audit.md."""

    audited_value: float  # the variance in the span of the given loadings
    refitted_value: float  # that of the best loadings on the same features
    audited_gap: float | None  # max_loss / abs(audited_value); None without a bound, or if infinite
    audited_support: Indices
    audited_features: list[str]
    max_loss: float | None  # upper_bound - audited_value; None without a bound
    gain: float  # value - audited_value
    swap_out: list[str]
    swap_in: list[str]
    orthogonal: bool
    audit_notes: list[str]


def audit(
    instance: Instance, solution: Any, k: int | None = None, r: int | None = None, **solve_keywords: Any
) -> AuditResult:
    """Judge a solution against the best that k features and r components can do.

    `solution` is loadings in either orientation (an array or a DataFrame), a list of features by name or
    index, a `Result`, a fitted estimator, or the path of a file with one of these. Loadings are judged by
    their span. k defaults to the number of features that they use, and r to their rank, or to 1 for a list.
    The other keywords are those of `solve`.
    """
    from certpca.io.solutions import read_solution

    Problem.of(instance, 1)
    given = read_solution(instance, solution)
    order = np.argsort(given.support)
    support, notes = given.support[order], list(given.notes)
    size = len(support)
    if size > MAX_K:
        raise InputError(f"The solution uses {size:,} features, and an audit takes at most {MAX_K:,}.")
    basis, orthogonal = (None, True) if given.loadings is None else _span(given.loadings[order], notes)
    k, r = _sizes(instance, size, None if basis is None else basis.shape[1], k, r, notes)

    def value_of(V: Floats) -> float:
        return proven_value(Problem(instance, size, V.shape[1]), support, V)

    refitted = value_of(fit(instance, support, min(r, size)).loadings)
    audited = refitted if basis is None else value_of(basis)
    if _tied(refitted, audited):
        refitted = audited

    start = solve_keywords.pop("start", None)
    unsaved = None
    try:
        best = solve(instance, k, r, start=support if start is None else start, **solve_keywords)
    except Unsaved as error:
        best, unsaved = error.result, str(error)
    allowed = np.isin(best.include, support).all() and not np.isin(best.exclude, support).any()
    if not allowed:
        notes.append(
            "The solution breaks the include or exclude list. The bound covers only those that do not."
        )
    elif best.upper_bound is not None and audited > best.upper_bound:
        notes.append(f"It has fewer than r = {r} components, and on this matrix more explain less. Lower r.")
    as_good = allowed and size == k and (refitted >= best.value or _tied(refitted, best.value))
    target = support if as_good else best.support

    def names(indices: Indices) -> list[str]:
        return [instance.feature_names[i] for i in indices]

    result = AuditResult(
        **{item.name: getattr(best, item.name) for item in fields(Result)},
        audited_value=audited,
        refitted_value=refitted,
        audited_gap=relative_gap(audited, best.upper_bound),
        audited_support=support,
        audited_features=names(support),
        max_loss=None if best.upper_bound is None else best.upper_bound - audited,
        gain=0.0 if _tied(best.value, audited) else best.value - audited,
        swap_out=names(np.setdiff1d(support, target)),
        swap_in=names(np.setdiff1d(target, support)),
        orthogonal=orthogonal,
        audit_notes=notes,
    )
    if unsaved:
        raise Unsaved(unsaved, result)
    return result


def _tied(a: float, b: float) -> bool:
    return abs(a - b) <= _TIE * abs(a)


def _span(V: Floats, notes: list[str]) -> tuple[Floats, bool]:
    """An orthonormal basis of the columns of V, and whether they were orthogonal. Adds to `notes`."""
    peaks = np.abs(V).max(axis=0)
    if not peaks.any():
        raise InputError("The loadings are all zero, so there is nothing to audit.")
    if not peaks.all():
        notes.append(
            f"Components left out for being all zero: {np.count_nonzero(peaks == 0)} of {len(peaks)}."
        )
    V = V[:, peaks > 0] / peaks[peaks > 0]
    V /= np.linalg.norm(V, axis=0)
    U, singular, _ = np.linalg.svd(V, full_matrices=False)
    rank, count = int(np.count_nonzero(singular > _DEPENDENT)), V.shape[1]
    if rank < count:
        notes.append(f"The {count} components are not orthogonal, and span a space of dimension {rank}.")
        return U[:, :rank], False
    cosine = float(np.abs(V.T @ V - np.eye(count)).max())
    if cosine > _ORTHOGONAL:
        notes.append(
            f"The components are not orthogonal (cosines up to {cosine:.2g}), so their span is judged. "
            "The sum of their own variances may be larger, since it counts some variance twice."
        )
    return U, cosine <= _ORTHOGONAL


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
