"""Certificates taken apart and put together again, from the specification alone."""

import io
import json
import zipfile

import numpy as np


def unpack(certificate):
    """The claim, and the steps as (heading, {name: array})."""
    with zipfile.ZipFile(io.BytesIO(certificate)) as archive:
        claim, stream = json.loads(archive.read("claim.json")), io.BytesIO(archive.read("steps.bin"))
    steps = []
    while length := stream.read(4):
        heading, arrays = json.loads(stream.read(int.from_bytes(length, "little"))), {}
        for name, dtype, shape in heading.get("arrays", ()):
            content = stream.read(int(np.prod(shape)) * np.dtype(dtype).itemsize)
            arrays[name] = np.frombuffer(content, dtype).reshape(shape).copy()
        steps.append((heading, arrays))
    return claim, steps


def pack(claim, steps, compression=zipfile.ZIP_STORED):
    stream, file = io.BytesIO(), io.BytesIO()
    for heading, arrays in steps:
        text = json.dumps(heading).encode()
        stream.write(
            b"".join([len(text).to_bytes(4, "little"), text, *(a.tobytes() for a in arrays.values())])
        )
    with zipfile.ZipFile(file, "w", compression) as archive:
        archive.writestr("steps.bin", stream.getvalue())
        archive.writestr("claim.json", json.dumps(claim))
    return file.getvalue()
