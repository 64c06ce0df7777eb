"""An input as users hold it: the matrix A, its features' names, and how it was read."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.budget import Budget
from certpca.core.matrix.base import Matrix, Namer
from certpca.core.matrix.checks import is_sparse
from certpca.core.matrix.data import covariance
from certpca.core.matrix.dense import GivenMatrix
from certpca.core.matrix.passes import joined
from certpca.core.matrix.samples import Samples, canonical
from certpca.errors import InputError
from certpca.options import Kind, Reading

_KEEPING = ContextVar("keeping_input", default=False)


@contextmanager
def keeping_input() -> Iterator[None]:
    """An instance that is made in this block keeps a copy of its input, which the exact checker needs."""
    token = _KEEPING.set(True)
    try:
        yield
    finally:
        _KEEPING.reset(token)


@dataclass(frozen=True)
class Source:
    """What a result says of its input. `shape` is that of the array used, after any transposition."""

    kind: Kind
    shape: tuple[int, int]
    standardize: bool = False
    transpose: bool = False
    key: str | None = None
    notes: tuple[str, ...] = ()
    # The same numbers are the same input, whatever file and names they came with.
    format: str | None = field(default=None, compare=False)
    first_features: Sequence[str] = field(default=(), compare=False)
    first_samples: Sequence[str] = field(default=(), compare=False)
    dropped_samples: int = 0  # these three count what was done about missing cells
    dropped_features: int = 0
    filled_cells: int = 0


class Position(int):
    """An index that is known to be one, whatever the features are called."""


class Instance:
    """A `Matrix`, whose numbers and methods it offers as its own, with names for the features."""

    given: Any = None  # the input, dense or CSC, if it was made under `keeping_input`
    sample_names: Sequence[str] | None = None
    labels: Sequence[str] | None = None  # one for each sample, from the column that `reading.labels` names
    # Where means replaced missing cells, as rows and columns within the samples of these rising numbers.
    filled: Callable[[Indices], tuple[Indices, Indices]] | None = None

    def __init__(
        self, matrix: Matrix, names: tuple[str, ...] | None = None, truth: Floats | None = None
    ) -> None:
        self.d, self._names = matrix.shape[1], names
        if names is not None and len(names) != self.d:
            raise InputError(f"There are {len(names)} feature names for {self.d} features.")
        self.truth = truth  # the d x r planted components of a generated instance
        self.reading = Reading(standardize=matrix.standardized, input=matrix.kind)
        self.notes: tuple[str, ...] = ()
        if len(constant := matrix.constant):
            listed = ", ".join(self.feature_names[i] for i in constant[:20])
            more = f" and {len(constant) - 20} more" if len(constant) > 20 else ""
            self.notes = (f"Constant, so contributing nothing: {listed}{more}.",)
        self.diagonal, self.magnitude = matrix.diagonal, matrix.magnitude
        self.relative_error = matrix.relative_error
        self._offer(matrix)

    def _offer(self, matrix: Matrix) -> None:
        self.matrix, self.block, self.columns = matrix, matrix.block, matrix.columns
        self.matmul, self.dense = matrix.matmul, matrix.dense

    def within(self, budget: Budget) -> Self:
        """The same instance, on `matrix.within(budget)`."""
        if (matrix := self.matrix.within(budget)) is self.matrix:
            return self
        (view := copy(self))._offer(matrix)
        return view

    @classmethod
    def from_matrix(
        cls, A: Any, feature_names: Iterable[Any] | None = None, *, standardize: bool = False
    ) -> Self:
        """A symmetric matrix, which may be indefinite. `standardize` scales it to a unit diagonal."""
        return cls._named(GivenMatrix, A, standardize, feature_names)

    @classmethod
    def from_data(
        cls, X: Any, standardize: bool = False, *, feature_names: Iterable[Any] | None = None
    ) -> Self:
        """The covariance (divisor n - 1) or correlation of dense or sparse data, with samples in rows."""
        return cls._named(covariance, X, standardize, feature_names)

    @classmethod
    def _named(
        cls,
        kind: Callable[[Any, bool, Namer], Matrix],
        array: Any,
        standardize: bool,
        given: Iterable[Any] | None,
    ) -> Self:
        """The instance with the given names, or else a DataFrame's."""
        given = getattr(array, "columns", None) if given is None else given
        names = None if given is None else tuple(map(str, given))

        def name(index: int) -> str:
            return names[index] if names and index < len(names) else f"x{index}"

        instance = cls(kind(array, bool(standardize), name), names)
        if _KEEPING.get():
            instance.given = _copied(array, kind is covariance)
        return instance

    @property
    def source(self) -> Source:
        return Source(self.matrix.kind, self.matrix.shape, self.matrix.standardized, notes=self.notes)

    @cached_property
    def feature_names(self) -> tuple[str, ...]:
        """The given names, or x0, x1, ..."""
        return self._names or tuple(f"x{i}" for i in range(self.d))

    def index_of(self, feature: int | str) -> int:
        """The position of a feature given by name, by 0-based index, or as "index:3".

        Text is tried as a name first. A number that is also another feature's name is refused.
        """
        if isinstance(feature, str):
            matches = self._positions.get(feature, [])
            if len(matches) > 1:
                raise InputError(f"The name {feature!r} belongs to features {matches}. Give an index.")
            if matches:
                return matches[0]
            if not (digits := feature.removeprefix("index:")).isdecimal():
                raise InputError(f"There is no feature named {feature!r}.")
            feature = Position(digits[:100])
        if isinstance(feature, bool) or not isinstance(feature, int | np.integer):
            raise InputError(f"A feature is a name or a whole number, not {feature!r}.")
        index, plain = int(feature), isinstance(feature, Position) or self._names is None
        if not plain and index not in (named := self._positions.get(str(index), [index])):
            raise InputError(
                f"{index} is the name of the feature at index {named[0]}. Write '{index}' for that feature, "
                f"or 'index:{index}' for the index."
            )
        if not 0 <= index < self.d:
            raise InputError(f"Feature index {index} is out of range: use 0 to {self.d - 1}.")
        return index

    def indices_of(self, feature: int | str) -> list[int]:
        """The positions that one item of a list of features stands for."""
        return [self.index_of(feature)]

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for index, name in enumerate(self.feature_names):
            positions.setdefault(name, []).append(index)
        return positions

    def __repr__(self) -> str:
        return f"<Instance: {self.matrix.kind}, {self.matrix.shape[0]} x {self.d}>"


def _copied(array: Any, is_data: bool) -> Any:
    if isinstance(array, Samples):
        array = joined([block for block in array.blocks() if block.shape[0]])
    if is_sparse(array) and is_data:
        return canonical(array).tocsc()
    return np.array(array.toarray() if is_sparse(array) else array, np.float64)


def check_instance(instance: Any) -> None:
    if not isinstance(instance, Instance):
        raise InputError(
            f"Expected an Instance, not {type(instance).__name__}. Make one with certpca.load, "
            "Instance.from_matrix or Instance.from_data."
        )
