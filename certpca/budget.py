"""When a run must stop, and how many cores it may use."""

from __future__ import annotations

import math
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace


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
        return replace(self, seconds=min(self.seconds, self.elapsed + seconds))

    @contextmanager
    def catching_interrupt(self) -> Iterator[None]:
        """Make Ctrl-C end this budget, unless the program has its own handler."""
        ours = threading.current_thread() is threading.main_thread()
        if not ours or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
            yield
            return
        signal.signal(signal.SIGINT, lambda *_: self.interrupt.set())
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)
