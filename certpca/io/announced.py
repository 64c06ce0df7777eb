"""Tables whose headings announce a format, and the one way from a table of cells to a `Table`."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import or_

import numpy as np

from certpca.errors import InputError
from certpca.io.columns import CLASS_NAME, IDS, TEXT, sort_cells, sort_classes, sort_columns
from certpca.io.grid import GAP, NUMBER, WORD, Grid
from certpca.io.selection import Side, select
from certpca.io.stream import Unstreamable, question
from certpca.io.table import Table
from certpca.options import Format, Reading


@dataclass(frozen=True)
class Dialect:
    """A format, in regular expressions for whole headings, in any order and any case."""

    signs: tuple[str, ...] = ()  # each matches some heading
    transposed: bool = True  # features are in rows
    names: tuple[str, ...] = ()  # the heading of the row names, by preference; or else they come first
    annotations: str = "(?!)"  # the columns that are no measurements
    measured: tuple[str, ...] = ()  # or those that are: the first pattern that matches any
    flags: str = "(?!)"  # the columns in which + casts doubt on a row


_OTU = "# ?(OTU|Feature|ASV).?ID"
DIALECTS: dict[Format, Dialect] = {
    "soft": Dialect(("ID_REF", "IDENTIFIER", r"GSM\d+"), names=("ID_REF",), measured=(r"GSM\d+",)),
    "geo": Dialect(("ID_REF", r"GSM\d+"), names=("ID_REF",)),
    "gct": Dialect(),  # known by its first line
    "htseq": Dialect(),  # known by its counters
    "featurecounts": Dialect(
        ("Chr", "Start", "End", "Strand", "Length", "Gene.?id"),
        names=("Gene.?id",),
        annotations="Chr|Start|End|Strand|Length",
    ),
    "maxquant": Dialect(
        ("(Majority.)?protein.IDs|Leading.razor.protein", "((LFQ|Reporter).)?intensity.*|iBAQ.*"),
        names=("Sequence", "Protein.IDs", "Majority.protein.IDs"),
        measured=(
            r"LFQ.intensity[ ._].+",
            r"Reporter.intensity.corrected.\d+[ ._].+",
            r"Reporter.intensity.corrected.\d+",
            r"Reporter.intensity.\d+.*",
            r"Intensity[ ._](?![LMH]$).+",
            r"iBAQ[ ._](?!peptides).+",
            r"Intensity.*",
        ),
        flags="Reverse|Decoy|(Potential.)?contaminant|Only.identified.by.site",
    ),
    "plink": Dialect(
        ("#?IID", "PAT", "MAT", "SEX", "PHENOTYPE"),
        transposed=False,
        names=("#?IID",),
        annotations="#?[FIS]ID|PAT|MAT|SEX|PHENOTYPE",
    ),
    "biom": Dialect((_OTU,), names=(_OTU,), annotations="taxonomy|Consensus.?Lineage|confidence"),
    "qualtrics": Dialect(  # under its short names, old or new, or under the texts of its second row
        (
            "Start.?Date|Response.?Id|V10",
            "Duration..in.seconds.|Response.?Set|Location.?Accuracy",
        ),
        transposed=False,
        names=("Response.?Id", "V1"),
        annotations=r"(Start|End|Recorded).?Date|Status|IP.?Address|Progress|Duration..in.seconds.|Finished"
        r"|Response.?(Id|Set|Type)|Recipient.+|External.?(Data.?)?Reference|Distribution.?Channel|V(\d|10)"
        r"|Location.?(Latitude|Longitude|Accuracy)|User.?Language|SC\d+"
        r"|Q_(Recaptcha|Relevant|Duplicate|Ballot|Total|Straight)\w+"
        r"|.*_(First.Click|Last.Click|Page.Submit|Click.Count|(?-i:TEXT|DO(_.+)?)|Browser|Version|Resolution)",
    ),
}
# HTSeq's, with and without the prefix of later releases, and STAR's imitation of them
_COUNTER = re.compile(
    r"(X?__)?(no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)"
    r"|N_(unmapped|multimapping|noFeature|ambiguous)"
)
_DOUBTFUL = ("REV__", "decoys"), ("CON__", "groups with a contaminant")  # in the names of MaxQuant's rows
_CHOICES = re.compile(r"\d+(,\d+)+")
_TELLING = 10_000  # rows that tell names from classes
_SEARCHED, _SEARCHED_WORDS = 250, 50_000  # the rows, and the words, that may stand above a header


def format_of(names: Sequence[str], options: Reading) -> Format | None:
    """The format that these headings announce."""
    lines = "\n".join(names)
    for name, dialect in DIALECTS.items():
        signs = dialect.signs if options.format in (None, name) else ()
        if signs and all(re.search(f"(?im)^(?:{sign})$", lines) for sign in signs):
            return name
    return None


def find_header(grid: Grid, options: Reading) -> tuple[Format, int] | None:
    """The format that a row announces, and that row."""
    height = len(grid.lines)
    if options.header is False or (options.format and options.format not in DIALECTS):
        return None
    for i in range(min(height - 3, _SEARCHED)):
        if options.format in (None, "gct") and re.fullmatch(r"#1[.,][23]", grid.text(i, 0)):
            return "gct", i + 2
    words = grid.kinds[:_SEARCHED] == WORD
    before = np.cumsum(np.count_nonzero(words, axis=1)) - np.count_nonzero(words, axis=1)
    for i in np.flatnonzero(words.any(axis=1) & (before < _SEARCHED_WORDS)).tolist():
        if name := format_of([grid.text(i, j) for j in np.flatnonzero(words[i]).tolist()], options):
            return name, i
    return None


def table_of(
    body: Grid,
    names: Sequence[str] | None,
    options: Reading,
    notes: list[str],
    above: Grid | None = None,
    declared: dict[int, str] | None = None,
    facts: Mapping[str, Callable[[], list[str]]] | None = None,
) -> Table:
    """The measurements among the cells under a header.

    `above` is the rows before the header, `declared` sets columns aside with the reasons, and each of the
    `facts` gives a label for every column.
    """
    names = list(names or [""] * body.kinds.shape[1])
    name = format_of(names, options) or options.format
    if body.stream is not None:
        _check_streams(body, name, options)
    if name == "qualtrics":  # the questions' texts and their ImportIds
        skipped = int(np.argmax([*(2 * body.rows(slice(2)).count(NUMBER, axis=1) > 1), True]))
        body = body.rows(slice(skipped, None))
    if not (body.kinds.any() or body.stream):
        raise InputError("It has a header, but no rows of numbers under it.")
    if name is None and _has_counters(body):
        name = "htseq"
    dialect = DIALECTS.get(name) if name else None
    table = Table(body.values, format=name, annotations=facts or {})
    if dialect is not None:
        table = replace(table, kind="data", transposed=dialect.transposed)
    in_rows = table.features_in_rows(options)
    described = _sizes(above)[3] if above is not None and name == "gct" else 0
    columns = sort_cells(
        body.rows(slice(described, None)) if 0 < described < len(body.lines) else body, names, 0
    )
    columns.aside |= declared or {}
    first = body.first_filled
    if dialect is None or name == "htseq":
        sort_columns(body, columns, options, in_rows)
        heading, row_names = _row_names(body, columns, first, options)
    else:
        heading = next((j for wanted in dialect.names for j in _headed(names, wanted)), first)
        row_names = body.column_texts(heading)
        _set_aside(dialect, columns, heading)
    if name == "qualtrics":
        for j in np.intersect1d(body.odd, np.flatnonzero(columns.usual())).tolist():
            if any(_CHOICES.fullmatch(cell) for cell in _no_numbers(body, j)):
                columns.aside[j] = "as lists of choices"
    if heading == first and columns.aside.get(first) == TEXT:
        columns.aside[first] = ""
        notes.append(f"Read {names[first] or f'column {first + 1}'} as row names.")
    table = replace(table, row_names=row_names, corner="" if heading is None else names[heading])

    rows = None
    if in_rows or (dialect and dialect.transposed):
        rows = Side(list(row_names or [""] * len(body.lines)))
        if not options.is_literal:
            rows = _sort_rows(body, rows.names, columns, dialect)
        if above is not None and name == "gct":
            _apply_sizes(above, columns, rows)
    if above is not None and name == "geo":
        table = replace(
            table, annotations=sample_facts([above.row_texts(i) for i in range(len(above.lines))])
        )
    if name == "maxquant" and "0" not in options.listed("na"):
        notes.append("An intensity of 0 is read as 0. --na 0 reads it as missing.")
    for j in _headed(names, dialect.flags) if dialect else ():
        if count := body.column_texts(j).count("+"):
            notes.append(f"Rows marked {names[j]!r}, which are read unless --drop names them: {count:,}.")
    notes += [
        f"--drop '*{tag}*' leaves out the {noun}."
        for tag, noun in (_DOUBTFUL if name == "maxquant" else ())
        if f"*{tag}*" not in options.listed("drop") and any(tag in label for label in row_names or ())
    ]
    return select(replace(table, notes=tuple(notes)), columns, rows, options, body)


def _check_streams(body: Grid, name: Format | None, options: Reading) -> None:
    """Only a plain table of more samples than features is streamed."""
    if options.transpose or name in DIALECTS or _has_counters(body):
        raise Unstreamable("its features are in rows, or its format has rules of its own")
    n, d = body.shape
    if n <= d or options.input == "matrix" or (n < 2 * d and options.input is None):
        raise Unstreamable("it is not tall")


def _no_numbers(body: Grid, j: int) -> set[str]:
    return {body.text(i, j) for i in np.flatnonzero(np.isin(body.kinds[:, j], (GAP, WORD))).tolist()}


def _headed(names: Sequence[str], pattern: str) -> list[int]:
    matches = re.compile(pattern, re.IGNORECASE).fullmatch
    return [j for j, name in enumerate(names) if matches(name)]


def _set_aside(dialect: Dialect, columns: Side, heading: int) -> None:
    others = set(_headed(columns.names, dialect.annotations))
    if measured := next(filter(None, map(partial(_headed, columns.names), dialect.measured)), None):
        others = set(range(len(columns.names))) - set(measured)
    columns.aside |= {j: "as annotations" for j in others if columns.names[j]} | {heading: ""}


@question(or_)
def _has_counters(body: Grid) -> bool:
    n = len(body.lines)
    ends = {*range(min(n, 6)), *range(max(0, n - 6), n)}
    labels = {body.text(i, j) for i in ends for j in np.flatnonzero(body.kinds[i] == WORD)[:9].tolist()}
    return any(_COUNTER.fullmatch(label) and "_" in label for label in labels)


def _row_names(
    body: Grid, columns: Side, first: int, options: Reading
) -> tuple[int | None, Sequence[str] | None]:
    """The first column of labels in which most differ, or else the first. Never that of --labels."""
    texts, ids = (sorted(j for j, why in columns.aside.items() if why == kind) for kind in (TEXT, IDS))
    texts = [j for j in texts if columns.names[j] != options.labels]
    candidates = [first] if options.row_names else texts[:3] + ids[:1]
    for j in candidates:
        first_labels = (labels := body.column_texts(j))[:_TELLING]
        if 2 * len(set(first_labels)) > len(first_labels):
            return j, labels
    return (candidates[0], body.column_texts(candidates[0])) if candidates else (None, None)


def _sort_rows(body: Grid, names: list[str], columns: Side, dialect: Dialect | None) -> Side:
    """Where features are in rows, some rows describe the samples, or count reads."""
    usual = columns.usual()
    if not usual.any():
        return Side(names)
    rows = sort_cells(replace(body, kinds=body.kinds[:, usual]), names, 1)
    for i in _headed(names, _COUNTER.pattern) if dialect is DIALECTS["htseq"] else ():
        rows.aside[i] = "as counters of unassigned reads"
    if dialect is None and any(map(CLASS_NAME.fullmatch, names)):
        sort_classes(body.numbers[:, usual].T, rows)
    return rows


def _sizes(above: Grid) -> list[int]:
    """GCT's second line counts the features and the samples, and from 1.3 the annotations of each."""
    sizes = [int(size) for size in above.numbers[-1] if 0 <= size < 2**53]
    return [*sizes, 1, 0][:4] if len(sizes) in (2, 4) else [0] * 4


