"""A study's rows: each stored run beside its settings, and checked against the others on its problem."""

import csv
import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from certpca.atomic import PathLike
from certpca.io import csv_text
from certpca.report.study_rows import Row
from certpca.study import folder as files
from certpca.study.labels import case_labels, counted, method_labels
from certpca.study.records import Manifest, Record, Run

_FIRST = (
    "instance k r primal bound builder solver options status value upper_bound gap proof at_ceiling seconds "
    "build_seconds solve_seconds native_status nodes dense_pca_ratio best_value contradicted error log "
    "wall_seconds solver_version"
)
_RUN = "run", "problem", "method"
_NOT_IN_CSV = {"history", "bounds"}


@dataclass(frozen=True)
class Study:
    """`rows` has the columns of results.csv, `history` (seconds, gap) and `bounds` (seconds, upper bound).

    `pending` counts the runs still to do.
    """

    title: str
    rows: list[Row]
    skipped: list[tuple[str, str]]
    pending: int

    @property
    def failed(self) -> list[Row]:
        return [row for row in self.rows if row["status"] == "failed"]

    @property
    def contradicted(self) -> list[Row]:
        """The rows whose bound lies below a value found on the same problem."""
        return [row for row in self.rows if row["contradicted"]]


def open_study(folder: PathLike) -> Study:
    """The study in `folder` as far as it has got. This needs neither its file nor its instances."""
    return collect(files.read_manifest(Path(folder)), files.read_records(Path(folder)))


def settings_of(run: Run) -> Row:
    """The columns that are known before a run starts."""
    method = dict(run.method)
    method["target_gap"] = method.pop("gap")
    counts = {"nonzeros": counted(run.case.nonzeros)} if run.case.nonzeros else {}
    return {"instance": run.instance, "k": run.case.k, "r": run.case.r, "seed": run.seed, **counts, **method}


def distinct(runs: Sequence[Run]) -> list[Run]:
    """Each run under its first name. A folder of format 1 may list it under two."""
    first: dict[str, Run] = {}
    return [run for run in runs if first.setdefault(run.key, run) is run]


def collect(manifest: Manifest, records: Mapping[str, Record]) -> Study:
    runs = distinct(manifest.runs)
    done = [(run, records[run.key]) for run in runs if run.key in records]
    methods, cases = method_labels(manifest.runs), case_labels(manifest.runs)
    seeded = len({run.seed for run in runs}) > 1
    best: dict[str, Any] = {}
    for run, record in done:
        if (value := record.result.get("value")) is not None:
            best[cases[run.case.key]] = max(value, best.get(cases[run.case.key], value))
    rows = []
    for run, record in done:
        row: Row = dict.fromkeys(_FIRST.split()) | {"status": "failed"} | record.result | settings_of(run)
        row |= record.model_dump(include={"error", "log", "wall_seconds", "support", "history", "bounds"})
        row |= {"best_value": best.get(case := cases[run.case.key]), **record.machine}
        row["contradicted"] = row["upper_bound"] is not None and row["upper_bound"] < row["best_value"]
        row |= {
            "problem": case + f", seed={run.seed}" * seeded,
            "case": case,
            "method": methods[run.method.key],
        }
        rows.append(row | {"instance_sha256": run.case.sha256, "run": run.key})
    skipped = [(skip.what, skip.reason) for skip in manifest.skipped]
    return Study(manifest.title, rows, skipped, len(runs) - len(rows))


def write_csv(study: Study, folder: Path) -> None:
    columns = dict.fromkeys([*_FIRST.split(), *(key for row in study.rows for key in row)])
    text = io.StringIO()
    table = csv.DictWriter(text, [key for key in columns if key not in _NOT_IN_CSV], lineterminator="\n")
    table.writeheader()
    table.writerows({key: _cell(row.get(key)) for key in table.fieldnames} for row in study.rows)
    files.write_text(folder / files.CSV, text.getvalue())


def write_history(study: Study, folder: Path) -> None:
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow([*_RUN, "seconds", "upper_bound"])
    table.writerows(
        [*(_cell(row[key]) for key in _RUN), *step] for row in study.rows for step in row["bounds"]
    )
    files.write_text(folder / files.HISTORY, text.getvalue())


def _cell(value: Any) -> Any:
    if isinstance(value, list):
        return " ".join(map(str, value))
    if isinstance(value, dict):
        return json.dumps(value) if value else None
    return csv_text(value) if isinstance(value, str) else value
