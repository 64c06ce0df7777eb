"""Which columns of a table are features, and which are labels."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from certpca.arrays import Floats
from certpca.core.matrix.checks import ROUNDED
from certpca.errors import InputError
from certpca.io.grid import NUMBER, WORD, Grid
from certpca.io.table import Table, listing
from certpca.options import Reading

ID_NAME = re.compile(
    r"""(?i: (.*[\W_])? (ids?|date|timestamp) | id[\W_].* | index | idx | obs | no | nr | rownames? | name
           | (sample|patient|subject|row|case|record|gene|entrez|probe|feature) [\W_]? (id|no|nr|num|number)?
        ) \.?
        | .*[a-z]I[dD] | \#
        | Unnamed:\ \d+ | __index_level_\d+__ | \.\.\.1  # what pandas and R call a column with no name
    """,
    re.VERBOSE,
)
_BY_CHANCE = 5  # fewer whole numbers than this may count up by chance
_SWAMPS = 0.99


def whole(values: Floats) -> bool:
    return bool(np.isfinite(values).all() and (values % 1 == 0).all())


def counts_up(values: Floats) -> bool:
    return whole(values) and bool((np.diff(values) == 1).all())


def table_of(body: Grid, names: Sequence[str] | None, options: Reading, notes: list[str]) -> Table:
    """The numeric columns of `body`. A text column, or else an ID column, names the rows."""
    words, numbers = body.count(WORD, axis=0), body.count(NUMBER, axis=0)
    used = np.count_nonzero(body.kinds, axis=0) > 0
    if not used.any():
        raise InputError("It has no numbers.")
    first = int(np.argmax(used))
    text = (words > numbers) | ((words == numbers) & (words > 1))
    if names is not None:
        named = np.array([bool(name) for name in names])
        used[body.lengths.max() :] = named[body.lengths.max() :]  # a name past every row's end is a fault
        if empty := [names[j] for j in np.flatnonzero(named & ~used).tolist()]:
            notes.append(f"Left out, as wholly empty: {listing(empty)}.")
        _check_lengths(body, names, (used & ~text & (2 * numbers < len(body.lines))).nonzero()[0])
    ids = [] if options.row_names is False else _id_columns(body, names, first, used & ~text, options)
    features = used & ~text
    features[ids] = False
    kept = np.flatnonzero(features)
    if not len(kept):
        raise InputError("It has no column of numbers, other than labels.")

    def title(j: int) -> str:
        return (names[j] if names else "") or f"column {j + 1}"

    if len(changed := np.flatnonzero(body.rounded.any(axis=0) & features)):
        j = int(changed[0])
        cell = body.text(int(np.argmax(body.rounded[:, j])), j)
        raise InputError(
            f"Column {j + 1}{f' ({names[j]})' if names and names[j] else ''} has {cell[:60]}. {ROUNDED} "
            f"If the column holds labels, {'use --row-names' if j == first else 'remove it'}."
        )
    texts = np.flatnonzero(text).tolist()
    if heading := text[first] and not (names and names[first]):
        notes.append(f"Read column {first + 1} as row names.")
    if others := texts[1:] if heading else texts:
        notes.append(f"Left out, as text: {listing(map(title, others))}.")
    if ids:
        notes.append(
            f"Left out, as row numbers or IDs: {listing(map(title, ids))}. --no-row-names keeps them."
        )
    values = body.numbers if features.all() else body.numbers.take(kept, axis=1)
    if options.row_names is None and kept[0] == first and _swamps(values):
        notes.append(f"Nearly all the variance is in {title(first)}. If it is an ID, use --row-names.")
    if (words[kept] > 0).any():
        j = int(kept[np.argmax(words[kept] > 0)])
        i = int(np.argmax(body.kinds[:, j] == WORD))
        raise InputError(
            f"{body.describe(i, j, names[j] if names else '')}, in a column of numbers. Correct the cell, "
            f"or {'use --row-names' if j == first else 'remove the column'} if the column holds labels."
        )
    return Table(
        values,
        column_names=names and [names[j] or f"x{i}" for i, j in enumerate(kept.tolist())],
        row_names=_row_names(body, [first] if options.row_names else texts[:3] + ids[:1]),
        notes=tuple(notes),
        describe=lambda i, j: body.describe(i, kept[j], names[kept[j]] if names else ""),
    )


def _check_lengths(body: Grid, names: Sequence[str], thin: Any) -> None:
    """A few numbers under no name are the ends of rows that have a delimiter too many."""
    for j in thin:
        if not any(names[j:]) and (body.kinds[:, j] == NUMBER).any():
            i = int(np.argmax(body.kinds[:, j] == NUMBER))
            raise InputError(f"{body.describe(i, j)}, but the header ends before that column.")


def _row_names(body: Grid, candidates: list[int]) -> list[str] | None:
    """The first column of labels in which most differ, or else the first."""
    columns = [body.column_texts(j) for j in candidates]
    return min(columns, key=lambda labels: 2 * len(set(labels)) <= len(labels), default=None)


def _id_columns(
    body: Grid, names: Sequence[str] | None, first: int, numeric: Any, options: Reading
) -> list[int]:
    """Columns of numbers that label the rows. Each would swamp the variance of the real features."""
    values, n = body.numbers, len(body.numbers)
    square = values[:, numeric] if np.count_nonzero(numeric) == n else None
    ids = {first} if options.row_names and numeric[first] else set()
    if square is not None and np.array_equal(square[0], square[:, 0]) and n > 1:
        return sorted(ids)  # a matrix as it stands
    if names is not None:
        named = [j for j in np.flatnonzero(numeric).tolist() if ID_NAME.fullmatch(names[j])]
        ids |= {
            j for j in named if whole(values[:, j]) and (j == first or 2 * len(np.unique(values[:, j])) > n)
        }
        if numeric[first] and not names[first]:
            ids.add(first)
    if n >= 2 * _BY_CHANCE:
        starts = np.flatnonzero(numeric & (values[-1] - values[0] == n - 1) & np.isin(values[0], (0, 1)))
        ids |= {j for j in starts.tolist() if counts_up(values[:, j])}
    side = values[:, first]
    if numeric[first] and first not in ids and np.count_nonzero(numeric) > 1 and whole(side):
        if counts_up(side) and (n >= _BY_CHANCE or (n > 2 and not whole(values[:, numeric]))):
            ids.add(first)
        elif n >= 2 * _BY_CHANCE and (np.diff(side) > 0).all():
            raise InputError(
                f"Column {first + 1}{f' ({names[first]})' if names else ''} is whole numbers that only rise, "
                "as IDs do. Use --row-names if it labels the rows, or --no-row-names if it is a feature."
            )
    return sorted(ids)


def _swamps(values: Floats) -> bool:
    """Whether the first column is distinct whole numbers with nearly all the variance."""
    side = values[:, 0]
    if min(values.shape) < 2 or not whole(side) or len(np.unique(side)) < len(side):
        return False
    variances = values.var(axis=0)
    return bool(variances[0] > _SWAMPS * variances.sum())
