"""The open nodes that wait their turn."""

import heapq
from dataclasses import dataclass

from certpca.certificate import Node
from certpca.search.relaxation import Start


@dataclass(frozen=True)
class Waiting:
    """An open node. It has a start once it is small enough for stage 2; `depth` counts branches since."""

    node: Node
    start: Start | None = None
    depth: int = 0

    @property
    def size(self) -> int:
        """About the bytes that it takes. Two children share a start, but one may outlive the other."""
        return 16 * self.node.size + 2000 + (2 * self.start.size // 3 if self.start else 0)


class Frontier:
    """Highest bound first. Past `memory` bytes the newest goes first, which finishes subtrees."""

    def __init__(self, memory: int) -> None:
        self._heap: list[tuple[float, int, Waiting]] = []
        self._stack: list[Waiting] = []
        self._room = memory

    def __bool__(self) -> bool:
        return bool(self._heap or self._stack)

    def push(self, waiting: Waiting) -> None:
        self._room -= waiting.size
        if self._room < 0:
            self._stack.append(waiting)
        else:
            heapq.heappush(self._heap, (-waiting.node.bound, waiting.node.id, waiting))

    def pop(self) -> Waiting:
        waiting = self._stack.pop() if self._stack else heapq.heappop(self._heap)[2]
        self._room += waiting.size
        return waiting
