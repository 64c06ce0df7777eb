"""Solve a Parquet file of 3,000,000 x 100, beside pandas and numpy.cov, and then on two Dask workers.

Run from the repository's root, with the dev extra. It needs 8 GB of memory, and 2.5 GB of disk without FILE:
    python -m benchmarks.streams [FILE]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.parquet

TIMES_PANDAS, PEAK_MB = 3, 1000
PANDAS = "import sys, numpy, pandas; numpy.cov(pandas.read_parquet(sys.argv[1]).to_numpy(), rowvar=False)"


def write(path):
    rng, names = np.random.default_rng(0), [f"f{j}" for j in range(100)]
    schema = pyarrow.schema(dict.fromkeys(names, pyarrow.float64()))
    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        for _ in range(3):
            columns = rng.normal(size=(100, 1_000_000))
            columns[:10] += rng.normal(size=1_000_000)
            writer.write_table(pyarrow.table(list(columns), names))


def run(title, *arguments):
    """A whole process's seconds, its peak memory in MB, and its output."""
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE) as child:
        output = child.stdout.read()
        usage = os.wait4(child.pid, 0)[2]
    seconds, peak = time.perf_counter() - start, usage.ru_maxrss / 1024
    print(f"{title:26} {seconds:6.2f} s, {usage.ru_utime + usage.ru_stime:6.2f} s of CPU, {peak:5.0f} MB")
    return seconds, peak, output


def main(path, folder):
    from distributed import LocalCluster

    solve = "-m", "certpca", "solve", path, "--k", 10, "--json"
    run("solve, to fill the caches", *solve)
    seconds, peak, output = run("solve", *solve)
    ratio = run("pandas and numpy.cov", "-c", PANDAS, path)[0] / seconds
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": str(folder)}
    with LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster:
        flags = "--scheduler", cluster.scheduler_address, "--certificate", folder / "proof"
        shared = json.loads(run("solve on two workers", *solve, *flags)[2])
    verdict = json.loads(
        run("verify without them", "-m", "certpca", "verify", path, folder / "proof", "--json")[2]
    )
    result = json.loads(output)
    print(f"{result['status']}, {ratio:.1f} times as fast as pandas")
    targets = {
        "the status": result["status"] == "optimal",
        "the time": ratio >= TIMES_PANDAS,
        "the memory": peak < PEAK_MB,
        "the cluster's result": verdict["valid"] and shared["support"] == result["support"],
    }
    missed = [name for name, met in targets.items() if not met]
    return f"Missed: {', '.join(missed)}" if missed else 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(sys.argv[1] if sys.argv[1:] else f"{scratch}/tall.parquet")
        if not file.exists():  # in a process of its own, since a child's peak starts from its parent's
            subprocess.run(
                [sys.executable, "-c", f"from benchmarks.streams import write; write({str(file)!r})"],
                check=True,
            )
        sys.exit(main(file, Path(scratch)))
