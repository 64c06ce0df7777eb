"""Which columns of a table are features, and which are labels."""

import re
from collections.abc import Sequence
from operator import and_
from typing import Any

import numpy as np

from certpca.io.facts import FIRST, distinct, spread, whole, wholes
from certpca.io.grid import GAP, NUMBER, WORD, Grid
from certpca.io.selection import Side
from certpca.io.spelling import is_missing
from certpca.io.stream import question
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
FEATURE_HEADING = re.compile(
    r"""(?ix) \#? \s? (ensembl|entrez|hgnc|hugo|ncbi|official|external|mgi|affy|illumina)? [\W_]?
        ( genes? | probe[\W_]?sets? | probes? | transcripts? | proteins? | peptides? | metabolites? | otus?
        | asvs? | taxon | taxa | mirnas? | cpgs? | snps? | features? | id_ref | orf | ensembl | entrez
        | tracking | symbol ) ([\W_]? (stable[\W_])? (ids?|symbols?|names?|accession))?"""
)
CLASS_NAME = re.compile(r"(?i)(class|label|group)(es|s|[\W_]?labels?)?")
MAYBE_CLASS = re.compile(
    r"(?i)target|outcome|category|cluster|type|species|diagnosis|batch|condition|cultivar"
)
_ABOUT_FEATURES = re.compile(
    r"""(?ix) ((gene|transcript|exon|effective|row|average)[\W_]?)?
        ( length | start | end | stop | chr | chrom | chromosome | strand | pos | position
        | m[\W_]?z | rt | retention[\W_]time | gweight )"""
)
_ALSO_MEASURED = ("IDS", "Ids", "NO", "NR")  # a gene, nitric oxide, nitrate reductase
_BY_CHANCE = 5  # fewer whole numbers than this may count up by chance
_MOST_CLASSES = 30
_SWAMPS = 0.99  # of the variance
TEXT, IDS = "as text", "as row numbers or IDs"


def sort_cells(body: Grid, names: Sequence[str], axis: int) -> Side:
    """The columns (axis 0) or rows (axis 1), with those of text and the empty ones set aside."""
    words, numbers, gaps = (body.count(kind, axis) for kind in (WORD, NUMBER, GAP))
    side = Side(list(names))
    for j in np.flatnonzero((words > numbers) | ((words == numbers) & (words > 1))).tolist():
        side.aside[j] = TEXT
    for j in np.flatnonzero(words + numbers == 0).tolist():
        if gaps[j] and not _all_missing(body, j, axis):
            continue
        if not names[j] or axis == 1 or j < body.lengths.max():  # a name past every row's end is a fault
            side.aside[j] = "as wholly empty" if names[j] else ""
    return side


@question(and_)
def _all_missing(body: Grid, j: int, axis: int) -> bool:
    line = body.row_texts(j) if axis else body.column_texts(j)
    gaps = np.flatnonzero(body.kinds.take(j, 1 - axis) == GAP)
    return all(map(is_missing, {line[i] for i in gaps.tolist()}))


@question(lambda earlier, later: earlier or later)
def _first_number(body: Grid, j: int) -> str:
    rows = np.flatnonzero(body.kinds[:, j] == NUMBER)
    return body.describe(int(rows[0]), j) if len(rows) else ""


def sort_columns(body: Grid, side: Side, options: Reading, in_rows: bool) -> None:
    """Set aside the columns of numbers that are plainly no measurements, and question the doubtful ones."""
    names, values, n, first = side.names, body.values, body.shape[0], body.first_filled
    numeric, numbers = side.usual(), body.count(NUMBER, axis=0)
    for j in np.flatnonzero(numeric & (2 * numbers < n) & (numbers > 0)).tolist():
        if any(names) and not any(names[j:]):  # the ends of rows that have a delimiter too many
            side.doubts[j] = (
                f"{_first_number(body, j)}, but the header ends before that column. "
                f"--drop column:{j + 1} leaves it out."
            )
    if options.row_names and numeric[first]:
        side.aside[first] = IDS
    square = values[:, numeric] if np.count_nonzero(numeric) == n else None
    if options.row_names is False or (
        square is not None and n > 1 and np.array_equal(square[0], square[:, 0])
    ):
        return  # all are wanted, or it is a matrix as it stands
    side.aside |= dict.fromkeys(_id_columns(values, names, first, numeric, options), IDS)
    if first not in side.aside and np.count_nonzero(numeric) > 1 and (column := wholes(values, first)):
        if column.counts_up and (n >= _BY_CHANCE or (n > 2 and not whole(values[:n, numeric]))):
            side.aside[first] = IDS
        elif n >= 2 * _BY_CHANCE and column.rises:
            side.doubts[first] = _like_ids(first, names[first], "that only rise")
        elif n >= 2 * _BY_CHANCE and not (names[first] or options.is_literal) and swamps(values[:, numeric]):
            side.doubts[first] = _like_ids(first, "", "with nearly all the variance")
    if options.is_literal:
        return
    if in_rows:
        about = (j for j in np.flatnonzero(side.usual()).tolist() if _ABOUT_FEATURES.fullmatch(names[j]))
        side.aside |= dict.fromkeys(about, "as facts about the features")
    else:
        sort_classes(values, side)


