"""Certificates taken apart and put together again, from the specification alone."""

import io
import json
import zipfile
import zlib

import numpy as np


def _array(stream, packing, shape, exponent=None):
    count = int(np.prod(shape))
    if exponent is None:
        return np.frombuffer(stream.read(count * np.dtype(packing).itemsize), packing).reshape(shape).copy()
    codes = sum(
        np.frombuffer(stream.read(count), np.uint8).astype(int) << 8 * plane
        for plane in range(int(packing[4]))
    )
    multiples = np.where(codes % 2, -(codes + 1) // 2, codes // 2)
    return (multiples * 2.0**exponent).astype(np.float32).reshape(shape, order="F")


def _framed(content):
    return len(content).to_bytes(4, "little") + content


def _unframed(stream):
    return stream.read(int.from_bytes(stream.read(4), "little"))


def members(certificate):
    with zipfile.ZipFile(io.BytesIO(certificate)) as archive:
        return json.loads(archive.read("claim.json")), archive.read("steps.bin")


def archive(claim, records, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", compression) as zipped:
        zipped.writestr("steps.bin", records)
        zipped.writestr("claim.json", json.dumps(claim))
    return file.getvalue()


def records_of(content):
    """The records of format 2, unpacked."""
    stream = io.BytesIO(content)
    return [zlib.decompress(record) for record in iter(lambda: _unframed(stream), b"")]


def joined(records):
    return b"".join(_framed(zlib.compress(record, 1)) for record in records)


def unpack(certificate):
    """The claim, and the steps as (heading, {name: array}). Grids become plain floats."""
    claim, content = members(certificate)
    stream = io.BytesIO(content if claim["format_version"] == 1 else b"".join(records_of(content)))
    steps = []
    for text in iter(lambda: _unframed(stream), b""):
        heading = json.loads(text)
        arrays = {name: _array(stream, *form) for name, *form in heading.get("arrays", ())}
        if arrays:
            heading["arrays"] = [[name, array.dtype.str, list(array.shape)] for name, array in arrays.items()]
        steps.append((heading, arrays))
    return claim, steps


def pack(claim, steps, compression=zipfile.ZIP_STORED):
    records = [
        _framed(json.dumps(heading).encode()) + b"".join(array.tobytes() for array in arrays.values())
        for heading, arrays in steps
    ]
    return archive(claim, b"".join(records) if claim["format_version"] == 1 else joined(records), compression)
