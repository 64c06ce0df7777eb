"""The experiments. Each yields the rows of one CSV file, and `quick` shrinks it to a check that it runs."""

import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from statistics import median_low
from typing import Any

import numpy as np

import certpca
from certpca import primal
from certpca.instance import Problem, generators
from reports.reproduction import published

Row = dict[str, Any]
Method = Callable[[Problem], primal.Solution]

ALGORITHMS: dict[str, Method] = {
    "Algorithm 1": primal.column_thresholding,
    "Algorithm 2": primal.column_thresholding_normalized,
}
BY_COLUMNS: dict[str, Method] = {"DT": primal.diagonal_thresholding, "TPM": primal.tpm}
BY_WHOLE_MATRIX: dict[str, Method] = {
    "CT soft": primal.covariance_thresholding,
    "CT hard": partial(primal.covariance_thresholding, mode="hard"),
    "SP": primal.spectral_projection,
}
COMPARED = BY_COLUMNS | BY_WHOLE_MATRIX

TRIALS = 200  # the paper's, for its figures
SOLVER_SECONDS = 10  # for each bound in Table 7, where the paper gave Gurobi 60


def _trials(
    methods: dict[str, Method],
    count: int,
    d: int,
    s: int,
    beta: float,
    spike: str = "flat",
    ready: bool = False,
) -> dict[str, Row]:
    """Each method's means over the same instances. `ready` draws each whole matrix before timing."""
    outcomes: dict[str, list[tuple[float, ...]]] = {name: [] for name in methods}
    for seed in np.random.SeedSequence([d, s, round(beta)]).generate_state(count):
        instance = generators.wigner(d, s, beta, spike, seed=int(seed))
        if ready:
            instance.dense()
        assert instance.truth is not None
        for name, method in methods.items():
            started = time.thread_time()
            solution = method(Problem(instance, s))
            milliseconds = 1e3 * (time.thread_time() - started)
            found = primal.recovery(instance.truth, solution)
            outcomes[name].append((found["distance"], found["exact_recovery"], milliseconds))
    rows = {}
    for name, listed in outcomes.items():
        error, success, times = np.array(listed).T
        rows[name] = {"method": name, "d": d, "s": s, "beta": beta, "trials": count}
        rows[name] |= {"error": error.mean(), "error_sd": error.std(), "success": success.mean()}
        if ready:
            rows[name]["milliseconds"] = np.median(times)
    return rows


def _milliseconds(method: Method, problem: Problem, calls: int) -> float:
    started = time.thread_time()
    for _ in range(calls):
        method(problem)
    return 1e3 * (time.thread_time() - started) / calls


def tables(quick: bool) -> Iterator[Row]:
    """Tables 1 and 2: Algorithms 1 and 2 on the flat spike at beta = 150."""
    cells = sorted({*published.TABLES[1], *published.TABLES[2]})
    for d, s in [(1000, 25), (5000, 30)] if quick else cells:
        ready = generators.wigner(d, s, 150)
        if not quick:
            ready.dense()
        for name, row in _trials(ALGORITHMS, 500 if quick else 2000, d, s, 150).items():
            yield row | {"milliseconds": _milliseconds(ALGORITHMS[name], Problem(ready, s), 200)}


def thresholds(quick: bool) -> Iterator[Row]:
    """Figures 2 and 3: Algorithm 1 on the one-peak spike, against beta / sqrt(s log d)."""
    cells = [(d, 20) for d in (2000, 5000, 10000, 15000, 20000)] + [(10000, s) for s in (50, 100, 150, 200)]
    strengths = (2, 3, 4, 4.5, 5, 5.5, 6, 7.5, 10, 15)
    for (d, s), strength in product(*([(20000, 20), (10000, 50)], (2, 7.5)) if quick else (cells, strengths)):
        beta = strength * math.sqrt(s * math.log(d))
        rows = _trials({"CT": primal.column_thresholding}, 20 if quick else TRIALS, d, s, beta, "one-peak")
        yield rows["CT"] | {"method": "Algorithm 1", "strength": strength}


