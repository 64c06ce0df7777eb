"""A process that starts one run at a time and ends it at its hard limit, or as soon as the study is gone.

It imports what runs need and never solves, so each run is forked with its libraries loaded but unused.
Those libraries' locks are shared with the forks (Pyomo has one), and a run that died may hold one: a
launcher is not used again after a failed run.
"""

import multiprocessing
import os
import signal
import sys
import tempfile
import time
from multiprocessing.connection import Connection, wait
from pathlib import Path

from certpca.study import job
from certpca.study.machine import describe_machine
from certpca.study.needs import Needs
from certpca.study.preload import preload
from certpca.study.records import Record, Run

MAX_LOG_BYTES = 1_000_000  # the end of a log is kept
LAST_WORDS_SECONDS = 0.5  # for a run past its limit to log where it is


def serve(descriptor: int) -> None:
    """Answer each (run, needs) from the study with (record, log), until the study hangs up."""
    study = Connection(descriptor)
    os.set_inheritable(descriptor, False)
    os.register_at_fork(after_in_child=study.close)
    try:
        while True:
            run, needs = study.recv()
            preload(run)
            with tempfile.TemporaryDirectory(prefix="certpca-") as scratch:
                ending = _supervise(run, needs, Path(scratch), study)
            study.send(ending)
    except (EOFError, ConnectionError):
        os._exit(0)  # unloading the libraries takes longer than a small run


def _supervise(run: Run, needs: Needs, scratch: Path, study: Connection) -> tuple[Record, bytes]:
    for name in job.LOG, job.SOLVER_LOG:
        (scratch / name).touch()
    context = multiprocessing.get_context("fork") if sys.platform == "linux" else multiprocessing
    process = context.Process(target=job.work, args=(run, needs, scratch, os.getpid()))
    started = time.perf_counter()
    process.start()
    try:
        ready = wait([study, process.sentinel], run.method.hard_limit)
        seconds = time.perf_counter() - started
        if study in ready:  # it sends nothing during a run, so this is the end of the stream
            raise EOFError
        if not ready and process.pid:
            os.kill(process.pid, signal.SIGUSR1)
        process.join(LAST_WORDS_SECONDS)
    finally:
        process.kill()
        process.join()
    if not ready:
        record = Record(key=run.key, error=f"Killed at the hard limit of {run.method.hard_limit:g} s.")
    elif process.exitcode == 0 and (scratch / job.RECORD).exists():
        record = Record.model_validate_json((scratch / job.RECORD).read_bytes())
    else:
        record = Record(key=run.key, error=_crash(process.exitcode or 0))
    known = {"wall_seconds": round(seconds, 4), "machine": describe_machine(run.method.builder)}
    return record.model_copy(update=known), _tail(scratch / job.SOLVER_LOG) + _tail(scratch / job.LOG)


def _crash(code: int) -> str:
    if code == -signal.SIGKILL:
        return "Killed from outside, as the system does when memory runs out."
    return f"Crashed: {signal.strsignal(-code)}." if code < 0 else f"Exited with code {code} and no result."


def _tail(path: Path) -> bytes:
    with path.open("rb") as log:
        log.seek(max(0, path.stat().st_size - MAX_LOG_BYTES))
        return log.read()
