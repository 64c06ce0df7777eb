"""Stage 2: iterate on one node's relaxation until the node closes, or until branching would do more."""

from __future__ import annotations

import numpy as np

from certpca.search.closed_forms import spectral
from certpca.search.relaxation import Relaxation, Start
from certpca.search.settings import TIGHTENING as S, LOG, STATS
from certpca.search.task import Task


def tighten(task: Task, start: Start, depth: int) -> tuple[int, Start] | None:
    """Returns a feature to branch on and the children's start, unless the node is closed or has one support."""
    node, budget = task.node, task.run.budget
    relaxation, bounds = Relaxation(start, node), [node.bound]
    while True:
        relaxation.advance(min(bounds) - task.cutoff, budget)
        found = relaxation.estimate()
        STATS['it']+=S.batch; STATS['n']+=node.size*S.batch; STATS['w']+=S.batch*(25+node.size*.8+node.size**2*.016)
        bounds.append(found.bound)
        stalled = _stalled(bounds, task.cutoff, depth)
        if found.bound > task.cutoff and (stalled or len(bounds) % 8 == 0):
            task.round(relaxation, found.bound)
        dropped, kept = (np.count_nonzero(x <= task.cutoff) for x in (found.if_in, found.if_out))
        if not depth: LOG('root',node.size,len(node.forced),'%.4f'%(100*(found.bound/task.best.value-1)),dropped,kept,relaxation.sizes,budget.elapsed)
        worth_fixing = dropped + kept * S.keepw > S.drop_share * node.size
        # A long run keeps its proven bound near the estimate, since it may be stopped at any time.
        worth_keeping = node.size >= S.slow_size and found.bound - task.cutoff < 0.3 * (node.bound - task.cutoff)
        if not (stalled or found.bound <= task.cutoff or worth_fixing or worth_keeping):
            continue
        free = node.free
        task.tighten(relaxation.multipliers())
        if stalled and not node.closed and node.bound - task.cutoff < S.precision * abs(task.cutoff):
            task.tighten(spectral(task.run.problem, node))
        if node.closed or not len(node.free):
            return None
        if stalled and len(node.free) > (1 - S.again) * len(free):
            merit = relaxation.merit()[np.searchsorted(free, node.free)]
            return int(node.free[merit.argmax()]), relaxation.start()
        if len(node.free) < len(free):
            relaxation = Relaxation(relaxation.start(), node)


def _stalled(bounds: list[float], cutoff: float, depth: int) -> bool:
    """Whether the last batches took only a small share off the distance that the bound has to fall."""
    window = S.window if depth else S.root_window
    if len(bounds) <= window + 1:
        return False
    before, now = min(bounds[1:-window]), min(bounds[1:])
    return before - now <= window * min(S.stall, S.root_stall * S.deepen ** min(depth, 20)) * abs(now - cutoff)
