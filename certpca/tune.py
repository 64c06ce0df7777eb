"""Choosing k and r by the likelihood of held-out samples."""

from __future__ import annotations

from collections.abc import Callable

from certpca.core.instance import check_instance
from certpca.core.problem import Features
from certpca.core.separate.problem import Counts
from certpca.errors import InputError, check_whole
from certpca.instance import Instance
from certpca.options import Limits
from certpca.process import catching_stops, one_blas_thread
from certpca.result import TuneResult

FOLDS = 5
RESAMPLES = 20
MOST_JOBS = 8  # unless more are asked for, since each holds the samples
MAX_SPLITS = 1000  # folds, and resamples


def tune(
    instance: Instance,
    k: Counts | None = None,
    r: Counts = 1,
    *,
    nonzeros: Counts | None = None,
    folds: int = FOLDS,
    resamples: int = RESAMPLES,
    max_samples: int | None = None,
    jobs: int | None = None,
    time_limit: float | None = Limits.time_limit,
    seed: int = Limits.seed,
    include: Features = (),
    exclude: Features = (),
    progress: Callable[[int, int], None] | None = None,
) -> TuneResult:
    """Score each pair of these k and r on held-out samples, and choose the smallest that is near the best.

    With `nonzeros` in place of k, the values are counts that all r components have of their own.
    `resamples` random halves of the samples tell how often each feature is chosen. At most `max_samples`
    are used; None is as many as a bounded memory holds. `jobs` is the number of processes, which does not
    change the result. `progress` is called with the fits done and their total.

    At the time limit or Ctrl-C, the result compares what is finished. Nothing in it is proved.
    """
    from certpca.tuning.grid import PairGrid
    from certpca.tuning.run import Tuning
    from certpca.tuning.samples import Drawn

    check_instance(instance)
    if instance.matrix.kind != "data":
        raise InputError(
            "Tuning holds out samples, and a matrix has none. Give the data that it was computed from, "
            "or use `path` to see the variance explained at each k."
        )
    if not instance.diagonal.any():
        raise InputError("Every feature is constant, so there is nothing to tune.")
    check_whole("folds", folds, 2)
    check_whole("resamples", resamples, 0)
    for name, number in ("jobs", jobs), ("max_samples", max_samples):
        if number is not None:
            check_whole(name, number, 1)
    if max(folds, resamples) > MAX_SPLITS:
        raise InputError(f"There may be {MAX_SPLITS:,} folds or resamples, not {max(folds, resamples):,}.")
    grid = PairGrid.of(instance, k, r, nonzeros, include, exclude)
    budget = Limits(time_limit=time_limit, threads=jobs or MOST_JOBS, seed=seed).budget()
    with catching_stops(budget), one_blas_thread():
        drawn = Drawn.of(instance, max_samples, seed)
        return Tuning(instance, grid, drawn, int(folds), int(resamples), int(seed), progress).result(budget)
