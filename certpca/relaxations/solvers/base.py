"""What a solver is given and returns, and how one is run so that Ctrl-C reaches it."""

from __future__ import annotations

import math
import os
import signal
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from certpca.arrays import Floats
from certpca.budget import Budget, Expired
from certpca.errors import InputError, SolverError
from certpca.relaxations.limits import MARGIN

T = TypeVar("T")
FEATURES = ("integers", "cones", "sos2", "semidefinite")
EXPECTED = (Expired, InputError, SolverError)  # from a solver or a formulation, the user's own too
_POLL_SECONDS = 0.05
_STREAMS = threading.RLock()


@dataclass(frozen=True)
class Run:
    """One call of a solver. It may stop once its bound on c'x is within `tolerance` of a feasible value.

    `options` are the user's. `log` is a file to append to. `report` takes each new dual bound, and the nodes.
    """

    budget: Budget
    tolerance: float = MARGIN
    seed: int = 0
    options: Mapping[str, Any] = field(default_factory=dict)
    log: Path | None = None
    report: Callable[[float, int], None] = lambda bound, nodes: None

    def write(self, text: str) -> None:
        """Add to the log, if there is one."""
        if self.log:
            with self.log.open("a", encoding="utf-8") as file:
                file.write(text)


@dataclass(frozen=True, eq=False)
class SolverOutcome:
    """`bound` is the dual bound on c'x, never the incumbent's value. It is infinite if there is none."""

    bound: float
    status: str
    timed_out: bool = False
    nodes: int | None = None
    x: Floats | None = None  # the best point of a `Program`
    answer: Any = None  # CVXPY's reading of the point and multipliers of a `ConicProgram`

    def checked(self, size: int) -> SolverOutcome:
        """In the types above, for a program of `size` variables. Raises `ValueError` if it cannot be."""
        bound = math.inf if self.bound is None else float(self.bound)
        x = None if self.x is None else np.asarray(self.x, float)
        if not bound > -math.inf or (x is not None and (x.shape != (size,) or not np.isfinite(x).all())):
            raise ValueError(f"its bound must be a number or inf, and x None or {size} finite numbers")
        nodes = None if self.nodes is None else int(self.nodes)
        return SolverOutcome(bound, str(self.status), bool(self.timed_out), nodes, x)


class Solver:
    """`takes` lists which of `FEATURES` it honours. It is given a `Program`, in which cones that it lacks
    are replaced by tangents; or with a `cvxpy_name`, a `ConicProgram` in CVXPY's form for that solver.
    """

    takes: Collection[str] = ()
    cvxpy_name: str | None = None
    branches: bool = False  # whether a `ConicProgram` must be a MIP, as the bound is read from the tree

    def version(self) -> str | None:
        return None

    def check(self, options: Mapping[str, Any]) -> None:
        """Raise `InputError` for an option that could make the bound false."""

    def solve(self, program: Any, run: Run) -> SolverOutcome:
        raise NotImplementedError


def failure(solver: str, status: str) -> SolverError:
    return SolverError(f"{solver} failed, with the status {status!r}.")


def watched(budget: Budget, work: Callable[[], T], stop: Callable[[], None], rearm: bool = False) -> T:
    """Run `work` in a thread, and call `stop` at Ctrl-C, which Python handles only in the main thread.

    `rearm` is for a solver that resets the signal as it starts, so that Ctrl-C would kill the process.
    """
    is_main = threading.current_thread() is threading.main_thread()
    handler = signal.getsignal(signal.SIGINT) if rearm and is_main else None
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(work)
        try:
            while not (future.done() or budget.interrupted):
                wait([future], _POLL_SECONDS)
                if handler is not None:
                    signal.signal(signal.SIGINT, handler)
        finally:
            while not future.done():  # again and again, as a solver that has yet to start forgets it
                stop()
                wait([future], _POLL_SECONDS)
        return future.result()


@contextmanager
def printing_to(log: Path | None) -> Iterator[None]:
    """Send what the whole process prints to the log, or nowhere. Such blocks take turns."""
    with _STREAMS, open(log or os.devnull, "a", buffering=1, encoding="utf-8") as file, ExitStack() as stack:
        if log:  # some solvers print from C, into a buffer of its own
            from ctypes import CDLL

            from pyomo.common.tee import redirect_fd

            stack.enter_context(redirect_fd(1, file.fileno(), synchronize=False))
            stack.callback(CDLL(None).fflush, None)
        with redirect_stdout(file), redirect_stderr(file):
            yield
