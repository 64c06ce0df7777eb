"""A set of solutions, by what is decided about each component's support."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple, cast

import numpy as np

from certpca.core.node import Node
from certpca.core.separate.problem import TOLERANCE, Separate
from certpca.core.steps import Judge


class Slot(NamedTuple):
    """The supports of exactly `size` features with all of `forced` and none of `barred`. Both are sorted."""

    size: int
    forced: tuple[int, ...] = ()
    barred: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class Assignment(Node):
    """The solutions whose component t has a support in `slots[t]`, up to the order of equal counts.

    It also answers for solutions that exchanging twins turns into these, at a loss of at most `excess`.
    None of them all is worth more than `bound`. `forced` and `free` stay those of the problem.
    """

    slots: tuple[Slot, ...] = field(kw_only=True)

    @staticmethod
    def root(judge: Judge) -> Assignment:
        shared, slots = judge.root, tuple(map(Slot, cast(Separate, judge.problem).nonzeros))
        return Assignment(shared.forced, shared.free, from_shared(judge, shared.bound), slots=slots)

    @property
    def size(self) -> int:
        """What it counts for in the limit on open nodes: its features, or its slots' words if more.

        Every slot may list nearly every feature, and a listed one takes five words.
        """
        return max(super().size, sum(25 + 5 * (len(own.forced) + len(own.barred)) for own in self.slots))

    @property
    def kinds(self) -> dict[Slot, int]:
        """Each distinct slot, in order of appearance, and how many components have it."""
        return {slot: self.slots.count(slot) for slot in self.slots}

    def treats_alike(self, i: int, j: int) -> bool:
        """Whether exchanging the two features leaves every slot as it is."""
        return all(
            (i in listed) == (j in listed) for slot in self.slots for listed in (slot.forced, slot.barred)
        )


def from_shared(judge: Judge, bound: float) -> float:
    """The bound that follows from one on the shared problem.

    With G = V'V and V = QG^(1/2), Tr(V'AV) = Tr(Q'AQ) + <G - I, Q'AQ>. In Frobenius norms, |G - I| is at most
    r times the tolerance, and |Q'AQ| at most the sum of the magnitudes over the support.
    """
    problem = judge.problem
    largest = float(np.sort(problem.instance.magnitude[problem.allowed])[-problem.k :].sum())
    return bound + (1 + judge.margin / 100) * TOLERANCE * problem.r * largest