def _like_ids(j: int, name: str, sign: str) -> str:
    return (
        f"Column {j + 1}{f' ({name})' if name else ''} is whole numbers {sign}, like IDs. "
        "Use --row-names if it labels the rows, or --no-row-names if it is a feature."
    )


def swamps(values: Any) -> bool:
    """Whether the first column is whole numbers, nearly all different, with nearly all the variance."""
    if min(values.shape) < 2 or not (side := wholes(values, 0)) or distinct(values, 0) < 0.9 * side.numbers:
        return False
    variance = spread(values).variance
    return bool(variance[0] > _SWAMPS * variance.sum())


def _id_columns(values: Any, names: Sequence[str], first: int, numeric: Any, options: Reading) -> list[int]:
    """Columns of numbers that label the rows. Each would swamp the variance of the real features."""
    literal = options.is_literal

    def named_as_id(j: int) -> bool:
        of_genes = j == first and options.transpose is not False and not literal
        of_genes = of_genes and bool(FEATURE_HEADING.fullmatch(names[j]))
        if not (of_genes or ID_NAME.fullmatch(names[j])) or not (column := wholes(values, j, not literal)):
            return False
        if not literal and names[j] in _ALSO_MEASURED and not column.rises:
            return False
        return bool((j == first and ID_NAME.fullmatch(names[j])) or 2 * distinct(values, j) > column.numbers)

    ids = list(filter(named_as_id, np.flatnonzero(numeric).tolist()))
    if any(names) and numeric[first] and not names[first]:
        ids.append(first)
    if values.shape[0] >= 2 * _BY_CHANCE:
        top = values[:FIRST]
        starts = np.flatnonzero(numeric & (np.diff(top, axis=0) == 1).all(axis=0) & np.isin(top[0], (0, 1)))
        ids += [j for j in starts.tolist() if (column := wholes(values, j)) and column.counts_up]
    return ids


def sort_classes(values: Any, side: Side) -> None:
    """Class codes: plain under a name such as Label, and doubtful under Type or at an end with no header."""
    numeric = np.flatnonzero(side.usual()).tolist()

    def classes(j: int) -> int:
        return distinct(values, j) if wholes(values, j, gaps=True) else len(values) + 1

    suspects = [j for j in numeric if MAYBE_CLASS.fullmatch(side.names[j])]
    unnamed = not any(side.names) and TEXT not in side.aside.values()  # a column of text would be the class
    if unnamed and len(numeric) > 2 and len(values) >= 2 * _BY_CHANCE:
        others = values[:1000, numeric[1:-1][:100]].T
        if 2 * sum(not whole(np.nan_to_num(column)) for column in others) > len(others):
            suspects = [numeric[0], numeric[-1]]
        elif 2 * classes(numeric[-1]) < min(len(np.unique(column)) for column in others):
            suspects = [numeric[-1]]
    for j in numeric:
        if CLASS_NAME.fullmatch(side.names[j]) and classes(j) < len(values):
            side.aside[j] = "as class codes"
    for j in suspects:
        if 1 < (count := classes(j)) <= min(_MOST_CLASSES, len(values) / 3):
            name = side.names[j] or f"column:{j + 1}"
            side.doubts[j] = (
                f"{name} has only {count} values, all whole, as a class code has. Use --labels {name} or "
                f"--drop {name} if it is one, or --columns '*' if it is a feature."
            )
