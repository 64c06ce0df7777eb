"""HDF5 files: those of 10x and AnnData, or plain arrays."""

from dataclasses import replace
from pathlib import Path

from certpca.io.readers.formats import read_as
from certpca.io.readers.stored import rows_of, stored
from certpca.io.readers.tenx import table_of_group
from certpca.io.table import Table, choose, require
from certpca.options import Reading


def read_hdf5(path: Path, options: Reading) -> Table:
    with require("h5py", "hdf5").File(path, "r") as file:
        if "obs" in file and "var" in file:
            return read_as("h5ad", path, options)
        genomes = {name: item for name, item in file.items() if hasattr(item, "keys") and "barcodes" in item}
        if len(genomes) == 1 and options.key not in genomes:
            return table_of_group(next(iter(genomes.values())), path, options)
        if genomes:
            shapes = {name: stored(item["shape"], path) for name, item in genomes.items()}
            key = choose(shapes, options.key, "genome")
            return replace(table_of_group(genomes[key], path, replace(options, key=None)), key=key)
        names: list[str] = []
        file.visit(names.append)
        arrays = {name: file[name] for name in names if getattr(file[name], "ndim", 0) == 2}
        key = choose(
            {name: item.shape for name, item in arrays.items() if item.dtype.kind in "biuf"}, options.key
        )
        return Table(rows_of(arrays[key], arrays[key].shape), key=key)
