"""Reading a certificate file, of any version, into a claim and steps. Nothing in it is believed yet."""

from __future__ import annotations

import io
import json
import math
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import IO, Any, get_type_hints

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.atomic import PathLike
from certpca.core.steps import STEPS, Step
from certpca.errors import InputError, Rejected

FORMAT = 2
MAX_JSON = 2**26  # bytes in the claim or in one step's heading
MAX_STEP = 2**28  # bytes in one step's arrays, once unpacked
_MAX_CONTAINERS = 20_000  # each takes forty times its text in memory
_MAX_ITEMS = 6_000_000  # numbers, which take up to fifteen times theirs
_MAX_DIRECTORY = 2**17  # bytes in the list of an archive's members
_FLOATS, _GRIDS = ("<f4", "<f8"), {"grid1": 1, "grid2": 2, "grid3": 3}  # a grid's bytes for each number
_CLAIM_KEYS = {"format", "format_version", "input", "reading", "k", "r", "include", "exclude", "support"}
_CLAIM_KEYS |= {"loadings", "value", "upper_bound"}
_LATER_KEYS = {"audited", "nonzeros", "alternatives"}  # optional, and not in version 1
STEPS_FILE, MARGIN_FILE = "steps.bin", "margin.bin"  # the proofs of the bound, and of `alternatives`

# Everything that reading a damaged or forged file can raise. Rejected is a ValueError.
MALFORMED = (
    zipfile.BadZipFile,
    zlib.error,
    ArithmeticError,
    EOFError,
    LookupError,
    MemoryError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)

Certificate = PathLike | bytes
Kinds = dict[str, type[Step]]  # the steps that a problem has, by name


def check_readable(certificate: Any) -> None:
    if not isinstance(certificate, str | os.PathLike | bytes):
        raise InputError("A certificate is a path or bytes. Solve with certificate=PATH or True to get one.")
    if not isinstance(certificate, bytes) and not (
        os.path.isfile(certificate) and os.access(certificate, os.R_OK)
    ):
        raise InputError(f"Cannot read {certificate}: a certificate is one readable file.")


def reason_of(error: Exception) -> str:
    """What one of `MALFORMED` says about a certificate."""
    if isinstance(error, Rejected):
        return str(error)
    return f"The certificate is damaged ({type(error).__name__}: {str(error)[:200]})."


def read_claim(certificate: Certificate) -> dict[str, Any]:
    """The claim, with the keys of the present version."""
    with _member(certificate, "claim.json") as member:
        claim = _object(member.read(MAX_JSON))
    if claim["format"] != "certpca-certificate" or whole(claim["format_version"]) not in (1, FORMAT):
        raise Rejected(f"This release reads certificates of formats 1 to {FORMAT}, and this file is not one.")
    if claim["format_version"] == 1:
        given = claim["input"]
        reading = {"input": given["kind"]} | {key: given[key] for key in ("standardize", "transpose", "key")}
        return {key: claim[key] for key in claim.keys() & _CLAIM_KEYS} | {"reading": reading}
    check_keys(claim, _CLAIM_KEYS | _LATER_KEYS)
    check_keys(claim["input"], {"kind", "shape", "sha256", "standardize"})
    check_keys(claim.get("audited", {}), {"support", "loadings", "value"})
    return claim


def check_keys(stored: dict[str, Any], known: set[str]) -> None:
    """A key from a later release could change the meaning of the others."""
    if unknown := sorted(set(stored) - known):
        raise Rejected(f"It claims something that this release cannot check: {str(unknown[0])[:50]!r}.")


def read_steps(
    certificate: Certificate, version: int, kinds: Kinds = STEPS, name: str = STEPS_FILE
) -> Iterator[tuple[int, Step]]:
    """Each step, with the number of its node."""
    with _member(certificate, name) as member:
        yield from read_records(member, version, kinds)


def read_records(records: IO[bytes], version: int, kinds: Kinds) -> Iterator[tuple[int, Step]]:
    """The same, from `steps.bin` or from a proof that a step holds."""
    while prefix := records.read(4):
        length = int.from_bytes(prefix, "little")
        if version == 1:
            yield _step(records, length, version, kinds)
        else:
            record = io.BytesIO(_inflated(_read(records, length, MAX_JSON + MAX_STEP)))
            step = _step(record, int.from_bytes(_read(record, 4, 4), "little"), version, kinds)
            if record.read(1):
                raise Rejected("A step is longer than its heading says.")
            del record
            yield step


