"""Solve sets of benchmark rows: python benchmarks/reference.py DATA [SET ...] [--verify] [--beside CHECKOUT]

DATA holds reference.csv, scaled.csv and their matrices. The sets are `paper`, `wider` and `large` from the
first table, `scaled` from the second, and the generated `flat` and `extra`. Each row runs in its own process,
at default settings. With --beside, another checkout of certpca solves each row too, straight afterwards.
"""

import argparse
import csv
import json
import multiprocessing
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import certpca
import certpca.search
from certpca.instance import generators

SETS = ("paper", "wider", "large", "scaled", "flat", "extra")
GENERATED = [
    *(("flat", name, 10, r) for name in ("identity", "equal", "blocks", "chain") for r in (1, 2)),
    ("flat", "noise", 500, 1),
    *(("extra", name, 10, 2) for name in ("block-spiked", "colon-std", "prostate-std", "factors")),
    ("extra", "wigner", 10, 1),
]
PLACES = np.arange(2000)
FLAT = {
    "identity": lambda: np.eye(2000),
    "equal": lambda: 0.5 * np.eye(2000) + 0.5,
    "blocks": lambda: 0.4 * np.eye(2000) + 0.6 * np.equal.outer(PLACES // 20, PLACES // 20),
    "chain": lambda: 0.8 ** np.abs(np.subtract.outer(PLACES, PLACES)),
}


def factors(d: int, seed: int = 0) -> np.ndarray:
    """100 samples of 10 Gaussian factors with loadings of 0.3 and unit noise, each feature rescaled."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((100, 10)) @ (0.3 * rng.standard_normal((10, d))) + rng.standard_normal((100, d))
    return X * np.exp(0.3 * rng.standard_normal(d))


def instance_of(data: Path, name: str) -> certpca.Instance:
    if name in FLAT:
        return certpca.Instance.from_matrix(FLAT[name]())
    if name == "noise":
        return certpca.Instance.from_data(np.random.default_rng(0).standard_normal((300, 10_000)), True)
    if name == "factors":
        return certpca.Instance.from_data(factors(50_000))
    if name == "block-spiked":
        return generators.block_spiked()
    if name == "wigner":
        return certpca.Instance.from_matrix(generators.wigner(2000, 10, 100).dense())
    return certpca.load(data / f"{name.removesuffix('-std')}.npz", standardize=name.endswith("-std"))


def measure(job: dict) -> dict:
    instance = instance_of(Path(job["data"]), job["instance"])
    with tempfile.TemporaryDirectory() as folder:
        proof = Path(folder, "proof") if job["verify"] else None
        keywords = {"time_limit": job["time_limit"] / job["turns"], "certificate": proof}
        started, cpu = time.perf_counter(), time.process_time()
        for turn in range(job["turns"]):
            result = certpca.solve(
                instance, int(job["k"]), int(job["r"]), **keywords, **({"resume": proof} if turn else {})
            )
        found = job | {
            key: getattr(result, key) for key in ("value", "upper_bound", "gap", "status", "nodes")
        }
        found |= {"seconds": time.perf_counter() - started, "cpu": time.process_time() - cpu}
        found["peak"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        if proof:
            started = time.perf_counter()
            found["valid"] = certpca.verify(instance, proof).valid
            found |= {"check": time.perf_counter() - started, "size": proof.stat().st_size / 1e6}
    return found


def load_kernels() -> None:
    """Once, before the rows fork, so that no row is timed loading them."""
    certpca.solve(certpca.Instance.from_matrix(np.eye(700)), 2, time_limit=0)


def measure_apart(job: dict) -> dict:
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
        return process.submit(measure, job).result()


class Other:
    """This script, run on another checkout's package. It answers a line of JSON with another."""

    def __init__(self, checkout: Path) -> None:
        command, pipe = [sys.executable, __file__, "--serve"], subprocess.PIPE
        environment = os.environ | {"PYTHONPATH": str(checkout)}
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment, text=True)
        self._process.stdout.readline()

    def measure(self, job: dict) -> dict:
        print(json.dumps(job), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())

    @staticmethod
    def serve() -> None:
        print("ready", flush=True)
        for job in sys.stdin:
            print(json.dumps(measure_apart(json.loads(job))), flush=True)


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
    text += " {cpu:6.2f} cpu {nodes:6} nodes {peak:5.0f} MB"
    text += "  verify {check:5.2f} s {size:7.2f} MB" if "check" in row else ""
    return "  ".join([text.format(**row), *faults(row)])


