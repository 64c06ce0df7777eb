"""Stage 3: branch, best bound first, on several threads.

Outcomes are taken in the order in which their tasks were handed out, so a search that ends before its time
limit is repeatable.
"""

from __future__ import annotations

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

from certpca.arrays import Indices
from certpca.budget import Expired
from certpca.certificate import Implicit
from certpca.primal import portfolio
from certpca.primal.solution import Solution
from certpca.result import Bound
from certpca.run import Run
from certpca.search.closed_forms import diagonal_shift, spectral
from certpca.search.frontier import Frontier, Waiting
from certpca.search.relaxation import Start
from certpca.search.screen import screen
from certpca.search.settings import BRANCHING
from certpca.search.task import Task
from certpca.search.tighten import tighten


@dataclass(frozen=True)
class Outcome:
    """What a task found: a solution, and perhaps a node with the feature to branch on and its twins."""

    best: Solution
    split: tuple[Waiting, int, Indices] | None = None
    unfinished: Waiting | None = None  # the node, if the budget ended under it
    root_start: Start | None = None


class Search:
    """The search of one run. `advance` may be called again after the run is given a new budget.

    `share` is its part of the memory. `neighbour` is the `root_start` of a search at a smaller k.
    """

    def __init__(self, run: Run, share: float = 1, neighbour: Start | None = None) -> None:
        self.run = run
        self.root_start: Start | None = None  # stage 2's state at the root, before it fixed any feature
        self._frontier, self._neighbour = Frontier(int(share * BRANCHING.memory)), neighbour
        self._handed_out = 0
        self._begun = False

    @property
    def bound(self) -> Bound:
        proof = self.run.proof
        return Bound(proof.upper_bound, "verified", bool(proof.open), proof.node_count)

    def advance(self) -> None:
        """Lower the bound until it meets the gap or the budget ends."""
        with suppress(Expired):
            if not self._begun:
                self._begin()
            if self._frontier:
                with ThreadPoolExecutor(self.run.budget.threads) as pool:
                    self._branch(pool)

    def _begin(self) -> None:
        """Try the bounds that need no iteration."""
        run, proof, root = self.run, self.run.proof, self.run.proof.root
        run.report(root.size)
        start = self._neighbour if self._neighbour and self._neighbour.suits(run.problem) else None
        if start is None and root.size <= BRANCHING.spectral_size:
            proof.tighten(root, spectral(run.problem, root), run.cutoff)
        if start is None and not root.closed and (sigma := diagonal_shift(run)) is not None:
            proof.tighten(root, Implicit.diagonal(root.size, sigma), run.cutoff)
        if not root.closed:
            self._frontier.push(Waiting(root, start))
        self._begun, self._neighbour = True, None

    def _branch(self, pool: ThreadPoolExecutor) -> None:
        run, frontier = self.run, self._frontier
        tasks: deque[Future[Outcome]] = deque()
        while True:
            has_place = len(tasks) < BRANCHING.ahead * max(2, run.budget.threads)
            if frontier and has_place and not run.budget.expired:
                waiting = frontier.pop()
                if waiting.node.bound <= run.cutoff:
                    run.proof.close(waiting.node)
                    continue
                tasks.append(pool.submit(_work, Task(run, waiting.node), waiting))
                left = waiting.node.size
                self._handed_out += 1
                if self._handed_out >= BRANCHING.first_heuristic and self._handed_out.bit_count() == 1:
                    tasks.append(pool.submit(_heuristic, run, self._handed_out))
                continue
            if not tasks:
                return
            outcome = tasks.popleft().result()
            run.offer(outcome.best)
            self.root_start = self.root_start or outcome.root_start
            if outcome.split:
                parent, feature, twins = outcome.split
                for child in reversed(run.proof.branch(parent.node, feature, twins)):
                    frontier.push(Waiting(child, parent.start, parent.depth + (parent.start is not None)))
            elif outcome.unfinished:
                frontier.push(outcome.unfinished)
            run.report(min(left, run.proof.root.size))


def _work(task: Task, waiting: Waiting) -> Outcome:
    node, start, split = waiting.node, waiting.start, None
    with suppress(Expired):
        task.run.budget.check()
        if start is None and (feature := screen(task)) is not None:
            split = waiting, feature, task.twins(feature)
        elif not node.closed and len(node.free):
            start = start or Start.cold(task.run.problem, node, task.best)
            if stalled := tighten(task, start, waiting.depth):
                feature, start = stalled
                split = Waiting(node, start, waiting.depth), feature, task.twins(feature)
        if not split and not node.closed:
            task.settle()
    if split or node.closed:
        return Outcome(task.best, split, None, task.root_start)
    start = task.relaxation.start() if task.relaxation else start
    return Outcome(task.best, None, Waiting(node, start, waiting.depth), task.root_start)


def _heuristic(run: Run, number: int) -> Outcome:
    return Outcome(portfolio(run.problem, run.budget, run.seed + number, BRANCHING.effort))
