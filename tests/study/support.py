import csv
import json
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

FIXTURE = Path(__file__).parents[1] / "fixtures/v1/study"
HANG, CRASH, RAISE, ALLOCATE, EXIT, LIE, WAIT = range(101, 108)  # the seeds of faults/sitecustomize.py


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return result


def started(marks, seed=None):
    """The runs that have started, in order."""
    lines = (marks / "started").read_text().split("\n")[:-1] if (marks / "started").exists() else []
    return [run for run in map(json.loads, lines) if seed in (None, run["seed"])]


def stored(folder):
    journal = folder / "runs.jsonl"
    return journal.read_text().count("\n") if journal.exists() else 0


def table(folder):
    with (folder / "results.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z"
    except OSError:
        return True


@contextmanager
def background(*arguments, **options):
    """A Python process, killed at the end of the block."""
    process = subprocess.Popen([sys.executable, *map(str, arguments)], start_new_session=True, **options)
    try:
        yield process
    finally:
        process.kill()
        process.communicate()
