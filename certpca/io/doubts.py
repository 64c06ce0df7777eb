"""What a plain table leaves open, and a wrong guess would get wrong: its orientation, a missing code."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from certpca.arrays import Floats
from certpca.errors import InputError
from certpca.io.columns import CLASS_NAME, FEATURE_HEADING, swamps
from certpca.io.facts import Spread
from certpca.io.missing import Data
from certpca.io.stream import question, summed
from certpca.io.table import Table
from certpca.options import Reading

# Ensembl, Affymetrix, Illumina, Agilent, RefSeq, miRBase, FlyBase, WormBase, TAIR, dbSNP, and OTUs
_FEATURE_ID = re.compile(
    r"ENS[A-Z]*[GTP]\d{11}.*|.+_at|ILMN_\d+|cg\d{8}|A_\d\d_P\d+|[NX][MR]_\d{6,}.*|[a-z]{3}-(mi[rR]|let)-.+"
    r"|FBgn\d+|WBGene\d+|AT[1-5]G\d{5}.*|rs\d{3,}|(OTU|Otu|ASV)_?\d+"
)
_SAMPLE_ID = re.compile(
    r"(?i:sample)[\W_]?\d+|GSM\d+.*|[SED]RR\d{6,}.*|(TCGA|GTEX)[-.].+|(.*_)?[ACGT]{14,}([-._]\d+)?|.+\.(bam|CEL)"
)
_COMMON_GENES = {"A1BG", "A2M", "AAAS", "AACS", "ACTB", "B2M", "CD4", "EGFR", "GAPDH", "MYC", "TP53", "XKR4"}
_CODES = [-9, -99, -99.9, -99.99, -200, -999, -999.9, -999.99, -999.25, -9999, -9999.9, -9999.99, -99999]
_CODES += [-999999, 99, 999, 999.9, 9999, 9999.9, 99999, 999999]
_FAR = 3  # standard deviations between a code and the nearest measurement


def questioned(table: Table, data: Data, options: Reading) -> Table:
    """Refuse what neither the format nor an option settles."""
    if not options.is_literal and options.transpose is None and table.transposed is None:
        _check_orientation(table)
    if table.corner is None or table.transposed:  # an array, or a program's output
        return table
    if not options.is_literal and "none" not in options.listed("na"):
        _check_codes(data.X, data.feature_names())
    return replace(table, notes=(*table.notes, *_swamping(table, options)))


def _check_orientation(table: Table) -> None:
    names = table.row_names or ()
    first, headings = names[:1000], (table.column_names or ())[:1000]
    if table.corner and FEATURE_HEADING.fullmatch(table.corner):
        cause = f"Its rows are headed {table.corner!r}"
    elif 2 * sum(bool(_FEATURE_ID.fullmatch(name)) for name in first) > len(first):
        cause = f"Its rows have names such as {next(filter(_FEATURE_ID.fullmatch, first))!r}"
    elif len(genes := _COMMON_GENES.intersection(map(str.upper, names[:100_000]))) > 2:
        cause = f"Its rows have names such as {min(genes)!r}"
    elif 2 * len(samples := list(filter(_SAMPLE_ID.fullmatch, headings))) > len(headings):
        cause = f"Its columns have names such as {samples[0]!r}"
    elif classes := list(filter(CLASS_NAME.fullmatch, names[:3])):
        cause = f"It has a row called {classes[0]!r}"
    else:
        return
    raise InputError(
        f"{cause}, so the features may be in rows. Use --transpose if they are, or --no-transpose if each "
        "row is a sample."
    )


@question(lambda a, b: np.stack([np.fmin(a[0], b[0]), np.fmax(a[1], b[1])]))
def _extremes(X: Any) -> Floats:
    return np.stack([np.fmin.reduce(X), np.fmax.reduce(X)])


@question(summed)
def _near(X: Any, code: float) -> tuple[Any, Any]:
    return np.count_nonzero(code == X), np.count_nonzero(np.abs(X - code) <= 1)


@question(lambda a, b: (a[0].joined(b[0]), np.minimum(a[1], b[1])))
def _others(X: Any, code: float) -> tuple[Spread, Floats]:
    """The spread of each column's other numbers, and how near they come."""
    others = (code != X) & np.isfinite(X)
    return Spread.of(X, others), np.abs(X - code).min(axis=0, where=others, initial=np.inf)


def _check_codes(X: Any, names: list[str]) -> None:
    """Refuse a customary missing code that lies far from all else in a feature of X."""
    extremes = _extremes(X)
    for code in np.intersect1d(extremes, _CODES).tolist():
        # In counts, 998 and 1000 are about as common as 999. A short code must also recur.
        count, near = _near(X, code)
        columns = np.flatnonzero(extremes[int(code > 0)] == code)
        if count <= 3 * (near - count) or (count < 2 and abs(code) in (9, 99, 200)) or not len(columns):
            continue
        others, nearest = _others(X[:, columns], code)
        apart = (others.numbers >= 3) & (nearest > np.maximum(_FAR * np.sqrt(others.variance), abs(code) / 4))
        for j in columns[apart | ((others.numbers == 0) & (code <= -99))][:1].tolist():
            raise InputError(
                f"{code:g} looks like a code for missing: it fills {count:,} cells, and lies far from "
                f"all else in {names[j]!r}. Use --na {code:g} with --missing drop-samples, drop-features "
                "or mean if it is one, or --na none if it is data."
            )


def _swamping(table: Table, options: Reading) -> tuple[str, ...]:
    """A note if the first column is distinct whole numbers with nearly all the variance."""
    if options.row_names is not None or table.row_names or not swamps(table.values):
        return ()
    name = table.column_names[0] if table.column_names else "column 1"
    return (f"Nearly all the variance is in {name}. If it is an ID, use --row-names.",)
