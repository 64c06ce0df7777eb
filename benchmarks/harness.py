"""What the benchmarks share: their command line, clocks, child processes and Markdown tables."""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("CERTPCA_DATA") or ROOT / "benchmarks" / "data")


class Parser(argparse.ArgumentParser):
    """`python -m benchmarks.NAME [PART ...]`. With no PART, `parts` run. Those in `extra` must be named."""

    def __init__(self, description, parts=(), extra=(), *, data=True, time_limit=None):
        super().__init__(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
        self._known = [*parts, *extra]
        if parts:
            named = f"{', '.join(parts)}" + f"; only if named: {', '.join(extra)}" * bool(extra)
            self.add_argument(
                "parts", nargs="*", default=[*parts], type=self._part, metavar="PART", help=named
            )
        if data:
            self.add_argument(
                "--data", type=Path, default=DATA, help="the matrices (CERTPCA_DATA, or benchmarks/data)"
            )
        if time_limit:
            self.add_argument("--time-limit", type=float, default=time_limit, help="seconds (%(default)s)")

    def _part(self, name):
        if name not in self._known:
            raise argparse.ArgumentTypeError(f"choose from {', '.join(self._known)}")
        return name


def timed(work, *arguments, clock=time.perf_counter, **keywords):
    """What the call returns, and its seconds."""
    started = clock()
    return work(*arguments, **keywords), clock() - started


class Process(NamedTuple):
    seconds: float
    cpu: float
    peak: float  # MB, of one process: those of its helpers are not added
    code: int
    output: str
    errors: str


# A child inherits its parent's peak of memory, so a small process stands between the two.
_WATCH = """
import json, resource, subprocess, sys, time
started = time.perf_counter()
done = subprocess.run(sys.argv[1:], capture_output=True, text=True)
seconds, used = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
peak = used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(json.dumps([seconds, used.ru_utime + used.ru_stime, peak, done.returncode, done.stdout, done.stderr]))
"""


def python(*arguments, checkout=ROOT, environment=None, check=True, **options):
    """Run Python to its end, on the certpca of `checkout`. The options are those of `subprocess.run`."""
    command = [sys.executable, "-c", _WATCH, sys.executable, "-P", *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": str(Path(checkout).resolve())} | (environment or {})
    process = Process(*json.loads(subprocess.check_output(command, env=environment, **options)))
    if check and process.code:
        sys.exit(f"{' '.join(command[5:])} ended with {process.code}:\n{process.errors}")
    return process


def command(*arguments, **options):
    """A whole `certpca` process."""
    return python("-m", "certpca", *arguments, **options)


def table(*headings):
    """Begin a Markdown table, to which `row` adds."""
    print()
    row(*headings)
    print("|---" * len(headings) + "|")


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def figure(number):
    """Two significant digits, or all before the point."""
    return f"{number:,.0f}" if number >= 9.95 else f"{number:#.2g}"


def duration(seconds):
    return f"{figure(1000 * seconds)} ms" if seconds < 0.0995 else f"{figure(seconds)} s"


def outcome(status, gap):
    return "optimal" if status == "optimal" else f"gap {figure(100 * gap)}%"
