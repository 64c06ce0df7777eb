"""Passes over the samples in chunks of a fixed height: from memory if they are held, or else read again."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import starmap
from operator import add as concatenated
from typing import Any, NamedTuple

import numpy as np

from certpca.budget import Budget
from certpca.core.matrix.checks import check_type, check_unchanged, is_sparse, real_array
from certpca.core.matrix.digest import block_digests, digest_in_a_row, digest_of_blocks, hashed_height
from certpca.core.matrix.parts import Tree, cut, pairwise
from certpca.core.matrix.samples import Block, Samples, canonical
from certpca.errors import InputError

Chunk = Any  # the rows that one sum runs over: a dense array of floats, or canonical CSC in its own type
Work = Callable[[int, Chunk], Any]  # also given the number of the chunk's first row
Add = Callable[[Any, Any], Any]


def joined(blocks: list[Block]) -> Block:
    """The same numbers as one block: floats in row order, or canonical CSR with no stored zero."""
    if not is_sparse(blocks[0]):
        floats = [x if type(x) is np.ndarray and x.dtype == np.float32 else real_array(x) for x in blocks]
        shape = (sum(map(len, floats)), floats[0].shape[1])
        return np.concatenate(floats, out=np.empty(shape, np.result_type(*floats)))
    from scipy import sparse

    are_mixed = len({block.dtype for block in blocks}) > 1  # their common type could round one of them
    blocks = [_tidy(sparse.csr_array(block), are_mixed) for block in blocks]
    X = sparse.vstack(blocks, "csr") if len(blocks) > 1 else blocks[0]
    X.indices, X.indptr = (
        x.astype(np.int32 if X.nnz < 2**31 else int, copy=False) for x in (X.indices, X.indptr)
    )
    return X


def _tidy(X: Block, as_float64: bool) -> Block:
    check_type(X.dtype)
    X = canonical(X)
    if (as_float64 or X.dtype.itemsize >= 8) and X.dtype != np.float64:
        given, X = X.data, X.astype(np.float64)
        check_unchanged(given, X.data)
    if not X.data.all():
        (X := X.copy()).eliminate_zeros()
    return X


class Plan(NamedTuple):
    height: int  # of a chunk
    formed: bool  # whether the first pass forms A. If not, later ones take a few columns at a time
    held: bool


class _Part(NamedTuple):
    rows: int
    digests: bytes
    chunks: list[tuple[int, Chunk]]
    found: Any


@dataclass(frozen=True)
class _Timed:
    """Work that looks at the clock first. Another process has no such clock, and gets the work alone."""

    work: Work
    budget: Budget

    def __call__(self, start: int, chunk: Chunk) -> Any:
        self.budget.check()
        return self.work(start, chunk)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial, (self.work,)


@dataclass(frozen=True)
class Passes:
    """Each pass adds its chunks' answers in the same order, so held and read ones agree to the bit.

    A pass that reads also hashes, and fails if the rows are no longer those of the first pass.
    """

    samples: Samples | None  # None once the chunks are held
    plan: Plan
    part: int  # the rows that are read together: whole blocks of the hash, and whole chunks
    shape: tuple[int, int] = (0, 0)
    digest: str = ""
    held: tuple[tuple[int, Chunk], ...] = ()

    @staticmethod
    def first(samples: Samples, plan: Plan, work: Work, add: Add) -> tuple[Passes, Any]:
        """The first pass, in chunks of at most the plan's height, and what it found."""
        hashed = hashed_height(samples.width)
        part = max(1, plan.height // hashed) * hashed
        passes = Passes(samples, plan._replace(height=part) if hashed <= plan.height else plan, part)
        whole = passes._read(samples, work, add)
        if samples.count not in (None, whole.rows):
            raise InputError(f"Expected {samples.count:,} rows, and found {whole.rows:,}.")
        shape = (whole.rows, samples.width)
        return replace(
            passes,
            samples=None if plan.held else samples.snapshot(),
            shape=shape,
            digest=digest_of_blocks(shape, whole.digests),
            held=tuple(whole.chunks),
        ), whole.found

    @property
    def roundings(self) -> int:
        """The most additions that a term goes through: in its chunk, its part, and the tree of parts."""
        n, height, part = self.shape[0], self.plan.height, min(self.part, self.shape[0])
        return min(n, height + ((part - 1) // height).bit_length() + ((n - 1) // part).bit_length())

    def total(self, work: Work, add: Add, budget: Budget | None = None) -> Any:
        """With a budget, the pass takes its threads, and raises `Expired` when it ends."""
        if budget:
            budget.check()
            work = _Timed(work, budget)
        if self.samples is not None:
            whole = self._read(self.samples, work, add)
            self._check(whole.rows, whole.digests)
            return whole.found
        parts: dict[int, list[tuple[int, Chunk]]] = {}
        for chunk in self.held:
            parts.setdefault(chunk[0] // self.part, []).append(chunk)
        spread = budget.map if budget and len(parts) > 1 else map
        return pairwise(spread(lambda part: pairwise(starmap(work, part), add), parts.values()), add)

    def each(self, work: Work) -> list[Any]:
        """The chunks' answers, in order."""
        return list(self.total(partial(_listed, work), concatenated))

    def whole(self) -> Any:
        """All the samples, as dense float64 or as CSC."""
        chunks = self.each(_itself)
        if not is_sparse(chunks[0]):
            return np.concatenate(chunks, dtype=np.float64)
        from scipy import sparse

        return sparse.vstack(chunks, "csc")

    def digest_of_version_1(self, sparse: bool) -> str:
        if sparse:
            X = self.whole()
            return digest_in_a_row([X.indptr, X.indices, X.data])
        if self.samples is None:
            return digest_in_a_row(chunk for _, chunk in self.held)
        digests = []

        def parts(samples: Samples) -> Iterator[Block]:
            for span in cut(0, samples.blocks(), self.part):
                digests.append(block_digests(rows := joined(span.content)))
                yield rows

        found = digest_in_a_row(parts(self.samples))
        self._check(self.shape[0], b"".join(digests))
        return found

    def _check(self, count: int, digests: bytes) -> None:
        if digest_of_blocks((count, self.shape[1]), digests) != self.digest:
            raise InputError("The data has changed since it was first read. Load it again.")

    def _read(self, samples: Samples, work: Work, add: Add) -> _Part:
        summarise = partial(_summary, samples.width, self.plan, work, add)
        whole: _Part = Tree(self.part, summarise, partial(_added, add)).total(samples)
        return whole


def _summary(d: int, plan: Plan, work: Work, add: Add, start: int, blocks: list[Block]) -> _Part:
    if any(block.shape[1] != d for block in blocks):
        raise InputError(f"Not all rows from row {start} on (counting from 0) have {d} columns.")
    X = joined(blocks)
    count, height = X.shape[0], plan.height
    chunks = [
        (start + top, X[top : top + height] if height < count else X) for top in range(0, count, height)
    ]
    if is_sparse(X) or not plan.formed:
        chunks = [(top, x.tocsc() if is_sparse(x) else np.asfortranarray(x)) for top, x in chunks]
    found = pairwise((work(*chunk) for chunk in chunks), add)
    return _Part(count, block_digests(X), chunks if plan.held else [], found)


def _added(add: Add, earlier: _Part, later: _Part) -> _Part:
    count, digests, chunks = map(concatenated, earlier[:3], later[:3])
    return _Part(count, digests, chunks, add(earlier.found, later.found))


def _listed(work: Work, start: int, chunk: Chunk) -> list[Any]:
    return [work(start, chunk)]


def _itself(start: int, rows: Any) -> Any:
    return rows
