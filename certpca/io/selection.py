"""--drop, --columns and --labels, for arrays and for tables of cells alike."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from certpca.core.matrix.checks import ROUNDED, is_sparse
from certpca.errors import InputError, listing
from certpca.io.grid import GAP, WORD, Grid
from certpca.io.names import Names, nearest, separated
from certpca.io.spelling import is_missing, word_values
from certpca.io.square import meant_symmetric, names_agree
from certpca.io.stream import question, texts_of
from certpca.io.table import Table, part, picked, texts
from certpca.options import Reading

_AS_LABELS = "as the samples' labels"


@dataclass
class Side:
    """The columns or the rows of a file, and what the reader makes of them. "" is no name."""

    names: list[str]
    aside: dict[int, str] = field(default_factory=dict)  # left out, and why; "" where nothing need be said
    doubts: dict[int, str] = field(
        default_factory=dict
    )  # refused with this message, unless chosen or dropped

    def usual(self) -> NDArray[np.bool_]:
        kept = np.ones(len(self.names), bool)
        kept[list(self.aside)] = False
        return kept

    def titles(self) -> list[str]:
        """The names, with x0, x1, ... for the unnamed ones that would be read without any option."""
        if all(self.names):
            return self.names
        usual = self.usual()
        ranks = zip(self.names, usual.tolist(), (np.cumsum(usual) - 1).tolist(), strict=True)
        return [name or (f"x{rank}" if kept else "") for name, kept, rank in ranks]

    def notes(self, noun: str) -> Iterator[str]:
        reasons: dict[str, list[str]] = {}
        for j, reason in sorted(self.aside.items()):
            reasons.setdefault(reason, []).append(self.names[j] or f"{noun} {j + 1}")
        return (f"Left out, {reason}: {listing(names)}." for reason, names in reasons.items() if reason)


def select_array(table: Table, options: Reading) -> Table:
    """The chosen part of an array with no columns of text."""
    names = [table.row_names, table.column_names]
    in_rows = table.features_in_rows(options)
    names[not in_rows] = table.feature_names or names[not in_rows]
    for given, size in zip(names, table.values.shape, strict=True):
        if given and len(given) != size:
            raise InputError(f"There are {len(given)} names for {size} rows or columns.")
    columns = Side(list(names[1] or [""] * table.values.shape[1]))
    return select(replace(table, row_names=names[0], feature_names=None), columns, None, options)


def select(
    table: Table, columns: Side, rows: Side | None, options: Reading, cells: Grid | None = None
) -> Table:
    """`table`, which has every column of the file, without those that are set aside or not wanted."""
    in_rows, n = table.features_in_rows(options), table.values.shape[0]
    choosing = options.chooses
    is_matrix = choosing and _is_matrix(table, columns, options)
    rows = rows or Side(list(table.row_names or [""] * n) if choosing and (in_rows or is_matrix) else [])
    titles = columns.titles()
    row_titles = rows.titles() if in_rows else table.row_names
    if choosing:
        table = replace(table, kind="matrix" if is_matrix else "data")
        if options.labels is not None:
            table = replace(
                table, labels=_labels(table, rows if in_rows else columns, in_rows, options, cells)
            )
        if is_matrix and not names_agree(replace(table, column_names=titles)):
            titles = _choose_in_matrix(columns, rows, options)
        else:
            _choose([columns, rows] if in_rows or is_matrix else [columns], options, is_matrix)
    if table.mask is not None:
        columns.aside |= dict.fromkeys(np.flatnonzero(~table.mask).tolist(), "by --mask")
    kept = np.flatnonzero(columns.usual())
    kept_rows = np.flatnonzero(rows.usual()) if rows.aside else range(n)
    if not len(kept) or not len(kept_rows):
        parts = (
            "It has no column of numbers, other than labels.",
            *columns.notes("column"),
            *rows.notes("row"),
        )
        raise InputError(f"{' '.join(parts)} --columns picks others.")
    if doubts := [
        doubt for side in (columns, rows) for j, doubt in side.doubts.items() if j not in side.aside
    ]:
        raise InputError(doubts[0])

    def describe(i: int, j: int) -> str:
        return cells.describe(kept_rows[i], kept[j], columns.names[kept[j]]) if cells else ""

    if cells is not None:
        body = cells.rows(kept_rows) if rows.aside and (len(cells.odd) or cells.rounded.any()) else cells
        if fault := _wrong_cell(body, tuple(kept.tolist()), tuple(columns.names), options, in_rows):
            raise InputError(fault[-1])
    named = any(columns.names) or (choosing and not in_rows)
    return replace(
        table,
        values=part(table.values, kept_rows, kept),
        column_names=picked(titles, kept) if named else None,
        row_names=picked(row_titles, kept_rows) if table.row_names or (choosing and in_rows) else None,
        labels=picked(table.labels, kept if in_rows else kept_rows),
        notes=(*table.notes, *columns.notes("column"), *rows.notes("row")),
        describe=describe if cells else None,
        truth=None if choosing else table.truth,
        selected=True,
    )


def _is_matrix(table: Table, columns: Side, options: Reading) -> bool:
    """Whether a feature that is dropped has a row too."""
    if kind := options.input or table.kind:
        return kind == "matrix"
    n, usual = table.values.shape[0], np.flatnonzero(columns.usual())
    if names_agree(replace(table, column_names=columns.names)):
        return True
    return n == len(usual) and meant_symmetric(part(table.values, range(n), usual))


def _choose_in_matrix(columns: Side, rows: Side, options: Reading) -> list[str]:
    """Choose in a matrix that has names on one side at most, and return its columns' names."""
    usual = np.flatnonzero(columns.usual())
    if len(usual) == len(rows.names) and not any(columns.names):
        for j, name in zip(usual.tolist(), rows.names, strict=True):
            columns.names[j] = name
    titles = columns.titles()
    _choose([columns], options, True)
    if len(usual) == len(rows.names):
        rows.aside |= dict.fromkeys(np.flatnonzero(~columns.usual()[usual]).tolist(), "")
    return titles


