"""Runs on this machine."""

import threading
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from functools import cache
from pathlib import Path

from certpca.budget import available_cores
from certpca.errors import InputError
from certpca.study.launch import Ending, Launchers
from certpca.study.records import Run, file_digest


def run_locally(
    runs: Sequence[Run], files: Mapping[str, Path], workers: int | None
) -> Generator[Ending, None, None]:
    """Yield each run as it ends. Closing the generator kills those under way."""
    workers = workers or max(1, available_cores() // max(run.method.threads for run in runs))
    stop = threading.Event()

    @cache
    def digest(path: Path, last_change: int) -> str:
        return file_digest(path)

    def do(run: Run) -> Ending:
        path = files[run.case.sha256]
        ending = launchers.do(run, path, stop.is_set)
        if not path.is_file() or digest(path, path.stat().st_ctime_ns) != run.case.sha256:
            raise changed(path)
        return ending

    with closing(Launchers()) as launchers:
        pool = ThreadPoolExecutor(workers)
        try:
            for future in as_completed([pool.submit(do, run) for run in runs]):
                yield future.result()
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)


def changed(path: Path) -> InputError:
    return InputError(f"{path} changed during the study. Run the study again to use it as it is now.")
