"""The steps that bound solutions with a support for each component. They hold proofs of other problems."""

from __future__ import annotations

import io
import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate, pairwise
from typing import cast

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.core.instance import Instance
from certpca.core.matrix.deflated import Deflated
from certpca.core.node import Node
from certpca.core.problem import Problem
from certpca.core.proof import Proof
from certpca.core.rounding import TINY, gamma
from certpca.core.separate.assign import Assign
from certpca.core.separate.node import Assignment, from_shared
from certpca.core.separate.priced import PRICED_STEPS, Priced
from certpca.core.separate.problem import TOLERANCE, Separate
from certpca.core.steps import STEPS, Close, Judge, Link, Step
from certpca.core.steps.base import check_numbers, check_unit
from certpca.core.stored import FORMAT, MAX_STEP, read_records
from certpca.errors import Rejected

_LARGEST = 1e120  # of a price or a square in L, so that no square of an entry of A - LL' overflows


@dataclass(frozen=True, eq=False, kw_only=True)
class Nested(Step):
    """Lowers its node's bound by proofs of other problems. `proofs` is their records, of these `lengths`."""

    proofs: bytes = b""
    lengths: Indices = field(default_factory=lambda: np.empty(0, np.intp))

    @abstractmethod
    def problems(self, judge: Judge, node: Assignment) -> list[Problem]:
        """Those that it needs bounds for. Raises `Rejected` unless its numbers lie in their domains."""

    @abstractmethod
    def bound(self, judge: Judge, node: Assignment, bounds: Sequence[float]) -> float:
        """What follows from an upper bound on each of them."""

    def link(self, judge: Judge, node: Node) -> Link:
        node = cast(Assignment, node)
        problems, lengths, bounds = self.problems(judge, node), self.lengths.tolist(), []
        if len(lengths) != len(problems) or sum(lengths) != len(self.proofs):
            raise Rejected("A step does not hold one proof for each of its problems.")
        if len(self.proofs) > MAX_STEP // 2:
            raise Rejected(f"A step's proofs are past the limit of {MAX_STEP // 2:,} bytes.")
        for start, end in pairwise(accumulate(lengths, initial=0)):
            problem = problems.pop(0)  # each comes to hold arrays over all the features
            proof = Proof(Judge.of(problem, judge.margin, judge.budget))
            for _ in proof.replay(
                read_records(io.BytesIO(self.proofs[start:end]), FORMAT, steps_of(problem))
            ):
                pass
            bounds.append(proof.upper_bound)
        return self.link_from(judge, node, bounds)

    def link_from(self, judge: Judge, node: Assignment, bounds: Sequence[float]) -> Link:
        """The link, for a caller who holds the `Proof` of each of `problems` and gives their bounds."""
        bound = self.bound(judge, node, bounds)
        if not math.isfinite(
            bound := math.nextafter(bound + node.excess, math.inf) if node.excess else bound
        ):
            raise Rejected("The multipliers overflow.")
        return Link(judge, node, self, (replace(node, bound=min(node.bound, bound)),))


@dataclass(frozen=True, eq=False, kw_only=True)
class Share(Nested):
    """Every solution lies on at most k features, so the shared problem bounds it."""

    name = "share"

    def problems(self, judge: Judge, node: Assignment) -> list[Problem]:
        return [cast(Separate, judge.problem).shared]

    def bound(self, judge: Judge, node: Assignment, bounds: Sequence[float]) -> float:
        return from_shared(judge, bounds[0])


@dataclass(frozen=True, eq=False, kw_only=True)
class Deflate(Nested):
    """Tr(V'AV) <= the sum over i of (|L_i|^2 - price_i)+, plus the sum over t of the most that

        (the largest eigenvalue of A - LL' on S) + (the sum of the prices over S)

    can be for a support S in slot t. L and the prices are given on the features `rows`, and are zero on the
    others. The prices are in multiples of `unit`, and L of its root.
    """

    name = "deflate"
    unit: float
    rows: Indices
    L: Floats
    prices: Floats

    def _multipliers(self) -> tuple[Floats, Floats]:
        unit = np.float64(self.unit)
        return self.L.astype(np.float64) * np.sqrt(unit), self.prices.astype(np.float64) * unit

    def problems(self, judge: Judge, node: Assignment) -> list[Problem]:
        instance, rows, exclude = judge.problem.instance, self.rows, judge.problem.exclude
        check_unit(self.unit)
        check_numbers("L", self.L, (len(rows), None))
        check_numbers("prices", self.prices, (len(rows),))
        if (np.diff(rows) <= 0).any() or not ((rows >= 0) & (rows < instance.d)).all():
            raise Rejected("The rows of L are not distinct features, in order.")
        if 8 * instance.d * self.L.shape[1] > MAX_STEP:
            raise Rejected(f"L on all the features is past the limit of {MAX_STEP:,} bytes.")
        L, prices = np.zeros((instance.d, self.L.shape[1])), np.zeros(instance.d)
        L[rows], prices[rows] = self._multipliers()
        if (self.prices < 0).any() or max(np.abs(L).max(initial=0) ** 2, prices.max()) > _LARGEST:
            raise Rejected("A price is negative, or the multipliers are too large.")
        if self.L.size:
            instance = Instance(Deflated(instance.matrix, L))
        kind: Callable[..., Problem] = partial(Priced, prices=prices) if self.prices.any() else Problem
        return [
            kind(instance, slot.size, 1, slot.forced, tuple(sorted(exclude + slot.barred)))
            for slot in node.kinds
        ]

    def bound(self, judge: Judge, node: Assignment, bounds: Sequence[float]) -> float:
        r, (L, prices) = judge.problem.r, self._multipliers()
        squares, terms = np.einsum("ij,ij->i", L, L), np.multiply(list(node.kinds.values()), bounds)
        # VV' <= (1 + r tolerance) I, and each |v_t|^2 is within the tolerance of 1.
        size = r * (squares.sum() + prices.sum()) + np.abs(terms).sum()
        allowance = TOLERANCE * size + judge.margin * (
            gamma(sum(L.shape) + r + 8) * size + TINY * bool(L.size)
        )
        return float(np.maximum(squares - prices, 0).sum() + terms.sum() + allowance)


SEPARATE_STEPS: dict[str, type[Step]] = {kind.name: kind for kind in (Close, Assign, Share, Deflate)}


def steps_of(problem: Problem) -> dict[str, type[Step]]:
    """The kinds of step that are true of the problem, by their stored names."""
    return (
        SEPARATE_STEPS
        if isinstance(problem, Separate)
        else PRICED_STEPS
        if isinstance(problem, Priced)
        else STEPS
    )
