"""From what a reader found to a full array: choose, orient, question, and deal with missing cells."""

from dataclasses import replace

from certpca.core.matrix.checks import check_shape
from certpca.errors import InputError
from certpca.io.missing import ADVICE, Data, completed, without_codes
from certpca.io.square import check_filled, interpret
from certpca.io.table import Table
from certpca.options import Reading


def prepared(table: Table, options: Reading) -> tuple[Table, Data | None]:
    """The table with its kind settled. Unless it is a matrix, its array moves to the `Data`."""
    check_shape(table.values.shape)
    if table.values.dtype.kind not in "biuf":
        raise InputError(f"Expected an array of real numbers: its type is {table.values.dtype}.")
    if options.chooses and not table.selected:
        from certpca.io.selection import select_array  # a plain array loads none of the rules for tables

        table = select_array(table, options)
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
    return replace(table, values=None, describe=None, annotations={}), completed(data, options.missing)
