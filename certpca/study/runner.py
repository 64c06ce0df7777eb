"""Running a study, or what is left of it."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from certpca.atomic import PathLike
from certpca.budget import Budget
from certpca.errors import InputError
from certpca.findings import Status
from certpca.io.cluster import check_address
from certpca.process import catching_stops
from certpca.study import folder as files
from certpca.study.cluster import run_on_cluster
from certpca.study.folder import Journal, claim
from certpca.study.local import run_locally
from certpca.study.plan import Plan, plan_study
from certpca.study.records import SUPERVISOR_LOST, WORKERS_LOST, Record, Run
from certpca.study.results import Study, collect, open_study, settings_of, write_csv, write_history

SELECTORS = "instance", "k", "nonzeros", "r", "seed", "primal", "bound", "builder", "solver", "status"
CSV_SHARE = 0.02  # the most of its time that a study spends on keeping results.csv up to date

Only = Mapping[str, Sequence[str | int] | str | int]


def run_study(
    study: PathLike | Mapping[str, Any] | Plan,
    output: PathLike,
    *,
    plugins: Mapping[str, Any] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    only: Only | None = None,
    redo: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Study:
    """Do the runs of a study file that the folder `output` does not hold yet, and write the comparison.

    `study` and `plugins` are as for `plan_study`.
    `workers` runs go at once on this machine (by default, as many as have cores), or else the Dask
    `scheduler` places them. `only`, as in {"bound": "search", "k": [5, 10]}, picks the runs to do now;
    the outputs always hold every stored run. `redo` repeats the picked runs, and discards their
    stored rows once the first has ended.
    `progress(done, total)` is called at the start and after each run. Ctrl-C writes the outputs so far
    and raises `KeyboardInterrupt`.
    """
    if workers is not None and scheduler is not None:
        raise InputError("Give --workers or --scheduler, not both: a scheduler has its own workers.")
    if workers is not None and (not isinstance(workers, int) or workers < 1):
        raise InputError(f"The number of workers must be at least 1, not {workers!r}.")
    if scheduler is not None:
        check_address(scheduler)
    plan = study if isinstance(study, Plan) else plan_study(study, plugins)
    folder = Path(output)
    picked = select(plan.manifest.runs, only or {})
    with claim(folder, plan.manifest) as journal:
        picked = _with_status(picked, only or {}, journal.records)
        try:
            _complete(plan, picked, journal, redo, workers, scheduler, progress)
        finally:
            with catching_stops(patience := Budget()):  # a closed terminal sends its signal twice
                results = open_study(folder)
                write_outputs(results, folder)
    if patience.interrupted:
        raise KeyboardInterrupt
    return results


def write_outputs(study: Study, folder: Path) -> None:
    from certpca.study.latex import latex
    from certpca.study.markdown import markdown
    from certpca.study.page import page

    write_csv(study, folder)
    write_history(study, folder)
    # The reports show gaps as percentages, which only a positive value has.
    rows = [row if (row["value"] or 0) > 0 else row | {"gap": None} for row in study.rows]
    for name, write in (files.MARKDOWN, markdown), (files.LATEX, latex), (files.PAGE, page):
        files.write_text(folder / name, write(replace(study, rows=rows)))


def _wanted(values: Sequence[str | int] | str | int) -> set[str]:
    return set(map(str, [values] if isinstance(values, str | int) else values))


def select(runs: Sequence[Run], only: Only) -> list[Run]:
    """The runs that have one of the given values in each given setting."""
    picked = list(runs)
    for column, values in only.items():
        if column not in SELECTORS:
            raise InputError(f"--only takes {', '.join(SELECTORS)}, not {column!r}.")
        wanted = _wanted(values)
        if column == "status":
            if absent := wanted - {"failed", *get_args(Status)}:
                raise InputError(f"No run can have status={min(absent)}.")
        else:
            if absent := wanted - {str(settings_of(run).get(column)) for run in runs}:
                raise InputError(f"No run of this study has {column}={min(absent)}.")
            picked = [run for run in picked if str(settings_of(run).get(column)) in wanted]
    return picked


def _with_status(runs: list[Run], only: Only, records: Mapping[str, Record]) -> list[Run]:
    if "status" not in only:
        return runs
    wanted = _wanted(only["status"])
    stored = [run for run in runs if run.key in records]
    return [run for run in stored if records[run.key].result.get("status", "failed") in wanted]


def _complete(
    plan: Plan,
    picked: list[Run],
    journal: Journal,
    redo: bool,
    workers: int | None,
    scheduler: str | None,
    progress: Callable[[int, int], None],
) -> None:
    distinct = {run.key: run for run in picked}
    kept = {
        key for key, record in journal.records.items() if record.error not in (WORKERS_LOST, SUPERVISOR_LOST)
    }
    pending = [run for key, run in distinct.items() if redo or key not in kept]
    done = len(distinct) - len(pending)
    progress(done, len(distinct))
    if not pending:
        return
    due = _refresh_csv(plan, journal)
    if scheduler is None:
        endings = run_locally(pending, plan.needs_of, workers)
    else:
        endings = run_on_cluster(pending, plan.needs_of, scheduler)
    with closing(endings):
        for record, log in endings:
            if redo and not done:  # only now is it known that runs can be done
                journal.discard(distinct)
            journal.add(record, log)
            done += 1
            if time.monotonic() >= due:
                due = _refresh_csv(plan, journal)
            progress(done, len(distinct))


def _refresh_csv(plan: Plan, journal: Journal) -> float:
    """Write results.csv, and return the time from which it may be written again."""
    started = time.monotonic()
    write_csv(collect(plan.manifest, journal.records), journal.folder)
    return started + (time.monotonic() - started) / CSV_SHARE
