"""The cases: the tables in this repository, and the matrices that they name."""

import csv
import sys
from pathlib import Path

import certpca

TABLES = Path(__file__).with_name("tables")
_TYPES = {"set": str, "instance": str, "support": str, "k": int, "r": int, "nonzeros": int}


def rows(name):
    """The table `reference`, `scaled` or `separate`, with numbers as numbers and without its empty cells."""
    with (TABLES / f"{name}.csv").open() as file:
        return [
            {column: _TYPES.get(column, float)(cell) for column, cell in row.items() if cell}
            for row in csv.DictReader(file)
        ]


def path_of(data, name):
    if not (path := data / f"{name}.npz").exists():
        sys.exit(f"{path} is missing. Run `python -m benchmarks.fetch`, or name its folder with --data.")
    return path


def load(data, name):
    """A matrix of the data folder. A name that ends in `-std` asks for it standardised."""
    return certpca.load(path_of(data, name.removesuffix("-std")), standardize=name.endswith("-std"))


def title(name):
    return name.removeprefix("separate/").replace("-std", ", standardised")
