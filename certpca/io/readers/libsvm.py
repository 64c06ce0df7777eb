"""LIBSVM and SVMlight, through scikit-learn. Each line's class is a label, and no feature."""

import io

from sklearn.datasets import load_svmlight_file

from certpca.errors import InputError
from certpca.io.readers.matrix_market import check_digits
from certpca.io.readers.text import Text
from certpca.io.table import Table
from certpca.options import Reading


def read_libsvm(text: Text, options: Reading) -> Table:
    content = text.content.replace(b"\r", b"\n")
    try:
        X, classes = load_svmlight_file(io.BytesIO(content), multilabel=True)
    except (ValueError, OverflowError) as error:
        raise InputError(
            f"It is not LIBSVM throughout, or its indices are past the limit: {str(error)[:200]}"
        ) from error
    check_digits(X, content.replace(b":", b" "))
    labels = {"label": lambda: [",".join(f"{label:.15g}" for label in row) for row in classes]}
    return Table(X, kind="data", transposed=False, annotations=labels)
