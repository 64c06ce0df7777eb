"""Time whole `certpca` processes on a tiny file: python benchmarks/startup.py"""

import resource
import statistics
import subprocess
import sys
import tempfile
import time

import numpy as np

RUNS = 7
LIMIT = 1.0  # seconds, for a solve
COMMANDS = [
    "--help",
    "solve tiny.npz --k 4 --r 2",
    "solve tiny.npz --k 4 --r 2 --json --certificate tiny.cert",
    "verify tiny.npz tiny.cert",
    "solve tiny.npz --k 4 --r 2 --report tiny.html",
]


def timed(command: str, folder: str) -> tuple[float, float]:
    """Wall and CPU seconds of one process."""
    wall, cpu = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(
        [sys.executable, "-m", "certpca", *command.split()], cwd=folder, check=True, capture_output=True
    )
    return time.perf_counter() - wall, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu


def main() -> int:
    walls = []
    with tempfile.TemporaryDirectory() as folder:
        np.savez(f"{folder}/tiny.npz", X=np.random.default_rng(0).normal(size=(30, 12)))
        for command in COMMANDS:
            timed(command, folder)  # fills the cache of compiled kernels
            wall, cpu = map(
                statistics.median, zip(*(timed(command, folder) for _ in range(RUNS)), strict=True)
            )
            print(f"{wall:.2f} s wall  {cpu:.2f} s CPU  certpca {command}")
            walls.append(wall)
    return int(walls[1] > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
