"""The stage for flat variances, where no working set can be told: rounds of annealing on the whole node."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from certpca.arrays import Indices, largest, places_of
from certpca.budget import Expired
from certpca.core.steps import Implicit, Link
from certpca.core.stored import MAX_STEP
from certpca.multipliers import on_rows
from certpca.search.annealing import Annealer
from certpca.search.case import Case, is_flat
from certpca.search.implicit import OUTSIDER
from certpca.search.settings import Settings
from certpca.search.whitening import Strips, whitened


@dataclass(frozen=True, eq=False)
class Cooled:
    """Where the last round ended: its multipliers on `features`, and the seconds of one core for the next."""

    seconds: float
    features: Indices | None = None
    step: Implicit | None = None
    ground: tuple[Strips, float] | None = (
        None  # with the level of the whitening, while the node stays the same
    )

    @staticmethod
    def after(link: Link | None, settings: Settings) -> Cooled | None:
        """From a stored link, if it has factors for all of a large node that is flat."""
        if (
            link is None
            or not isinstance(step := link.step, Implicit)
            or link.node.size <= settings.screening.direct
        ):
            return None
        problem, extended = link.judge.problem, step.w.max() >= OUTSIDER
        if extended or not step.M.size or problem.r == problem.k or not is_flat(problem, settings.flatness):
            return None
        return Cooled(settings.rounds.first * settings.rounds.growth, link.node.features, step)

    @property
    def nbytes(self) -> int:
        return self.held + (self.step.L.nbytes + self.step.M.nbytes if self.step else 0)

    @property
    def held(self) -> int:
        """The bytes of A among those."""
        return sum(strip.nbytes for strip in self.ground[0].kept.values()) if self.ground else 0

    def on(self, features: Indices) -> Implicit | None:
        """The multipliers on some of the features, in their order."""
        if self.step is None or self.features is None:
            return None
        rows = places_of(features, self.features)
        return replace(on_rows(self.step, rows), fixed=0, drop=rows[:0], keep=rows[:0])


def anneal(case: Case, cooled: Cooled) -> tuple[Cooled, int | None]:
    """One round and its proof. Returns where the work goes on, and a feature to branch on at a stall."""
    node, problem, budget, settings = case.node, case.problem, case.budget, case.settings.rounds
    start, ground = cooled.on(node.features), cooled.ground
    if ground is None or start is None:
        strips = Strips.of(case)
        L, level = whitened(case, strips)
        t, ones = (
            case.settings.annealing.first_t * problem.k / problem.r * strips.unit,
            np.ones(node.size, np.float32),
        )
        start, ground = (
            start or Implicit(t, strips.unit, L, L[:, :0], 0.0, 0 * ones, 0 * ones, ones),
            (strips, level),
        )
    speed = 1 + settings.efficiency * (budget.threads - 1)
    is_last = 1.5 * cooled.seconds >= speed * budget.remaining
    rank, planned = _plan(case, start, speed * budget.remaining if is_last else cooled.seconds)
    is_last &= planned < settings.saturated
    planned = min(planned, settings.saturated)
    annealer, began, left = Annealer(case, *ground, start), budget.elapsed, budget.remaining

    def progress(age: int) -> float:
        """By the clock, where the round must end with the time; it leaves the last step and the proof."""
        spent = budget.elapsed - began
        by_clock = spent / max(left - settings.closing * spent / age, 1e-9)
        return min(max(0 if is_last else age / planned, by_clock), 1)

    with suppress(Expired):
        for _ in annealer.steps(rank, planned, progress):
            if annealer.bound < case.cutoff:
                break
    room = case.room
    if annealer.bound < node.bound:
        case.tighten(annealer.best, settings.grace)
    if case.undecided and not budget.expired:
        case.try_support(
            np.sort(node.features[largest(annealer.z + (np.arange(node.size) < len(node.forced)), problem.k)])
        )
    seconds = min(settings.growth * cooled.seconds, settings.longest)
    after = Cooled(seconds, node.features, annealer.best, ground if case.node.size == node.size else None)
    if (
        not case.undecided
        or budget.expired
        or planned < settings.saturated
        or case.room < (1 - settings.stall) * room
    ):
        return after, None
    z = annealer.z[len(node.forced) :][np.searchsorted(node.free, case.node.free)]
    return replace(after, seconds=settings.first, ground=None), int(case.node.free[z.argmax()])


def _plan(case: Case, start: Implicit, seconds: float) -> tuple[int, int]:
    """The rank of M and the number of steps that a typical core does best with in this time."""
    settings, n, k, width = case.settings.annealing, case.node.size, case.problem.k, start.L.shape[1]
    columns, fixed = seconds / (n * np.dot(settings.seconds, (n, k, 1))), width + settings.overhead
    balanced = (
        math.sqrt(fixed**2 / 4 + settings.rank_per_step * columns) - fixed / 2
    )  # steps (fixed + rank) = columns
    affordable = max(min(balanced, columns / settings.least_steps - fixed), settings.least_rank)
    most = min(settings.rank_per_k * k, settings.max_rank, n / 2, MAX_STEP / (4 * n) - width - 4)
    widened = min(start.M.shape[1] + settings.widening * affordable, columns / settings.warm_steps - fixed)
    rank = max(int(min(max(affordable, widened), most)), start.M.shape[1], 1)
    return rank, max(int(columns / (fixed + rank)), case.settings.rounds.first_steps)