def _apply_sizes(above: Grid, columns: Side, rows: Side) -> None:
    features, samples, left, top = _sizes(above)
    named = [j for j, name in enumerate(columns.names) if name]
    found = [j for j in named[1:] if columns.aside.get(j) not in (TEXT, "")]
    if len(found) != samples:  # some annotations are numbers
        found = [j for j in found if j > left]
    if features + top != len(rows.names) or len(found) != samples:
        raise InputError(
            f"Line {above.lines[-1]} gives it {features:,} x {samples:,} values, but it has "
            f"{len(rows.names) - top:,} x {len(found):,}. If no part is lost, use --format text --transpose."
        )
    columns.aside |= {j: "as annotations" for j in set(named) - set(found) if columns.aside.get(j) != ""}
    rows.aside |= dict.fromkeys(range(top), "as annotations of the samples")


def sample_facts(lines: list[list[str]]) -> dict[str, Callable[[], list[str]]]:
    """GEO's !Sample_title and the like, as `title`. Characteristics go by their tags, such as `tissue`."""
    facts: dict[str, Callable[[], list[str]]] = {}
    for field, *cells in (line for line in lines if len(line) > 1 and line[0].startswith("!Sample_")):
        name, (tag, colon, _) = field.removeprefix("!Sample_"), cells[0].partition(": ")
        if name.startswith("characteristics") and colon:
            name, cells = tag, [cell.removeprefix(f"{tag}: ") for cell in cells]
        facts.setdefault(name, ["", *cells].copy)
    return facts
