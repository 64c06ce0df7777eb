"""The search as a function of a node. It returns checked steps, a solution and what is left open."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace

from certpca.budget import Expired
from certpca.core.node import Node
from certpca.core.steps import Judge, Link
from certpca.primal.incumbent import Incumbent
from certpca.primal.solution import Solution, fit
from certpca.search.case import Case
from certpca.search.flat import Cooled, anneal
from certpca.search.floors import try_floors, try_largest_pairs, try_spectral
from certpca.search.leaders import try_leaders
from certpca.search.screen import Sieve, needs_screening, screen
from certpca.search.settings import Settings
from certpca.search.splitting import Start
from certpca.search.tighten import Pause, tighten


class Opening:
    """The start at a root."""


class Passes:
    """The start after that, for flat variances: the bounds that take a few passes over all pairs."""


@dataclass(frozen=True)
class Waiting:
    """An open node, and where its work goes on. `depth` counts the branches since stage 2 began.

    `pca` is about the value of ordinary PCA, until that bound has been tried.
    """

    node: Node
    start: Opening | Passes | Sieve | Cooled | Pause | None = None
    depth: int = 0
    visited: bool = False
    pca: float | None = None


@dataclass(frozen=True)
class Advance:
    links: tuple[Link, ...]
    solution: Solution
    children: tuple[Waiting, ...] = ()


def work(
    judge: Judge, waiting: Waiting, best: Incumbent, settings: Settings, hand_over: bool = False
) -> Advance:
    """Take the node one stage on. A slow one comes back as its own child, so that its bound is seen to fall.

    With `hand_over`, so does any other, once stage 2 has made a step.
    """
    case, start, feature = Case(judge, waiting.node, best, settings), waiting.start, None
    pca = waiting.pca
    halves: tuple[Node, ...] = ()
    with suppress(Expired):
        case.budget.check()
        if isinstance(start, Opening):
            pca = try_floors(case, pca)
            start = Passes() if case.is_flat else None
        elif isinstance(start, Passes):
            try_leaders(case)
            if case.undecided and case.node.size > settings.screening.direct:
                try_largest_pairs(case)
            screened = case.node.size < waiting.node.size and case.node.size <= settings.screening.direct
            start = Pause(Start.cold(case, case.node)) if screened and case.undecided else None
        elif case.undecided:
            start, feature = _next(case, start, waiting.depth, hand_over)
            if case.undecided and pca is not None and pca < case.node.bound:
                try_spectral(case)
                feature = feature if feature in case.node.free else None
            pca = None
        if not case.closed and not case.undecided:
            case.best = case.best.offered(fit(case.problem.instance, case.node.forced, case.problem.r))
            try_spectral(case)
            if not case.closed:
                case.close()
        if feature is not None and case.undecided:
            halves = case.branch(feature)
    children = tuple(Waiting(half, start, waiting.depth + isinstance(start, Pause)) for half in halves)
    if not (children or case.closed):
        children = (replace(waiting, node=case.node, start=start, visited=True, pca=pca),)
    return Advance(tuple(case.links), case.best.solution, children)


def _next(
    case: Case, start: Sieve | Cooled | Pause | None, depth: int, hand_over: bool
) -> tuple[Sieve | Cooled | Pause | None, int | None]:
    """Where the work on the node, or on its children, goes on; and the feature to branch on, if any."""
    if isinstance(start, Cooled) and case.node.size > case.settings.screening.direct:
        return anneal(case, start)
    if isinstance(start, Sieve | None) and needs_screening(case):
        after = screen(case, start or Sieve.first(case))
        if isinstance(after, int):
            return None, after
        if after or not case.undecided:
            return after, None
        return Pause(Start.cold(case, case.node)), None
    pause = start if isinstance(start, Pause) else Pause(Start.cold(case, case.node))
    left = tighten(case, pause, depth, hand_over)
    return left, left.feature if left else None