def _compare(d: int, s: int, beta: float, whole_trials: int, trials: int) -> Iterator[Row]:
    """All the methods on a few whole matrices, and the accuracy of the cheap ones on many more."""
    whole, many = (
        _trials(COMPARED, whole_trials, d, s, beta, ready=True),
        _trials(BY_COLUMNS, trials, d, s, beta),
    )
    return (row | many.get(name, {}) for name, row in whole.items())


def strength(quick: bool) -> Iterator[Row]:
    """Figure 4 and the left of Figure 7: the methods against beta, at d = 2,000 and s = 10."""
    for beta in (20, 100) if quick else (20, 30, 40, 50, 60, 80, 100):
        yield from _compare(400, 10, beta, 2, 10) if quick else _compare(2000, 10, beta, 50, TRIALS)


def dimension(quick: bool) -> Iterator[Row]:
    """Figure 5 and the right of Figure 7: the methods against d, at beta = 100 and s = 15."""
    whole_trials = {400: 2, 600: 2} if quick else {2000: 30, 4000: 12, 6000: 8, 8000: 6, 10000: 6}
    for d, count in whole_trials.items():
        yield from _compare(d, 15, 100, count, 10 if quick else TRIALS)


def _peak_trial(d: int, seed: int) -> Iterator[tuple[Row, Row]]:
    """Each method's measures on one instance, and its estimate."""
    instance = generators.three_peak(d, 100, seed)
    assert instance.truth is not None
    u = instance.truth[:, 0]
    instance.dense()
    for name, method in COMPARED.items():
        solution = method(Problem(instance, int(np.count_nonzero(u))))
        row = {"method": name, "seed": seed, "d": d, "k": len(solution.support)}
        v = solution.loadings[:, 0] * np.copysign(1, u[solution.support] @ solution.loadings[:, 0])
        support, loadings = " ".join(map(str, solution.support)), " ".join(f"{entry:.4f}" for entry in v)
        yield row | primal.recovery(instance.truth, solution), {"support": support, "loadings": loadings}


def peaks(quick: bool) -> Iterator[Row]:
    """Figure 6: the methods on three-peak instances, with k the size of the spike's support.

    The estimates are kept for the instance that is drawn, where TPM has its lower median error.
    """
    d, seeds = (400, 1) if quick else (5000, 14)
    trials = [trial for seed in range(seeds) for trial in _peak_trial(d, seed)]
    _, drawn = median_low((row["distance"], row["seed"]) for row, _ in trials if row["method"] == "TPM")
    for row, estimate in trials:
        yield row | (estimate if row["seed"] == drawn else dict.fromkeys(estimate, ""))


def table7(quick: bool) -> Iterator[Row]:
    """Wang and Dey's Table 7, with blocks of 10 features and of 5, and the default solve beside it."""
    for size in (5,) if quick else (5, 10):
        instance = generators.block_spiked(12 if quick else 500, size)
        for k, r in [(5, 1)] if quick else published.TABLE_7:
            solve = partial(certpca.solve, instance, k, r, time_limit=2 if quick else SOLVER_SECONDS)
            relaxed, default = solve(primal="local-search", bound="socip-impl"), solve()
            yield {
                "block_size": size,
                "k": k,
                "r": r,
                "local_search": relaxed.value,
                "baseline_1": np.sort(instance.diagonal)[-k:].sum(),
                "socip": relaxed.upper_bound,
                "socip_solver": relaxed.solver,
                "socip_status": relaxed.status,
                "value": default.value,
                "upper_bound": default.upper_bound,
                "status": default.status,
                "seconds": default.seconds,
            }


EXPERIMENTS = {run.__name__: run for run in (tables, thresholds, strength, dimension, peaks, table7)}
