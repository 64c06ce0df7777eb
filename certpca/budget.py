"""When a run must stop, and how many cores it may use."""

from __future__ import annotations

import math
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TypeVar

Part = TypeVar("Part")
Answer = TypeVar("Answer")


def available_cores() -> int:
    """The cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Expired(Exception):
    """Raised by `Budget.check`, to leave a computation that has no use when half done."""


@dataclass(frozen=True)
class Budget:
    """A wall-clock limit in seconds from `started`, which Ctrl-C also ends. Long loops poll `expired`."""

    seconds: float = math.inf
    threads: int = field(default_factory=available_cores)
    started: float = field(default_factory=time.perf_counter)
    interrupt: threading.Event = field(default_factory=threading.Event)
    whole: Budget | None = None  # the one that this is a part of

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self.started

    @property
    def remaining(self) -> float:
        return 0.0 if self.interrupted else max(0.0, self.seconds - self.elapsed)

    @property
    def interrupted(self) -> bool:
        return self.interrupt.is_set()

    @property
    def expired(self) -> bool:
        return self.remaining <= 0

    def check(self) -> None:
        if self.expired:
            raise Expired

    def part(self, seconds: float) -> Budget:
        """A budget that ends after `seconds` from now, or with this one."""
        return replace(self, seconds=min(self.seconds, self.elapsed + seconds), whole=self.whole or self)

    def with_grace(self, seconds: float) -> Budget:
        """A budget that outlasts this one, or Ctrl-C, by `seconds`, to secure work that is already done."""
        return replace(self, seconds=self.elapsed + self.remaining + seconds, interrupt=threading.Event())

    def map(
        self, work: Callable[[Part], Answer], parts: Iterable[Part], threaded: bool = True
    ) -> Iterator[Answer]:
        """The answers in order, from this budget's threads where the work is worth starting them."""
        if threaded and self.threads > 1:
            with ThreadPoolExecutor(self.threads) as pool:
                yield from pool.map(work, parts)
        else:
            yield from map(work, parts)


def last_in_time(answers: Iterable[Answer]) -> Answer | None:
    """The last of ever better answers that comes before `Expired`, if any does."""
    last = None
    with suppress(Expired):
        for answer in answers:
            last = answer
    return last
