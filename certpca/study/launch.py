"""Doing a run in a process of its own, through launchers that are kept from one run to the next."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import Pipe

from certpca.study.needs import Needs
from certpca.study.records import SUPERVISOR_LOST, Record, Run

POLL_SECONDS = 0.1
STARTUP_SECONDS = 300  # beyond a run's hard limit, for imports from a slow network disk
# A kill aimed at a whole job reaches its processes in any order. The study waits this long before it
# takes a run's death for that run's own failure.
SETTLE_SECONDS = 0.3
THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "RAYON_NUM_THREADS",
)
_START = (
    "import sys; sys.path[:] = sys.argv[2:]; "
    "from certpca.study.launcher import serve; serve(int(sys.argv[1]))"
)

Ending = tuple[Record, bytes]  # with the run's log


class Abandoned(Exception):
    """Nobody wants this run's result any more."""


class _Launcher:
    def __init__(self, threads: int) -> None:
        self.threads = threads
        self._pipe, theirs = Pipe()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-u", "-c", _START, str(theirs.fileno()), *sys.path],
                env=os.environ | dict.fromkeys(THREAD_VARIABLES, str(threads)),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is for the study: a run cut short must not become a row
            )

    def do(self, run: Run, needs: Needs, abandoned: Callable[[], bool]) -> Ending:
        deadline = time.monotonic() + run.method.hard_limit + STARTUP_SECONDS
        with suppress(EOFError, ConnectionError):
            self._pipe.send((run, needs))
            while True:
                if self._pipe.poll(POLL_SECONDS):
                    return self._pipe.recv()
                if abandoned():
                    raise Abandoned
                if time.monotonic() > deadline and not self._pipe.poll():
                    break
        return Record(key=run.key, error=SUPERVISOR_LOST), b""

    def close(self) -> None:
        self._pipe.close()
        try:
            self.process.wait(1)
        except subprocess.TimeoutExpired:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


class Launchers:
    """As many launchers as there are threads calling `do` at once."""

    def __init__(self) -> None:
        self._idle: list[_Launcher] = []
        self._lock = threading.Lock()

    def do(self, run: Run, needs: Needs, abandoned: Callable[[], bool]) -> Ending:
        """Wait for `run` to end. Once `abandoned()` is true, kill it and raise `Abandoned`."""
        launcher = self._take(run.method.threads)
        try:
            record, log = launcher.do(run, needs, abandoned)
        except BaseException:
            launcher.close()
            raise
        if record.error is None:
            with self._lock:
                self._idle.append(launcher)
        else:
            launcher.close()
            time.sleep(SETTLE_SECONDS)
        return record, log

    def _take(self, threads: int) -> _Launcher:
        with self._lock:
            for launcher in self._idle:
                if launcher.threads == threads and launcher.process.poll() is None:
                    self._idle.remove(launcher)
                    return launcher
        self.close()
        return _Launcher(threads)

    def close(self) -> None:
        """End the launchers that have no run."""
        with self._lock:
            idle, self._idle = self._idle, []
        for launcher in idle:
            launcher.close()
