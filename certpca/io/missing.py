"""--na and --missing."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple, cast

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.core.matrix.checks import check_unchanged, is_sparse
from certpca.core.rounding import LARGEST
from certpca.errors import InputError, listing
from certpca.io.stream import Stream, Texts, mapped, question, summed
from certpca.io.table import Table, part, picked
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
    filled: Callable[[Indices], tuple[Indices, Indices]] | None = None  # as in `Instance`

    def feature_names(self) -> list[str]:
        return [name or f"x{j}" for j, name in enumerate(self.features or [""] * self.X.shape[1])]


def _value(code: str) -> float:
    from certpca.io.spelling import number

    if code.lower().lstrip("+-") in ("inf", "infinity"):
        return float(code)
    return number(code, "," if math.isnan(number(code, ".")) else ".")


def without_codes(table: Table, options: Reading) -> Table:
    """`table`, with NaN for each number that --na names."""
    codes = tuple(value for value in map(_value, options.listed("na")) if not math.isnan(value))
    return replace(table, values=mapped(table.values, _recoded, codes)) if codes else table


def _recoded(given: Any, codes: tuple[float, ...]) -> Any:
    if is_sparse(given) and 0 in codes:
        raise InputError("--na 0 does not apply to sparse data, in which 0 is every cell that is not stored.")
    values = given.astype(np.float32 if given.dtype == np.float32 else np.float64)
    cells, stored = (values.data, given.data) if is_sparse(values) else (values, given)
    for code in codes:
        cells[stored == code] = np.nan  # compared in the file's own precision
    check_unchanged(stored, cells)
    return values


def _places(X: Any) -> tuple[Indices, Indices]:
    """The rows and the columns of the missing cells."""
    if not is_sparse(X):
        return cast(Any, np.nonzero(np.isnan(X)))
    gaps = np.flatnonzero(np.isnan(X.data))
    outer, inner = np.searchsorted(X.indptr, gaps, "right") - 1, X.indices[gaps]
    return (outer, inner) if X.format == "csr" else (inner, outer)


class _Gaps(NamedTuple):
    height: int
    counts: Indices  # for each column
    places: list[tuple[Indices, Indices]]  # block by block, if they are wanted

    def joined(self, later: "_Gaps") -> "_Gaps":
        moved = [(rows + self.height, columns) for rows, columns in later.places]
        return _Gaps(self.height + later.height, self.counts + later.counts, self.places + moved)


@question(_Gaps.joined)
def _gaps(X: Any, placed: bool) -> _Gaps:
    rows, columns = _places(X)
    return _Gaps(X.shape[0], np.bincount(columns, minlength=X.shape[1]), [(rows, columns)] * placed)


def _complete_rows(X: Any) -> Any:
    return part(X, np.delete(np.arange(X.shape[0]), _places(X)[0]), range(X.shape[1]))


def _cells(X: Any, j: int) -> Floats:
    """A view of what a dense or CSC array stores in column j."""
    return cast(Floats, X.data[X.indptr[j] : X.indptr[j + 1]] if is_sparse(X) else X[:, j])


@question(summed)
def _sums(X: Any, columns: tuple[int, ...]) -> tuple[Fraction, ...]:
    """Exact, so that a mean, and with it the hash, is the same in any blocks and on any platform."""
    X = X.tocsc() if is_sparse(X) else X

    def exact(column: Floats) -> Fraction:
        terms, total = column[np.abs(column) <= LARGEST].tolist(), Fraction()  # the rest are refused
        while rest := math.fsum(terms):
            terms.append(-rest)
            total += Fraction(rest)
        return total

    return tuple(exact(_cells(X, j).astype(np.float64)) for j in columns)


def _filled(X: Any, means: tuple[tuple[int, float], ...]) -> Any:
    X = (X.tocsc() if is_sparse(X) else X).astype(np.float64)
    for j, mean in means:
        column = _cells(X, j)
        column[np.isnan(column)] = mean
    return X.tocsr() if is_sparse(X) else X


def _only_gaps(X: Any) -> Any:
    """The missing cells alone, which are all that is worth keeping of a loaded array."""
    from scipy.sparse import csr_array

    rows, columns = _places(X)
    return csr_array((np.full(len(rows), np.nan, np.float32), (rows, columns)), X.shape)


def _places_among(X: Any, kept: Indices, rows: Indices) -> tuple[Indices, Indices]:
    """Of the missing cells in X[rows][:, kept]. A stream is read again."""
    found, top = [], 0
    for block in X.blocks() if isinstance(X, Stream) else [X]:
        first, last = np.searchsorted(rows, [top, top + block.shape[0]])
        found.append(np.array(_places(part(block, rows[first:last] - top, kept))) + np.array([[first], [0]]))
        top += block.shape[0]
    return cast(Any, tuple(np.hstack(found)))


def completed(data: Data, how: Missing) -> Data:
    """`data` with no NaN."""
    X, (n, d) = data.X, data.X.shape
    if how == "refuse":
        return data
    _, counts, places = _gaps(X, how == "drop-samples")
    if not counts.any():
        return data
    if how == "drop-samples":
        return _without_samples(data, np.unique(np.concatenate([rows for rows, _ in places])), counts)
    lost = counts > 0 if how == "drop-features" else counts == n  # those have no mean
    if lost.all():
        raise InputError("Every feature has a missing cell. Use --drop, or --missing drop-samples or mean.")
    names, notes, filled = data.feature_names(), [], int(counts[~lost].sum())
    if lost.any():
        which = listing(picked(names, np.flatnonzero(lost)) or (), 5)
        notes.append(f"Dropped {lost.sum():,} of {d:,} features, for missing cells: {which}.")
    gaps = _only_gaps(X) if filled and not isinstance(X, Stream) else X
    if filled:
        notes.append(f"Filled {filled:,} of {n * int((~lost).sum()):,} cells with their feature's mean.")
        columns = tuple(np.flatnonzero((counts > 0) & ~lost).tolist())
        sums = zip(columns, _sums(X, columns), strict=True)
        X = mapped(X, _filled, tuple((j, float(total) / float(n - counts[j])) for j, total in sums))
    kept = np.flatnonzero(~lost)
    return replace(
        data,
        X=part(X, range(n), kept),
        features=picked(names, kept) if lost.any() else data.features,
        notes=tuple(notes),
        dropped_features=int(lost.sum()),
        filled_cells=filled,
        filled=partial(_places_among, gaps, kept) if filled else None,
    )


def _without_samples(data: Data, lost: Indices, counts: Indices) -> Data:
    n, shown = data.X.shape[0], lost[:5].tolist()
    if n - len(lost) < 2:
        worst = int(np.argmax(counts))
        raise InputError(
            f"Only {n - len(lost)} of {n:,} samples have no missing cell; {data.feature_names()[worst]!r} "
            f"lacks {counts[worst]:,}. Use --drop, or --missing drop-features or mean."
        )
    names = [f"sample {i + 1}" for i in shown]
    if data.samples:
        names = [name for i, name in enumerate(islice(data.samples, shown[-1] + 1)) if i in shown]
    note = f"Dropped {len(lost):,} of {n:,} samples, for missing cells: {listing(names, 5, len(lost))}."

    def kept(texts: Sequence[str] | None) -> Sequence[str] | None:
        if isinstance(texts, Texts):
            return replace(texts, lost=lost)
        return texts and picked(texts, np.delete(np.arange(n), lost))

    X = mapped(data.X, _complete_rows)
    samples = kept(data.samples) or _Numbers(n, lost - np.arange(len(lost)))
    X, samples = (replace(X, lost=lost), samples) if isinstance(X, Stream) else (X, list(samples))
    return Data(X, data.features, samples, kept(data.labels), (note,), dropped_samples=len(lost))


@dataclass(frozen=True, eq=False)
class _Numbers(Sequence[str]):
    """Names for samples that have none, so that their scores keep the numbers of their rows."""

    height: int
    earlier: Indices  # for each row that was dropped, how many before it were kept

    def __len__(self) -> int:
        return self.height - len(self.earlier)

    def __getitem__(self, index: Any) -> Any:
        places = np.asarray(range(len(self))[index], int)
        return (places + np.searchsorted(self.earlier, places, "right")).astype(str).tolist()

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(self[top : top + 2**16] for top in range(0, len(self), 2**16))
