"""Runs on the workers of a Dask scheduler. Instances, plug-ins and results all travel through it."""

import hashlib
import pickle
import tempfile
import threading
import uuid
import warnings
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import replace
from pathlib import Path
from typing import Any

from certpca.errors import SolverError
from certpca.io.cluster import connected
from certpca.process import GLOBAL_SETTINGS
from certpca.study.launch import Abandoned, Ending, Launchers
from certpca.study.needs import Needs, changed
from certpca.study.records import WORKERS_LOST, Record, Run

MOST_STARTS = 4  # a run whose worker is lost this often may be the cause
IDLE_SECONDS = 30  # a worker then gives back the memory of launchers that have no run

_launchers = Launchers()  # used on a worker


def run_on_cluster(
    runs: Sequence[Run], needs_of: Callable[[Run], Needs], address: str
) -> Generator[Ending, None, None]:
    """Yield each run as it ends. The scheduler gives the runs of a lost worker to another."""
    with connected(address) as client:
        yield from _Batch(client, needs_of).endings(runs)


class _Batch:
    """The tasks of one study.

    Dask fails every task that was assigned to several lost workers, though it may never have started. So
    workers announce each start, and such a run is submitted again until it has itself started too often.
    """

    def __init__(self, client: Any, needs_of: Callable[[Run], Needs]) -> None:
        self._client, self._needs_of, self._topic = client, needs_of, f"certpca-{uuid.uuid4().hex}"
        self._contents: dict[str, Any] = {}
        self._starts: Counter[str] = Counter()
        client.subscribe_topic(self._topic, lambda event: self._starts.update([event[1]]))

    def endings(self, runs: Sequence[Run]) -> Iterator[Ending]:
        from distributed import KilledWorker, as_completed

        futures = self._submit(runs)
        ended = as_completed(list(futures), loop=self._client.loop)
        for future in ended:
            run = futures.pop(future)
            try:
                ending = future.result()
            except KilledWorker:
                lost = Record(key=run.key, error=WORKERS_LOST), b""
                ending = lost if self._starts[run.key] >= MOST_STARTS else None
            except (Exception, CancelledError) as error:
                reason = getattr(error, "reason", None) or f"{type(error).__name__}: {error}"
                raise SolverError(f"The cluster failed ({reason}). The finished runs are stored.") from error
            future.release()
            if ending:
                yield ending
            else:
                futures |= (again := self._submit([run]))
                ended.update(list(again))

    def _submit(self, runs: Sequence[Run]) -> dict[Any, Run]:
        needs, batch = list(map(self._needs_of, runs)), uuid.uuid4().hex
        futures = self._client.map(
            _work,
            [pickle.dumps(pair) for pair in zip(runs, needs, strict=True)],
            [[self._content(*file) for file in own.files.items()] for own in needs],
            key=[f"run-{batch}{index:06}" for index in range(len(runs))],
            topic=self._topic,
        )
        return dict(zip(futures, runs, strict=True))

    def _content(self, path: Path, sha256: str) -> Any:
        if sha256 not in self._contents or self._contents[sha256].status == "error":
            content = path.read_bytes() if path.is_file() else b""
            if hashlib.sha256(content).hexdigest() != sha256:
                raise changed(path)
            with GLOBAL_SETTINGS, warnings.catch_warnings():
                # A task and not `scatter`, so that the scheduler can send it again when its worker is lost.
                warnings.filterwarnings("ignore", "Sending large graph")
                self._contents[sha256] = self._client.submit(bytes, content, key=f"file-{uuid.uuid4().hex}")
        return self._contents[sha256]


def _work(pickled: bytes, contents: list[bytes], topic: str) -> Ending | None:
    from distributed import get_worker

    run, needs = pickle.loads(pickled)
    worker = get_worker()
    worker.log_event(topic, run.key)
    task = worker.state.tasks[worker.get_current_task()]

    def abandoned() -> bool:
        """Dask leaves a task running when its client or its scheduler is gone."""
        return task.state == "cancelled" or worker.status.name in ("closing", "closed")

    try:
        with tempfile.TemporaryDirectory(dir=worker.local_directory) as folder:
            needs = replace(needs, under=Path(folder))
            for path, content in zip(map(needs.placed, needs.files), contents, strict=True):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
            return _launchers.do(run, needs, abandoned)
    except Abandoned:
        return None
    finally:
        timer = threading.Timer(IDLE_SECONDS, _launchers.close)
        timer.daemon = True
        timer.start()
