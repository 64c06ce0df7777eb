"""Keeping a proof's steps as they come, and writing those that its end still rests on."""

from __future__ import annotations

import io
import json
import os
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

from certpca.atomic import PathLike, check_writable, replacing
from certpca.certificate.packing import packed
from certpca.core.node import Node
from certpca.core.steps import Link
from certpca.core.stored import MARGIN_FILE, STEPS_FILE

Extent = tuple[int, int]  # the start and the length of a record in a spool


class Spool:
    """Records of any number of proofs. A write that fails costs their certificates, but not the solve."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._end = file, 0
        self._failure: OSError | None = None

    def add(self, record: bytes) -> Extent:
        if self._failure is None:
            try:
                self._file.seek(self._end)
                self._file.write(record)
            except OSError as error:
                self._failure = error
        self._end += len(record)
        return self._end - len(record), len(record)

    def read(self, extent: Extent) -> bytes:
        if self._failure:
            raise self._failure
        self._file.seek(extent[0])
        return self._file.read(extent[1])


@contextmanager
def spooling(beside: PathLike | None) -> Iterator[Spool]:
    """A spool in memory, or on the disk that a certificate goes to. Nameless, it ends with the process."""
    if beside is None:
        yield Spool(io.BytesIO())
        return
    check_writable(beside)
    file = tempfile.TemporaryFile(dir=os.path.dirname(os.path.realpath(beside)))  # noqa: SIM115
    try:
        yield Spool(file)
    finally:
        with suppress(OSError):  # what a full disk did not take is not wanted now
            file.close()


class Writer:
    """A step that only lowers a bound is left out, unless a discard or an open node rests on that bound."""

    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._needed: set[Extent] = set()
        self._sources: dict[Node, Extent | None] = {}  # of each open node's bound

    def record(self, number: int, link: Link) -> None:
        node, source = link.node, self._sources.pop(link.node, None)
        own = self._spool.add(packed(number, link.step))
        shapes = [(len(child.forced), child.size) for child in link.children]
        if link.step.splits or shapes != [(len(node.forced), node.size)]:
            self._needed.add(own)
        if source and link.discarded >= node.bound:
            self._needed.add(source)
        self._sources |= {child: own if child.bound < node.bound else source for child in link.children}

    def write(
        self, target: PathLike | None, claim: dict[str, Any], margin: Writer | None = None
    ) -> PathLike | bytes:
        """Write the certificate whole or not at all, and return its path; with no target, its bytes.

        `margin` has the proof of a claim's `alternatives`.
        """
        proofs = {STEPS_FILE: self} | ({MARGIN_FILE: margin} if margin else {})
        if target is None:
            _archive(memory := io.BytesIO(), claim, proofs)
            return memory.getvalue()
        with replacing(target) as draft:
            _archive(draft, claim, proofs)
        return target

    def records(self) -> bytes:
        """The steps alone, for a step that holds this proof."""
        return b"".join(self.kept())

    def kept(self) -> Iterator[bytes]:
        return map(self._spool.read, sorted(self._needed.union(filter(None, self._sources.values()))))


def _archive(file: PathLike | IO[bytes], claim: dict[str, Any], proofs: dict[str, Writer]) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo("claim.json"), json.dumps(claim, allow_nan=False))
        for name, writer in proofs.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as steps:
                for record in writer.kept():
                    steps.write(record)
