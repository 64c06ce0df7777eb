"""Stage 2: iterate on one node's relaxation until the node closes, or until branching would do more."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from certpca.arrays import largest
from certpca.certificate import Node
from certpca.certificate.proof import Evaluation
from certpca.primal import improve
from certpca.primal.solution import Solution, fit
from certpca.run import Run
from certpca.search.closed_forms import spectral
from certpca.search.relaxation import Relaxation, Start
from certpca.search.settings import TIGHTENING as S, LOG, STATS


@dataclass(frozen=True)
class Outcome:
    """What became of a node: closed, or to be branched on `feature`, with `start` for its children."""

    best: Solution
    start: Start | None = None
    feature: int | None = None


def tighten(run: Run, node: Node, start: Start, best: Solution) -> Outcome:
    """Work on the node, with `best` as the solution to beat. Raises `Expired` when the budget ends."""
    proof, problem = run.proof, run.problem
    root = node.id == 0
    cutoff = run.cutoff_for(best)
    relaxation, bounds = None, [node.bound]
    while len(node.free) and not node.closed:
        relaxation = relaxation or Relaxation(start, node)
        try:
            relaxation.advance(S.batch, min(bounds) - cutoff, run.budget)
        finally:
            found = relaxation.estimate()
            if run.budget.expired and found.bound < node.bound and node.size < 1000:
                proof.tighten(node, relaxation.multipliers(), cutoff)
        run.budget.check()
        STATS['it']+=S.batch; STATS['n']+=node.size*S.batch
        bounds.append(found.bound)
        stalled = _stalled(bounds, cutoff, root)
        if found.bound > cutoff and (stalled or len(bounds) % 8 == 0):
            best = _rounded(run, node, relaxation, best, found.bound)
            cutoff = run.cutoff_for(best)
        dropped, kept = (np.count_nonzero(x <= cutoff) for x in (found.if_in, found.if_out))
        if root: LOG('root',node.size,len(node.forced),'%.4f'%(100*(found.bound/best.value-1)),dropped,kept,relaxation.sizes,run.budget.elapsed)
        if stalled or found.bound <= cutoff or dropped + kept * S.keepw > S.drop_share * node.size or (root and found.bound-cutoff<.25*(node.bound-cutoff) and run.budget.elapsed>1):
            free, size = node.free, len(node.free)
            proof.tighten(node, relaxation.multipliers(), cutoff); STATS['cert']+=1
            if root:
                run.report(node.size)
            if node.closed:
                break
            if stalled and len(node.free) > (1-S.again) * size:
                if node.bound - cutoff < 3e-5 * abs(cutoff):
                    proof.tighten(node, spectral(problem, node), cutoff)
                if len(node.free) and not node.closed:
                    merit = _merit(relaxation, found, cutoff)[np.isin(free, node.free, assume_unique=True)]
                    return Outcome(best, relaxation.start(), int(node.free[merit.argmax()]))
            elif len(node.free) < size:
                start, relaxation = relaxation.start(), None
    if not node.closed:
        best = max(best, fit(problem.instance, node.forced, problem.r), key=lambda solution: solution.value)
        proof.tighten(node, spectral(problem, node), math.inf)
    return Outcome(best)


def _stalled(bounds: list[float], cutoff: float, root: bool) -> bool:
    """Whether the last batches took only a small share off the distance that the bound has to fall."""
    window = S.root_window if root else S.window
    if len(bounds) <= window + 1:
        return False
    before, now = min(bounds[1:-window]), min(bounds[1:])
    return before - now <= window * (S.root_stall if root else S.stall) * abs(now - cutoff)


def _rounded(run: Run, node: Node, relaxation: Relaxation, best: Solution, bound: float) -> Solution:
    """The best solution, or a better one near the relaxation's."""
    problem = run.problem
    places = largest(relaxation.z + (np.arange(node.size) < len(node.forced)), problem.k)
    frame = relaxation.frame
    values = np.linalg.eigvalsh(relaxation.A[np.ix_(places, places)])[-problem.r :]
    if values.sum() * frame.unit + problem.r * frame.shift < best.value - S.near * (bound - best.value):
        return best
    support = np.sort(relaxation.features[places])
    if np.array_equal(support, best.support):
        return best
    STATS['imp']+=1
    return max(best, improve(problem, support, run.budget), key=lambda solution: solution.value)


def _merit(relaxation: Relaxation, found: Evaluation, cutoff: float) -> np.ndarray:
    """How much branching on each free feature promises."""
    f = relaxation.fixed
    z, p = relaxation.z[f:], relaxation.p[f:]
    diag = np.abs(relaxation.A.diagonal()[f:] + relaxation.frame.shift/relaxation.frame.unit)+1e-9
    Y = relaxation.rho[1]*(relaxation.T[0,1].diagonal()-relaxation.T[1,1].diagonal())[f:]
    if S.rule == 0:
        return np.minimum(z, 1 - z) * (z + S.ra) * diag**S.rb
    if S.rule == 1:
        return z**S.ra * (1.001 - z) * diag**S.rb * ((p+1e-6)/(z+1e-2))**S.rc
    if S.rule == 2:
        W=relaxation.T[0,2,f:]-relaxation.T[1,2,f:]
        return z**S.ra * (1.001 - z) * diag**S.rb * ((W*W).sum(1)+1e-12)**S.rc
    if S.rule == 3:
        O=relaxation.T[1,2,f:]
        slack=(p*(z-p)-(O*O).sum(1)).clip(1e-9)
        return z**S.ra * (1.001 - z) * diag**S.rb * slack**S.rc
