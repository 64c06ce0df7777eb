"""The relaxations against Wang and Dey's tables: python benchmarks/relaxations.py DATA [CHECK ...]

DATA holds the matrices and reference.csv. With no CHECK, all but `socip-impl` run: it takes 24 minutes.
"""

import argparse
import csv
import resource
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np
from root import root_bound

import certpca
from certpca.instance import Problem

MEMORY_CAP = 2 * 2**30


@cache
def instance(data: Path, name: str) -> certpca.Instance:
    return certpca.Instance.from_matrix(np.load(data / f"{name}.npz")["A"])


def excesses(data: Path, column: str, bound: str, prefix: str = "") -> np.ndarray:
    """How far our bound is above the paper's, as a fraction, in each row that has one."""
    found = []
    for row in csv.DictReader((data / "reference.csv").read_text().splitlines()):
        if row[column] and row["instance"].startswith(prefix):
            k, r = int(row["k"]), int(row["r"])
            result = certpca.solve(instance(data, row["instance"]), k, r, bound=bound, threads=1)
            if result.upper_bound < float(row["best_value"]) * (1 - 1e-9):
                raise SystemExit(f"{bound} is below the best known value on {row}")
            found.append(result.upper_bound / float(row[column]) - 1)
            case = f"{row['instance']} k={k} r={r}"
            print(f"  {case}: {result.upper_bound:.3f} ({found[-1]:+.3%}), {result.seconds:.1f} s")
    return np.array(found)


def baseline(data: Path, column: str, bound: str) -> bool:
    errors = np.abs(excesses(data, column, bound))
    print(f"{bound}: {(errors <= 1e-3).sum()} of {len(errors)} within 0.1%, the worst {errors.max():.4%}")
    return bool(errors.max() <= 1e-3)


def socip_impl(data: Path) -> bool:
    found = excesses(data, "paper_socip", "socip-impl", "eisen")
    print(
        f"socip-impl: {(found <= 0.02).sum()} of {len(found)} at most 2% above, the worst {found.max():+.2%}"
    )
    return bool((found <= 0.02).sum() >= 20)


def colon(data: Path, limit: float = 20) -> bool:
    met = True
    for builder in "pyomo", "cvxpy":
        result = certpca.solve(
            instance(data, "colon"), 10, 2, bound="socip-impl", builder=builder, time_limit=limit
        )
        print(
            f"colon with {builder}: built in {result.build_seconds:.2f} s; bound {result.upper_bound:.1f} "
            f"after {result.seconds:.1f} s of {limit} s"
        )
        met &= result.build_seconds < 5 and result.seconds < limit + 10 and np.isfinite(result.upper_bound)
    return met


def projector(data: Path) -> bool:
    small = {"pitprops": instance(data, "pitprops")}
    for name in "eisen2", "communities":
        small[f"{name}[:25]"] = certpca.Instance.from_matrix(instance(data, name).dense()[:25, :25])
    errors = []
    for name, item in small.items():
        for k, r in (5, 1), (5, 2), (8, 3):
            conic = certpca.solve(item, k, r, bound="projector-sdp", solver="clarabel").upper_bound
            errors.append(abs(root_bound(Problem.of(item, k, r)) / conic - 1))
            print(f"  {name} k={k} r={r}: {conic:.6f}, apart by {errors[-1]:.5%}")
    print(f"projector-sdp: at most {max(errors):.5%} from the search's root bound")
    return max(errors) <= 1e-4


def refusal(data: Path) -> bool:
    """Whole processes that ask for a model on 25,000 features, with their memory capped."""
    met = True
    with tempfile.TemporaryDirectory() as folder:
        np.savez(f"{folder}/wide.npz", X=np.random.default_rng(0).standard_normal((200, 25_000)))
        for bound in "sdp", "socp", "socip", "sdcip", "socip-impl", "projector-sdp":
            began = time.perf_counter()
            process = subprocess.run(
                [
                    sys.executable,
                    "-m",
                    "certpca",
                    "solve",
                    f"{folder}/wide.npz",
                    "--k=10",
                    f"--bound={bound}",
                ],
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP)),
                capture_output=True,
                text=True,
            )
            seconds = time.perf_counter() - began
            print(f"{bound}: exit {process.returncode} after {seconds:.1f} s")
            met &= process.returncode == 2 and "too large" in process.stderr and seconds < 5
    return met


def reddit(data: Path, limit: float = 60) -> bool:
    """The paper's largest size, whole and then screened."""
    diagonal = certpca.solve(instance(data, "reddit"), 10, 2, bound="diagonal").upper_bound
    met = True
    for screen in False, True:
        result = certpca.solve(
            instance(data, "reddit"), 10, 2, bound="socip-impl", options={"screen": screen}, time_limit=limit
        )
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(
            f"reddit, screen={screen}: bound {result.upper_bound:.1f} (diagonal {diagonal:.1f}) after "
            f"{result.seconds:.1f} s of {limit} s; peak so far {peak:.1f} GB"
        )
        met &= result.seconds < limit + 5 and peak < 4 and (not screen or result.upper_bound < diagonal)
    return met


def routes(data: Path, limit: float = 10) -> bool:
    """Each open solver that is called directly, beside Pyomo's own call of it."""
    bounds = []
    for solver in "scip", "scip_direct", "highs", "appsi_highs":
        result = certpca.solve(
            instance(data, "colon"), 10, 2, bound="socip-impl", solver=solver, time_limit=limit
        )
        print(f"colon on {solver}: bound {result.upper_bound:.1f} after {result.seconds:.1f} s of {limit} s")
        bounds.append(result.upper_bound)
    return bool(np.isfinite(bounds).all())


CHECKS = {
    "diagonal": lambda data: baseline(data, "paper_baseline1", "diagonal"),
    "sdp": lambda data: baseline(data, "paper_baseline2", "sdp"),
    "colon": colon,
    "projector-sdp": projector,
    "refusal": refusal,
    "routes": routes,
    "reddit": reddit,
    "socip-impl": socip_impl,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("checks", nargs="*", help=", ".join(CHECKS))
    arguments = parser.parse_args()
    missed = [name for name in arguments.checks or list(CHECKS)[:-1] if not CHECKS[name](arguments.data)]
    print(f"Missed: {', '.join(missed)}" if missed else "All met.")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
