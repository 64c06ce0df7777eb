"""Stage 3: branch, best bound first, on several threads.

Outcomes are taken in the order in which their tasks were handed out, so a search that ends before its time
limit is repeatable.
"""

from __future__ import annotations

import heapq
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from certpca.certificate import Node
from certpca.primal import portfolio
from certpca.primal.solution import Solution
from certpca.run import Run
from certpca.search.relaxation import Start
from certpca.search.screen import screen
from certpca.search.settings import BRANCHING, LOG
from certpca.search.task import Task
from certpca.search.tighten import tighten


@dataclass(frozen=True)
class Waiting:
    """An open node. It has a start once it is small enough for stage 2; `depth` counts branches since."""

    node: Node
    start: Start | None = None
    depth: int = 0

    @property
    def size(self) -> int:
        """About the bytes that it takes. Two children share a start."""
        return 16 * self.node.size + 2000 + (self.start.size // 2 if self.start else 0)


@dataclass(frozen=True)
class Outcome:
    """What a task found: a solution, and perhaps a node to branch on a feature."""

    best: Solution
    parent: Waiting | None = None
    feature: int = -1


class Frontier:
    """The nodes that wait, highest bound first. Past a limit on memory the newest goes first."""

    def __init__(self) -> None:
        self._heap: list[tuple[float, int, Waiting]] = []
        self._stack: list[Waiting] = []
        self._bytes = 0

    def __bool__(self) -> bool:
        return bool(self._heap or self._stack)

    def push(self, waiting: Waiting) -> None:
        self._bytes += waiting.size
        if self._bytes > BRANCHING.memory:
            self._stack.append(waiting)
        else:
            heapq.heappush(self._heap, (-waiting.node.bound, waiting.node.id, waiting))

    def pop(self) -> Waiting:
        waiting = self._stack.pop() if self._stack else heapq.heappop(self._heap)[2]
        self._bytes -= waiting.size
        return waiting


def branch(run: Run, root: Waiting) -> None:
    """Close the node. Raises `Expired` if the budget ends first."""
    frontier = Frontier()
    frontier.push(root)
    tasks: deque[Future[Outcome]] = deque()
    handed_out, next_heuristic, left = 0, BRANCHING.first_heuristic, root.node.size
    with ThreadPoolExecutor(run.budget.threads) as pool:
        while frontier or tasks:
            if frontier and len(tasks) < BRANCHING.ahead * max(2, run.budget.threads):
                waiting = frontier.pop()
                if waiting.node.bound <= run.cutoff:
                    run.proof.close(waiting.node)
                    continue
                tasks.append(pool.submit(_work, Task(run, waiting.node), waiting))
                handed_out, left = handed_out + 1, waiting.node.size
                if handed_out == next_heuristic:
                    next_heuristic *= 2
                    tasks.append(pool.submit(_heuristic, run, handed_out))
                continue
            outcome = tasks.popleft().result()
            if run.offer(outcome.best): LOG('better',run.value,handed_out,run.budget.elapsed)
            if parent := outcome.parent:
                for child in reversed(run.proof.branch(parent.node, outcome.feature)):
                    frontier.push(Waiting(child, parent.start, parent.depth + (parent.start is not None)))
            run.report(left)
            run.budget.check()


def _work(task: Task, waiting: Waiting) -> Outcome:
    node, start = waiting.node, waiting.start
    task.run.budget.check()
    if start is None and (feature := screen(task)) is not None:
        return Outcome(task.best, waiting, feature)
    if not node.closed and len(node.free):
        start = start or Start.cold(task.run.problem, node, task.best)
        if stalled := tighten(task, start, waiting.depth):
            return Outcome(task.best, Waiting(node, stalled[1], waiting.depth), stalled[0])
    if not node.closed:
        task.settle()
    return Outcome(task.best)


def _heuristic(run: Run, number: int) -> Outcome:
    return Outcome(portfolio(run.problem, run.budget, run.seed + number, BRANCHING.effort))
