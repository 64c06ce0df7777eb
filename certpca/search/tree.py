"""Stage 3: branch, best bound first, on several threads.

Outcomes are taken in the order in which their tasks were handed out, so a search that ends before its time
limit is repeatable.
"""

from __future__ import annotations

import heapq
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor

from certpca.budget import Expired
from certpca.certificate import Node
from certpca.primal import portfolio
from certpca.run import Run
from certpca.search.relaxation import Frame, Start
from certpca.search.settings import BRANCHING as S, LOG
from certpca.search.tighten import Outcome, tighten


class Frontier:
    """The nodes that wait, each with its warm start. Past a limit on memory, the newest goes first."""

    def __init__(self) -> None:
        self._heap: list[tuple[float, int, Node, Start]] = []
        self._stack: list[tuple[float, int, Node, Start]] = []
        self._bytes = 0

    def __bool__(self) -> bool:
        return bool(self._heap or self._stack)

    def push(self, node: Node, start: Start) -> None:
        entry = (-node.bound, -node.id, node, start)
        self._bytes += start.size // 2  # two children share one
        if self._bytes > S.memory:
            self._stack.append(entry)
        else:
            heapq.heappush(self._heap, entry)

    def pop(self) -> tuple[Node, Start]:
        *_, node, start = self._stack.pop() if self._stack else heapq.heappop(self._heap)
        self._bytes -= start.size // 2
        return node, start


def branch(run: Run, root: Node) -> None:
    """Close the node, or get as far as the budget allows."""
    proof, problem, best = run.proof, run.problem, run.best
    frame = Frame.of(problem, root.features, run.value)
    frontier = Frontier()
    frontier.push(root, Start.cold(frame, root.features, best.support, best.loadings))
    tasks: deque[tuple[Node | None, Future[Outcome]]] = deque()
    handed_out, next_heuristic = 0, S.first_heuristic
    with ThreadPoolExecutor(run.budget.threads) as pool:
        while frontier or tasks:
            while frontier and len(tasks) < S.window * max(2, run.budget.threads):
                waiting, start = frontier.pop()
                if waiting.bound <= run.cutoff:
                    proof.close(waiting)
                    continue
                tasks.append((waiting, pool.submit(tighten, run, waiting, start, run.best)))
                handed_out += 1
                if handed_out == next_heuristic:
                    next_heuristic *= 2
                    tasks.append((None, pool.submit(_heuristic, run, handed_out)))
            if not tasks:
                break
            node, task = tasks.popleft()
            outcome = task.result()
            if run.offer(outcome.best): LOG('better',run.value,node and node.id,run.budget.elapsed)
            if node and outcome.start and outcome.feature is not None:
                for child in proof.branch(node, outcome.feature):
                    frontier.push(child, outcome.start)
            run.report(node.size if node else root.size)
            run.budget.check()


def _heuristic(run: Run, number: int) -> Outcome:
    return Outcome(portfolio(run.problem, run.budget, run.seed + number, S.effort))
