"""From a file, a data frame or an array to an instance."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from certpca.arrays import Floats
from certpca.atomic import PathLike
from certpca.core import instance as core
from certpca.core.matrix.checks import is_sparse, real_array
from certpca.errors import InputError
from certpca.io.cluster import check_address
from certpca.io.failures import reading
from certpca.io.limits import check_cells
from certpca.io.missing import Data
from certpca.io.names import Names, is_pattern, nearest, unfolded
from certpca.io.preparation import prepared
from certpca.io.readers.formats import open_table
from certpca.io.stream import Source, Unstreamable, stream_of
from certpca.io.table import Table, compressed, is_anndata, is_dask
from certpca.options import Reading

_SHOWN = 4  # names of each side in a result: enough to see that they are the wrong ones


class Instance(core.Instance):
    """A symmetric matrix or the covariance of data, with its names, its labels and how it was read."""

    path: Path | None = None  # of the file that it was loaded from
    _read: Mapping[str, Any] = MappingProxyType({})  # fields of `source`

    @classmethod
    def from_data(
        cls,
        X: Any,
        standardize: bool = False,
        *,
        feature_names: Iterable[Any] | None = None,
        scheduler: str | None = None,
        **options: Any,
    ) -> Self:
        """The covariance (divisor n - 1) or correlation of data, with samples in rows.

        X is a dense or sparse array, a data frame or an `AnnData`, which may be Dask's or backed by a file.
        The last two are read as their files would be. The keywords are those of `certpca.load`.
        """
        asked = _asked(scheduler, standardize=standardize, **options)
        if asked.input == "matrix":
            raise InputError("For a matrix, use Instance.from_matrix.")
        asked = replace(asked, input="data")
        names = None if feature_names is None else list(map(str, feature_names))
        if is_anndata(X):
            from certpca.io.readers.annotated import table_of_anndata

            table = replace(table_of_anndata(X, asked, scheduler), feature_names=names)
        elif is_dask(X):
            from certpca.io.readers.partitions import table_of_dask

            table = table_of_dask(X, asked, names, scheduler)
        elif hasattr(X, "shape") and hasattr(X, "columns"):
            from certpca.io.readers.frames import table_of_frame

            table = table_of_frame(X, asked, names)
        elif asked == Reading(standardize=asked.standardize, input="data") and scheduler is None:
            return super().from_data(X, standardize, feature_names=names)
        else:
            table = Table(compressed(X) if is_sparse(X) else real_array(X), feature_names=names)
        return cls._of_table([table], asked, scheduler)

    @classmethod
    def _of_table(
        cls, held: list[Table], asked: Reading, scheduler: str | None, path: Path | None = None
    ) -> Self:
        """The table is taken out of `held`, so that its cells are freed before the covariance is made."""
        why, stream = "", stream_of(held[0].values)
        if stream is not None:
            stream.source.scheduler = scheduler if stream.source.splits else None
            try:
                if not stream.source.is_small:
                    instance = cls._of_stream(held[0], stream.source, asked)
                    return instance._noting(scheduler != stream.source.scheduler)
            except Unstreamable as error:
                why = f" It cannot be streamed, since {error}."
            try:
                held.append(replace(held.pop(), values=stream.whole()))
            except InputError as error:
                raise InputError(f"{error}{why * ('limit' in str(error))}") from error
        return cls._of_prepared(*prepared(held.pop(), asked), asked, path)._noting(scheduler is not None)

    def _noting(self, cluster_unused: bool) -> Self:
        self.notes += ("Read on this machine, since it cannot be shared out in rows.",) * cluster_unused
        return self

    @classmethod
    def _of_stream(cls, table: Table, source: Source, asked: Reading) -> Self:
        """Normally in one pass.

        The rules first go by the first block alone, and the covariance is made as they say. That pass also
        answers their questions for all the rows. They then run again, and what they now say is final.
        """
        guess, early = None, None
        with _tentative(), source.guessed():
            guess = prepared(table, asked)[1]
        if guess is not None and not guess.notes:  # missing cells need a pass of their own
            with _tentative():
                early = cls._of_data(guess, asked)
        table, data = prepared(table, asked)
        if guess and data and (guess.X.plan, guess.features) != (data.X.plan, data.features):
            early = None
        return cls._of_prepared(table, data, asked, early=early)

    @classmethod
    def _of_data(cls, data: Data, asked: Reading) -> Self:
        names = data.features and data.feature_names()
        return super().from_data(data.X, asked.standardize, feature_names=names)

    @classmethod
    def _of_prepared(
        cls,
        table: Table,
        data: Data | None,
        asked: Reading,
        path: Path | None = None,
        early: Self | None = None,
    ) -> Self:
        if data is None:
            if is_sparse(table.values) and path is not None:
                check_cells(table.values.shape, path)
            instance = cls.from_matrix(table.values, _matrix_names(table), standardize=asked.standardize)
            instance._read = {"transpose": bool(asked.transpose)}
        else:
            instance = early or cls._of_data(data, asked)
            instance.sample_names, instance.labels, instance.filled = data.samples, data.labels, data.filled
            counts = {
                name: getattr(data, name) for name in ("dropped_samples", "dropped_features", "filled_cells")
            }
            instance._read = {"transpose": table.features_in_rows(asked), **counts}
        instance._read = {**instance._read, "format": table.format, "key": table.key}
        instance.notes = (*table.notes, *(data.notes if data else ()), *instance.notes)
        instance.reading = replace(asked, input=table.kind, key=table.key)
        instance.truth = _planted(table.truth, instance.d)
        return instance

    @property
    def source(self) -> core.Source:
        features, samples = (tuple((names or ())[:_SHOWN]) for names in (self._names, self.sample_names))
        return replace(super().source, first_features=features, first_samples=samples, **self._read)

    def indices_of(self, feature: int | str) -> list[int]:
        """The positions of a name, an index, a pattern such as `HLA-*`, or the lines of @list.txt."""
        if not isinstance(feature, str) or feature in self._positions:
            return [self.index_of(feature)]
        if feature.startswith("@"):
            return [index for line in unfolded([feature]) for index in self.indices_of(line)]
        if feature.removeprefix("index:").isdecimal():
            return [self.index_of(feature)]
        if found := Names(self.feature_names).find(feature):
            return found
        problem = "that matches" if is_pattern(feature) else "named"
        raise InputError(f"There is no feature {problem} {feature!r}. {nearest(feature, self.feature_names)}")


def load(path: PathLike | Any, *, scheduler: str | None = None, **options: Any) -> Instance:
    """Read a symmetric matrix, or data with samples in rows. `instance.source` tells how it was read.

    The keywords are the fields of `certpca.options.Reading`. `standardize` scales each feature to variance 1,
    `transpose` is for features in rows, and `key` picks an array or a sheet. `drop` and `columns` choose
    columns, `labels` names one that labels the samples, and `missing` and `na` deal with missing cells.
    Of an .h5ad file, `layer` picks a layer, and `mask` is a field of `var` or a boolean for each gene.
    The rest overrule the reader: `input`, `header`, `row_names`, `decimal`, `format` and `encoding`.
    See docs/input.md and docs/formats.md.

    A large file is streamed, by the workers of the Dask `scheduler` at tcp://HOST:PORT if one is given.
    A Dask array or frame, or an `AnnData`, is read as by `Instance.from_data`.
    """
    if is_dask(path) or is_anndata(path):
        return Instance.from_data(path, scheduler=scheduler, **options)
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected a path, not {type(path).__name__}. Use Instance.from_data.")
    asked, path = _asked(scheduler, **options), Path(path)
    with reading(path, folders=True):
        instance = Instance._of_table([open_table(path, asked)], asked, scheduler, path)
    instance.path = path.absolute()
    return instance


@contextmanager
def _tentative() -> Iterator[None]:
    """Pass over a refusal that rests on a guess. If it holds, it is met again."""
    try:
        yield
    except InputError as error:
        if isinstance(error, Unstreamable):
            raise


def _asked(scheduler: str | None, **options: Any) -> Reading:
    """The options with their lists written out, so that a certificate needs no other file."""
    if scheduler is not None:
        check_address(scheduler)
    asked = Reading(**options)
    return replace(
        asked, drop=unfolded(asked.listed("drop")), columns=unfolded(asked.listed("columns")) or None
    )


def _planted(truth: Floats | None, d: int) -> Floats | None:
    """A generated file's components. An array that merely has their key is ignored."""
    if truth is None or truth.dtype.kind != "f" or truth.ndim not in (1, 2) or len(truth) != d:
        return None
    return truth.astype(np.float64).reshape(d, -1) if truth.any() and np.isfinite(truth).all() else None


def _matrix_names(table: Table) -> Iterable[str] | None:
    sides = [names for names in (table.column_names, table.row_names) if names]
    sides.sort(key=lambda names: all(name.rstrip(".").isdecimal() for name in names))  # words first
    return table.feature_names or next(iter(sides), None)
