"""Data that is passed over in blocks of rows, wherever it lies."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import numpy as np

from certpca.core.matrix.checks import check_shape, check_type, is_sparse, real_array

Block = Any  # consecutive samples: a 2-D array in either order, or a CSR array, of any real type
Summary = TypeVar("Summary")

_COPIED = 2**25  # bytes up to which an array is copied, so that its owner may go on to change it
_CELLS = 2**22  # of an array, handed out at a time


class Samples(ABC):
    """Rows that can be read again and again. They are all dense or all sparse, in blocks of any heights."""

    width: int
    count: int | None = None  # of the rows, where that is known before a pass
    stored: int | None = None  # how many cells sparse rows store, or at most; None for dense rows

    @abstractmethod
    def blocks(self) -> Iterator[Block]:
        """All the rows, in order. A block may be kept, so it must not be written to afterwards."""

    def fold(
        self, work: Callable[[int, Iterable[Block]], Summary], merge: Callable[[Summary, Summary], Summary]
    ) -> Summary:
        """One pass. `work` takes a run of rows, as the number of its first row and its blocks.

        `merge` joins the summaries of two runs that follow each other, the earlier one first. Both can be
        pickled, and change no argument, so a subclass may cut the rows into any runs and send them anywhere.
        """
        return work(0, self.blocks())

    def snapshot(self) -> Samples:
        """What to keep for later passes."""
        return self


def canonical(X: Any) -> Any:
    """CSR with sorted rows. Entries that are stored twice are added in X's own type, always in one order."""
    if not getattr(X, "has_canonical_format", True):
        (X := X.tocsc(copy=True)).sum_duplicates()
    return X.tocsr()


class InMemory(Samples):
    """A dense or sparse array, in its own types."""

    def __init__(self, X: Any) -> None:
        if is_sparse(X):
            check_shape(X.shape)
            check_type(X.dtype)
            X = X if X.format == "csr" else canonical(X)  # CSR is made canonical a block at a time
            self.stored = X.nnz
        elif type(X) in (np.ndarray, np.memmap) and X.dtype.kind in "biuf":
            check_shape(X.shape)
        else:
            X = real_array(X)
        self.array, (self.count, self.width) = X, X.shape

    def blocks(self) -> Iterator[Block]:
        X = self.array
        height = max(1, _CELLS * X.shape[0] // max(1, X.size))  # a sparse array's size is what it stores
        return (X[top : top + height] for top in range(0, X.shape[0], height))

    def snapshot(self) -> Samples:
        return InMemory(self.array.copy()) if 8 * self.array.size <= _COPIED else self
