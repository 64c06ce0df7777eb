"""What every reader returns, and the helpers that they share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from types import ModuleType
from typing import Any

from certpca.arrays import Floats, Indices
from certpca.errors import InputError, listing
from certpca.options import Kind, Reading


@dataclass(frozen=True, eq=False)
class Table:
    """A dense or sparse array as the file has it, with whatever the file says about it."""

    values: Any
    column_names: Sequence[str] | None = None
    row_names: Sequence[str] | None = None
    feature_names: Sequence[str] | None = None  # of whichever axis is read as the features
    kind: Kind | None = None
    key: str | None = None
    notes: tuple[str, ...] = ()
    truth: Floats | None = None
    describe: Callable[[int, int], str] | None = None  # a cell's place and content, in the file's terms
    format: str | None = None
    transposed: bool | None = None  # whether the format has features in rows, or None if it does not say
    corner: str | None = None  # of a table of cells: the heading of its row names, which may be ""
    annotations: Mapping[str, Callable[[], Iterable[Any]]] = field(default_factory=dict)  # for --labels
    labels: Sequence[str] | None = None
    mask: Any = None  # of an AnnData: whether --mask keeps each column
    selected: bool = False  # whether --drop, --columns and --labels have been applied
    rules: Callable[[Any], "Table"] | None = None  # if `values` is still cells: what makes a table of them

    def ruled(self) -> "Table":
        table = self.rules(self.values) if self.rules else self
        return replace(table, format=table.format or self.format)

    def features_in_rows(self, options: Reading) -> bool:
        return bool(self.transposed if options.transpose is None else options.transpose)


def choose(shapes: Mapping[str, Sequence[int]], key: str | None, noun: str = "array") -> str:
    """Which of a file's numeric arrays to read: `key`, the only table, or the one called A or X."""
    tables = [name for name, shape in shapes.items() if len(shape) == 2 and min(shape) > 1] or list(shapes)
    usual = [name for name in tables if name in ("A", "X")]
    usual = usual or [name for name in tables if name.endswith((".A", ".X"))]  # a field of a struct
    if key is None and 1 in (len(tables), len(usual)):
        return (usual or tables)[0]
    if key is not None and key in shapes:
        return key
    if not shapes:
        raise InputError(f"It holds no {noun} of numbers.")
    found = listing(f"{name} ({' x '.join(map(str, shape))})" for name, shape in shapes.items())
    problem = f"several {noun}s" if key is None else f"no {noun} of numbers called {key!r}, but it has"
    raise InputError(f"It has {problem}: {found}. Pick one with --key.")


def part(values: Any, rows: Indices | range, columns: Indices | range) -> Any:
    """These rows and columns, given in rising order. A run of them is no copy."""
    for axis, kept in enumerate((rows, columns)):
        if len(kept) < values.shape[axis]:
            run = len(kept) and kept[-1] - kept[0] == len(kept) - 1
            values = values[(slice(None),) * axis + (slice(kept[0], kept[-1] + 1) if run else kept,)]
    return values


def picked(names: Sequence[str] | None, kept: Indices | range) -> Sequence[str] | None:
    return names if names is None or len(names) == len(kept) else [names[i] for i in map(int, kept)]


def compressed(X: Any) -> Any:
    """A sparse array by rows or by columns, with no copy if it is so already."""
    return X if X.format == "csc" else X.tocsr()


def is_anndata(X: Any) -> bool:
    return hasattr(X, "obs_names") and hasattr(X, "layers")


def is_dask(X: Any) -> bool:
    return hasattr(X, "to_delayed") and hasattr(X, "ndim")


def texts(names: Iterable[Any]) -> list[str]:
    return [name.decode() if isinstance(name, bytes) else str(name) for name in names]


def require(module: str, extra: str) -> ModuleType:
    """Import an optional library, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"This format needs {module}, from the {extra!r} extra. In a clone of certpca, run: "
            f'pip install ".[{extra}]"'
        ) from error
