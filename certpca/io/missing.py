"""--na and --missing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from certpca.core.matrix.checks import check_unchanged, is_sparse
from certpca.errors import InputError
from certpca.io.table import Table, listing, part, picked
from certpca.options import Missing, Reading

ADVICE = " For missing cells, use --missing drop-samples, drop-features or mean, or --drop their column."


@dataclass(frozen=True)
class Data:
    """Samples in rows, with what is known of them, and what has been done about missing cells."""

    X: Any
    features: Sequence[str] | None
    samples: Sequence[str] | None
    labels: Sequence[str] | None
    notes: tuple[str, ...] = ()
    dropped_samples: int = 0
    dropped_features: int = 0
    filled_cells: int = 0

    def feature_names(self) -> list[str]:
        return [name or f"x{j}" for j, name in enumerate(self.features or [""] * self.X.shape[1])]


def _value(code: str) -> float:
    from certpca.io.spelling import number

    if code.lower().lstrip("+-") in ("inf", "infinity"):
        return float(code)
    return number(code, "," if math.isnan(number(code, ".")) else ".")


def without_codes(table: Table, options: Reading) -> Table:
    """`table`, with NaN for each number that --na names."""
    codes = [value for value in map(_value, options.listed("na")) if not math.isnan(value)]
    if not codes:
        return table
    given = table.values
    if is_sparse(given) and 0 in codes:
        raise InputError("--na 0 does not apply to sparse data, in which 0 is every cell that is not stored.")
    values = given.astype(np.float64)
    cells, stored = (values.data, given.data) if is_sparse(values) else (values, given)
    for code in codes:
        cells[stored == code] = np.nan  # compared in the file's own precision
    check_unchanged(stored, cells)
    return replace(table, values=values)


def completed(data: Data, how: Missing) -> Data:
    """`data` with no NaN."""
    X, (n, d) = data.X, data.X.shape
    if how == "refuse" or X.dtype.kind != "f":
        return data
    if is_sparse(X):
        X = X.tocsc()
        gaps = np.flatnonzero(np.isnan(X.data))
        rows, columns = X.indices[gaps], np.searchsorted(X.indptr, gaps, "right") - 1
    else:
        rows, columns = np.nonzero(np.isnan(X))
    if not len(rows):
        return data
    names, counts = data.feature_names(), np.bincount(columns, minlength=d)
    if how == "drop-samples":
        kept = np.setdiff1d(np.arange(n), rows)
        if len(kept) < 2:
            worst = int(np.argmax(counts))
            raise InputError(
                f"Only {len(kept)} of {n:,} samples have no missing cell; {names[worst]!r} lacks "
                f"{counts[worst]:,}. Use --drop, or --missing drop-features or mean."
            )
        lost = np.unique(rows)
        which = listing(picked(data.samples, lost) or (f"sample {i + 1}" for i in lost), 5)
        note = f"Dropped {len(lost):,} of {n:,} samples, for missing cells: {which}."
        X, samples, labels = (
            part(X, kept, np.arange(d)),
            picked(data.samples, kept) or list(map(str, kept)),  # so that scores keep their rows' numbers
            picked(data.labels, kept),
        )
        return Data(X, data.features, samples, labels, (note,), dropped_samples=len(lost))
    lost = counts > 0 if how == "drop-features" else counts == n  # those have no mean
    if lost.all():
        raise InputError("Every feature has a missing cell. Use --drop, or --missing drop-samples or mean.")
    notes, filled = [], int(counts[~lost].sum())
    if lost.any():
        which = listing(picked(names, np.flatnonzero(lost)) or (), 5)
        notes.append(f"Dropped {lost.sum():,} of {d:,} features, for missing cells: {which}.")
    if filled:
        notes.append(f"Filled {filled:,} of {n * int((~lost).sum()):,} cells with their feature's mean.")
        X = X.astype(np.float64)
        for j in np.flatnonzero((counts > 0) & ~lost).tolist():
            column = X.data[X.indptr[j] : X.indptr[j + 1]] if is_sparse(X) else X[:, j]
            gaps = np.isnan(column)
            # An exact sum and one division give the same bits, and so the same hash, on every platform.
            column[gaps] = math.fsum(column[np.isfinite(column)].tolist()) / (n - counts[j])
    kept = np.flatnonzero(~lost)
    features = picked(names, kept) if lost.any() else data.features
    return Data(
        part(X, np.arange(n), kept),
        features,
        data.samples,
        data.labels,
        tuple(notes),
        0,
        int(lost.sum()),
        filled,
    )