def summarise(name: str, rows: list[dict]) -> None:
    seconds = [row["seconds"] for row in rows]
    print(
        f"{name}: {sum(row['status'] == 'optimal' for row in rows)} of {len(rows)} optimal, worst gap "
        f"{max(row['gap'] for row in rows):.4%}, median {statistics.median(seconds):.2f} s, slowest "
        f"{max(seconds):.1f} s, peak {max(row['peak'] for row in rows):.0f} MB"
    )
    for label, part in (
        ("r = 1", [row for row in rows if int(row["r"]) == 1]),
        ("r > 1", [row for row in rows if int(row["r"]) > 1]),
    ):
        if gaps := [row["gap"] for row in part if name == "scaled"]:
            optimal = sum(row["status"] == "optimal" for row in part)
            print(
                f"{name}, {label}: {optimal} optimal, mean {statistics.mean(gaps):.3%}, worst {max(gaps):.3%}"
            )
    if "size" in rows[0]:
        sizes, slowest = [row["size"] for row in rows], max(row["check"] / row["seconds"] for row in rows)
        print(
            f"{name}: median certificate {statistics.median(sizes):.3f} MB, largest {max(sizes):.1f} MB; "
            f"verify takes at most {slowest:.2f} of its solve's time"
        )


def listed_rows(data: Path) -> list[dict]:
    with (data / "reference.csv").open() as reference, (data / "scaled.csv").open() as scaled:
        rows = list(csv.DictReader(reference))
        rows += [
            row | {"set": "scaled", "instance": row["instance"] + "-std"} for row in csv.DictReader(scaled)
        ]
    return rows + [dict(zip(("set", "instance", "k", "r"), row, strict=True)) for row in GENERATED]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", default=list(SETS), metavar="SET")
    parser.add_argument("--only", nargs="+", metavar="NAME[,K,R]", help="instances or rows to keep")
    parser.add_argument("--time-limit", type=float, default=60)
    parser.add_argument("--verify", action="store_true", help="write each certificate, and time its check")
    parser.add_argument("--turns", type=int, default=1, help="split the time among this many resumed solves")
    parser.add_argument("--beside", type=Path, metavar="CHECKOUT")
    arguments = parser.parse_args()
    settings = {"data": str(arguments.data), "time_limit": arguments.time_limit, "turns": arguments.turns}
    settings["verify"] = arguments.verify or arguments.turns > 1
    other, rows, theirs = arguments.beside and Other(arguments.beside), [], []
    for row in listed_rows(arguments.data):
        names = {row["instance"], "{instance},{k},{r}".format(**row)}
        if row["set"] in arguments.sets and names.intersection(arguments.only or names):
            rows.append(measure_apart(row | settings))
            print(line(rows[-1]), flush=True)
            if other:
                theirs.append(other.measure(row | settings))
                print(line(theirs[-1] | {"instance": "  beside"}), flush=True)
    if not rows:
        parser.error(f"no row matches; the sets are {', '.join(SETS)}")
    for name in dict.fromkeys(row["set"] for row in rows):
        summarise(name, [row for row in rows if row["set"] == name])
    for key in ("seconds", "cpu", "size") if other else ():
        if key in rows[0]:
            ratio = statistics.geometric_mean(
                old[key] / new[key] for new, old in zip(rows, theirs, strict=True)
            )
            print(f"{key} of the other checkout over this one's, geometric mean: {ratio:.2f}")
    return any(map(faults, rows))


if __name__ == "__main__":
    load_kernels()
    sys.exit(Other.serve() if sys.argv[1:] == ["--serve"] else main())
