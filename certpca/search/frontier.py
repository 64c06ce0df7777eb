"""The open nodes that wait their turn."""

import heapq
from collections.abc import Callable
from itertools import count
from typing import Any

from certpca.search.tighten import Pause
from certpca.search.work import Waiting


def _bytes(waiting: Waiting) -> int:
    """About what it takes. Two children share a start, but one may outlive the other."""
    start = waiting.start.start if isinstance(waiting.start, Pause) else waiting.start
    held = getattr(start, "nbytes", 0)
    return 16 * waiting.node.size + 2000 + 2 * held // 3


def highest_first(waiting: Waiting) -> float:
    return -waiting.node.bound


class Frontier:
    """Lowest `rank` first. On a tie, and past `memory` bytes, the newest, which finishes subtrees."""

    def __init__(self, memory: int, rank: Callable[[Waiting], Any] = highest_first) -> None:
        self._rank = rank
        self._heap: list[tuple[Any, int, Waiting]] = []
        self._stack: list[Waiting] = []
        self._room, self._ages = memory, count(0, -1)

    def __bool__(self) -> bool:
        return bool(self._heap or self._stack)

    def push(self, waiting: Waiting) -> None:
        self._room -= _bytes(waiting)
        if self._room < 0:
            self._stack.append(waiting)
        else:
            heapq.heappush(self._heap, (self._rank(waiting), next(self._ages), waiting))

    def pop(self) -> Waiting:
        waiting = self._stack.pop() if self._stack else heapq.heappop(self._heap)[2]
        self._room += _bytes(waiting)
        return waiting
