"""What the rules ask about columns of numbers, whether those are loaded or streamed. Gaps are passed over."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from certpca.arrays import Floats
from certpca.io.limits import MAX_SIDE
from certpca.io.stream import question

FIRST = 20  # rows that settle most columns
_PIECE = 2**12  # rows that are copied at a time

Keys = list[NDArray[np.uint64]]  # sorted sets of hashes, to be united


def whole(values: Floats) -> bool:
    return all(np.isfinite(part).all() and (part == np.rint(part)).all() for part in (values[:FIRST], values))


def counts_up(values: Floats) -> bool:
    return whole(values) and bool((np.diff(values) == 1).all())


class Wholes(NamedTuple):
    """A column whose numbers are all whole."""

    numbers: int
    gaps: int
    first: float
    last: float
    rises: bool
    counts_up: bool


def _followed(a: Wholes | None, b: Wholes | None) -> Wholes | None:
    if a is None or b is None:
        return None
    step = b.first - a.last if a.numbers and b.numbers else 1
    return Wholes(
        a.numbers + b.numbers,
        a.gaps + b.gaps,
        a.first if a.numbers else b.first,
        b.last if b.numbers else a.last,
        a.rises and b.rises and step > 0,
        a.counts_up and b.counts_up and step == 1,
    )


def _finite(column: Floats) -> Floats:
    return column[np.isfinite(column)]


@question(_followed)
def _wholes(values: Any, j: int) -> Wholes | None:
    if not whole(column := _finite(values[:, j])):
        return None
    (first, last), steps = column[[0, -1]] if len(column) else (0, 0), np.diff(column)
    rises, counts = bool((steps > 0).all()), bool((steps == 1).all())
    return Wholes(len(column), len(values) - len(column), first, last, rises, counts)


def wholes(values: Any, j: int, gaps: bool = False) -> Wholes | None:
    """Column j, if it is whole numbers, with or without gaps."""
    found = _wholes(values, j) if whole(_finite(values[:FIRST, j])) else None
    return found if found and (gaps or not found.gaps) else None


def _united(a: Keys, b: Keys) -> Keys:
    """The sets are sorted together only when that has doubled their size, so the time is n log n."""
    sets = a + b
    return sets if sum(map(len, sets)) < 2 * len(sets[0]) else _keys(np.concatenate(sets))


def _keys(hashes: NDArray[np.uint64]) -> Keys:
    hashes = np.sort(hashes)
    return [hashes[np.append(True, hashes[1:] != hashes[:-1])[: len(hashes)]][: MAX_SIDE + 1]]


@question(_united)
def _hashes(values: Any, j: int) -> Keys:
    """One to one, and spread evenly whatever the numbers are."""
    words = (_finite(values[:, j]) + 0.0).view(np.uint64)
    for _ in range(3):
        words = (words ^ (words >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return _keys(words)


def distinct(values: Any, j: int) -> int:
    """How many different numbers a column has.

    That is exact for any table that can be loaded. Past that, the least hashes estimate it to about 0.05%.
    """
    if (found := wholes(values, j, gaps=True)) and found.rises:
        return found.numbers
    (keys,) = _keys(np.concatenate(_hashes(values, j)))
    return len(keys) if len(keys) <= MAX_SIDE else round(MAX_SIDE * 2**64 / int(keys[-1]))


class Spread(NamedTuple):
    """For each column: how many numbers, their mean, and the sum of their squared deviations."""

    numbers: Floats
    mean: Floats
    squares: Floats

    @staticmethod
    def of(X: Floats, counted: Any) -> "Spread":
        numbers = np.broadcast_to(counted, X.shape).sum(axis=0)
        mean = X.sum(axis=0, where=counted) / np.maximum(numbers, 1)
        return Spread(numbers, mean, np.square(X - mean).sum(axis=0, where=counted))

    def joined(self, later: "Spread") -> "Spread":
        numbers, step = self.numbers + later.numbers, later.mean - self.mean
        share = later.numbers / np.maximum(numbers, 1)
        return Spread(
            numbers, self.mean + step * share, self.squares + later.squares + step**2 * share * self.numbers
        )

    @property
    def variance(self) -> Floats:
        return self.squares / np.maximum(self.numbers, 1)


@question(Spread.joined)
def spread(values: Any) -> Spread:
    """A gap counts as 0."""
    pieces = (np.nan_to_num(values[top : top + _PIECE]) for top in range(0, len(values), _PIECE))
    return reduce(Spread.joined, (Spread.of(piece, True) for piece in pieces))
