"""Stage 2: iterate on one node's relaxation until the node closes, or until branching would do more."""

from __future__ import annotations

import numpy as np

from certpca.budget import Budget
from certpca.certificate import Proof
from certpca.instance import Problem
from certpca.primal import portfolio
from certpca.search.closed_forms import spectral
from certpca.search.relaxation import Relaxation, Start
from certpca.search.settings import TIGHTENING
from certpca.search.task import Task


def tighten(task: Task, start: Start, depth: int) -> tuple[int, Start] | None:
    """A feature to branch on and the children's start; None if the node is closed or has one support."""
    node, problem = task.node, task.run.problem
    relaxation, bounds = Relaxation(problem, node, start), [node.bound]
    while True:
        task.relaxation = relaxation
        found = relaxation.advance(min(bounds) - task.cutoff, task.run.budget)
        bounds.append(found.bound)
        stalled = _stalled(bounds, task.cutoff, depth)
        if found.bound > task.cutoff and (stalled or len(bounds) % TIGHTENING.round_every == 3):
            task.round(relaxation, found.bound)
        room = found.bound - task.cutoff
        fixable = (
            np.count_nonzero(found.if_in <= task.cutoff) + np.count_nonzero(found.if_out <= task.cutoff) / 2
        )
        fallen = node.size >= TIGHTENING.slow_size and room < 0.3 * (node.bound - task.cutoff)
        if not (stalled or fallen or room <= 0 or fixable > TIGHTENING.fix_share * node.size):
            continue

        free = node.free
        if node.id == 0 and task.root_start is None:
            task.root_start = relaxation.start()
        task.tighten(relaxation.multipliers())
        if stalled and not node.closed and node.bound - task.cutoff < TIGHTENING.precision * abs(task.cutoff):
            task.tighten(spectral(problem, node))
        if node.closed or not len(node.free):
            return None
        if stalled and len(node.free) > (1 - TIGHTENING.fix_share) * len(free):
            merit = relaxation.merit()[np.searchsorted(free, node.free)]
            return int(node.free[merit.argmax()]), relaxation.start()
        if len(node.free) < len(free):
            relaxation = Relaxation(problem, node, relaxation.start())


def _stalled(bounds: list[float], cutoff: float, depth: int) -> bool:
    """Whether the last batches took only a small share off the distance that the bound has to fall."""
    window = TIGHTENING.window if depth else TIGHTENING.root_window
    if len(bounds) <= window + 1:
        return False
    share = min(TIGHTENING.stall, TIGHTENING.root_stall * TIGHTENING.deepen ** min(depth, 20))
    before, now = min(bounds[1:-window]), min(bounds[1:])
    return before - now <= window * share * abs(now - cutoff)


def root_bound(problem: Problem, batches: int = 300) -> float:
    """The proven bound of the projector relaxation itself, with no feature fixed and no branch."""
    proof, budget = Proof(problem), Budget()
    root = proof.root
    proof.tighten(root, spectral(problem, root))
    if len(root.free):
        relaxation = Relaxation(problem, root, Start.cold(problem, root, portfolio(problem, budget)))
        for _ in range(batches):
            if relaxation.advance(0.0, budget).bound < root.bound:
                proof.tighten(root, relaxation.multipliers())
    return root.bound
