"""The claim about every support within a margin of the optimum: which features are in all, some or none.

A support S is within the margin if f(S) >= edge(optimum), where edge(x) = x - within |x| never falls as x
rises. So with value <= optimum <= upper_bound, S is outside if f(S) < edge(value), and inside if
f(S) >= edge(upper_bound). Rounding cannot tell a tie from a near miss, so a witness may be `tolerance` short.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.core.node import Node
from certpca.core.problem import Problem
from certpca.core.rounding import TINY, gamma
from certpca.core.steps import Branch, Link
from certpca.core.stored import check_keys, integers, number
from certpca.core.value import proven_value
from certpca.errors import Rejected

NEVER, OPEN, ALWAYS = range(3)  # a feature's side: in no support within the margin, unrestricted, or in all


def _edge(x: float, within: float) -> Fraction:
    return Fraction(x) - Fraction(within) * abs(Fraction(x))


def cutoff_of(value: float, within: float) -> float:
    """A support that is worth at most this is outside the margin."""
    return math.nextafter(float(_edge(value, within)), -math.inf)


def level_of(upper_bound: float, within: float, tolerance: float) -> float:
    """A support that is worth at least this is a witness."""
    return math.nextafter(float(_edge(upper_bound, within) - Fraction(tolerance)), math.inf)


def noise_of(problem: Problem, value: float) -> float:
    """Well above what rounding costs the bound of one support."""
    instance, k, r = problem.instance, problem.k, problem.r
    size = float(np.sort(instance.magnitude[problem.allowed])[-k:].sum())
    return 1e-9 * abs(value) + 256 * r * ((instance.relative_error + gamma(2 * k + r + 32)) * size + k * TINY)


def tolerance_of(problem: Problem, value: float, upper_bound: float) -> float:
    """Part of the claim's meaning: the noise, but never so much that it would widen the margin visibly."""
    return min(noise_of(problem, value), 1e-6 * abs(upper_bound) + 256 * problem.r * problem.k * TINY)


def leading_vectors(problem: Problem, features: Indices) -> Floats:
    """Loadings for a witness. They need not be accurate, since their value is what is proved."""
    return np.linalg.eigh(problem.instance.block(features, features))[1][:, -problem.r :]


def witness_value(problem: Problem, features: Indices, margin: float) -> float:
    """At most f of every support that holds these features, of which there are r to k."""
    smaller = problem if len(features) == problem.k else replace(problem, k=len(features))
    return proven_value(smaller, features, leading_vectors(problem, features), margin)


@dataclass(frozen=True, eq=False)
class Lists:
    """What is claimed. Each row of `witnesses` is a support, and so is `spare` with any one feature more."""

    within: float
    always: Indices
    sometimes: Indices
    undecided: Indices
    witnesses: Indices
    spare: Indices  # k - 1 features, or none

    @staticmethod
    def read(stored: dict[str, Any], problem: Problem) -> Lists:
        """Raises `Rejected` unless they are well formed."""
        keys = "always", "sometimes", "undecided", "witnesses", "spare"
        check_keys(stored, {"within", *keys})
        always, sometimes, undecided, witnesses, spare = (integers(stored[key]) for key in keys)
        within, k = number(stored["within"]), problem.k
        if type(problem) is not Problem or not 0 <= within < 1:
            raise Rejected("Alternatives need shared features, and a margin from 0 to below 1.")
        listed = np.concatenate([always, sometimes, undecided])
        if len(np.intersect1d(listed, problem.allowed)) != len(listed):
            raise Rejected("A feature is listed twice, or is not an allowed one.")
        if len(witnesses) % k or len(witnesses) // k > 2 * len(sometimes) or len(spare) not in (0, k - 1):
            raise Rejected("The witnesses are not of k features, or there are more than the lists can need.")
        always, sometimes, undecided = map(np.sort, (always, sometimes, undecided))
        lists = Lists(within, always, sometimes, undecided, witnesses.reshape(-1, k), spare)
        for features in lists.shown:
            among = np.isin(features, problem.allowed).all() and set(features) >= set(problem.include)
            if not among or len(set(features)) != len(features) or len(features) < problem.r:
                raise Rejected("A witness is not an allowed support.")
        return lists

    def as_json(self) -> dict[str, Any]:
        return {key: item if key == "within" else item.ravel().tolist() for key, item in vars(self).items()}

    @property
    def shown(self) -> list[Indices]:
        """The sets of features whose value must be proved."""
        return [*self.witnesses, self.spare] if len(self.spare) else list(self.witnesses)


def witnessed(problem: Problem, witnesses: Indices) -> tuple[np.ndarray, np.ndarray]:
    """Which features are in some witness, and which are out of some."""
    counts = np.bincount(witnesses.ravel(), minlength=problem.instance.d)
    return counts > 0, counts < len(witnesses)


class Survey:
    """Follows the links of a proof in which every support within the margin stays in an open node.

    A branch lets a feature stand in for its twins. The stand-in fits the lists just if the support does,
    provided that the lists put the feature and its twins on one side.
    """

    def __init__(self) -> None:
        self.discarded = -math.inf
        self.twins: set[tuple[int, ...]] = set()

    def note(self, number: int, link: Link) -> None:
        self.discarded = max(self.discarded, link.discarded)
        if isinstance(step := link.step, Branch) and len(step.twins):
            self.twins.add((step.feature, *step.twins.tolist()))

    def check(self, problem: Problem, lists: Lists, nodes: Iterable[Node], cutoff: float) -> None:
        """Raise `Rejected` unless each support above the cutoff has all of `always` and no unlisted one."""
        sides = np.full(problem.instance.d, NEVER)
        sides[lists.sometimes], sides[lists.undecided], sides[lists.always] = OPEN, OPEN, ALWAYS
        if not self.discarded <= cutoff:
            raise Rejected("Its steps discard supports that may be within the margin.")
        if any(np.ptp(sides[list(group)]) for group in self.twins):
            raise Rejected("A branch lets a feature stand in for one that the lists treat otherwise.")
        for node in nodes:
            if node.bound <= cutoff:
                continue
            if np.count_nonzero(sides[node.forced] == ALWAYS) < len(lists.always):
                raise Rejected("Its steps do not prove that a feature is in every support within the margin.")
            if (sides[node.features] == NEVER).any():
                raise Rejected("Its steps do not prove that a feature is in no support within the margin.")


def check_witnesses(problem: Problem, lists: Lists, level: float, margin: float) -> None:
    """Raise `Rejected` unless each of `sometimes` is out of a witness, and in one or beside the spare."""
    inside, outside = witnessed(problem, lists.witnesses)
    if not (outside & (inside | bool(len(lists.spare))))[lists.sometimes].all():
        raise Rejected("A feature is listed as sometimes chosen, without a witness each way.")
    if not all(witness_value(problem, features, margin) >= level for features in lists.shown):
        raise Rejected("A witness is not proved to be within the margin.")
