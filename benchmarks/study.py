"""A study's overhead for each run, start-up included, and its speed-up on two idle cores."""

import tempfile
from pathlib import Path

import numpy as np

import certpca
from benchmarks.generated import noise
from benchmarks.harness import Parser, command, duration, row, table
from certpca.study import open_study

SHORT_RUNS, LONG_RUNS, LONG_SECONDS = 10, 18, 2.6
KINDS = {
    "the search": 'bounds = "search"',
    "Pyomo with SCIP": 'bounds = "socp"\nbuilders = "pyomo"\nsolvers = "scip"',
    "CVXPY with Clarabel": 'bounds = "socp"\nbuilders = "cvxpy"\nsolvers = "clarabel"',
}


def studied(folder, settings, runs, workers):
    """The seconds of a whole `certpca study` process, report included, and those of its solves."""
    path, output = folder / "study.toml", tempfile.mkdtemp(dir=folder)
    path.write_text(f"seeds = {list(range(runs))}\n{settings}")
    process = command("study", path, "--output", output, f"--workers={workers}")
    return process.seconds, sum(run["seconds"] for run in open_study(output).rows)


def overhead(folder):
    np.savez(folder / "small.npz", X=noise(30, 10))
    certpca.solve(certpca.load(folder / "small.npz"), 3)  # fills the cache of compiled kernels
    for name, settings in KINDS.items():
        whole, solving = studied(folder, f'instances = "small.npz"\nk = 3\n{settings}', SHORT_RUNS, 1)
        row(f"Overhead a run, over {SHORT_RUNS} runs of {name}", duration((whole - solving) / SHORT_RUNS))


def speed_up(folder):
    """On runs of a fixed amount of work: those that stop at a time limit would speed up on any machine."""
    np.savez(folder / "large.npz", X=noise(100, 300))
    trial = {"primal": "local-search", "primal_options": {"restarts": 300}, "bound": "none", "threads": 1}
    seconds = min(certpca.solve(certpca.load(folder / "large.npz"), 20, 2, **trial).seconds for _ in range(2))
    settings = 'instances = "large.npz"\nk = 20\nr = 2\nbounds = "none"\nprimals = "local-search"\n'
    settings += f"primal_options.local-search.restarts = {round(300 * LONG_SECONDS / seconds)}"
    one, two = (studied(folder, settings, LONG_RUNS, workers)[0] for workers in (1, 2))
    row(f"Speed-up of two workers, over {LONG_RUNS} runs of about {LONG_SECONDS} s", f"{one / two:.2f}")


def main():
    parts = {"overhead": overhead, "speed-up": speed_up}
    given = Parser(__doc__, parts, data=False).parse_args()
    table("What", "Figure")
    with tempfile.TemporaryDirectory() as folder:
        for name in given.parts:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
