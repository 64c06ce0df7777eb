"""Runs on this machine."""

import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from functools import cache
from pathlib import Path

from certpca.budget import available_cores
from certpca.io.identity import files_of
from certpca.study.launch import Ending, Launchers
from certpca.study.needs import Needs, changed
from certpca.study.records import Run, file_digest


def run_locally(
    runs: Sequence[Run], needs_of: Callable[[Run], Needs], workers: int | None
) -> Generator[Ending, None, None]:
    """Yield each run as it ends. Closing the generator kills those under way."""
    workers = workers or max(1, available_cores() // max(run.method.threads for run in runs))
    stop = threading.Event()

    @cache
    def digest(path: Path, last_change: int) -> str:
        return file_digest(path)

    def do(run: Run) -> Ending:
        needs = needs_of(run)
        ending = launchers.do(run, needs, stop.is_set)
        for path, planned in needs.files.items():
            if not path.is_file() or digest(path, path.stat().st_ctime_ns) != planned:
                raise changed(path)
        if files_of(needs.input.path, needs.input.format) != list(needs.input.files):
            raise changed(needs.input.path)
        return ending

    with closing(Launchers()) as launchers:
        pool = ThreadPoolExecutor(workers)
        try:
            for future in as_completed([pool.submit(do, run) for run in runs]):
                yield future.result()
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)
