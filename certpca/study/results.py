"""A study's rows: each stored run beside its settings, and checked against the others on its problem."""

import csv
import io
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from certpca.atomic import PathLike
from certpca.findings import Row
from certpca.io import csv_text
from certpca.study import folder as files
from certpca.study.labels import counted, method_labels, problem_labels
from certpca.study.records import Manifest, Record, Run

_FIRST = (
    "instance k r primal bound builder solver options status value upper_bound gap proof seconds "
    "build_seconds solve_seconds native_status nodes dense_pca_ratio best_value contradicted error log "
    "wall_seconds solver_version"
)
_NOT_IN_CSV = {"history"}


@dataclass(frozen=True)
class Study:
    """`rows` has the columns of results.csv and `history`. `pending` counts the runs still to do."""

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
    method = run.method.model_dump()
    method["target_gap"] = method.pop("gap")
    counts = {"nonzeros": counted(run.case.nonzeros)} if run.case.nonzeros else {}
    return {"instance": run.instance, "k": run.case.k, "r": run.case.r, "seed": run.seed, **counts, **method}


def collect(manifest: Manifest, records: Mapping[str, Record]) -> Study:
    done = [(run, records[run.key]) for run in manifest.runs if run.key in records]
    best: dict[str, Any] = {}
    for run, record in done:
        if (value := record.result.get("value")) is not None:
            best[run.case.key] = max(value, best.get(run.case.key, value))
    methods, problems = method_labels(manifest.runs), problem_labels(manifest.runs)
    rows = []
    for run, record in done:
        row: Row = dict.fromkeys(_FIRST.split()) | {"status": "failed"} | record.result | settings_of(run)
        row |= record.model_dump(include={"error", "log", "wall_seconds", "support", "history"})
        row |= {"best_value": best.get(run.case.key), **record.machine}
        row["contradicted"] = row["upper_bound"] is not None and row["upper_bound"] < row["best_value"]
        row |= {"problem": problems[run.instance, run.key], "method": methods[run.method.key]}
        rows.append(row | {"instance_sha256": run.case.sha256, "run": run.key})
    skipped = [(skip.what, skip.reason) for skip in manifest.skipped]
    return Study(manifest.title, rows, skipped, len(manifest.runs) - len(rows))


def write_csv(study: Study, folder: Path) -> None:
    columns = dict.fromkeys([*_FIRST.split(), *(key for row in study.rows for key in row)])
    text = io.StringIO()
    table = csv.DictWriter(text, [key for key in columns if key not in _NOT_IN_CSV], lineterminator="\n")
    table.writeheader()
    table.writerows({key: _cell(row.get(key)) for key in table.fieldnames} for row in study.rows)
    files.write_text(folder / files.CSV, text.getvalue())


def _cell(value: Any) -> Any:
    if isinstance(value, list):
        return " ".join(map(str, value))
    if isinstance(value, dict):
        return json.dumps(value) if value else None
    return csv_text(value) if isinstance(value, str) else value
