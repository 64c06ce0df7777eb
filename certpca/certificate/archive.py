"""The certificate file: an uncompressed ZIP of `steps.bin` and `claim.json`."""

from __future__ import annotations

import io
import json
import math
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any

import numpy as np

from certpca.arrays import Floats, Indices
from certpca.atomic import PathLike, replacing
from certpca.certificate.multipliers import Explicit, Implicit, Multipliers, Rejected
from certpca.instance import Problem

FORMAT = 1
MAX_JSON = 2**25  # bytes in the claim or in one step's heading
MAX_STEP = 2**28  # bytes in one step's arrays
_MAX_CONTAINERS = 10_000  # each takes forty times its text in memory

_KINDS: dict[str, type[Multipliers]] = {"explicit": Explicit, "implicit": Implicit}
_SCALARS = ("t", "unit", "sigma")

# Everything that reading a damaged or forged file can raise. Rejected is a ValueError.
MALFORMED = (
    zipfile.BadZipFile,
    EOFError,
    LookupError,
    MemoryError,
    OSError,
    OverflowError,
    RuntimeError,
    TypeError,
    ValueError,
)

Certificate = PathLike | bytes


class Writer:
    """Streams a proof's steps into an archive. `finish` adds the claim.

    A write that fails is reported by `finish`, so that a full disk costs the certificate but not the solve.
    """

    def __init__(self, archive: zipfile.ZipFile, steps: IO[bytes]) -> None:
        self._archive, self._steps = archive, steps
        self._failure: OSError | None = None

    def step(self, step: dict[str, Any], multipliers: Multipliers | None = None) -> None:
        arrays = []
        if multipliers is not None:
            step = step | {"kind": type(multipliers).__name__.lower(), "arrays": []}
            for name, numbers in vars(multipliers).items():
                if name in _SCALARS:
                    step[name] = float(numbers)
                else:
                    arrays.append(np.ascontiguousarray(numbers, f"<f{numbers.itemsize}"))
                    step["arrays"].append([name, arrays[-1].dtype.str, numbers.shape])
        heading = json.dumps(step, separators=(",", ":"), allow_nan=False).encode()
        try:
            if self._failure is None:
                self._steps.write(
                    b"".join([len(heading).to_bytes(4, "little"), heading, *(a.data for a in arrays)])
                )
        except OSError as error:
            self._failure = error

    def finish(self, problem: Problem, support: Indices, V: Floats, value: float, upper_bound: float) -> None:
        if self._failure:
            raise self._failure
        source = problem.instance.source
        claim = {
            "format": "certpca-certificate",
            "format_version": FORMAT,
            "input": {
                "kind": source.kind,
                "shape": source.shape,
                "sha256": problem.instance.digest,
                "standardize": bool(source.standardize),
                "transpose": bool(source.transpose),
                "key": source.key,
            },
            "k": problem.k,
            "r": problem.r,
            "include": problem.include,
            "exclude": problem.exclude,
            "support": support.tolist(),
            "loadings": V.tolist(),
            "value": value,
            "upper_bound": upper_bound,
        }
        self._steps.close()
        self._archive.writestr("claim.json", json.dumps(claim, allow_nan=False))


@contextmanager
def writing(target: PathLike | io.BytesIO) -> Iterator[Writer]:
    """A writer to memory, or to a file that appears only if the block succeeds."""
    with ExitStack() as stack:
        file = target if isinstance(target, io.BytesIO) else stack.enter_context(replacing(target))
        archive = stack.enter_context(zipfile.ZipFile(file, "w"))
        yield Writer(archive, stack.enter_context(archive.open("steps.bin", "w", force_zip64=True)))


@contextmanager
def _member(certificate: Certificate, name: str) -> Iterator[IO[bytes]]:
    with zipfile.ZipFile(
        io.BytesIO(certificate) if isinstance(certificate, bytes) else certificate
    ) as archive:
        if name not in archive.namelist():
            raise Rejected(f"The file is not a certificate: it holds no {name}.")
        if archive.getinfo(name).compress_type != zipfile.ZIP_STORED:
            raise Rejected("The members of a certificate must be stored uncompressed.")
        with archive.open(name) as member:
            yield member


def read_claim(certificate: Certificate) -> dict[str, Any]:
    with _member(certificate, "claim.json") as member:
        claim = _parsed(member.read(MAX_JSON))
    if claim["format"] != "certpca-certificate" or claim["format_version"] != FORMAT:
        raise Rejected(f"This release reads certificates of format {FORMAT}, and this file is not one.")
    return claim


def read_steps(certificate: Certificate) -> Iterator[tuple[dict[str, Any], Multipliers | None]]:
    with _member(certificate, "steps.bin") as member:
        while length := member.read(4):
            step = _parsed(_read(member, int.from_bytes(length, "little"), MAX_JSON))
            if step["step"] != "bound":
                yield step, None
                continue
            numbers: dict[str, Any] = {name: float(step[name]) for name in _SCALARS if name in step}
            room = MAX_STEP
            for name, dtype, shape in step["arrays"]:
                if name in _SCALARS or dtype not in ("<f4", "<f8") or len(integers(shape)) > 2:
                    raise Rejected("An array of multipliers is not a float32 or float64 vector or matrix.")
                content = _read(member, math.prod(shape) * np.dtype(dtype).itemsize, room)
                numbers[name] = np.frombuffer(content, dtype).reshape(shape)
                room -= len(content)
            yield step, _KINDS[step["kind"]](**numbers)


def _parsed(text: bytes) -> Any:
    if text.count(b"[") + text.count(b"{") > _MAX_CONTAINERS:
        raise Rejected(f"The JSON has more than the limit of {_MAX_CONTAINERS:,} lists and objects.")
    return json.loads(text)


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


def reading_of(certificate: Certificate) -> dict[str, Any]:
    """The keywords of `load` that the certificate was made with, or none if it cannot be read."""
    try:
        read = read_claim(certificate)["input"]
        flags = {name: read[name] is True for name in ("standardize", "transpose")}
        kind = {"matrix": "matrix", "data": "data"}[read["kind"]]
        return flags | {"input": kind, "key": None if read["key"] is None else str(read["key"])}
    except MALFORMED:
        return {}
