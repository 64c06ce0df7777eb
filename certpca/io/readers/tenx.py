"""Cell Ranger's feature-barcode matrices, as three files or as HDF5. Genes are in rows."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from certpca.core.matrix.checks import is_sparse
from certpca.errors import InputError, listing
from certpca.io.readers.formats import read_as
from certpca.io.readers.matrix_market import read_entries
from certpca.io.readers.stored import rows_of, stored
from certpca.io.readers.text import Text
from certpca.io.table import Table, part, texts
from certpca.options import Reading

_GENES = "Gene Expression"


def companions(path: Path) -> tuple[Path, Path] | None:
    """The features and the barcodes beside a matrix. GEO puts the same prefix on all three."""
    prefix, word, rest = path.name.rpartition("matrix")
    infix = rest.partition(".mtx")[0]

    def beside(*words: str) -> Path | None:
        names = (
            f"{prefix}{name}{infix}.tsv{packed}" for name in words for packed in ("", ".gz", ".bz2", ".xz")
        )
        return next(filter(Path.is_file, map(path.with_name, names)), None)

    features, barcodes = beside("features", "genes"), beside("barcodes")
    return (features, barcodes) if word and features and barcodes else None


def read_mtx(path: Path, options: Reading) -> Table:
    """A Matrix Market file, which is 10x's if it has those companions."""
    return read_10x(path, options) if options.format is None and companions(path) else read_entries(path)


def matrices_in(folder: Path) -> list[Path]:
    found = sorted(filter(companions, folder.glob("*matrix*.mtx*")))
    return found or sorted(filter(companions, folder.glob("*/*matrix*.mtx*")))


def read_10x(path: Path, options: Reading) -> Table:
    if path.is_dir():
        found = matrices_in(path)
        if len(found) != 1:
            several = f" It has several, so name one: {listing(str(one.relative_to(path)) for one in found)}."
            raise InputError(
                "It is not a regular file, nor a 10x folder with matrix.mtx, features.tsv and barcodes.tsv."
                + several * bool(found)
            )
        path = found[0]
    elif ".mtx" not in path.name.lower():
        return read_as("hdf5", path, options)
    if not (beside := companions(path)):
        raise InputError("There is no features.tsv or genes.tsv, and barcodes.tsv, beside it.")
    features, barcodes = (
        [line.rstrip("\r\n").split("\t") for line in Text(one).lines() if line.strip()] for one in beside
    )
    values = found.tocsc() if is_sparse(found := read_entries(path).values) else found
    if values.shape != (len(features), len(barcodes)):  # some pipelines add a header to the lists
        features, barcodes = (
            rows[len(rows) == size + 1 :]
            for rows, size in zip((features, barcodes), values.shape, strict=True)
        )
    types = [row[2] if len(row) > 2 else _GENES for row in features]
    return _table(values, [row[:2][-1] for row in features], [row[0] for row in barcodes], types, options)


def table_of_group(group: Any, path: Path, options: Reading) -> Table:
    """The group "matrix", or before Cell Ranger 3 that of a genome."""
    read = partial(stored, path=path)
    values = rows_of(group, read(group["shape"]).tolist()[::-1]).T
    genes = texts(read(group["features/name" if "features" in group else "gene_names"]))
    typed = "features/feature_type" in group
    types = texts(read(group["features/feature_type"])) if typed else [_GENES] * len(genes)
    return _table(values, genes, texts(read(group["barcodes"])), types, options)


def _table(values: Any, genes: list[str], barcodes: list[str], types: list[str], options: Reading) -> Table:
    """Antibodies, guides and peaks are counted on other scales, so one type of feature is read."""
    if values.shape != (len(genes), len(barcodes)):
        raise InputError(
            f"The matrix is {values.shape[0]:,} x {values.shape[1]:,}, but there are {len(genes):,} features "
            f"and {len(barcodes):,} barcodes. --format table reads the matrix alone."
        )
    table = Table(values, barcodes, genes, kind="data", format="10x", transposed=True)
    present = list(dict.fromkeys(types))
    if options.key is None and (len(present) == 1 or _GENES not in present):
        return table
    if (key := options.key or _GENES) not in present:
        raise InputError(f"It has no features of type {key!r}. --key picks one of: {listing(present)}.")
    kept, others = np.flatnonzero(np.array(types) == key), [name for name in present if name != key]
    notes = (f"Left out, as other types of feature: {listing(others)}. --key picks one.",) * bool(others)
    return replace(
        table,
        values=part(values, kept, range(len(barcodes))),
        row_names=[genes[i] for i in kept],
        key=key,
        notes=notes,
    )
