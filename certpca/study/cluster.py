"""Runs on the workers of a Dask scheduler. Instances and results travel through it, not through files."""

import hashlib
import logging
import tempfile
import threading
import uuid
import warnings
from collections.abc import Generator, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from certpca.errors import InputError, SolverError
from certpca.process import GLOBAL_SETTINGS
from certpca.study.launch import Abandoned, Ending, Launchers
from certpca.study.local import changed
from certpca.study.records import Record, Run

CONNECT_SECONDS = 10
IDLE_SECONDS = 30  # a worker then gives back the memory of launchers that have no run

_launchers = Launchers()  # used on a worker


def check_address(address: str) -> None:
    """Refuse all but a host and port: with anything else Dask starts a cluster or probes the network."""
    try:
        parts = urlsplit(address if "://" in address else f"tcp://{address}")
        usable = parts.scheme in ("tcp", "tls") and parts.hostname and parts.port and not parts.path
    except ValueError:
        usable = False
    if not usable:
        raise InputError(f"A scheduler's address has the form tcp://HOST:PORT, not {address!r}.")


def run_on_cluster(
    runs: Sequence[Run], files: Mapping[str, Path], address: str
) -> Generator[Ending, None, None]:
    """Yield each run as it ends. The scheduler gives the runs of a lost worker to another."""
    try:
        import distributed
    except ImportError as error:
        raise InputError('--scheduler needs the dask extra: pip install ".[dask]"') from error
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"Cannot reach a scheduler at {address}: {error}") from error
    with _without_tracebacks(), client:
        futures = _submit(client, runs, files)
        for future in distributed.as_completed(list(futures), loop=client.loop):
            run = futures.pop(future)
            try:
                ending = future.result()
            except distributed.KilledWorker:
                ending = Record(key=run.key, error="Each worker that took this run was lost."), b""
            except (Exception, CancelledError) as error:
                reason = getattr(error, "reason", None) or f"{type(error).__name__}: {error}"
                raise SolverError(f"The cluster failed ({reason}). The finished runs are stored.") from error
            future.release()
            yield ending


@contextmanager
def _without_tracebacks() -> Iterator[None]:
    """Dask logs a lost scheduler as a traceback. The futures report it too, and that becomes one message."""
    logger = logging.getLogger("distributed.client")

    def plain(entry: logging.LogRecord) -> bool:
        return not entry.exc_info

    logger.addFilter(plain)
    try:
        yield
    finally:
        logger.removeFilter(plain)


def _submit(client: Any, runs: Sequence[Run], files: Mapping[str, Path]) -> dict[Any, Run]:
    study = uuid.uuid4().hex
    contents = {}
    for sha256 in dict.fromkeys(run.case.sha256 for run in runs):
        path = files[sha256]
        content = path.read_bytes() if path.is_file() else b""
        if hashlib.sha256(content).hexdigest() != sha256:
            raise changed(path)
        with GLOBAL_SETTINGS, warnings.catch_warnings():
            # A task and not `scatter`, so that the scheduler can send it again when its worker is lost.
            warnings.filterwarnings("ignore", "Sending large graph")
            contents[sha256] = client.submit(bytes, content, key=f"instance-{study}{sha256}")
    futures = client.map(
        _work,
        [run.model_dump_json() for run in runs],
        [files[run.case.sha256].name for run in runs],
        [contents[run.case.sha256] for run in runs],
        key=[f"run-{study}{index:06}" for index in range(len(runs))],
    )
    return dict(zip(futures, runs, strict=True))


def _work(run: str, name: str, content: bytes) -> Ending | None:
    from distributed import get_worker

    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]

    def abandoned() -> bool:
        """Dask leaves a task running when its client or its scheduler is gone."""
        return task.state == "cancelled" or worker.status.name in ("closing", "closed")

    try:
        with tempfile.TemporaryDirectory(dir=worker.local_directory) as folder:
            path = Path(folder, name)
            path.write_bytes(content)
            return _launchers.do(Run.model_validate_json(run), path, abandoned)
    except Abandoned:
        return None
    finally:
        timer = threading.Timer(IDLE_SECONDS, _launchers.close)
        timer.daemon = True
        timer.start()
