"""Solve sets of benchmark rows: python benchmarks/reference.py DATA [SET ...] [--verify] [--only NAME ...]

DATA holds reference.csv and its matrices. The sets are its `paper`, `wider` and `large`, and `extra`:
generated and standardised instances. Each row runs in its own process, at default settings.
"""

import argparse
import csv
import multiprocessing
import resource
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import certpca
import certpca.search  # loaded once, before the rows fork
from certpca.instance import generators

SETS = ("paper", "wider", "large", "extra")
EXTRA = [
    ("block-spiked", 10, 2), ("wigner", 10, 1), ("colon-std", 10, 2), ("prostate-std", 10, 2),
    ("factors", 10, 2),
]  # fmt: skip


def factors(d: int, seed: int = 0) -> np.ndarray:
    """100 samples of 10 Gaussian factors with loadings of 0.3 and unit noise, each feature rescaled."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((100, 10)) @ (0.3 * rng.standard_normal((10, d))) + rng.standard_normal((100, d))
    return X * np.exp(0.3 * rng.standard_normal(d))


def instance_of(data: Path, name: str) -> certpca.Instance:
    if name == "factors":
        return certpca.Instance.from_data(factors(50_000))
    if name == "block-spiked":
        return generators.block_spiked()
    if name == "wigner":
        return certpca.Instance.from_matrix(generators.wigner(2000, 10, 100).dense())
    return certpca.load(data / f"{name.removesuffix('-std')}.npz", standardize=name.endswith("-std"))


def measure(data: Path, row: dict, time_limit: float, verify: bool) -> dict:
    instance = instance_of(data, row["instance"])
    with tempfile.TemporaryDirectory() as folder:
        proof = Path(folder, "proof") if verify else None
        result = certpca.solve(
            instance, int(row["k"]), int(row["r"]), time_limit=time_limit, certificate=proof
        )
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        found = row | {
            key: getattr(result, key) for key in ("value", "upper_bound", "gap", "status", "seconds")
        }
        found |= {"nodes": result.nodes, "peak": peak}
        if proof:
            started = time.perf_counter()
            found["valid"] = certpca.verify(instance, proof).valid
            found |= {"check": time.perf_counter() - started, "size": proof.stat().st_size / 1e6}
    return found


def faults(row: dict) -> list[str]:
    best = float(row.get("best_value", "-inf"))
    found = {
        "BOUND BELOW THE BEST KNOWN": row["upper_bound"] < best - 1e-9 * abs(best),  # it has ten digits
        "VALUE BELOW THE BEST KNOWN": row["value"] < best - 1e-4 * abs(best),
        "CERTIFICATE REJECTED": not row.get("valid", True),
    }
    return [fault for fault, present in found.items() if present]


def line(row: dict) -> str:
    text = "{instance:13}{k:>4}{r:>2} {value:14.7g} {gap:8.4%} {status:10} {seconds:6.2f} s"
    text += " {nodes:6} nodes {peak:5.0f} MB"
    text += "  verify {check:5.2f} s {size:7.1f} MB" if "check" in row else ""
    return "  ".join([text.format(**row), *faults(row)])


def summarise(name: str, rows: list[dict]) -> None:
    seconds = [row["seconds"] for row in rows]
    print(
        f"{name}: {sum(row['status'] == 'optimal' for row in rows)} of {len(rows)} optimal, worst gap "
        f"{max(row['gap'] for row in rows):.4%}, median {statistics.median(seconds):.2f} s, slowest "
        f"{max(seconds):.1f} s, peak {max(row['peak'] for row in rows):.0f} MB"
    )
    if "size" in rows[0]:
        print(f"{name}: median certificate {statistics.median(row['size'] for row in rows):.2f} MB")


def against_the_prototype(rows: list[dict]) -> None:
    closed = [row for row in rows if float(row.get("sketch_gap", 1)) <= 1e-4]
    slow = [
        float(row["sketch_seconds"]) / row["seconds"] for row in closed if float(row["sketch_seconds"]) >= 2
    ]
    quick = [row["seconds"] for row in closed if float(row["sketch_seconds"]) < 2]
    if slow and quick:
        print(f"{len(slow)} rows slow for the prototype: {statistics.geometric_mean(slow):.1f} x as fast")
        print(f"{len(quick)} other rows that it closed: slowest {max(quick):.2f} s")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", default=list(SETS), metavar="SET")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="instances to keep")
    parser.add_argument("--time-limit", type=float, default=60)
    parser.add_argument("--verify", action="store_true", help="write each certificate, and time its check")
    arguments = parser.parse_args()
    with (arguments.data / "reference.csv").open() as file:
        listed = list(csv.DictReader(file))
    listed += [{"set": "extra", "instance": name, "k": k, "r": r} for name, k, r in EXTRA]
    rows = []
    for row in listed:
        if row["set"] in arguments.sets and row["instance"] in (arguments.only or [row["instance"]]):
            with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
                job = process.submit(measure, arguments.data, row, arguments.time_limit, arguments.verify)
                rows.append(job.result())
            print(line(rows[-1]), flush=True)
    if not rows:
        parser.error(f"no row matches; the sets are {', '.join(SETS)}")
    for name in dict.fromkeys(row["set"] for row in rows):
        summarise(name, [row for row in rows if row["set"] == name])
    against_the_prototype(rows)
    return any(map(faults, rows))


if __name__ == "__main__":
    sys.exit(main())
