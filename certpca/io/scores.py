"""The samples' scores as a CSV file."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from certpca.atomic import PathLike, check_writable, replacing
from certpca.errors import InputError
from certpca.findings import Solved, component_names
from certpca.io.results import csv_text

if TYPE_CHECKING:
    from polars import Series


def check_scores_output(path: PathLike) -> None:
    """Raise `InputError` now if `save_scores` could not write to `path` later."""
    if Path(path).suffix.lower() != ".csv":
        raise InputError(f"Cannot write {path}: scores are saved as .csv.")
    check_writable(path)


def save_scores(result: Solved, path: PathLike) -> None:
    """Write a row for each sample: its name or its number from 0, any label, and its scores."""
    import polars

    if not isinstance(result, Solved):
        raise InputError(f"Scores are those of one result, not of a {type(result).__name__}.")
    check_scores_output(path)
    scores, names, labels = result.scores, result.data.sample_names, result.data.labels
    columns = {"sample": polars.int_range(len(scores), eager=True) if names is None else _texts(names)}
    if labels is not None:
        columns[csv_text(result.label_name)] = _texts(labels)
    frame = polars.DataFrame(columns | dict(zip(component_names(result.r), scores.T, strict=True)))
    with replacing(path) as draft:
        frame.write_csv(draft)


def _texts(cells: Sequence[str]) -> "Series":
    """The cells as `csv_text` gives them. A number such as the class -1 is no formula, and stays a number."""
    import polars

    column = polars.Series(list(cells), dtype=polars.String)
    suspects = column.filter(~column.str.contains(r"^(\w|-?\d+(\.\d+)?([eE][-+]?\d+)?$)")).unique()
    return column.replace({cell: csv_text(cell) for cell in suspects})
