"""What every solver returns, and how one is run so that Ctrl-C reaches it."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any, TypeVar

from certpca.arrays import Floats
from certpca.budget import Budget
from certpca.errors import SolverError

T = TypeVar("T")
_POLL_SECONDS = 0.05


@dataclass(frozen=True, eq=False)
class SolverOutcome:
    """`bound` is the dual bound on c'x, never the incumbent's value. It is infinite if there is none yet."""

    bound: float
    status: str
    timed_out: bool
    nodes: int | None = None
    x: Floats | None = None  # the best point of a `Program`
    answer: Any = None  # a conic solver's point and multipliers, as CVXPY reads them


def failure(solver: str, status: str) -> SolverError:
    return SolverError(f"{solver} failed, with the status {status!r}.")


def watched(budget: Budget, work: Callable[[], T], stop: Callable[[], None]) -> T:
    """Run `work` in a thread, and call `stop` at Ctrl-C, which Python handles only in the main thread."""
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(work)
        try:
            while not (future.done() or budget.interrupted):
                wait([future], _POLL_SECONDS)
        finally:
            while not future.done():  # again and again, as a solver that has yet to start forgets it
                stop()
                wait([future], _POLL_SECONDS)
        return future.result()
