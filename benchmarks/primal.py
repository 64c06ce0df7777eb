"""The solution methods, in CPU time on one thread.

generated   thresholding on a ready matrix, and the portfolio on wide data
table       the portfolio and the local search on tables/reference.csv
"""

import time
from functools import cache, partial

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import cases, generated
from benchmarks.harness import Parser, duration, row, table, timed
from certpca import primal
from certpca.budget import Budget
from certpca.instance import Instance, Problem, generators

EFFORTS = (1, 4, 16, 64)
cpu_timed = partial(timed, clock=time.process_time)


def thresholding():
    problem = Problem.of(Instance.from_matrix(generators.wigner(9000, 25, 150).dense()), 25)
    for method in primal.column_thresholding, primal.column_thresholding_normalized, primal.tpm:
        seconds = np.median([cpu_timed(method, problem)[1] for _ in range(500)])
        row(f"`{method.__name__}` on a ready matrix, d = 9,000, s = 25", duration(seconds))


def wide_data():
    for standardize in False, True:
        problem = Problem.of(Instance.from_data(generated.noise(100, 50_000), standardize), 10, 2)
        seconds = cpu_timed(primal.portfolio, problem, Budget())[1]
        row("`portfolio` on 100 x 50,000, k = 10, r = 2" + ", standardised" * standardize, duration(seconds))


def missed(name, method, posed, least):
    """Print on how many cases the method reaches `least(case)`, and return the others."""
    runs = [cpu_timed(method, problem) for _, problem in posed]
    short = [pair for pair, (found, _) in zip(posed, runs, strict=True) if found.value < least(pair[0])]
    median, slowest = map(duration, np.quantile([seconds for _, seconds in runs], [0.5, 1]))
    names = "".join("; not on {instance}, k = {k}, r = {r}".format(**case) for case, _ in short)
    row(name, f"On {len(posed) - len(short)} of {len(posed)}, median {median}, slowest {slowest}{names}")
    return short


def reference(data):
    load = cache(partial(cases.load, data))
    posed = [
        (case, Problem.of(load(case["instance"]), case["k"], case["r"])) for case in cases.rows("reference")
    ]
    paper = [pair for pair in posed if pair[0]["set"] == "paper"]
    name = "`local-search` reaches Wang and Dey's value"
    missed(name, primal.local_search, paper, lambda case: case["paper_value"] - 5e-4)
    for seed, effort in enumerate(EFFORTS):
        name = f"`portfolio` at effort {effort} reaches the best known value"
        method = partial(primal.portfolio, budget=Budget(), seed=seed, effort=effort)
        if not (posed := missed(name, method, posed, lambda case: case["best_value"] * (1 - 1e-8))):
            break


def main():
    given = Parser(__doc__, ("generated", "table")).parse_args()
    table("Case", "Result")
    with threadpool_limits(1):
        if "generated" in given.parts:
            thresholding()
            wide_data()
        if "table" in given.parts:
            reference(given.data)


if __name__ == "__main__":
    main()
