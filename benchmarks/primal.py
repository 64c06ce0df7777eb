"""Time the solution methods: `python benchmarks/primal.py [--data FOLDER]`.

FOLDER holds reference.csv and its matrices. Times are CPU seconds on one thread.
"""

import argparse
import csv
import os
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

import certpca
from certpca import primal
from certpca.budget import Budget
from certpca.instance import Instance, Problem, generators

T = TypeVar("T")
EFFORTS = (1, 4, 16, 64)


def timed(work: Callable[[], T]) -> tuple[T, float]:
    started = time.process_time()
    return work(), time.process_time() - started


def thresholding() -> None:
    problem = Problem.of(Instance.from_matrix(generators.wigner(9000, 25, 150).dense()), 25)
    for method in primal.column_thresholding, primal.column_thresholding_normalized, primal.tpm:
        seconds = np.median([timed(partial(method, problem))[1] for _ in range(500)])
        print(f"{method.__name__}, d = 9,000, s = 25: {1e3 * seconds:.3f} ms")


def wide_data() -> None:
    X = np.random.default_rng(0).standard_normal((100, 50_000))
    for standardize in False, True:
        problem = Problem.of(Instance.from_data(X, standardize), 10, 2)
        seconds = timed(partial(primal.portfolio, problem, Budget()))[1]
        print(f"portfolio, 100 x 50,000, k = 10, r = 2, standardize = {standardize}: {seconds:.2f} s")


def local_search(cases: list[tuple[dict[str, Any], Problem]]) -> None:
    times, reached = [], 0
    for row, problem in cases:
        solution, seconds = timed(partial(primal.local_search, problem))
        times.append(seconds)
        if solution.value >= float(row["paper_value"]) - 5e-4:
            reached += 1
        else:
            print(f"  {row['instance']} k = {problem.k}, r = {problem.r}: {solution.value:.3f}", end=" ")
            print(f"against {row['paper_value']}")
    print(f"local-search: the paper's value on {reached} of {len(cases)} rows, slowest {max(times):.2f} s")


def portfolio(cases: list[tuple[dict[str, Any], Problem]]) -> None:
    for seed, effort in enumerate(EFFORTS):
        runs = [timed(partial(primal.portfolio, problem, Budget(), seed, effort)) for _, problem in cases]
        times = [1e3 * seconds for _, seconds in runs]
        missed = [
            (row, problem)
            for (row, problem), (solution, _) in zip(cases, runs, strict=True)
            if solution.value < float(row["best_value"]) * (1 - 1e-8)
        ]
        print(
            f"portfolio, effort {effort}: the best known value on {len(cases) - len(missed)} of "
            f"{len(cases)} rows, median {np.median(times):.0f} ms, slowest {max(times):.0f} ms"
        )
        if not (cases := missed):
            break


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("CERTPCA_DATA"))
    folder = parser.parse_args().data
    thresholding()
    wide_data()
    if folder is None:
        print("No --data or CERTPCA_DATA, so the reference rows are skipped.")
        return
    read = cache(lambda name: certpca.load(folder / f"{name}.npz"))
    with (folder / "reference.csv").open() as file:
        rows = list(csv.DictReader(file))
    cases = [(row, Problem.of(read(row["instance"]), int(row["k"]), int(row["r"]))) for row in rows]
    portfolio(cases)
    local_search([(row, problem) for row, problem in cases if row["set"] == "paper"])


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
