"""Stage 2: iterate on one node's relaxation until the node closes, or until branching would do more."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from certpca.budget import Expired
from certpca.search.case import Case
from certpca.search.floors import try_spectral
from certpca.search.settings import Tightening
from certpca.search.splitting import Splitting, Start


class Pause(NamedTuple):
    """Where stage 2 left an undecided node, and the feature to branch on if it has stalled."""

    start: Start
    bounds: tuple[float, ...] = ()  # the node's before the first batch, then the estimate after each
    feature: int | None = None


def tighten(
    case: Case, pause: Pause, depth: int, hand_over: bool, kind: type[Splitting] = Splitting
) -> Pause | None:
    """Returns None if the node is decided. With `hand_over`, and on a slow node, it pauses after one step."""
    settings, bounds = case.settings.tightening, list(pause.bounds or [case.node.bound])
    splitting = kind(case, case.node, pause.start)
    try:
        while True:
            stalled, node = _until_worth_proving(case, splitting, bounds, depth), case.node
            compacting, room = case.settings.compacting, bounds[-1] - case.cutoff
            case.tighten(
                splitting.step(compacting.tolerance * room if room > 0 else -compacting.closing * room)
            )
            scale = max(abs(case.cutoff), case.problem.k * splitting.frame.unit)
            if stalled and case.undecided and case.room < settings.precision * scale:
                try_spectral(case)
            if not case.undecided:
                return None
            free = case.node.free
            if stalled and len(free) > (1 - settings.fix_share) * len(node.free):
                merit = splitting.merit()[np.searchsorted(node.free, free)]
                return Pause(splitting.start(), feature=int(free[merit.argmax()]))
            if hand_over or node.size >= settings.slow_size:
                break
            if len(free) < len(node.free):
                splitting = kind(case, case.node, splitting.start())
    except Expired:
        pass
    return Pause(splitting.start(), tuple(bounds))


def _until_worth_proving(case: Case, splitting: Splitting, bounds: list[float], depth: int) -> bool:
    """Advance until a call of the core would pay, adding to `bounds`. Returns whether they have stalled."""
    settings, size = case.settings.tightening, case.node.size
    while True:
        found = splitting.advance(min(bounds) - case.cutoff)
        bounds.append(found.bound)
        stalled = _stalled(bounds, case.cutoff, depth, settings)
        if found.bound > case.cutoff and (stalled or len(bounds) % settings.round_every == 3):
            splitting.round(found.bound)
        room = found.bound - case.cutoff
        fixable = (
            np.count_nonzero(found.if_in <= case.cutoff) + np.count_nonzero(found.if_out <= case.cutoff) / 2
        )
        fallen = size >= settings.slow_size and room < settings.fall * case.room
        if stalled or fallen or room <= 0 or fixable > settings.fix_share * size:
            return stalled


def _stalled(bounds: list[float], cutoff: float, depth: int, settings: Tightening) -> bool:
    """Whether the last batches took only a small share off the distance that the bound has to fall."""
    window = settings.window if depth else settings.root_window
    if len(bounds) <= window + 1:
        return False
    share = min(settings.stall, settings.root_stall * settings.deepen ** min(depth, 20))
    before, now = min(bounds[1:-window]), min(bounds[1:])
    return before - now <= window * share * abs(now - cutoff)
