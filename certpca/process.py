"""What a run borrows from the whole process, and gives back: its signals, and the threads of BLAS."""

import math
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController

from certpca.budget import Budget

# Ctrl-C, a scheduler's request to end, and a closed terminal.
_STOPS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


class _Handler:
    """Ends the budgets that it has been given. Before the first, there is no work to keep, and it raises."""

    def __init__(self) -> None:
        self.budgets: list[Budget] = []
        self.patience = math.inf  # how many more stops it takes without raising

    def __call__(self, *_: Any) -> None:
        self.patience -= 1
        if not self.budgets or self.patience < 0:
            raise KeyboardInterrupt
        for budget in self.budgets:
            budget.interrupt.set()


def _installed() -> _Handler:
    """The handler of an outer block, or else a new one."""
    return next((found for found in map(signal.getsignal, _STOPS) if isinstance(found, _Handler)), _Handler())


def _unclaimed(number: int) -> bool:
    """Whether the program leaves the signal as Python set it. A pool ends its workers with SIGTERM."""
    if number == signal.SIGINT:
        return signal.getsignal(number) is signal.default_int_handler
    pools = sys.modules.get("multiprocessing")
    return signal.getsignal(number) is signal.SIG_DFL and not (pools and pools.parent_process())


@contextmanager
def catching_stops(budget: Budget | None = None) -> Iterator[None]:
    """Make a request to stop end the budget, unless the program has its own handler.

    Blocks nest, and the outermost goes on catching for the inner ones after they end. So a command that
    wraps all its work has no moment between a solve and its outputs at which a signal would lose the result.
    """
    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            handler = _installed()
            handler.budgets += [budget] if budget else []
            for number in filter(_unclaimed, _STOPS):
                restore.callback(signal.signal, number, signal.signal(number, handler))
        yield


@contextmanager
def raising_stops(after: int) -> Iterator[None]:
    """For code that may never look at its budget: past the first `after`, a request to stop raises."""
    handler = _installed() if threading.current_thread() is threading.main_thread() else _Handler()
    before, handler.patience = handler.patience, after
    try:
        yield
    finally:
        handler.patience = before


@lru_cache(1)
def _libraries(modules: int) -> ThreadpoolController:
    """Looking for them takes milliseconds, and only an import can have added one."""
    return ThreadpoolController()


class _Blas:
    """Counts the runs under way on any thread, so that the last to end restores what the first found."""

    def __init__(self) -> None:
        self._lock, self._runs, self._restore = threading.Lock(), 0, ExitStack()

    @contextmanager
    def on_one_thread(self) -> Iterator[None]:
        with self._lock:
            self._restore.enter_context(_libraries(len(sys.modules)).limit(limits=1, user_api="blas"))
            self._runs += 1
        try:
            yield
        finally:
            with self._lock:
                self._runs -= 1
                if not self._runs:
                    self._restore.close()


one_blas_thread = _Blas().on_one_thread  # the search and the long passes bring their own threads

# Held around a library's own change of a global setting, such as `warnings.catch_warnings`, which two
# threads would otherwise restore in the wrong order.
GLOBAL_SETTINGS = threading.RLock()
