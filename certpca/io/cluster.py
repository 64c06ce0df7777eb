"""Dask: reaching a scheduler, and one pass over rows as a tree of tasks."""

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial, reduce
from typing import Any
from urllib.parse import urlsplit

from certpca.errors import InputError, SolverError
from certpca.report.live import show_reading

CONNECT_SECONDS = 10
_BRANCHES = 4  # summaries that one task merges


def check_address(address: str) -> None:
    """Refuse all but a host and port: with anything else Dask starts a cluster or probes the network."""
    try:
        parts = urlsplit(address if "://" in address else f"tcp://{address}")
        usable = parts.scheme in ("tcp", "tls") and parts.hostname and parts.port and not parts.path
    except (ValueError, TypeError):
        usable = False
    if not usable:
        raise InputError(f"A scheduler's address has the form tcp://HOST:PORT, not {address!r}.")


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """A client, whose tasks end with it. A lost scheduler is told by the futures, so its log is left out."""
    try:
        import distributed
    except ImportError as error:
        raise InputError('--scheduler needs the dask extra: pip install ".[dask]"') from error
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"Cannot reach a scheduler at {address}: {error}") from error
    logger = logging.getLogger("distributed.client")

    def plain(entry: logging.LogRecord) -> bool:
        return not entry.exc_info

    logger.addFilter(plain)
    try:
        with client:
            yield client
    finally:
        logger.removeFilter(plain)


def computed(task: Any, address: str | None, watched: Sequence[Any] = ()) -> Any:
    """A delayed value, from that scheduler or else from Dask's current one. `watched` shows the progress."""
    if address is None:
        return task.compute()
    with connected(address) as client:
        from distributed import KilledWorker, as_completed

        answer, *ticks = client.compute([task, *watched])
        try:
            for done, future in enumerate(as_completed([answer, *ticks], loop=client.loop), 1):
                if future.status != "finished":
                    future.result()
                if ticks:
                    show_reading(done, len(ticks) + 1)
            return answer.result()
        except (KilledWorker, CancelledError) as error:
            raise SolverError(f"The cluster failed ({getattr(error, 'reason', None) or error}).") from error


def reduced(
    read: Callable[[Any], Iterator[Any]],
    runs: Sequence[tuple[int, Any]],
    work: Callable[..., Any],
    merge: Callable[[Any, Any], Any],
    address: str | None,
) -> Any:
    """`work` on each run, which is its first row's number and what to `read`, and a tree of `merge`.

    The scheduler repeats the tasks of a lost worker. The order of merging is fixed, and so is the answer.
    """
    from dask import delayed

    leaf, join = (
        delayed(partial(_leaf, read, work), "certpca-run"),
        delayed(partial(reduce, merge), "certpca-merge"),
    )
    level = [leaf(start, parts) for start, parts in runs]
    watched = [delayed(bool)(task) for task in level] if address else []
    while len(level) > 1:
        level = [join(level[i : i + _BRANCHES]) for i in range(0, len(level), _BRANCHES)]
    return computed(level[0], address, watched)


def _leaf(read: Callable[[Any], Iterator[Any]], work: Callable[..., Any], start: int, parts: Any) -> Any:
    return work(start, read(parts))
