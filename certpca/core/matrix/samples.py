"""Data that is passed over in blocks of rows, wherever it lies."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

Block = Any  # consecutive samples: a 2-D array in either order, or a CSR array, of any real type
Summary = TypeVar("Summary")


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
