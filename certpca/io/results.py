"""Results as files: JSON, .npz, or a CSV of loadings."""

import csv
import json
import zipfile
from dataclasses import MISSING, fields
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from certpca.atomic import PathLike, check_writable, replacing
from certpca.errors import InputError
from certpca.findings import RESULT_FORMAT, UNSAVED, Choice, Progress, Trial, component_names
from certpca.instance import Source
from certpca.io.failures import reading
from certpca.io.limits import read_bytes
from certpca.io.readers.numpy_files import Archive
from certpca.result import AlternativesResult, Result, TuneResult

LOADINGS_HEADER = ["feature", "index"]  # then PC1, PC2, ...
_NPZ_KEYS = ("k", "r", "value", "upper_bound", "gap", "support", "features", "loadings", "explained_variance")
_NPZ_AUDIT_KEYS = ("audited_value", "refitted_value", "audited_gap", "audited_support")
_LISTS = ("always", "sometimes", "undecided", "tentative")
_NPZ_MARGIN_KEYS = ("within", *_LISTS, "supports", "support_values")
_TRIAL_KEYS = ("k", "r", "score", "score_error", "difference_error")


class Savable(Protocol):
    """A result, an audit, a path or a tuning."""

    def to_dict(self) -> dict[str, Any]: ...


def csv_text(cell: str) -> str:
    """`cell`, after an apostrophe if a spreadsheet could take it for a formula."""
    risky = cell.startswith(("\t", "\r", "\n")) or cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if risky else cell


def check_output(path: PathLike) -> None:
    """Raise `InputError` now if `save` could not write to `path` later."""
    if Path(path).suffix.lower() not in _WRITERS:
        raise InputError(f"Cannot write {path}: a result is saved as .json, .npz or .csv.")
    check_writable(path)


def save(result: Savable, path: PathLike) -> None:
    """Write any result: whole as .json or .npz, or as .csv its loadings or a tuning's table of scores."""
    check_output(path)
    with replacing(path) as draft:
        _WRITERS[Path(path).suffix.lower()](result.to_dict(), draft)


