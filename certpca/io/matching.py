"""Placing another tool's features and loadings on an instance: by name wherever there are names."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.core.matrix.checks import is_sparse, real_array
from certpca.errors import InputError, listing
from certpca.instance import Instance, Position
from certpca.io.limits import FREE_CELLS
from certpca.io.results import csv_text
from certpca.io.square import check_filled
from certpca.io.table import Table

_DUST = 1e-12  # a loading this far below its component's largest is a zero that was computed
_BY_POSITION = "Features were matched by position, since the two sides share no names."
_COUNTED = re.compile(r"([A-Za-z_. ]{0,12}?)(\d{1,9})")


@dataclass(frozen=True, eq=False)
class Matched:
    """A solution to audit: distinct features, and their rows of loadings unless it is only a list."""

    support: Indices
    loadings: Floats | None
    notes: tuple[str, ...] = ()


class Matcher:
    """Finds an instance's features from the labels that a solution has for them."""

    def __init__(self, instance: Instance) -> None:
        self.instance, self.d, self.names = instance, instance.d, instance.feature_names

    @cached_property
    def unnamed(self) -> bool:
        return all(name == f"x{i}" for i, name in enumerate(self.names))

    @cached_property
    def _spellings(self) -> dict[str, list[int]]:
        """Each name as it is, as our CSV has it, and as R's make.names leaves it. The earlier form wins."""
        found: dict[str, list[int]] = {}
        for spell in _r_name, _csv_name, str.strip, str:
            form: dict[str, list[int]] = {}
            for index, name in enumerate(self.names):
                form.setdefault(spell(name), []).append(index)
            found |= form
        return found

    def knows(self, label: str) -> bool:
        return label in self._spellings

    def _index(self, label: Any) -> int:
        """A solution's text is a name, and its integers are indices."""
        if isinstance(label, int | np.integer) and not isinstance(label, bool):
            label = Position(label)
        matches = self._spellings.get(label, []) if isinstance(label, str) else []
        return matches[0] if len(matches) == 1 else self.instance.index_of(label)

    def _is_called(self, index: int, label: str) -> bool:
        return 0 <= index < self.d and label in (self.names[index], _csv_name(self.names[index]))

    def _distinct(self, indices: Sequence[int]) -> Indices:
        support = np.array(indices, dtype=np.intp)
        features, counts = np.unique(support, return_counts=True)
        if not len(support):
            raise InputError("The solution lists no feature.")
        if counts.max() > 1:
            raise InputError(f"The solution lists feature {self.names[features[counts.argmax()]]!r} twice.")
        return support

    def listed(self, items: Sequence[Any]) -> Matched:
        """Names or indices. Digits in text are names if all of them are, and otherwise all indices."""
        digits = all(isinstance(item, str) and item.isdecimal() for item in items)
        if digits and not all(map(self.knows, items)):
            items = [int(item) for item in items]
        by_index = not any(isinstance(item, str) for item in items)
        notes = ("The numbers were read as indices that count from 0.",) if by_index else ()
        return Matched(self._distinct([self._index(item) for item in items]), None, notes)

    def saved(self, labels: Sequence[str], indices: Sequence[int], loadings: Any) -> Matched:
        """One of our results. Its indices tell equal names apart, and serve where a side has no names."""
        pairs = list(zip(labels, map(int, indices), strict=True))
        nameless = self.unnamed or all(label == f"x{index}" for label, index in pairs)
        if nameless and not all(map(self.knows, labels)):
            support, notes = [self._index(index) for _, index in pairs], [_BY_POSITION]
        else:
            support = [i if self._is_called(i, label) else self._index(label) for label, i in pairs]
            notes = []
        return Matched(self._distinct(support), _finite(loadings), tuple(notes))

    def vector(self, values: Any) -> Matched:
        """Unlabelled numbers: a mask, one component's loadings, or indices."""
        values = np.asarray(values)
        if values.dtype.kind not in "biuf":
            return self.listed(values.tolist())
        full, kind = len(values) == self.d, values.dtype.kind
        if kind == "b" or (full and kind != "f" and self.d > 2 and np.isin(values, (0, 1)).all()):
            if not full:
                raise InputError(f"The mask has {len(values)} entries, for {self.d} features.")
            return Matched(self._distinct(np.flatnonzero(values).tolist()), None)
        if full and (kind == "f" or not np.array_equal(np.sort(values), np.arange(self.d))):
            return self.table(Table(values[:, None]))
        if not (np.isfinite(values).all() and (values % 1 == 0).all()):
            raise InputError(f"The solution has {len(values)} loadings, for {self.d} features.")
        return self.listed([int(value) for value in values])

    def table(self, table: Table, axis: int | None = None) -> Matched:
        """Loadings, with the features along `axis` if that is known."""
        values = table.values
        if is_sparse(values):
            if values.shape[0] * values.shape[1] > FREE_CELLS:
                raise InputError(f"The loadings have shape {values.shape}, which is too many components.")
            values = values.toarray()
        V = real_array(values)
        if not np.isfinite(V).all():
            check_filled(Table(V, table.column_names, describe=table.describe))
        sides = [names or table.feature_names for names in (table.row_names, table.column_names)]
        labels = [names if names and len(names) == V.shape[a] else None for a, names in enumerate(sides)]
        axis, features, notes = self._axis(V.shape, labels, (0, 1) if axis is None else (axis,))
        V = V.T if axis else V
        size = np.abs(V)
        used = (size > _DUST * size.max(axis=0)).any(axis=1)
        if not used.any():
            raise InputError("The loadings are all zero, so there is nothing to audit.")
        if dust := np.count_nonzero(size.any(axis=1) & ~used):
            notes.append(
                f"Features left out for having only loadings below {_DUST:g} of the largest: {dust}."
            )
        support = [self._index(features[i]) for i in np.flatnonzero(used).tolist()]
        return Matched(self._distinct(support), V[used], tuple(notes))

    def _axis(
        self, shape: tuple[int, ...], labels: list[Sequence[str] | None], axes: tuple[int, ...]
    ) -> tuple[int, Sequence[Any], list[str]]:
        """The axis that runs over features, each position's name or index, and how that was decided."""
        full = [a for a in axes if shape[a] == self.d]
        # Labels that count, such as 0, 1 or V1, V2, may number the components and only look like names.
        telling = {a: names for a in axes if (names := labels[a]) and not _counts(names)}
        plausible = {a: names for a in axes if (names := labels[a]) and (a in telling or a in full)}
        if not full:
            plausible |= {a: names for a in axes if (names := labels[a]) and not names[0].isdecimal()}
        for a, names in sorted(plausible.items(), key=lambda side: -len(side[1])):
            if tuple(names) == self.names:
                return a, range(self.d), []
            if all(map(self.knows, names)):
                return a, names, []
        for a, names in telling.items():
            if all(name.isdecimal() and int(name) < self.d for name in names):
                return (
                    a,
                    [int(name) for name in names],
                    ["The labels were read as indices that count from 0."],
                )
            if any(map(self.knows, names)) or (not self.unnamed and (a in full or not full)):
                unknown = listing((repr(name) for name in names if not self.knows(name)), 5)
                raise InputError(f"Labelled loadings are matched by name, and there is no feature {unknown}.")
        if not full:
            raise InputError(
                f"The loadings are {shape[0]} x {shape[1]}, for {self.d} features. Give a row or a column "
                "for every feature, or label them with the features' names."
            )
        notes = [_BY_POSITION] if labels[full[0]] or not self.unnamed else []
        if len(full) > 1:
            notes.append("The loadings are square, and were read with a row for each feature.")
        return full[0], range(self.d), notes


def _finite(loadings: Any) -> Floats:
    V = real_array(loadings)
    check_filled(Table(V))
    return V


def _csv_name(name: str) -> str:
    return csv_text(name).strip()


def _r_name(name: str) -> str:
    return re.sub(r"[^\w.]", ".", re.sub(r"^(?=[\d_\W])", "X", name))


def _counts(labels: Sequence[str]) -> bool:
    """Whether the labels are one prefix and 0, 1, 2, ... or 1, 2, 3, ..."""
    first = _COUNTED.fullmatch(labels[0])
    if not first or int(first[2]) > 1:
        return False
    return all(label == f"{first[1]}{i}" for i, label in enumerate(labels, int(first[2])))
