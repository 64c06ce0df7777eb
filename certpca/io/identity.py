"""The files and the reading options by which a stored run is known again."""

from pathlib import Path
from typing import Any

from certpca.errors import InputError
from certpca.io.instances import Instance, load
from certpca.io.names import unfolded
from certpca.options import Reading

_ARRAYS = ("npz", "npy", "mat", "mtx", "h5ad", "hdf5")  # formats with one reading only


def files_of(path: Path, format: str | None) -> list[Path]:
    """The files that are read for `path`, which was found to have this format."""
    if format == "10x" and (path.is_dir() or ".mtx" in path.name.lower()):
        from certpca.io.readers.tenx import companions, matrices_in

        matrices = matrices_in(path) if path.is_dir() else [path]
        return [file for one in matrices for file in (one, *(companions(one) or ()))]
    if not path.is_dir():
        return [path]
    from certpca.io.readers.parquet import parts_of

    return parts_of(path)


def written_out(options: dict[str, Any], folder: Path) -> dict[str, Any]:
    """`options` with the lines of each @list.txt, so that a change to the list is a change to them."""
    asked = Reading(**options)
    lists = {"drop": asked.listed("drop"), "columns": asked.listed("columns")}
    return options | {name: unfolded(items, folder) for name, items in lists.items() if items}


def identifying(path: Path, options: dict[str, Any], instance: Instance) -> dict[str, Any]:
    """Options that load `instance`, and are those of a stored run only if that run had the same array.

    A run of release 0.1.0 has no `format`, though it read the table as it stands, and no `transpose = false`.
    """

    def digest(**changed: Any) -> str | None:
        try:
            return load(path, **options | changed).matrix.digest(2)
        except InputError:
            return None

    own, name = instance.matrix.digest(2), instance.source.format
    if options.get("transpose") is False and digest(transpose=None) == own:
        options = {key: value for key, value in options.items() if key != "transpose"}
    if "format" in options or name in _ARRAYS or path.is_dir():
        return options
    plain = digest(format="table")
    return options if plain == own or (plain is None and name != "10x") else options | {"format": name}