def _write_json(record: dict[str, Any], path: Path) -> None:
    path.write_text(json.dumps(record, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def _varied(steps: list[dict[str, Any]]) -> str:
    """The key that a path varies."""
    return "nonzeros" if steps and "nonzeros" in steps[0] else "k"


def _size(step: dict[str, Any]) -> int:
    return step["nonzeros"][0] if "nonzeros" in step else step["k"]


def _is_tuning(record: Any) -> bool:
    return isinstance(record, dict) and "stability" in record


def _trials(record: dict[str, Any]) -> dict[str, list[Any]]:
    """A tuning's table of scores, by columns."""
    trials = record["results"]
    counts = {"nonzeros": [trial["nonzeros"][0] for trial in trials]} if record["best"]["nonzeros"] else {}
    return counts | {key: [trial[key] for trial in trials] for key in _TRIAL_KEYS}


def _write_npz(record: dict[str, Any], path: Path) -> None:
    """The JSON text under `result`, and beside it the main fields as arrays, with NaN for null."""

    def number(item: Any) -> Any:
        return np.nan if item is None else item

    arrays: dict[str, Any]
    if _is_tuning(record):
        arrays = {key: list(map(number, column)) for key, column in _trials(record).items()}
    elif "results" in record:
        steps = record["results"]
        arrays = {key: [number(step[key]) for step in steps] for key in _NPZ_KEYS[:5]}
        arrays |= {f"{key}_{_size(step)}": step[key] for step in steps for key in _NPZ_KEYS[5:]}
        arrays |= {"nonzeros": [step["nonzeros"] for step in steps]} if _varied(steps) == "nonzeros" else {}
    else:
        keys = *_NPZ_KEYS, *_NPZ_AUDIT_KEYS, *_NPZ_MARGIN_KEYS, "nonzeros"
        arrays = {key: number(record[key]) for key in keys if key in record}
    with path.open("wb") as file:
        np.savez_compressed(file, result=json.dumps(record, allow_nan=False).encode(), **arrays)


def _write_csv(record: dict[str, Any], path: Path) -> None:
    if _is_tuning(record):
        columns = _trials(record)
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
        return
    steps, lead = (record["results"], [_varied(record["results"])]) if "results" in record else ([record], [])
    components = component_names(max((step["r"] for step in steps), default=0))
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow([*lead, *LOADINGS_HEADER, *components])
        for step in steps:
            for name, index, row in zip(step["features"], step["support"], step["loadings"], strict=True):
                writer.writerow([*(_size(step) for _ in lead), csv_text(name), index, *row])


_WRITERS = {".json": _write_json, ".npz": _write_npz, ".csv": _write_csv}


def read_record(path: Path) -> Any:
    """The JSON in a .json file or in a result's .npz, or None for any other file."""
    if path.suffix.lower() == ".json":
        return json.loads(read_bytes(path))
    if path.suffix.lower() == ".npz":
        with zipfile.ZipFile(path) as file:
            archive = Archive(file, path)
            if "result" in archive.headers and archive.headers["result"][1].kind == "S":
                return json.loads(archive["result"].item())
    return None


def load_result(path: PathLike) -> Result | TuneResult:
    """The result or tuning that `save` wrote as .json or .npz. Of an audit, this is the solve within it."""
    with reading(Path(path)):
        record = read_record(Path(path))
        return _tuning_of(record) if _is_tuning(record) else result_of(record)


def _check_format(record: Any) -> None:
    if not isinstance(record, dict) or "format_version" not in record:
        raise InputError("It is not a result that certpca saved as .json or .npz.")
    if record["format_version"] != RESULT_FORMAT:
        raise InputError(
            f"It has format {record['format_version']!r}, and this release reads {RESULT_FORMAT}."
        )


def _source_of(record: dict[str, Any]) -> Source:
    return Source(**record["input"] | {key: tuple(record["input"][key]) for key in ("shape", "notes")})


def _tuning_of(record: dict[str, Any]) -> TuneResult:
    def counted(pair: dict[str, Any]) -> dict[str, Any]:
        return pair | {"nonzeros": pair["nonzeros"] and tuple(pair["nonzeros"])}

    _check_format(record)
    keys = [item.name for item in fields(TuneResult)]
    if missing := [key for key in keys if key not in record]:
        raise InputError(f"The tuning lacks {', '.join(missing)}.")
    values = {key: record[key] for key in keys}
    values |= {
        "best": Choice(**counted(record["best"])),
        "results": [Trial(**counted(trial)) for trial in record["results"]],
        "input": _source_of(record),
    }
    return TuneResult(**values)


def result_of(record: Any) -> Result:
    """The inverse of `Result.to_dict`."""
    if _is_tuning(record):
        raise InputError("It holds a tuning, which has no loadings. Solve at its best pair first.")
    if isinstance(record, dict) and "results" in record:
        raise InputError("It holds a path over k, not a single result.")
    _check_format(record)
    saved = [item for item in fields(Result) if item.name not in UNSAVED]
    if missing := [item.name for item in saved if item.name not in record and item.default is MISSING]:
        raise InputError(f"The result lacks {', '.join(missing)}.")
    values = {item.name: record.get(item.name, item.default) for item in saved}
    for key in "loadings", "explained_variance", "explained_variance_ratio", "score_correlations":
        values[key] = None if values[key] is None else np.array(values[key], dtype=np.float64)
    values |= {
        "support": np.array(record["support"]),
        "input": _source_of(record),
        "include": tuple(record["include"]),
        "exclude": tuple(record["exclude"]),
        "nonzeros": tuple(record["nonzeros"]) if "nonzeros" in record else None,
        "history": [Progress(**moment) for moment in record["history"]],
    }
    result = Result(**values)
    shapes = result.support.shape, np.shape(result.features), np.shape(result.loadings)
    if result.support.dtype.kind != "i" or shapes != ((result.k,), (result.k,), (result.k, result.r)):
        raise InputError("The result's support, features and loadings do not match its k and r.")
    return _with_alternatives(result, record) if "within" in record else result


def _with_alternatives(result: Result, record: dict[str, Any]) -> AlternativesResult:
    keys = [item.name for item in fields(AlternativesResult) if item.name not in vars(result)]
    if missing := [key for key in keys if key not in record]:
        raise InputError(f"The result lacks {', '.join(missing)}.")
    values = {key: record[key] for key in keys}
    values |= {key: np.array(record[key], np.intp) for key in _LISTS}
    values["supports"] = np.array(record["supports"], np.intp).reshape(-1, result.k)
    values["support_values"] = np.array(record["support_values"], np.float64)
    return AlternativesResult(**vars(result), **values)
