"""Overhead a run and the speed-up on two workers, on two idle cores: python benchmarks/study.py"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import certpca
from certpca.study import open_study

MOST_OVERHEAD = 1.0  # seconds a run
LEAST_SPEED_UP = 1.7
SHORT_RUNS, LONG_RUNS, LONG_SECONDS = 10, 18, 2.6
KINDS = {
    "search": 'bounds = "search"',
    "Pyomo with SCIP": 'bounds = "socp"\nbuilders = "pyomo"\nsolvers = "scip"',
    "CVXPY with Clarabel": 'bounds = "socp"\nbuilders = "cvxpy"\nsolvers = "clarabel"',
}


def timed(folder: Path, settings: str, runs: int, workers: int) -> tuple[float, list[float]]:
    """The wall time of a whole `certpca study` process, report included, and the seconds of its solves."""
    path, output = folder / "study.toml", tempfile.mkdtemp(dir=folder)
    path.write_text(f"seeds = {list(range(runs))}\n{settings}")
    command = [
        sys.executable,
        "-m",
        "certpca",
        "study",
        str(path),
        "--output",
        output,
        f"--workers={workers}",
    ]
    started = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    wall = time.perf_counter() - started
    study = open_study(output)
    if study.failed:
        sys.exit(study.failed[0]["error"])
    return wall, [row["seconds"] for row in study.rows]


def overhead(folder: Path) -> float:
    np.savez(folder / "small.npz", X=np.random.default_rng(0).normal(size=(30, 10)))
    certpca.solve(certpca.load(folder / "small.npz"), 3)  # fills the cache of compiled kernels
    overheads = []
    for name, settings in KINDS.items():
        wall, solves = timed(folder, f'instances = "small.npz"\nk = 3\n{settings}', SHORT_RUNS, 1)
        overheads.append((wall - sum(solves)) / SHORT_RUNS)
        print(f"{name}: {overheads[-1]:.2f} s of overhead a run over {SHORT_RUNS} runs, start-up included")
    return max(overheads)


def speed_up(folder: Path) -> float:
    """On runs of a fixed amount of work: those that stop at a time limit would speed up on any machine."""
    np.savez(folder / "large.npz", X=np.random.default_rng(0).normal(size=(100, 300)))
    trial = {"primal": "local-search", "primal_options": {"restarts": 300}, "bound": "none", "threads": 1}
    seconds = min(certpca.solve(certpca.load(folder / "large.npz"), 20, 2, **trial).seconds for _ in range(2))
    settings = 'instances = "large.npz"\nk = 20\nr = 2\nbounds = "none"\nprimals = "local-search"\n'
    settings += f"primal_options.local-search.restarts = {round(300 * LONG_SECONDS / seconds)}"
    walls = []
    for workers in 1, 2:
        wall, solves = timed(folder, settings, LONG_RUNS, workers)
        print(
            f"--workers {workers}: {wall:.1f} s for {LONG_RUNS} runs of {min(solves):.1f}-{max(solves):.1f} s"
        )
        walls.append(wall)
    print(f"Speed-up: {walls[0] / walls[1]:.2f}")
    return walls[0] / walls[1]


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        met = overhead(Path(folder)) < MOST_OVERHEAD, speed_up(Path(folder)) >= LEAST_SPEED_UP
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
