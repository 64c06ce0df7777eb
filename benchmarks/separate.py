"""A support for each component: python benchmarks/separate.py DATA [SET ...] [--verify] [--mspca R]

DATA holds separate.csv and the matrices. The sets are `table` (its 56 rows), `scaled` (five standardised sets
of data) and `many` (four and six components). With --bound none only solutions are timed. --mspca names an
Rscript that has the package msPCA, which then solves each row too, at its defaults, straight afterwards.
"""

import argparse
import csv
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

import certpca

SCALED = "allaml", "glioma", "leukemia", "yale", "pie"
MANY = [("pitprops", 6, 4), *((name, 4, count) for name in ("arrhythmia", "gait") for count in (10, 20))]
MSPCA_SECONDS = 30
MSPCA = """
given <- commandArgs(TRUE)
d <- as.integer(given[2]); r <- as.integer(given[3])
A <- matrix(readBin(given[1], "double", d * d), d)
library(msPCA); set.seed(0); started <- Sys.time()
V <- mspca(A, r, rep(as.integer(given[4]), r), verbose = FALSE, checkPSD = FALSE)$x_best
cat(format(sum(V * (A %*% V)), digits = 15), as.numeric(Sys.time() - started, units = "secs"))
"""


def rows_of(data: Path, name: str) -> list[dict]:
    if name == "table":
        with (data / "separate.csv").open() as file:
            return list(csv.DictReader(file))
    listed = MANY if name == "many" else [(instance, 2, 20) for instance in SCALED]
    return [dict(zip(("instance", "r", "nonzeros"), row, strict=True)) for row in listed]


def instance_of(data: Path, name: str) -> certpca.Instance:
    if name in SCALED:
        return certpca.load(data / f"{name}.npz", standardize=True)
    return certpca.load(data / "separate" / f"{name}.npz")


def by_mspca(rscript: str, A: np.ndarray, r: int, count: int) -> tuple[float, float] | None:
    """Its value and seconds, or None if it does not finish."""
    with tempfile.TemporaryDirectory() as folder:
        A.tofile(matrix := Path(folder, "A"))
        (script := Path(folder, "run.R")).write_text(MSPCA)
        command = [rscript, script, matrix, *map(str, (len(A), r, count))]
        one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
        try:
            printed = subprocess.check_output(command, env=one_thread, text=True, timeout=MSPCA_SECONDS)
        except subprocess.TimeoutExpired:
            return None
    value, seconds = map(float, printed.split()[-2:])
    return value, seconds


def measure(row: dict, given: argparse.Namespace) -> dict:
    instance, r, count = instance_of(given.data, row["instance"]), int(row["r"]), int(row["nonzeros"])
    keywords = {"bound": given.bound, "time_limit": given.time_limit, "certificate": given.verify or None}
    result = certpca.solve(instance, r=r, nonzeros=count, **keywords)
    found = {"result": result, "excess": result.value / float(row.get("best_value", result.value)) - 1}
    line = f"{row['instance']:12} {r} x {count:<3} {result.value:10.5f} {found['excess']:+8.3%}"
    line += f" {result.seconds:6.2f} s"
    if result.gap is not None:
        line += f"  gap {result.gap:7.3%}  {result.status:10} {result.nodes:5} nodes"
        assert result.upper_bound >= float(row.get("best_value", 0)) - 1e-5, (
            "The bound is below a known value."
        )
    if given.verify:
        started = time.perf_counter()
        verdict = certpca.verify(instance, result.certificate)
        assert verdict.valid, verdict.reason
        line += f"  verified in {time.perf_counter() - started:.2f} s, {len(result.certificate) / 1e6:.1f} MB"
    if given.mspca and (theirs := by_mspca(given.mspca, instance.dense(), r, count)):
        found["mspca"] = theirs
        line += f"  msPCA {theirs[0]:10.5f} {theirs[1]:6.2f} s"
    print(line, flush=True)
    return found


def summarise(name: str, found: list[dict]) -> None:
    results, excesses = [row["result"] for row in found], [row["excess"] for row in found]
    seconds = statistics.geometric_mean(result.seconds for result in results)
    print(f"{name}: {seconds:.3f} s in geometric mean; against the best known value, ", end="")
    print(f"mean {statistics.mean(excesses):+.3%}, worst {min(excesses):+.3%}")
    if gaps := [result.gap for result in results if result.gap is not None]:
        optimal = sum(result.status == "optimal" for result in results)
        print(
            f"  mean gap {statistics.mean(gaps):.3%}, worst {max(gaps):.3%}, {optimal} of {len(gaps)} optimal"
        )
    if both := [(row["result"], *row["mspca"]) for row in found if "mspca" in row]:
        faster = statistics.geometric_mean(theirs / own.seconds for own, _, theirs in both)
        better = statistics.mean(own.value / value - 1 for own, value, _ in both)
        print(
            f"  on the {len(both)} rows that msPCA finished: {faster:.1f} times as fast, value {better:+.2%}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", default=["table"], help="table, scaled or many")
    parser.add_argument("--time-limit", type=float, default=20)
    parser.add_argument("--bound", choices=("search", "none"), default="search")
    parser.add_argument("--only", default="", help="The rows whose instance begins with this.")
    parser.add_argument("--verify", action="store_true")
    parser.add_argument("--mspca", metavar="RSCRIPT")
    given = parser.parse_args()
    if unknown := set(given.sets) - {"table", "scaled", "many"}:
        parser.error(f"There is no set named {min(unknown)}.")
    for name in given.sets:
        if rows := [row for row in rows_of(given.data, name) if row["instance"].startswith(given.only)]:
            summarise(name, [measure(row, given) for row in rows])


if __name__ == "__main__":
    main()
