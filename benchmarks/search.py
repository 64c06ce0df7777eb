"""Solve sets of cases at default settings, each case in a process of its own.

paper, wider, large   tables/reference.csv
scaled                tables/scaled.csv, standardised
flat, extra           generated matrices, and two standardised ones
separate              tables/separate.csv, with a support for each component
separate-more         the same on standardised data, and with four and six components

It fails if a bound is below the best known value, if a value on shared features is 0.01% below it, or if a
certificate is rejected.
"""

import json
import multiprocessing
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
from benchmarks import cases, generated
from benchmarks.harness import ROOT, Parser, duration, figure, outcome, row, table, timed
from certpca.instance import generators

PLACES = np.arange(2000)
FLAT = {
    "identity": lambda: np.eye(2000),
    "equal": lambda: 0.5 * np.eye(2000) + 0.5,
    "blocks": lambda: 0.4 * np.eye(2000) + 0.6 * np.equal.outer(PLACES // 20, PLACES // 20),
    "chain": lambda: 0.8 ** np.abs(np.subtract.outer(PLACES, PLACES)),
}
GENERATED = {
    "noise": lambda: certpca.Instance.from_data(generated.noise(300, 10_000), True),
    "factors": lambda: certpca.Instance.from_data(generated.factors(100, 50_000)),
    "block-spiked": generators.block_spiked,
    "wigner": lambda: certpca.Instance.from_matrix(generators.wigner(2000, 10, 100).dense()),
}


def listed(count, *triples):
    return [dict(zip(("instance", count, "r"), triple, strict=True)) for triple in triples]


def sets():
    reference, scaled = cases.rows("reference"), cases.rows("scaled")
    scaled = [case | {"instance": case["instance"] + "-std"} for case in scaled]
    return {
        **{name: [case for case in reference if case["set"] == name] for name in ("paper", "wider", "large")},
        "scaled": scaled,
        "flat": listed("k", *((name, 10, r) for name in FLAT for r in (1, 2)), ("noise", 500, 1)),
        "extra": listed(
            "k",
            *((name, 10, 2) for name in ("block-spiked", "colon-std", "prostate-std", "factors")),
            ("wigner", 10, 1),
        ),
        "separate": [case | {"instance": "separate/" + case["instance"]} for case in cases.rows("separate")],
        "separate-more": listed(
            "nonzeros",
            *((name, 20, 2) for name in dict.fromkeys(case["instance"] for case in scaled)),
            ("separate/pitprops", 4, 6),
            *((f"separate/{name}", count, 4) for name in ("arrhythmia", "gait") for count in (10, 20)),
        ),
    }


def instance_of(data, name):
    if name in FLAT:
        return certpca.Instance.from_matrix(FLAT[name]())
    return GENERATED[name]() if name in GENERATED else cases.load(data, name)


def measure(job):
    instance = instance_of(Path(job["data"]), job["instance"])
    with tempfile.TemporaryDirectory() as folder:
        proof = Path(folder, "proof")
        keywords = {key: job[key] for key in ("k", "nonzeros", "r") if key in job}
        keywords |= {"time_limit": job["time_limit"] / job["turns"], "certificate": proof}
        started, cpu = time.perf_counter(), time.process_time()
        for turn in range(job["turns"]):
            result = certpca.solve(instance, **keywords, **({"resume": proof} if turn else {}))
        found = {"seconds": time.perf_counter() - started, "cpu": time.process_time() - cpu, "d": instance.d}
        found["peak"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        verdict, check = timed(certpca.verify, instance, proof)
        found |= {"valid": verdict.valid, "check": check, "size": proof.stat().st_size / 1e3}
    return job | found | {key: getattr(result, key) for key in ("value", "upper_bound", "gap", "status")}


def load_kernels():
    """Once, before the cases fork, so that none is timed loading them."""
    certpca.solve(certpca.Instance.from_matrix(np.eye(700)), 2, time_limit=0)


def measure_apart(job):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
        return process.submit(measure, job).result()


class Other:
    """This module, run on another checkout's package. It answers a line of JSON with another."""

    def __init__(self, checkout):
        code = "import certpca, sys; sys.path[0] = sys.argv[1]; from benchmarks import search; search.serve()"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = subprocess.Popen([sys.executable, "-c", code, ROOT], cwd=checkout, text=True, **pipes)
        self._process.stdout.readline()

    def measure(self, job):
        print(json.dumps(job), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())


def serve():
    load_kernels()
    print("ready", flush=True)
    for job in sys.stdin:
        print(json.dumps(measure_apart(json.loads(job))), flush=True)


def faults(case):
    best, shared = case.get("best_value", -np.inf), "k" in case
    printed = 1e-9 * abs(best) if shared else 1e-5  # the tables round to ten digits, and to five decimals
    found = {
        "BOUND BELOW THE BEST KNOWN": case["upper_bound"] < best - printed,
        "VALUE BELOW THE BEST KNOWN": shared and case["value"] < best - 1e-4 * abs(best),
        "CERTIFICATE REJECTED": not case["valid"],
    }
    return [fault for fault, present in found.items() if present]


def show(case, name):
    size = case.get("k") or f"{case['nonzeros']} each"
    result = ", ".join([outcome(case["status"], case["gap"]), *faults(case)])
    costs = duration(case["seconds"]), duration(case["check"]), f"{figure(case['size'])} kB"
    row(name, f"{case['d']:,}", size, case["r"], f"{case['value']:.7g}", result, *costs)


def summarise(name, found):
    gaps, seconds, sizes = ([case[key] for case in found] for key in ("gap", "seconds", "size"))
    row(
        name,
        len(found),
        sum(case["status"] == "optimal" for case in found),
        f"{statistics.mean(gaps):.2%}",
        f"{max(gaps):.2%}",
        duration(statistics.median(seconds)),
        duration(max(seconds)),
        duration(max(case["check"] for case in found)),
        f"{max(case['peak'] for case in found):.0f} MB",
        f"{figure(statistics.median(sizes))} kB",
    )


def main():
    known = sets()
    parser = Parser(__doc__, known, time_limit=60)
    parser.add_argument("--only", nargs="+", metavar="NAME[,K,R]", help="the instances or cases to keep")
    parser.add_argument("--turns", type=int, default=1, help="split the time among this many resumed solves")
    parser.add_argument(
        "--beside", type=Path, metavar="CHECKOUT", help="another version solves each case too"
    )
    given = parser.parse_args()
    settings = {"data": str(given.data.resolve()), "time_limit": given.time_limit, "turns": given.turns}
    load_kernels()
    other, groups, pairs = given.beside and Other(given.beside), {}, []
    table("Instance", "d", "k", "r", "Value", "Result", "Solve", "Verify", "Certificate")
    for name in given.parts:
        for case in known[name]:
            count = case.get("k") or case["nonzeros"]
            names = {case["instance"], f"{case['instance']},{count},{case['r']}"}
            if not names.intersection(given.only or names):
                continue
            show(found := measure_apart(case | settings), cases.title(case["instance"]))
            rank = ", r = 1" if case["r"] == 1 else ", r > 1"
            groups.setdefault(f"`{name}`" + rank * (name == "scaled"), []).append(found)
            if other:
                show(theirs := other.measure(case | settings), "The other checkout")
                pairs.append((found, theirs))
    if not groups:
        parser.error("no case matches --only")
    times = "Median", "Slowest", "Slowest `verify`"
    table("Set", "Cases", "Optimal", "Mean gap", "Worst gap", *times, "Peak memory", "Median certificate")
    for name, found in groups.items():
        summarise(name, found)
    if pairs:
        table("The other checkout over this one", "Geometric mean")
        for key in "seconds", "cpu", "size":
            row(key, f"{statistics.geometric_mean(theirs[key] / own[key] for own, theirs in pairs):.2f}")
    return any(faults(case) for found in groups.values() for case in found)


if __name__ == "__main__":
    sys.exit(main())