def _choose(sides: list[Side], options: Reading, is_matrix: bool) -> None:
    """A name is looked for among the file's columns, and then among the rows if those are features."""
    names, usual = [Names(side.titles()) for side in sides], [side.usual() for side in sides]
    for flag in "columns", "drop":
        found: list[set[int]] = [set() for _ in sides]
        for item in separated(options.listed(flag), names):
            matches = [
                _numbered(item, sides[0]) or names[0].find(item),
                *(rows.find(item) for rows in names[1:]),
            ]
            if not any(matches):
                raise _unmatched(flag, item, [name for side in names for name in side.places])
            for axis, places in enumerate(matches):
                # A pattern brings back what was set aside only if it matches nothing else.
                found[axis].update((flag == "columns" and [j for j in places if usual[axis][j]]) or places)
                if places and not is_matrix:
                    break
        for side, chosen in zip(sides, found, strict=True):
            if flag == "drop":
                side.aside |= dict.fromkeys(chosen, "by --drop" if side is sides[0] or not is_matrix else "")
            elif chosen:
                others = (j for j in range(len(side.names)) if j not in chosen)
                unwanted = {j: side.aside.get(j, "by --columns") for j in others}
                side.aside = unwanted | {j: why for j, why in side.aside.items() if why == _AS_LABELS}
                side.doubts = {}


def _numbered(item: str, columns: Side) -> list[int]:
    match = re.fullmatch(r"column:(\d{1,9})", item)
    return [int(match[1]) - 1] if match and 1 <= int(match[1]) <= len(columns.names) else []


def _unmatched(flag: str, item: str, known: list[str]) -> InputError:
    by_place = " For a place in the file, counted from 1, write column:3." * item.isdecimal()
    return InputError(f"--{flag} {item!r} matches nothing. {nearest(item, known)}{by_place}")


def _labels(
    table: Table, features: Side, in_rows: bool, options: Reading, cells: Grid | None
) -> Sequence[str]:
    name = str(options.labels)
    names = Names(features.titles())
    if name in table.annotations and name not in names.places:
        labels = texts(table.annotations[name]())
        if in_rows != bool(table.transposed):
            raise InputError(f"--labels {name} describes what the other orientation has as samples.")
        return (labels + [""] * table.values.shape[in_rows])[: table.values.shape[in_rows]]
    places = names.places.get(name) or ([] if in_rows else _numbered(name, features))
    if not places:
        raise _unmatched("labels", name, [*table.annotations, *names.places])
    j = places[0]
    features.aside[j] = _AS_LABELS
    if cells is not None:
        return cells.row_texts(j) if in_rows else cells.column_texts(j)
    return texts_of((table.values.T if in_rows else table.values)[:, [j]], _spelled)


def _spelled(line: Any) -> list[str]:
    return [f"{value:.15g}" for value in np.ravel(line.toarray() if is_sparse(line) else line).tolist()]


@question(lambda *faults: min(filter(None, faults), key=lambda fault: fault[:2], default=None))
def _wrong_cell(
    cells: Grid, columns: tuple[int, ...], names: tuple[str, ...], options: Reading, in_rows: bool
) -> tuple[int, int, str] | None:
    """A rounded whole number; or else a word, or a cell such as <0.1 that --missing would fill in.

    It is given as which of the two it is, its column, and the message.
    """

    def way_out(j: int) -> str:
        first = "--row-names or " * (j == 0)
        return f"If the column holds labels, use {first}--drop {shlex.quote(names[j] or f'column:{j + 1}')}."

    for j in np.intersect1d(np.flatnonzero(cells.rounded.any(axis=0)), columns)[:1].tolist():
        title, i = f"Column {j + 1}{f' ({names[j]})' if names[j] else ''}", int(cells.rounded[:, j].argmax())
        place = f"That is in {cells.unit.lower()} {cells.lines[i]}."
        return 0, j, f"{title} has {cells.text(i, j)[:60]}. {place} {ROUNDED} {way_out(j)}"
    codes = word_values(options)
    for j in np.intersect1d(cells.odd, columns).tolist():
        kinds = cells.kinds[:, j]
        suspects = np.flatnonzero((kinds == WORD) | ((kinds == GAP) & (options.missing != "refuse")))
        spelled = cells.texts[j][cells.origin[suspects]].tolist()
        wrong = {
            cell
            for cell in set(spelled)
            if isinstance(cell, str) and not is_missing(cell) and cell.strip().lower() not in codes
        }
        if wrong:
            i = next(int(i) for i, cell in zip(suspects, spelled, strict=True) if cell in wrong)
            of_text = not in_rows and 2 * np.count_nonzero(cells.kinds[i, columns] == WORD) > len(columns)
            message = (
                f"{cells.describe(i, j, names[j])}, in a column of numbers. If it means missing, use "
                f"--na {shlex.quote(cells.text(i, j)[:60])} with --missing. {way_out(j)}"
            )
            hint = " If that row describes the samples, and features are in rows, use --transpose."
            return 1, j, message + hint * bool(of_text)
    return None
