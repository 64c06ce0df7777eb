"""Time each reader at a usual size and at ten times it, then the refusal of files past the limits.

Run from the repository's root, with the dev extra:
    python -m benchmarks.readers [FORMAT | polars | refusals ...]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import anndata
import numpy as np
import openpyxl
import pandas as pd
import polars
import rdata
import scipy.io
from scipy import sparse

from tests.io.bombs import outcomes
from tests.io.test_formats import save_v73

WIDE_SECONDS, REFUSAL_SECONDS, MAX_GROWTH = 3, 5, 15
TIMES_POLARS, COPIES = 1.5, 3


def save_xlsx(path, frame):
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in [list(frame), *frame.to_numpy().tolist()]:
        sheet.append(row)
    book.save(path)


def mostly_zero(frame):
    return sparse.csr_array(frame.where(frame > 1.5, 0).to_numpy())


# name: the usual shape, the larger one, and how to write it
WIDE, TALL = ((200, 2_000), (200, 20_000)), ((20_000, 20), (200_000, 20))
CASES = {
    "wide.csv": (*WIDE, lambda p, f: f.to_csv(p)),
    "tall.csv": (*TALL, lambda p, f: f.to_csv(p)),
    "commas.csv": (*WIDE, lambda p, f: f.round(4).to_csv(p, sep=";", decimal=",")),
    "wide.csv.gz": (
        *WIDE,
        lambda p, f: f.round(4).to_csv(p, compression={"method": "gzip", "compresslevel": 1}),
    ),
    "a.npy": (*WIDE, np.save),
    "a.npz": (*WIDE, lambda p, f: np.savez(p, X=f, feature_names=list(f))),
    "sparse.npz": (*WIDE, lambda p, f: sparse.save_npz(p, mostly_zero(f))),
    "a.mtx": (*WIDE, lambda p, f: scipy.io.mmwrite(p, mostly_zero(f))),
    "v5.mat": (*WIDE, lambda p, f: scipy.io.savemat(p, {"X": f.to_numpy()})),
    "v73.mat": (*WIDE, lambda p, f: save_v73(p, f.to_numpy())),
    "a.h5ad": (*WIDE, lambda p, f: anndata.AnnData(f).write_h5ad(p)),
    "a.parquet": (*WIDE, lambda p, f: f.to_parquet(p)),
    "a.rds": (*WIDE, lambda p, f: rdata.write_rds(p, f.to_numpy(), compression=None)),
    "a.xlsx": ((200, 500), (200, 5_000), save_xlsx),
}

# The first load pays for imports, and the second shows the reader alone.
CHILD = """
import sys, time, certpca.io
certpca.io.load(sys.argv[1])
start = time.process_time()
certpca.io.load(sys.argv[1])
peak = next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(time.process_time() - start, int(peak) / 1024)
"""


def measure(path, shape, write):
    """The reader's CPU seconds, and the process's peak memory in MB."""
    values = np.random.default_rng(0).normal(size=shape)
    write(path, pd.DataFrame(values).add_prefix("gene").add_prefix("sample", axis=0))
    return map(float, subprocess.check_output([sys.executable, "-c", CHILD, path]).split())


def whole_process(path):
    before, start = os.times(), time.perf_counter()
    subprocess.run(
        [sys.executable, "-c", "import sys, certpca.io; certpca.io.load(sys.argv[1])", path], check=True
    )
    return time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4])


# A process for each, so that the peak of memory is its own. Imports are outside the timing.
AGAINST = """
import pathlib, sys, time, polars, certpca.io.text
path = pathlib.Path(sys.argv[1])
read = {{"Polars": polars.read_csv, "instance": certpca.load}}
wall, cpu = time.perf_counter(), time.process_time()
read["{}"](path)
peak = next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(time.perf_counter() - wall, time.process_time() - cpu, int(peak) / 1024)
"""


def against_polars(path):
    """Polars' frame, and our instance, which adds the hash and the covariance. Best of three."""
    values = np.random.default_rng(0).normal(size=(1_000_000, 50))
    missed = []
    for title, numbers in ("4 decimals", values.round(4)), ("17 digits", values):
        polars.DataFrame(numbers).write_csv(path)
        runs = {name: [] for name in ("Polars", "instance")}
        for name in [*runs] * 3:
            output = subprocess.check_output([sys.executable, "-c", AGAINST.format(name), path])
            runs[name].append(tuple(map(float, output.split())))
        for name, (wall, cpu, peak) in zip(runs, map(min, runs.values()), strict=True):
            ratio, copies = wall / min(runs["Polars"])[0], peak * 2**20 / values.nbytes
            times = f"{wall:5.2f} s ({ratio:.2f} x), {cpu:5.2f} s of CPU"
            print(f"1,000,000 x 50, {title}, {name:8} {times}, {copies:.1f} copies", flush=True)
            if name != "Polars" and (ratio > TIMES_POLARS or copies > COPIES):
                missed.append(f"the {name} at {title} is too slow or too large")
    return missed


def main(names, folder):
    missed = []
    print(f"{'file':12} {'usual':>12} {'CPU s':>6} {'ten times':>12} {'CPU s':>6} {'peak MB':>8}")
    for name in filter(CASES.__contains__, names):
        usual, larger, write = CASES[name]
        (small, _), (large, peak) = (measure(folder / name, shape, write) for shape in (usual, larger))
        print(f"{name:12} {usual!s:>12} {small:6.3f} {larger!s:>12} {large:6.3f} {peak:8.0f}", flush=True)
        if large > MAX_GROWTH * max(small, 0.01):
            missed.append(f"{name} grows {large / small:.0f}-fold")
    if "wide.csv" in names:
        wall, cpu = whole_process(folder / "wide.csv")
        print(f"200 x 20,000 CSV at 17 digits, whole process: {wall:.2f} s ({cpu:.2f} s of CPU)")
        if wall > WIDE_SECONDS:
            missed.append("the wide CSV is slow")
    if "polars" in names:
        missed += against_polars(folder / "million.csv")
    if "refusals" in names:
        (folder / "bombs").mkdir()
        for name, (message, seconds) in outcomes(folder / "bombs").items():
            print(f"{name:20} {seconds:5.2f} s  {str(message)[:80]}")
            if message is None or seconds > REFUSAL_SECONDS:
                missed.append(f"{name} is not refused in time")
    return "Missed: " + "; ".join(missed) if missed else 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(sys.argv[1:] or [*CASES, "polars", "refusals"], Path(scratch)))
