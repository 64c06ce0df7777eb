"""Matrix Market files, through SciPy."""

import io
import re
from pathlib import Path
from typing import Any

from scipy.io import mminfo, mmread

from certpca.core.matrix.checks import ROUNDED, WHOLE, is_rounded, is_sparse
from certpca.errors import InputError
from certpca.io.limits import check_sides, read_bytes
from certpca.io.table import Table

_COMMENT = re.compile(rb"[%#].*")
_LONG_WHOLE = re.compile(rb"(?<!\S)[-+]?\d{16,}(?:\.\d*)?(?!\S)")


def read_entries(path: Path) -> Table:
    content = read_bytes(path)
    rows, columns, entries, _, _, symmetry = mminfo(io.BytesIO(content))
    check_sides((rows, columns))
    if entries > 2 * len(content):  # an entry takes two bytes, and may stand for its mirror too
        raise InputError(f"Its header claims {entries:,} entries, and it has only {len(content):,} bytes.")
    values = mmread(io.BytesIO(content + b"\n"))
    check_digits(values, content)
    return Table(values, kind="matrix" if symmetry == "symmetric" else None)


def check_digits(values: Any, content: bytes) -> None:
    """Refuse a whole number in `content` that was rounded on its way into `values`."""
    if (abs(values.data if is_sparse(values) else values) >= WHOLE).any():
        for digits in _LONG_WHOLE.findall(_COMMENT.sub(b"", content)):
            if is_rounded(digits.decode()):
                raise InputError(f"It has {digits[:60].decode()}. {ROUNDED}")
