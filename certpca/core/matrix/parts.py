"""Sums over the rows in an order that their numbers alone fix, however the rows are read or shared out.

The rows are cut into parts of one height, and the parts' summaries are added along a binary tree. So any
run of rows reduces to a few whole subtrees, and the loose rows at its two ends.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import reduce
from itertools import chain, islice
from typing import Any, NamedTuple

from certpca.budget import available_cores
from certpca.core.matrix.samples import Block, Samples
from certpca.process import one_blas_thread

_MOST_THREADS = 8  # each holds a part, and more would only wait for the reader


class _Span(NamedTuple):
    start: int
    stop: int
    content: Any  # a summary, or the blocks of rows that have none yet
    is_summed: bool


@dataclass(frozen=True)
class Tree:
    """`summarise` takes the number of a part's first row, and its blocks. `add` changes neither argument."""

    height: int
    summarise: Callable[[int, list[Block]], Any]
    add: Callable[[Any, Any], Any]

    def total(self, samples: Samples) -> Any:
        spans = samples.fold(self.run, self.merged)
        with one_blas_thread():
            sums = [content if done else self.summarise(start, content) for start, _, content, done in spans]
        return _from_the_last(sums, self.add)

    def run(self, start: int, blocks: Iterable[Block]) -> list[_Span]:
        with one_blas_thread():
            return self._stacked(_ahead(self._if_whole, cut(start, blocks, self.height)))

    def merged(self, earlier: list[_Span], later: list[_Span]) -> list[_Span]:
        with one_blas_thread():
            return self._stacked(earlier + later)

    def _if_whole(self, span: _Span) -> _Span:
        if span.is_summed or span.stop - span.start < self.height:
            return span
        return span._replace(content=self.summarise(span.start, span.content), is_summed=True)

    def _stacked(self, spans: Iterable[_Span]) -> list[_Span]:
        stack: list[_Span] = []
        for span in spans:
            while stack and (joined := self._joined(stack[-1], span)):
                span = joined
                stack.pop()
            stack.append(span)
        return stack

    def _joined(self, left: _Span, right: _Span) -> _Span | None:
        """The two as one, if they are loose rows of one part, or the halves of one subtree."""
        if not (left.is_summed or right.is_summed) and right.start % self.height:
            return self._if_whole(_Span(left.start, right.stop, left.content + right.content, False))
        size = left.stop - left.start
        are_halves = right.stop - right.start == size and not left.start % (2 * size)
        if left.is_summed and right.is_summed and are_halves:
            return _Span(left.start, right.stop, self.add(left.content, right.content), True)
        return None


def cut(start: int, blocks: Iterable[Block], height: int) -> Iterator[_Span]:
    """The rows, of which the first has the number `start`, grouped by the part that they belong to."""
    stop, held = start, []
    for block in blocks:
        top, rows = 0, block.shape[0]
        while taken := min(rows - top, height - stop % height):
            held.append(block if taken == rows else block[top : top + taken])
            top, stop = top + taken, stop + taken
            if not stop % height:
                yield _Span(start, stop, held, False)
                start, held = stop, []
    if held:
        yield _Span(start, stop, held, False)


def pairwise(summaries: Iterable[Any], add: Callable[[Any, Any], Any]) -> Any:
    """Their sum along the same tree: each 1 that ends an item's number in binary completes a subtree."""
    stack: list[Any] = []
    for number, item in enumerate(summaries):
        for _ in range((number ^ (number + 1)).bit_length() - 1):
            item = add(stack.pop(), item)
        stack.append(item)
    return _from_the_last(stack, add)


def _from_the_last(subtrees: list[Any], add: Callable[[Any, Any], Any]) -> Any:
    return reduce(lambda later, earlier: add(earlier, later), reversed(subtrees))


def _ahead(work: Callable[[_Span], _Span], spans: Iterator[_Span]) -> Iterator[_Span]:
    """`map`, on threads that run a few parts behind the reader."""
    first, threads = list(islice(spans, 2)), min(available_cores(), _MOST_THREADS)
    if len(first) < 2 or threads < 2:
        yield from map(work, chain(first, spans))
        return
    waiting: deque[Future[_Span]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for span in chain(first, spans):
            waiting.append(pool.submit(work, span))
            if len(waiting) > threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
