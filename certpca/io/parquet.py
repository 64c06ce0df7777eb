"""Parquet files, through PyArrow."""

from pathlib import Path

from certpca.io.frames import table_of_frame
from certpca.io.limits import check_bytes, check_cells, check_sides
from certpca.io.table import Table, require
from certpca.options import Reading


def read_parquet(path: Path, options: Reading) -> Table:
    parquet = require("pyarrow.parquet", "parquet")
    require("pandas", "parquet")
    with parquet.ParquetFile(path) as file:
        metadata, schema = file.metadata, file.schema
        groups = [metadata.row_group(i) for i in range(metadata.num_row_groups)]
        chunks = [group.column(j) for group in groups for j in range(metadata.num_columns)]
        check_sides((metadata.num_rows, metadata.num_columns))
        check_cells([sum(chunk.num_values for chunk in chunks)], path, itemsize=32)
        check_bytes(sum(chunk.total_uncompressed_size for chunk in chunks), path)
        texts = [column.path for column in schema if column.physical_type == "BYTE_ARRAY"]
        strings = [field.name for field in file.schema_arrow if str(field.type).endswith("string")]
        described = (file.schema_arrow.pandas_metadata or {}).get("columns", ())
        classes = [column["name"] for column in described if column["pandas_type"] == "categorical"]
    # As dictionaries, a long text that every row repeats is held once.
    with parquet.ParquetFile(path, read_dictionary=texts) as file:
        frame = file.read(use_threads=False).to_pandas(use_threads=False)
    types = dict.fromkeys(strings, "object") | dict.fromkeys(classes, "category")
    for name in types.keys() & set(frame.columns):
        frame[name] = frame[name].astype(types[name])
    return table_of_frame(frame, options)
