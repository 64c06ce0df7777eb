"""A support for each component, as docs/certificate-separate.md states it: solutions, nodes and steps."""

from __future__ import annotations

import io
import math
from collections import Counter
from collections.abc import Callable, Iterator
from functools import reduce
from itertools import combinations
from typing import Any, NamedTuple, cast

import numpy as np
from flint import arb

from certpca.arrays import Floats, Indices
from certpca.core.nested import Deflate, Nested, Share
from certpca.core.separate.assign import Assign
from certpca.core.separate.priced import MAX_EXHAUSTED, PRICED_STEPS, Exhaustion
from certpca.core.separate.problem import Separate
from certpca.core.steps import STEPS as STORED
from certpca.core.steps import Branch
from certpca.core.stored import FORMAT, read_records
from certpca.errors import Rejected
from certpca.exact.balls import (
    ZERO,
    Balls,
    at_most,
    balls,
    descending,
    inner,
    is_semidefinite,
    maximum,
    minimum,
    root,
    total,
)
from certpca.exact.matrices import Deflated, Matrix
from certpca.exact.nodes import Effect, Node, Setting
from certpca.exact.steps import STEPS, branch, close
from certpca.exact.tree import bounds, first_node, without

_TOLERANCE = 1e-9  # part of the problem, as this float64: the most that an entry of V'V may differ from I's


class Question(NamedTuple):
    A: Matrix
    problem: Separate
    allowed: Indices
    blur: arb  # the most that the tolerance lets a solution explain beyond its span


class Slot(NamedTuple):
    size: int
    forced: frozenset[int]
    barred: frozenset[int]


class Assignment(NamedTuple):
    slots: tuple[Slot, ...]
    bound: arb
    excess: arb


def opening(A: Matrix, problem: Separate) -> tuple[Question, Assignment]:
    """The question, and the node of all its solutions."""
    allowed = without(A.d, problem.exclude)
    blur = arb(_TOLERANCE) * problem.r * total(descending(A.magnitude[allowed])[: problem.k])
    bound = first_node(Setting(A, problem.k, problem.r, allowed), problem.include).bound + blur
    slots = tuple(Slot(size, frozenset(), frozenset()) for size in problem.nonzeros)
    return Question(A, problem, allowed, blur), Assignment(slots, bound, ZERO)


def check_solution(problem: Separate, support: Indices, V: Floats) -> None:
    """Raise `Rejected` unless V is orthonormal and fits the counts, with a place for each included one."""
    used, idle = (V != 0).sum(axis=0), set(support[(V == 0).all(axis=1)].tolist())
    if (
        (used > problem.nonzeros).any()
        or used.sum() + len(idle) > sum(problem.nonzeros)
        or idle - {*problem.include}
    ):
        raise Rejected("The loadings do not fit the counts of nonzeros.")
    skew = maximum.reduce(abs(inner(V.T, V.T) - np.eye(problem.r)).ravel())
    if not at_most(skew, arb(_TOLERANCE), "the loadings are orthonormal"):
        raise Rejected(f"The loadings are not orthonormal to {_TOLERANCE:g}.")


def assign(question: Question, node: Assignment, step: Assign) -> Effect:
    A, problem, i, twins = question.A, question.problem, step.feature, step.twins.tolist()
    slot, named, loss = node.slots[step.component], {i, *twins}, ZERO
    if len(named) <= len(twins) or not named <= set(question.allowed.tolist()) - slot.forced - slot.barred:
        raise Rejected("A step names a feature twice, or one that is not free in its component.")
    lists = [set(problem.include), *(listed for own in node.slots for listed in (own.forced, own.barred))]
    if twins and any(named & listed and not named <= listed for listed in lists):
        raise Rejected("A step names twins that its node tells apart.")
    for j in twins:
        # (1 + r tolerance) (|A_ii - A_jj| + sqrt(2) |A_jl - s A_il|), over the other l, for the better sign s
        own, twin = A.block(np.array([i, j]), np.setdiff1d(question.allowed, [i, j]))
        distance = minimum(*(root(2 * total(x * x)) for x in (twin - own, twin + own)))
        loss = loss.max((1 + problem.r * arb(_TOLERANCE)) * (abs(A.diagonal[i] - A.diagonal[j]) + distance))
    children: list[Any] = []
    if len(slot.forced) < slot.size:
        having = list(node.slots)
        having[step.component] = slot._replace(forced=slot.forced | {i})
        children.append(Assignment(tuple(having), node.bound, node.excess + loss))
    lacking = tuple(own._replace(barred=own.barred | named) if own == slot else own for own in node.slots)
    homeless = i in problem.include and all(i in own.barred for own in lacking)
    if len(question.allowed) - len(slot.barred | named) >= slot.size and not homeless:
        children.append(node._replace(slots=lacking))
    return Effect(children, [], renumbered=True)


