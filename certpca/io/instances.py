"""From a file, a data frame or an array to an instance."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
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
from certpca.io.formats import read_table, reading
from certpca.io.limits import check_cells
from certpca.io.names import Names, is_pattern, nearest, unfolded
from certpca.io.table import Table
from certpca.options import Reading

_SHOWN = 4  # names of each side in a result: enough to see that they are the wrong ones


class Instance(core.Instance):
    """A symmetric matrix or the covariance of data, with its names, its labels and how it was read."""

    _read: Mapping[str, Any] = MappingProxyType({})  # fields of `source`

    @classmethod
    def from_data(
        cls, X: Any, standardize: bool = False, *, feature_names: Iterable[Any] | None = None, **options: Any
    ) -> Self:
        """The covariance (divisor n - 1) or correlation of data, with samples in rows.

        X is a dense or sparse array, a data frame or an `AnnData`. The last two are read as their files
        would be. The keywords are those of `certpca.load`.
        """
        asked = _asked(standardize=standardize, **options)
        if asked.input == "matrix":
            raise InputError("For a matrix, use Instance.from_matrix.")
        asked, names = (
            replace(asked, input="data"),
            None if feature_names is None else list(map(str, feature_names)),
        )
        if hasattr(X, "obs_names") and hasattr(X, "layers"):
            from certpca.io.annotated import table_of_anndata

            table = replace(table_of_anndata(X, asked), feature_names=names)
        elif hasattr(X, "shape") and hasattr(X, "columns"):
            from certpca.io.frames import table_of_frame

            table = table_of_frame(X, asked, names)
        elif asked == Reading(standardize=asked.standardize, input="data"):
            return super().from_data(X, standardize, feature_names=names)
        else:
            table = Table(X.tocsr() if is_sparse(X) else real_array(X), feature_names=names)
        return cls._of_table([table], asked)

    @classmethod
    def _of_table(cls, held: list[Table], asked: Reading, path: Path | None = None) -> Self:
        """The table is taken out of `held`, so that its cells are freed before the covariance is made."""
        from certpca.io.preparation import prepared

        table, data = prepared(held.pop(), asked)
        if data is None:
            if is_sparse(table.values) and path is not None:
                check_cells(table.values.shape, path)
            instance = cls.from_matrix(table.values, _matrix_names(table), standardize=asked.standardize)
            instance._read = {"transpose": bool(asked.transpose)}
        else:
            instance = super().from_data(
                data.X, asked.standardize, feature_names=data.features and data.feature_names()
            )
            instance.sample_names, instance.labels = data.samples, data.labels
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
        """The positions of a name, an index, a pattern such as HLA-*, or the lines of @list.txt."""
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


def load(path: PathLike, **options: Any) -> Instance:
    """Read a symmetric matrix, or data with samples in rows. `instance.source` tells how it was read.

    The keywords are the fields of `certpca.options.Reading`. `standardize` scales each feature to variance 1,
    `transpose` is for features in rows, and `key` picks an array or a sheet. `drop` and `columns` choose
    columns, `labels` names one that labels the samples, and `missing` and `na` deal with missing cells.
    Of an .h5ad file, `layer` picks a layer, and `mask` is a field of `var` or a boolean for each gene.
    The rest overrule the reader: `input`, `header`, `row_names`, `decimal`, `format` and `encoding`.
    All are in docs/input.md, with the formats.
    """
    asked, path = _asked(**options), Path(path)
    with reading(path, folders=True):
        return Instance._of_table([read_table(path, asked)], asked, path)


def _asked(**options: Any) -> Reading:
    """The options with their lists written out, so that a certificate needs no other file."""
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
