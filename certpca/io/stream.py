"""Rows that are read block by block, and the questions that the rules of reading ask of them.

A rule learns about all the rows of a table only through a `question`: a measure of one block, and a way to
join two blocks' measures. A loaded table is a single block, so each rule serves both.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce, wraps
from itertools import accumulate, chain, islice
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np

from certpca.arrays import Indices
from certpca.core.matrix.checks import is_sparse
from certpca.core.matrix.samples import Samples
from certpca.errors import InputError
from certpca.io.failures import worded
from certpca.io.limits import check_height
from certpca.io.table import part
from certpca.report.live import show_reading

LEAST_CELLS = 2**23  # a smaller file is loaded, which spares it every later pass
BLOCK_CELLS = 2**20
_TASK_CELLS, _LEAST_TASKS = 2**24, 16  # on a cluster

Item = TypeVar("Item")
Measure = TypeVar("Measure", bound=Callable[..., Any])
Call = tuple[Any, tuple[Any, ...]]  # a function of a block, and its further arguments: hashable, and pickled
Asked = tuple[tuple[Call, ...], Call]  # a question, of the blocks that some steps make
Work = Callable[[int, Iterable[Any]], Any]
Merge = Callable[[Any, Any], Any]


class Unstreamable(InputError):
    """The table must be held whole. The message says why, as a clause."""


@dataclass(eq=False)
class Source:
    """Where the rows lie, and what has been found out about them."""

    parts: Sequence[Any]
    heights: Sequence[int]
    cells: int  # that are stored
    read: Callable[[Sequence[Any]], Iterator[Any]]  # the blocks of consecutive parts; it can be pickled
    whole: Callable[[], Any]  # all the rows as one block, within the limits on what is loaded
    path: Path | None = None
    splits: bool = True  # whether a part can be read without those before it
    spell: Callable[[Sequence[Any]], Iterator[Any]] | None = None  # a slower `read` that keeps each spelling
    scheduler: str | None = None
    answers: dict[Asked, Any] = field(default_factory=dict)
    pending: dict[Asked, None] = field(default_factory=dict)  # the next pass answers these as well
    guessing: bool = False  # whether the first block answers for all, meanwhile

    def __post_init__(self) -> None:
        if self.path:
            check_height(sum(self.heights), self.path)

    def __getstate__(self) -> dict[str, Any]:
        """An instance can be pickled. By then, its rows will not be loaded whole."""
        return vars(self) | {"whole": None}

    @property
    def is_small(self) -> bool:
        return not sum(self.heights) or (self.cells < LEAST_CELLS and self.scheduler is None)

    @contextmanager
    def guessed(self) -> Iterator[None]:
        self.guessing = True
        try:
            yield
        finally:
            self.guessing = False

    @cached_property
    def first(self) -> Any:
        return next(self.blocks_of(self.parts[:1]))

    def blocks_of(self, parts: Sequence[Any], spelled: bool = False) -> Iterator[Any]:
        return _guarded((spelled and self.spell) or self.read, self.path, parts)

    def blocks(self) -> Iterator[Any]:
        """Each is read while the one before it is worked on."""
        yield self.first
        blocks = islice(self.blocks_of(self.parts), 1, None)
        with ThreadPoolExecutor(1) as pool:
            coming = pool.submit(next, blocks, None)
            while (block := coming.result()) is not None:
                coming = pool.submit(next, blocks, None)
                yield block

    def shown(self) -> Iterator[Any]:
        return shown(self.blocks(), sum(self.heights), lambda block: block.shape[0])

    def fold(self, work: Work, merge: Merge, starts: Sequence[int]) -> Any:
        """As `Samples.fold`, where `starts` numbers each part's first row."""
        if self.scheduler is None:
            return work(starts[0], self.shown())
        from certpca.io.cluster import reduced

        step = max(1, len(self.parts) // max(_LEAST_TASKS, self.cells // _TASK_CELLS))
        runs = [(starts[i], self.parts[i : i + step]) for i in range(0, len(self.parts), step)]
        return reduced(partial(_guarded, self.read, self.path), runs, work, merge, self.scheduler)


def _guarded(read: Callable[[Any], Iterator[Any]], path: Path | None, parts: Sequence[Any]) -> Iterator[Any]:
    blocks = read(parts)
    while True:
        with worded(path) if path else nullcontext():
            if (block := next(blocks, None)) is None:
                return
        yield block


def shown(items: Iterable[Item], total: int, size: Callable[[Item], int]) -> Iterator[Item]:
    """The items, while the bar shows how much of the total they have come to."""
    done = 0
    try:
        for item in items:
            show_reading(done, total)
            done += size(item)
            yield item
    finally:
        show_reading(1, 1)


def cuts(count: int, height: int) -> tuple[list[slice], list[int]]:
    """The parts of an array with this many rows, and their heights."""
    parts = [slice(top, min(count, top + height)) for top in range(0, count, height)]
    return parts, [rows.stop - rows.start for rows in parts]


def question(join: Merge) -> Callable[[Measure], Measure]:
    """Let a measure of a block take a `Stream` too, or a `Grid` that has one. `join` changes no argument."""

    def decorate(measure: Measure) -> Measure:
        @wraps(measure)
        def ask(rows: Any, *arguments: Any) -> Any:
            stream = stream_of(rows)
            return measure(rows, *arguments) if stream is None else stream.answer((ask, arguments))

        ask.join = join  # type: ignore[attr-defined]
        return cast(Measure, ask)

    return decorate


def summed(earlier: tuple[Any, ...], later: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(a + b for a, b in zip(earlier, later, strict=True))


def stream_of(rows: Any) -> Stream | None:
    return rows if isinstance(rows, Stream) else getattr(rows, "stream", None)


def mapped(rows: Any, step: Callable[..., Any], *arguments: Any) -> Any:
    """What `step` makes of the rows: at once if they are loaded, and otherwise as each block is read."""
    if (stream := stream_of(rows)) is None:
        return step(rows, *arguments)
    return replace(stream, steps=(*stream.steps, (step, arguments)))


@dataclass(eq=False)
class Stream(Samples):
    """What some steps make of a source's blocks. The rules index it as they would an array."""

    source: Source
    steps: tuple[Call, ...] = ()
    before: tuple[Any, ...] = ()  # blocks in memory that stand around the source's
    after: tuple[Any, ...] = ()
    lost: Indices = field(default_factory=lambda: np.zeros(0, int))  # the rows that the steps leave out
    flipped: bool = False  # whether it stands for the transpose of its rows

    def __len__(self) -> int:
        return sum(self.source.heights) + _height(self.before) + _height(self.after) - len(self.lost)

    @property
    def count(self) -> int:  # type: ignore[override]
        return len(self)

    @property
    def width(self) -> int:  # type: ignore[override]
        return int(self.head.shape[1])

    @property
    def stored(self) -> int | None:  # type: ignore[override]
        return self.source.cells if is_sparse(self.head) else None

    @property
    def shape(self) -> tuple[int, int]:
        return (self.width, len(self)) if self.flipped else (len(self), self.width)

    @property
    def dtype(self) -> Any:
        return self.head.dtype

    @property
    def T(self) -> Stream:
        return replace(self, flipped=not self.flipped)

    @cached_property
    def head(self) -> Any:
        """The first block."""
        return _made(self.steps, self.before[0] if self.before else self.source.first)

    @property
    def plan(self) -> Any:
        """Equal for two streams of one source that give the same rows."""
        return self.steps, _height(self.before), _height(self.after)

    def __getitem__(self, index: Any) -> Any:
        """Some columns of all the rows, as a stream; or of the first rows, as an array."""
        rows, columns = (*np.index_exp[index], slice(None))[:2]
        if self.flipped:
            return self.T[columns, rows].T
        if not isinstance(rows, slice) or rows.start is not None:
            raise Unstreamable("some of its samples are chosen")
        if rows.stop is None:
            return mapped(self, _columns, tuple(np.arange(self.width)[columns].tolist()))
        blocks = list(self.leading(rows.stop))
        if not is_sparse(blocks[0]):
            return np.concatenate([block[:, columns] for block in blocks])
        from scipy import sparse

        return sparse.vstack(blocks, "csr")[:, columns]

    def leading(self, count: int) -> Iterator[Any]:
        """The blocks of the first rows."""
        for block in [self.head] if self.source.guessing or count <= _height([self.head]) else self.blocks():
            yield block[:count]
            if (count := count - _height([block])) <= 0:
                return

    def holding(self, i: int) -> tuple[Any, int]:
        """The block, before any step, that has row i, and its place there."""
        heights = [_height(self.before), *self.source.heights, _height(self.after)]
        which = int(np.searchsorted(np.cumsum(heights), i, "right"))
        ends: dict[int, Iterable[Any]] = {0: self.before, len(heights) - 1: self.after}
        i -= sum(heights[:which])
        for block in ends.get(which) or self.source.blocks_of(self.source.parts[which - 1 : which], True):
            if i < block.shape[0]:
                return block, i
            i -= block.shape[0]
        raise InputError("It has changed while it was read.")

    def whole(self) -> Any:
        rows = _made(self.steps, self.source.whole())
        return rows.T if self.flipped else rows

    def blocks(self) -> Iterator[Any]:
        return (_made(self.steps, block) for block in chain(self.before, self.source.blocks(), self.after))

    def fold(self, work: Work, merge: Merge) -> Any:
        asked, top = tuple(self.source.pending), _height(self.before)
        starts = np.array(list(accumulate(self.source.heights, initial=top)))
        starts -= np.searchsorted(self.lost, starts)
        summary, answers = self.source.fold(
            partial(_run, self.steps, asked, work), partial(_merged, asked, merge), starts.tolist()
        )
        self.source.answers |= dict(zip(asked, answers, strict=True))
        self.source.pending.clear()
        first, last = (
            [work(start, [_made(self.steps, block)]) for block in blocks]
            for start, blocks in ((0, self.before), (int(starts[-1]), self.after))
        )
        return reduce(merge, [*first, summary, *last])

    def answer(self, call: Call) -> Any:
        asked, source = (self.steps, call), self.source
        if asked not in source.answers:
            source.pending[asked] = None
            if source.guessing:
                return _made([call], self.head)
            Stream(source).fold(_passed, _passed)
        first, last = (
            [_made([*self.steps, call], one) for one in ends] for ends in (self.before, self.after)
        )
        return reduce(call[0].join, [*first, source.answers[asked], *last])


def _height(blocks: Iterable[Any]) -> int:
    return sum(len(block) if isinstance(block, list) else block.shape[0] for block in blocks)


def _made(steps: Iterable[Call], block: Any) -> Any:
    with np.errstate(all="ignore"):  # extreme cells are refused once they are found
        for step, arguments in steps:
            block = step(block, *arguments)
    return block


def _columns(X: Any, kept: tuple[int, ...]) -> Any:
    return part(X, range(X.shape[0]), np.array(kept))


def _passed(*_: Any) -> None:
    """The work, and the merging, of a pass that only answers questions."""


def _run(
    steps: tuple[Call, ...], asked: Sequence[Asked], work: Work, start: int, blocks: Iterable[Any]
) -> tuple[Any, list[Any]]:
    """The work on a run of rows, and on the way their answers."""
    answers: list[Any] = []

    def measured(block: Any) -> Any:
        stages: dict[tuple[Call, ...], Any] = {(): block}
        for own in steps, *(own for own, _ in asked):
            for i in range(len(own)):
                if own[: i + 1] not in stages:
                    stages[own[: i + 1]] = _made([own[i]], stages[own[:i]])
        found = [_made([call], stages[own]) for own, call in asked]
        answers[:] = _joined(asked, answers, found) if answers else found
        return stages[steps]

    fed = map(measured, blocks)
    summary = work(start, fed)
    deque(fed, 0)  # whatever the work left unread
    return summary, answers


def _joined(asked: Sequence[Asked], earlier: list[Any], later: list[Any]) -> list[Any]:
    with np.errstate(all="ignore"):
        return [call[0].join(a, b) for (_, call), a, b in zip(asked, earlier, later, strict=True)]


def _merged(asked: Sequence[Asked], merge: Merge, earlier: Any, later: Any) -> tuple[Any, list[Any]]:
    return merge(earlier[0], later[0]), _joined(asked, earlier[1], later[1])


@dataclass(eq=False)
class Texts(Sequence[str]):
    """A name or a label for each row of a stream. They are read when they are used."""

    stream: Stream  # of lists
    lost: Indices = field(default_factory=lambda: np.zeros(0, int))  # rows that have been left out since

    def __len__(self) -> int:
        return len(self.stream) - len(self.lost)

    def __iter__(self) -> Iterator[str]:
        return self._kept(self.stream.blocks())

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice) and index.start is index.step is None and (index.stop or 0) > 0:
            earlier = np.count_nonzero(self.lost - np.arange(len(self.lost)) < index.stop)
            return list(islice(self._kept(self.stream.leading(index.stop + int(earlier))), index.stop))
        return self._all[index]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    @cached_property
    def _all(self) -> list[str]:
        held: dict[str, str] = {}  # a label that recurs is held once
        return [held.setdefault(text, text) for text in self]

    def _kept(self, blocks: Iterable[list[str]]) -> Iterator[str]:
        texts, lost = chain.from_iterable(blocks), set(self.lost.tolist())
        return (text for i, text in enumerate(texts) if i not in lost) if lost else texts


def texts_of(rows: Any, step: Callable[..., list[str]], *arguments: Any) -> Sequence[str]:
    """`mapped`, for a step that gives a text for each row."""
    texts = mapped(rows, step, *arguments)
    return Texts(texts) if isinstance(texts, Stream) else cast(list[str], texts)