def share(question: Question, node: Assignment, step: Share) -> Effect:
    A, problem = question.A, question.problem
    (proof,) = _proofs(step, 1)
    setting = Setting(A, problem.k, problem.r, question.allowed)
    return _lowered(node, _proved(setting, frozenset(problem.include), proof) + question.blur)


def deflate(question: Question, node: Assignment, step: Deflate) -> Effect:
    A, rows, r, kinds = question.A, step.rows, question.problem.r, Counter(node.slots)
    if len(set(rows.tolist())) != len(rows) or (step.L.shape[0], step.prices.shape) != (
        len(rows),
        rows.shape,
    ):
        raise Rejected("L and the prices do not have a row for each of some distinct features.")
    L, prices = np.zeros((A.d, step.L.shape[1])), np.zeros(A.d)
    with np.errstate(all="ignore"):  # the format defines the multipliers as these float64 products
        L[rows], prices[rows] = (
            step.L.astype(float) * np.sqrt(step.unit),
            step.prices.astype(float) * step.unit,
        )
    if not (np.isfinite(L).all() and np.isfinite(prices).all() and prices.min() >= 0):
        raise Rejected("The multipliers are not finite, or a price is negative.")
    M, priced = Deflated(A, L), balls(prices)
    bound, size = total(maximum(M.squares - priced, ZERO)), r * total(M.squares + priced)
    for (slot, copies), proof in zip(kinds.items(), _proofs(step, len(kinds)), strict=True):
        allowed = np.setdiff1d(question.allowed, np.array(list(slot.barred), np.intp))
        setting = Setting(
            M if step.L.size else A, slot.size, 1, allowed, prices=priced if step.prices.any() else None
        )
        best = copies * _proved(setting, slot.forced, proof)
        bound, size = bound + best, size + abs(best)
    return _lowered(node, bound + size * _TOLERANCE)


SEPARATE_STEPS: dict[str, Callable[[Any, Any, Any], Effect]] = {
    "close": close,
    "assign": assign,
    "share": share,
    "deflate": deflate,
}


def _lowered(node: Assignment, bound: arb) -> Effect:
    child: Any = node._replace(bound=node.bound.min(bound + node.excess))
    return Effect([child], [])


def _proofs(step: Nested, count: int) -> Iterator[bytes]:
    if len(step.lengths) != count or sum(step.lengths.tolist()) != len(step.proofs):
        raise Rejected("A step does not hold one proof for each of its problems.")
    return map(io.BytesIO(step.proofs).read, step.lengths.tolist())


def _untwinned(setting: Setting, node: Node, step: Branch) -> Effect:
    if len(step.twins):
        raise Rejected("Features with prices have no twins.")
    return branch(setting, node, step)


def _exhaustion(setting: Setting, node: Node, step: Exhaustion) -> Effect:
    """(level - the sum of the prices over S) I - A[S, S] must be semidefinite for every support S."""
    features, fixed, k = node.features, node.forced, setting.k
    if (
        k * k * math.comb(len(features) - fixed, k - fixed) > 2 * MAX_EXHAUSTED
        or len(features) ** 2 > MAX_EXHAUSTED
    ):
        raise Rejected("An exhaustion is past its limit.")
    A, prices = setting.A.block(features, features), cast(Balls, setting.prices)[features]
    for rest in combinations(range(fixed, len(features)), k - fixed):
        S = [*range(fixed), *rest]
        H = (step.level - total(prices[S])) * np.eye(k) - A[np.ix_(S, S)]
        if not (_has_positive_pivots(H) or is_semidefinite(H, "cI - A on a support of an exhaustion")):
            raise Rejected("A support is above the level of an exhaustion.")
    forced, free = node.without(step.drop.tolist() + step.keep.tolist())
    child = Node.of(k, forced.union(step.keep.tolist()), free, node.bound.min(arb(step.level)), node.excess)
    return Effect([child], [child.bound] * bool(len(step.drop) or len(step.keep)))


def _has_positive_pivots(H: Balls) -> bool:
    """Whether elimination proves H definite. For small matrices it is the quicker test."""
    while len(H) and H[0, 0] > 0:
        H = H[1:, 1:] - np.outer(H[1:, 0], H[0, 1:] / H[0, 0])
    return not len(H)


def _proved(setting: Setting, forced: frozenset[int], proof: bytes) -> arb:
    """The bound of a proof that a step holds."""
    kinds, rules = STORED, STEPS
    if setting.prices is not None:
        kinds, rules = PRICED_STEPS, rules | {"branch": _untwinned, "exhaustion": _exhaustion}
    steps = read_records(io.BytesIO(proof), FORMAT, kinds)
    return reduce(arb.max, bounds(setting, first_node(setting, forced), steps, rules))
