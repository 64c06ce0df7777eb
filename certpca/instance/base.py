"""What every kind of instance offers."""

from __future__ import annotations

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.errors import InputError
from certpca.instance.checks import is_sparse


@dataclass(frozen=True)
class Source:
    """How the input was read. `shape` is that of the array used, after any transposition."""

    kind: Literal["matrix", "data"]
    shape: tuple[int, int]
    standardize: bool = False
    transpose: bool = False
    key: str | None = None
    notes: tuple[str, ...] = ()


class Instance(ABC):
    """A symmetric d x d matrix A, defined in exact arithmetic by the input and read in float64.

    Every computed entry, from any method, is within `relative_error * sqrt(a_i a_j)` of the exact one,
    where a is `magnitude`, and both are at most sqrt(a_i a_j) in size. The certificate rests on this.
    """

    diagonal: Floats
    magnitude: Floats
    relative_error: float
    semidefinite: bool = False  # True only where the exact A is so by construction
    truth: Floats | None = None  # the d x r planted components of a generated instance

    def __init__(self, source: Source, names: Iterable[Any] | None) -> None:
        self.source = source
        self.d = source.shape[1]
        self._names = None if names is None else tuple(map(str, names))
        if self._names is not None and len(self._names) != self.d:
            raise InputError(f"There are {len(self._names)} feature names for {self.d} features.")

    @staticmethod
    def from_matrix(
        A: Any, feature_names: Iterable[Any] | None = None, *, standardize: bool = False
    ) -> Instance:
        """A symmetric matrix, which may be indefinite. `standardize` scales it to a unit diagonal."""
        from certpca.instance.dense import MatrixInstance

        return MatrixInstance(A, _names_of(A, feature_names), standardize)

    @staticmethod
    def from_data(
        X: Any, standardize: bool = False, *, feature_names: Iterable[Any] | None = None
    ) -> Instance:
        """The covariance (divisor n - 1) or correlation of dense or sparse data, with samples in rows."""
        from certpca.instance.data import DataInstance
        from certpca.instance.sparse import SparseInstance

        kind = SparseInstance if is_sparse(X) else DataInstance
        return kind(X, _names_of(X, feature_names), standardize)

    @cached_property
    def feature_names(self) -> tuple[str, ...]:
        """The given names, or x0, x1, ..."""
        return self._names or tuple(f"x{i}" for i in range(self.d))

    @property
    @abstractmethod
    def digest(self) -> str:
        """SHA-256 of the input array, as docs/certificate.md defines it."""

    @abstractmethod
    def block(self, rows: Indices, cols: Indices) -> Floats:
        """A[rows][:, cols], as a new array."""

    @abstractmethod
    def columns(self, cols: Indices) -> Floats:
        """A[:, cols], as a new d x len(cols) array."""

    @abstractmethod
    def matmul(self, V: Floats) -> Floats:
        """A @ V, for a 2-D V."""

    def dense(self) -> Floats:
        """All of A. Treat it as read-only, and check d first."""
        return self.columns(np.arange(self.d))

    def index_of(self, feature: int | str) -> int:
        """The position of a feature given by name or by 0-based index. Text is tried as a name first."""
        if isinstance(feature, str):
            matches = self._positions.get(feature, [])
            if len(matches) > 1:
                raise InputError(f"The name {feature!r} belongs to features {matches}. Give an index.")
            if matches:
                return matches[0]
            if not feature.isdecimal():
                raise InputError(f"There is no feature named {feature!r}.")
        elif isinstance(feature, bool) or not isinstance(feature, int | np.integer):
            raise InputError(f"A feature is a name or a whole number, not {feature!r}.")
        if not 0 <= int(feature) < self.d:
            raise InputError(f"Feature index {feature} is out of range: use 0 to {self.d - 1}.")
        return int(feature)

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for index, name in enumerate(self.feature_names):
            positions.setdefault(name, []).append(index)
        return positions

    def _note_constant(self, constant: Indices) -> None:
        """Record the features that standardising leaves at zero."""
        if len(constant):
            listed = ", ".join(self.feature_names[i] for i in constant[:20])
            more = f" and {len(constant) - 20} more" if len(constant) > 20 else ""
            note = f"Constant, so contributing nothing: {listed}{more}."
            self.source = replace(self.source, notes=(*self.source.notes, note))

    def __repr__(self) -> str:
        return f"<Instance: {self.source.kind}, {self.source.shape[0]} x {self.d}>"


def _names_of(array: Any, names: Iterable[Any] | None) -> Iterable[Any] | None:
    """The given names, or else a DataFrame's."""
    return getattr(array, "columns", None) if names is None else names


def digest_of(*arrays: Any) -> str:
    """SHA-256 of the arrays' entries in row order, as little-endian float64 with -0 as 0."""
    digest = hashlib.sha256()
    for array in arrays:
        step = max(1, 2**17 * len(array) // max(1, array.size))
        for top in range(0, len(array), step):
            digest.update(np.ascontiguousarray(array[top : top + step] + 0.0, dtype="<f8").data)
    return digest.hexdigest()
