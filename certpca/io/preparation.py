"""From what a reader found to a full array: choose, orient, question, and deal with missing cells."""

from dataclasses import replace

from certpca.core.matrix.checks import check_shape
from certpca.errors import InputError
from certpca.io.doubts import check_codes, check_orientation, swamping
from certpca.io.missing import ADVICE, Data, completed, without_codes
from certpca.io.selection import select_array
from certpca.io.square import check_filled, interpret
from certpca.io.table import Table
from certpca.options import Reading


def prepared(table: Table, options: Reading) -> tuple[Table, Data | None]:
    """The table with its kind settled. Unless it is a matrix, its array moves to the `Data`."""
    check_shape(table.values.shape)
    if table.values.dtype.kind not in "biuf":
        raise InputError(f"Expected an array of real numbers: its type is {table.values.dtype}.")
    table = without_codes(select_array(table, options), options)
    table = interpret(table, options.input or table.kind)
    if table.kind == "matrix":
        check_filled(table, " In a matrix nothing is filled in, but --drop leaves a feature out.")
        return replace(table, describe=None), None

    if table.features_in_rows(options):
        data = Data(table.values.T, table.feature_names or table.row_names, table.column_names, table.labels)
    else:
        data = Data(table.values, table.feature_names or table.column_names, table.row_names, table.labels)
    if data.features and len(data.features) != data.X.shape[1]:
        raise InputError(f"There are {len(data.features)} feature names for {data.X.shape[1]} features.")
    if not options.is_literal and options.transpose is None and table.transposed is None:
        check_orientation(table)
    if table.corner is not None and not table.transposed:
        if not options.is_literal and "none" not in options.listed("na"):
            check_codes(data.X, data.feature_names())
        table = replace(table, notes=(*table.notes, *swamping(table, options)))
    if options.missing == "refuse":
        check_filled(table, ADVICE)
    return replace(table, values=None, describe=None, annotations={}), completed(data, options.missing)
