"""AnnData's .h5ad files, and the size check for anything in HDF5."""

from pathlib import Path
from typing import Any

from certpca.io.limits import check_cells, check_sides
from certpca.io.table import Table, choose, require
from certpca.options import Reading


def check_stored(item: Any, path: Path) -> None:
    """Refuse a dataset, or a group with one, that would take too much to read."""
    for dataset in item.values() if hasattr(item, "values") else [item]:
        for shape in getattr(dataset, "shape", None), getattr(dataset, "chunks", None):
            if shape:
                check_cells(shape, path, dataset.dtype.itemsize)


def read_h5ad(path: Path, options: Reading) -> Table:
    """X, or the layer or "raw" that the key names. Cells are samples, and genes are features."""
    read = require("anndata.io", "h5ad").read_elem
    with require("h5py", "h5ad").File(path, "r") as file:
        places = {name: f"layers/{name}" for name in file.get("layers", ())} | {"X": "X", "raw": "raw/X"}
        items = {name: file[place] for name, place in places.items() if place in file}
        shapes = {
            name: tuple(item.attrs.get("shape", getattr(item, "shape", ()))) for name, item in items.items()
        }
        key = choose(shapes, options.key)
        check_sides(shapes[key])

        def checked(item: Any) -> Any:
            check_stored(item, path)
            return read(item)

        def index(frame: Any) -> list[str]:
            labels = frame[frame.attrs["_index"]]
            check_sides(getattr(labels, "shape", ()))
            return [str(label) for label in checked(labels)]

        genes = index(file["raw/var" if key == "raw" else "var"])
        return Table(checked(items[key]), genes, index(file["obs"]), kind="data", key=key)
