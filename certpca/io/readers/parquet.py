"""Parquet, as a file or as a folder of parts, through PyArrow."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np

from certpca.errors import InputError, listing
from certpca.io import stream
from certpca.io.limits import check_bytes, check_cells, check_sides
from certpca.io.readers.frames import Framed, framed, framed_columns, table_of_frames
from certpca.io.table import Table, require
from certpca.options import Reading

_LEAST_ROWS = 512  # of a batch, since each column of one takes some microseconds
_MOST_ROWS, _SHORT = 2**16, 2**10  # and the bytes of a text that each of its rows may repeat
_BUFFER = 2**16  # for each column; without one, its part of a row group is read whole


class _Group(NamedTuple):
    file: Path
    number: int
    top: int  # the rows before it


def read_parquet(path: Path, options: Reading) -> Table:
    parquet = require("pyarrow.parquet", "parquet")
    require("pandas", "parquet")
    files, groups, heights = parts_of(path.absolute()), [], []
    names, cells, size = list[str](), 0, 0
    for file in files:
        metadata = parquet.read_metadata(file)
        check_sides([metadata.num_columns])
        own = metadata.schema.to_arrow_schema().names
        if own != (names := names or own):
            differing = listing(sorted(set(own) ^ set(names))) or "their order"
            raise InputError(f"The columns of {files[0].name} and {file.name} differ in {differing}.")
        for number in range(metadata.num_row_groups):
            group = metadata.row_group(number)
            for chunk in map(group.column, range(metadata.num_columns)):
                cells, size = cells + chunk.num_values, size + chunk.total_uncompressed_size
            if group.num_rows:
                groups.append((file, number))
                heights.append(group.num_rows)

    def check(loaded: bool) -> None:
        check_cells([cells], path, 32, loaded)
        check_bytes(size, path, loaded)

    def whole() -> Framed:
        check_sides([sum(heights)])
        check(loaded=True)
        return reader.whole(files)

    check(loaded=False)
    height = int(np.clip(2 * stream.BLOCK_CELLS // max(1, len(names)), _LEAST_ROWS, _MOST_ROWS))
    reader = _Reader(path.absolute(), options, height)
    parts = [_Group(*group, top) for group, top in zip(groups, accumulate(heights, initial=0), strict=False)]
    return table_of_frames(stream.Source(parts, heights, cells, reader.blocks, whole, path), options)


def parts_of(path: Path) -> list[Path]:
    """A folder's parts, with part.2 before part.10. Writers start their other files with _ or a dot."""
    if not path.is_dir():
        return [path]

    def is_part(file: Path) -> bool:
        return file.is_file() and not any(
            name.startswith(("_", ".")) for name in file.relative_to(path).parts
        )

    def order(file: Path) -> list[Any]:
        return [int(piece) if i % 2 else piece for i, piece in enumerate(re.split(r"(\d+)", str(file)))]

    files = sorted(filter(is_part, path.rglob("*")), key=order)
    if not (files := [file for file in files if file.suffix.lower() in (".parquet", ".parq", ".pq", "")]):
        raise InputError("The folder has no Parquet file.")
    return files


@dataclass(frozen=True)
class _Reader:
    path: Path
    options: Reading
    height: int  # of a batch

    def blocks(self, groups: Sequence[_Group]) -> Iterator[Framed]:
        for path, number, top in groups:
            with _opened(path) as file:
                schema = _schema(file)
                is_bare = _is_bare(schema) and self.path in (path, path.parent)
                for batch in file.iter_batches(self.height, [number], use_threads=False):
                    if is_bare and not any(column.null_count for column in batch.columns):  # spares pandas
                        columns = [np.from_dlpack(column) for column in batch.columns]
                        index = np.arange(top, top + len(batch))
                        yield framed_columns(schema.names, columns, self.options, (), index, top=top)
                    else:
                        yield self._framed(self._frame(_decoded(batch), schema, path, top), schema, top)
                    top += len(batch)

    def whole(self, paths: Sequence[Path]) -> Framed:
        import pandas

        frames: list[Any] = []
        for path in paths:
            with _opened(path) as file:
                table, schema = file.read(use_threads=False), _schema(file)
            frames.append(self._frame(table, schema, path, sum(map(len, frames))))
        if len(frames := [frame for frame in frames if len(frame)] or frames[:1]) > 1:
            classes = frames[0].select_dtypes("category")  # each part has categories of its own
            frames = [pandas.concat(frames).astype(dict.fromkeys(classes, "category"))]
        return self._framed(frames[0], schema, 0)

    def _framed(self, frame: Any, schema: Any, top: int) -> Framed:
        texts = set(schema.names) - _classes(schema)
        return framed(frame, self.options, top=top, texts=texts)

    def _frame(self, batch: Any, schema: Any, path: Path, top: int) -> Any:
        """These rows as pandas has them when it reads the whole file or folder."""
        import pandas

        frame, about = batch.to_pandas(use_threads=False), schema.pandas_metadata or {}
        for name in _classes(schema).intersection(frame.columns):
            frame[name] = frame[name].astype("category")
        if isinstance(frame.index, pandas.RangeIndex):
            ranges = [one for one in about.get("index_columns", ()) if isinstance(one, dict)]
            own: Any = ranges[0] if ranges and path == self.path else {"start": 0, "step": 1, "name": None}
            first = own["start"] + top * own["step"]
            frame.index = pandas.RangeIndex(
                first, first + len(frame) * own["step"], own["step"], name=own["name"]
            )
        for folder in path.relative_to(self.path).parts[:-1]:  # year=2020 stands for a column
            name, equals, value = map(unquote, folder.partition("="))
            if equals and name not in frame:
                frame[name] = pandas.Categorical([value]).repeat(len(frame))
        return frame


def _schema(file: Any) -> Any:
    """As it was written, whichever columns are read as dictionaries."""
    return file.metadata.schema.to_arrow_schema()


def _classes(schema: Any) -> set[str]:
    """The categorical columns. Those of numbers are known only from pandas' description."""
    described = (schema.pandas_metadata or {}).get("columns", ())
    coded = {field.name for field in schema if hasattr(field.type, "index_type")}
    return coded | {one["name"] for one in described if one["pandas_type"] == "categorical"}


def _is_bare(schema: Any) -> bool:
    """Whether pandas would read it as numbers under their own names, with the rows counted from 0."""
    from pyarrow import types

    about, usual = schema.pandas_metadata or {}, {"name": None, "start": 0, "step": 1}.items()
    return (
        all(types.is_floating(kind) or types.is_integer(kind) for kind in schema.types)
        and all(isinstance(one, dict) and usual <= one.items() for one in about.get("index_columns", ()))
        and not _classes(schema)
        and len(about.get("column_indexes", ())) < 2
    )


def _decoded(batch: Any) -> Any:
    """With plain texts where most differ, since pandas would hash all of a growing dictionary each time."""
    from pyarrow import compute

    for j, column in enumerate(batch.columns):
        texts = getattr(column, "dictionary", ())
        if 2 * len(texts) > len(batch) and compute.max(compute.binary_length(texts)).as_py() <= _SHORT:
            batch = batch.set_column(j, batch.schema.names[j], column.dictionary_decode())
    return batch


def _opened(path: Path) -> Any:
    """Texts are read as dictionaries, so that a long one that every row repeats is held once."""
    from pyarrow import parquet

    metadata = parquet.read_metadata(path)
    texts = [column.path for column in metadata.schema if column.physical_type == "BYTE_ARRAY"]
    return parquet.ParquetFile(
        path, metadata=metadata, read_dictionary=texts, buffer_size=_BUFFER, pre_buffer=False
    )
