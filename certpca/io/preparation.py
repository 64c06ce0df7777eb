"""From what a reader found to a full array: choose, orient, question, and deal with missing cells."""

from dataclasses import replace
from typing import Any

from certpca.core.matrix.checks import check_shape, is_sparse
from certpca.errors import InputError
from certpca.io.missing import ADVICE, Data, completed, without_codes
from certpca.io.square import check_filled, interpret
from certpca.io.stream import Stream, Unstreamable
from certpca.io.table import Table
from certpca.options import Reading

_FIRST_CELLS = 100  # enough to tell counts from normalised values
COUNTS = (
    "These look like raw counts, whose variance follows the most abundant genes and each cell's depth. "
    "It is usual to normalise first, as with scanpy's normalize_total and log1p."
)


def prepared(table: Table, options: Reading) -> tuple[Table, Data | None]:
    """The table with its kind settled. Unless it is a matrix, its array moves to the `Data`."""
    table = table.ruled()
    _check(table, options)
    if options.chooses and not table.selected:
        from certpca.io.selection import select_array  # a plain array loads none of the rules for tables

        table = select_array(table, options)
        _check(table, options)
    table = interpret(without_codes(table, options), options.input or table.kind)
    if table.kind == "matrix":
        check_filled(table, " In a matrix nothing is filled in, but --drop leaves a feature out.")
        return replace(table, describe=None), None

    if table.features_in_rows(options):
        data = Data(table.values.T, table.feature_names or table.row_names, table.column_names, table.labels)
    else:
        data = Data(table.values, table.feature_names or table.column_names, table.row_names, table.labels)
    if data.features and len(data.features) != data.X.shape[1]:
        raise InputError(f"There are {len(data.features)} feature names for {data.X.shape[1]} features.")
    if table.row_names or table.corner is not None:
        from certpca.io.doubts import questioned

        table = questioned(table, data, options)
    if options.missing == "refuse":
        check_filled(table, ADVICE)
    if table.format in ("h5ad", "10x") and _are_counts(data.X[:_FIRST_CELLS]):
        table = replace(table, notes=(*table.notes, COUNTS))
    return replace(table, values=None, describe=None, annotations={}), completed(data, options.missing)


def _check(table: Table, options: Reading) -> None:
    values = table.values
    if options.key is not None and table.key is None:
        raise InputError("It holds a single table, so --key does not apply.")
    if table.format != "h5ad" and (options.layer, options.mask) != (None, None):
        raise InputError("--layer and --mask are for AnnData. Here, use --key and --columns.")
    check_shape(values.shape)
    if values.dtype.kind not in "biuf":
        raise InputError(f"Expected an array of real numbers: its type is {values.dtype}.")
    if isinstance(values, Stream):
        if values.flipped != table.features_in_rows(options):
            raise Unstreamable("it is stored feature by feature")
        kind = options.input or table.kind
        if kind == "matrix" or (kind is None and values.shape[0] == values.shape[1]):
            raise Unstreamable("it may be a matrix")


def _are_counts(X: Any) -> bool:
    cells = X.data if is_sparse(X) else X
    return bool((cells > 1).any() and (cells >= 0).all() and (cells % 1 == 0).all())
