"""Matrix Market files, through SciPy."""

import io
from pathlib import Path

from scipy.io import mminfo, mmread

from certpca.errors import InputError
from certpca.io.limits import check_sides, read_bytes
from certpca.io.table import Options, Table


def read_mtx(path: Path, options: Options) -> Table:
    content = read_bytes(path)
    rows, columns, entries, _, _, symmetry = mminfo(io.BytesIO(content))
    check_sides((rows, columns))
    if entries > 2 * len(content):  # an entry takes two bytes, and may stand for its mirror too
        raise InputError(f"Its header claims {entries:,} entries, and it has only {len(content):,} bytes.")
    return Table(mmread(io.BytesIO(content + b"\n")), kind="matrix" if symmetry == "symmetric" else None)
