"""A solution to audit, from a file or from a Python object."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from certpca.core.matrix.checks import is_sparse
from certpca.errors import InputError
from certpca.instance import Instance
from certpca.io.facts import counts_up
from certpca.io.failures import reading
from certpca.io.grid import BLANK, NUMBER, WORD, Grid
from certpca.io.layout import find_table
from certpca.io.limits import suffix_of
from certpca.io.matching import Matched, Matcher
from certpca.io.readers.formats import READERS, loaded, open_table
from certpca.io.readers.text import Text
from certpca.io.results import LOADINGS_HEADER, read_record, result_of
from certpca.io.table import Table
from certpca.options import Reading
from certpca.result import Result

_LIST_TITLE = re.compile(
    r"(?i)(selected[ _]?)?(feature|variable|gene|name|support|column)s?([ _]names?)?|x|V1|0"
)
_LIST_BYTES = 2**20  # far more than any list of features


def read_solution(instance: Instance, solution: Any) -> Matched:
    """Match loadings, a list of features, a result or a fitted estimator to the features of `instance`."""
    matcher = Matcher(instance)
    if isinstance(solution, str) and not os.path.exists(solution):
        items = [solution] if matcher.knows(solution) else [item.strip() for item in solution.split(",")]
        if any(matcher.knows(item) or item.isdecimal() for item in items):
            return matcher.listed(items)
    if not isinstance(solution, str | os.PathLike):
        return _of_object(matcher, solution)
    try:
        with reading(Path(solution)):
            return _of_file(matcher, Path(solution))
    except InputError as error:
        if not re.search(r" --(key|header|decimal|row-names)\b", str(error)):
            raise
        advice = "That option applies only to the data: save the solution alone, as .npy or a labelled CSV."
        raise InputError(f"{error} {advice}") from error


def _of_object(matcher: Matcher, solution: Any) -> Matched:
    if isinstance(solution, Result):
        _check_scaling(matcher.instance, solution)
        given = matcher.saved(solution.features, solution.support.tolist(), solution.loadings)
        if matcher.unnamed and solution.input.shape[1] != matcher.d:
            raise InputError(f"The result is for {solution.input.shape[1]} features, not these {matcher.d}.")
        return given
    if hasattr(solution, "iloc"):
        return _of_pandas(matcher, solution)
    if hasattr(solution, "fit"):
        return _of_estimator(matcher, solution)
    if is_sparse(solution):
        return matcher.table(Table(solution))
    if not isinstance(solution, np.ndarray):
        if not isinstance(solution, Iterable) or isinstance(solution, dict | bytes):
            raise InputError(
                "A solution is loadings, a list of features, a result, a fitted estimator or a file, "
                f"not {type(solution).__name__}."
            )
        solution = list(solution)
        if not solution or any(isinstance(item, str) for item in solution):
            return matcher.listed(solution)
    if any(map(np.ma.is_masked, solution if isinstance(solution, list) else [solution])):
        raise InputError(
            "The solution has masked cells. Fill them in, with 0 for a feature that is not used."
        )
    try:
        array = np.asanyarray(solution)
    except ValueError as error:
        raise InputError("The solution's rows differ in length.") from error
    return matcher.vector(array) if array.ndim == 1 else matcher.table(Table(array))


def _check_scaling(instance: Instance, result: Result) -> None:
    """Loadings apply to the features in the units that they were found in."""
    if (theirs := result.input.standardize) != instance.source.standardize:
        raise InputError(
            f"The solution was found {'with' if theirs else 'without'} standardizing, and the input is read "
            f"{'without' if theirs else 'with'} it. {'Add' if theirs else 'Drop'} --standardize. If the "
            "units do agree, give the loadings alone, as an array or a CSV."
        )


def _of_estimator(matcher: Matcher, estimator: Any) -> Matched:
    names = list(map(str, getattr(estimator, "feature_names_in_", ())))
    if isinstance(result := getattr(estimator, "result_", None), Result):  # a CertifiedSparsePCA
        _check_scaling(matcher.instance, result)
        names = list(getattr(estimator, "column_labels_", None) or ())
    if hasattr(estimator, "components_"):
        return matcher.table(Table(estimator.components_, feature_names=names), axis=1)
    if hasattr(estimator, "coef_"):  # abess has a column for each component
        return matcher.table(Table(np.reshape(estimator.coef_, (len(estimator.coef_), -1)), None, names))
    raise InputError(f"{type(estimator).__name__} has no components_ or coef_. Is it fitted?")


def _of_pandas(matcher: Matcher, frame: Any) -> Matched:
    from certpca.io.readers.frames import table_of_frame

    if frame.ndim == 1 or (frame.shape[1] == 1 and frame.dtypes.iloc[0].kind in "Ob"):
        series = frame if frame.ndim == 1 else frame.iloc[:, 0]
        labelled = series.index.dtype.kind not in "iu"
        if series.dtype.kind == "b" and labelled:
            return matcher.listed([str(name) for name in series.index[series]])
        if series.dtype.kind != "f" and not (labelled and series.dtype.kind in "iu"):
            return matcher.vector(series.to_numpy())
        frame = series.to_frame("loading")
    return matcher.table(table_of_frame(frame, Reading()))


def _of_file(matcher: Matcher, path: Path) -> Matched:
    if (record := read_record(path)) is not None:
        return _of_object(matcher, record if isinstance(record, list) else result_of(record))
    if suffix_of(path) in (".xlsx", ".xlsm"):
        from certpca.io.readers.excel import sheet_grids

        grid, *others = sheet_grids(path, Reading()).values()
        if not others:
            return _of_grid(matcher, grid)
    if suffix_of(path) not in READERS:
        return _of_text(matcher, Text(path))
    table = loaded(open_table(path, Reading()))
    shape = table.values.shape
    if len(shape) == 1 or (1 in shape and matcher.d not in shape and not table.column_names):
        return matcher.vector(np.ravel(table.values))
    return matcher.table(table)


def _of_text(matcher: Matcher, text: Text) -> Matched:
    ours = ",".join([*LOADINGS_HEADER, "PC1"])
    if text.start.startswith(f"k,{ours}"):
        raise InputError("It holds a path over k, not a single solution.")
    if text.start.startswith(ours):
        rows = [row for _, row in text.rows(",") if any(row)][1:]
        loadings = np.array([row[2:] for row in rows], dtype=np.float64)
        return matcher.saved([row[0].strip() for row in rows], [int(row[1]) for row in rows], loadings)
    if names := _names_in(matcher, text):
        return _listed(matcher, names)
    return _of_grid(matcher, text.grid(None))


def _names_in(matcher: Matcher, text: Text) -> list[str] | None:
    """The file's cells, if most are features' names. These may hold commas, so each split is tried."""
    best: tuple[float, list[str] | None] = 0.5, None
    for delimiter in "\t,; " if text.size <= _LIST_BYTES else "":
        with suppress(InputError):
            cells = [cell.strip() for _, row in text.rows(delimiter) for cell in row if cell.strip()]
            known = sum(matcher.knows(cell) and not cell.isdecimal() for cell in cells)
            if known > best[0] * len(cells):
                best = known / len(cells), cells
    return best[1]


def _listed(matcher: Matcher, names: Sequence[str]) -> Matched:
    titled = len(names) > 1 and not matcher.knows(names[0]) and _LIST_TITLE.fullmatch(names[0])
    return matcher.listed(names[1:] if titled else names)


def _of_grid(matcher: Matcher, grid: Grid) -> Matched:
    filled = grid.kinds != BLANK
    if min(filled.any(axis=0).sum(), filled.any(axis=1).sum()) == 1:
        cells = [grid.text(i, j) for i, j in np.argwhere(filled).tolist()]
        kinds, numbers = grid.kinds[filled], grid.numbers[filled]
        if (len(kinds) == 1 and kinds[0] != NUMBER) or (kinds[1:] != NUMBER).any():
            return _listed(matcher, cells)
        if kinds[0] == WORD and matcher.knows(cells[0]):
            return _of_loadings(matcher, grid)
        titled = int(kinds[0] == WORD or (len(cells) == matcher.d + 1 and cells[0] == "0"))
        cells, numbers = cells[titled:], numbers[titled:]
        if not all(map(str.isdecimal, cells)):
            return matcher.vector(numbers)
        return matcher.listed(cells) if len(set(cells)) == len(cells) else matcher.vector(numbers.astype(int))
    if (
        grid.kinds.shape[1] == 2
        and counts_up(grid.numbers[1:, 0])
        and not (grid.kinds[1:, 1] == NUMBER).any()
    ):
        return _listed(matcher, grid.column_texts(1))  # numbered names, as R and pandas write a list
    return _of_loadings(matcher, grid)


def _of_loadings(matcher: Matcher, grid: Grid) -> Matched:
    """Loadings in a table. The number of features settles a first row, such as 0,1, that looks like names."""
    try:
        return matcher.table(find_table(grid, Reading()))
    except InputError:
        with suppress(InputError):
            bare = find_table(grid, Reading(header=False, row_names=False))
            if not bare.notes:
                return matcher.table(bare)
        raise
