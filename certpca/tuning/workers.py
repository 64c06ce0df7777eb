"""Tasks shared between this process and helper processes.

The solution methods make many small NumPy calls, so threads would only take turns. This process starts at
once, and a helper joins when it is ready, so a short job never waits for one. Unlike the workers of
`multiprocessing`, helpers do not import the user's script, and the terminal's Ctrl-C does not reach them.
"""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import chain
from queue import Empty, SimpleQueue
from typing import Any

from certpca.budget import Budget
from certpca.errors import SolverError
from certpca.process import one_blas_thread

Task = Callable[[Any, Budget], Any]  # of what all tasks share, and a budget that only a stop can end

_POLL = 0.02  # seconds between looks at the clock
_SERVE = "import sys; sys.path[:] = sys.argv[1:]; from certpca.tuning.workers import serve; serve()"


def _send(item: Any, stream: Any) -> None:
    pickle.dump(item, stream, pickle.HIGHEST_PROTOCOL)
    stream.flush()


def serve() -> None:
    """A helper's life: what the tasks share, then one task after another, until its input ends."""
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    with suppress(EOFError, BrokenPipeError, MemoryError, pickle.UnpicklingError):
        shared = pickle.load(sys.stdin.buffer)
        while True:
            task = pickle.load(sys.stdin.buffer)
            with one_blas_thread():
                _send(task(shared, Budget(threads=1)), answers)
    os._exit(0)  # Python would flush again, to a reader that may have left


class _Helper:
    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-c", _SERVE, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )

    def ask(self, *items: Any) -> Any:
        """The answer to the last of these, which is a task."""
        answers: Any = self.process.stdout
        try:
            for item in items:
                _send(item, self.process.stdin)
            return pickle.load(answers)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            raise SolverError("A helper process ended, perhaps for lack of memory. Try --jobs 1.") from error


class Workers:
    """`jobs` processes in all. `prepare` is what a helper does before it counts as ready."""

    def __init__(self, shared: Any, prepare: Task, jobs: int) -> None:
        self._shared, self._threads = shared, ThreadPoolExecutor(2 * jobs)
        self._helpers = [_Helper() for _ in range(jobs - 1)]
        # What each helper is busy with: its start, or a task that was under way when time ended.
        self._busy: list[Future[Any]] = [
            self._threads.submit(helper.ask, shared, prepare) for helper in self._helpers
        ]

    def close(self) -> None:
        for helper in self._helpers:
            helper.process.kill()
        self._threads.shutdown()
        for helper in self._helpers:
            with suppress(OSError), helper.process:  # closes its pipes, and waits
                pass

    def run(self, tasks: Sequence[Task], budget: Budget, batch: int = 1) -> Iterator[tuple[int, Any]]:
        """The position and the answer of each task, as it ends.

        A process takes `batch` tasks that follow each other, since they share work. When no batch is left,
        it helps with another's. When the budget ends, the tasks under way are dropped. The first is the
        exception: it runs here, and always answers. No task sees the clock, so the answers are the same
        however the work is shared.
        """
        numbered, stop = list(enumerate(tasks)), Budget(threads=1)
        batches = [deque(numbered[top : top + batch]) for top in range(0, len(tasks), batch)]
        unclaimed, taking = deque(batches[1:]), threading.Lock()
        answers: SimpleQueue[tuple[int, Any]] = SimpleQueue()

        def taken(own: deque[tuple[int, Task]]) -> Iterator[tuple[int, Task]]:
            while not stop.interrupted:
                with taking:
                    own = own or (unclaimed.popleft() if unclaimed else max(batches, key=len))
                    if not own:
                        return
                    item = own.popleft()
                yield item

        def work(do: Callable[[Task], Any], items: Iterator[tuple[int, Task]]) -> None:
            for position, task in items:
                answer = do(task)
                if not (position and stop.interrupted):
                    answers.put((position, answer))

        if budget.expired:
            stop.interrupt.set()
        mine = chain([batches[0].popleft()], taken(batches[0]))
        here = self._threads.submit(work, lambda task: task(self._shared, stop), mine)
        idle, left = set(range(len(self._helpers))), len(tasks)
        try:
            while left and not budget.expired:
                for future in here, *self._busy:
                    if future.done():
                        future.result()
                for place in [place for place in idle if self._busy[place].done()]:
                    self._busy[place] = self._threads.submit(work, self._helpers[place].ask, taken(deque()))
                    idle.remove(place)
                with suppress(Empty):
                    yield answers.get(timeout=_POLL)
                    left -= 1
        finally:
            stop.interrupt.set()
        here.result()
        while not answers.empty():
            yield answers.get()