class _Opening:
    """A file that refuses long reads, since opening an archive holds its whole directory in memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.limit = file, float(_MAX_DIRECTORY)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)

    def read(self, size: int = -1) -> bytes:
        if size > self.limit:
            raise Rejected(f"The archive's directory is past the limit of {_MAX_DIRECTORY:,} bytes.")
        return self._file.read(size)


@contextmanager
def _member(certificate: Certificate, name: str) -> Iterator[IO[bytes]]:
    with (
        io.BytesIO(certificate) if isinstance(certificate, bytes) else open(certificate, "rb") as file,
        zipfile.ZipFile(source := _Opening(file)) as archive,
    ):
        source.limit = math.inf
        if name not in archive.namelist():
            raise Rejected(f"The file is not a certificate: it holds no {name}.")
        if archive.getinfo(name).compress_type != zipfile.ZIP_STORED:
            raise Rejected("The members of a certificate must be stored uncompressed.")
        with archive.open(name) as member:
            yield member


def _inflated(packed: bytes) -> bytes:
    stream = zlib.decompressobj()
    record = stream.decompress(packed, MAX_JSON + MAX_STEP)
    if not stream.eof:
        raise Rejected(f"A step is cut short, or unpacks past the limit of {MAX_JSON + MAX_STEP:,} bytes.")
    return record


def _step(record: IO[bytes], heading_length: int, version: int, kinds: Kinds) -> tuple[int, Step]:
    heading = _object(_read(record, heading_length, MAX_JSON))
    name = heading["kind"] if version == 1 and heading["step"] == "bound" else heading["step"]
    if name not in kinds:
        raise Rejected("A step is of an unknown kind.")
    forms = stored_fields(kinds[name])
    check_keys(heading, {"step", "node", "arrays", *forms, *(["kind"] if version == 1 else [])})
    given: dict[str, Any] = {key: _PLAIN[forms[key]](heading[key]) for key in heading.keys() & forms.keys()}
    room = MAX_STEP
    for key, packing, shape, *exponent in heading.get("arrays", ()):
        if forms[key] is bytes and packing == "bytes" and key not in given:
            (length,) = integers(shape).tolist()
            given[key], room = _read(record, length, room), room - length
            continue
        if forms[key] != Floats or packing not in (*_FLOATS, *_GRIDS) or len(integers(shape)) > 2:
            raise Rejected("An array of multipliers is not a vector or a matrix of a known type.")
        count, size = math.prod(shape), 8 if packing == "<f8" else 4
        if (room := room - count * size) < 0:
            raise Rejected(f"A step's arrays are past the limit of {MAX_STEP:,} bytes.")
        content = _read(record, count * _GRIDS.get(packing, size), MAX_STEP)
        if packing in _FLOATS:
            given[key] = np.frombuffer(content, packing).reshape(shape)
        else:
            given[key] = _from_grid(content, _GRIDS[packing], *exponent).reshape(shape, order="F")
    return whole(heading["node"]), kinds[name](**given)


def _from_grid(content: bytes, planes: int, exponent: Any) -> Floats:
    """Multiples of 2^exponent, numbered 0, -1, 1, -2, ..., with all their low bytes first."""
    if type(exponent) is not int or not -100 <= exponent <= 100:
        raise Rejected("A grid's exponent is not a whole number from -100 to 100.")
    codes = np.zeros(len(content) // planes, np.int32)
    for plane in np.frombuffer(content, np.uint8).reshape(planes, len(codes))[::-1]:
        codes <<= 8
        codes |= plane
    signs = -(codes & 1)
    codes >>= 1
    codes ^= signs
    return np.multiply(codes, np.float32(2.0**exponent), dtype=np.float32)


def _object(text: bytes) -> dict[str, Any]:
    if text.count(b"[") + text.count(b"{") > _MAX_CONTAINERS or text.count(b'"') > 2 * _MAX_CONTAINERS:
        raise Rejected(f"The JSON has more than the limit of {_MAX_CONTAINERS:,} lists, objects or strings.")
    if text.count(b",") > _MAX_ITEMS:
        raise Rejected(f"The JSON has more than the limit of {_MAX_ITEMS:,} items.")
    if not isinstance(parsed := json.loads(text), dict):
        raise Rejected("Expected a JSON object.")
    return parsed


def _read(member: IO[bytes], size: int, limit: int) -> bytes:
    if size > limit:
        raise Rejected(f"A step claims {size:,} bytes, which is past the limit of {limit:,}.")
    if len(content := member.read(size)) != size:
        raise Rejected("The steps end in the middle of one.")
    return content


def integers(listed: Any) -> Indices:
    """A JSON list of whole numbers, none negative, as an array."""
    if not isinstance(listed, list) or not all(type(item) is int and item >= 0 for item in listed):
        raise Rejected("Expected a list of whole numbers, none negative.")
    return np.array(listed, dtype=np.intp)


def whole(item: Any) -> int:
    return int(integers([item])[0])


def number(item: Any) -> float:
    if type(item) not in (int, float) or not abs(item) <= 1e300:
        raise Rejected("Expected a finite number, of size at most 1e300.")
    return float(item)


def rows(listed: Any) -> Floats:
    """A JSON list of equally long lists of numbers, as an array."""
    return np.array([np.fromiter(map(number, row), np.float64) for row in listed])


_PLAIN: dict[Any, Any] = {float: number, int: whole, bool: lambda item: item is True, Indices: integers}


@cache
def stored_fields(kind: type[Step]) -> dict[str, Any]:
    """The fields of a kind of step, with their types. Those of `Floats` or bytes are stored as arrays."""
    return {key: form for key, form in get_type_hints(kind).items() if form in (Floats, bytes, *_PLAIN)}
