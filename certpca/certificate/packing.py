"""A step as a record of `steps.bin`, without loss."""

import json
import math
import zlib
from typing import Any

import numpy as np

from certpca.arrays import Floats
from certpca.core.steps import Step
from certpca.core.stored import stored_fields

_BITS = 23  # of a multiple of a grid, so that with its sign it fills three bytes


def packed(number: int, step: Step) -> bytes:
    """The record of a step at the node with this number."""
    heading: dict[str, Any] = {"step": step.name, "node": number}
    contents = []
    for name, form in stored_fields(type(step)).items():
        item = getattr(step, name)
        if form == Floats:
            packing, content, *exponent = _as_grid(item) or _as_floats(item)
            heading.setdefault("arrays", []).append([name, packing, item.shape, *exponent])
            contents.append(content)
        elif form is bytes:
            heading.setdefault("arrays", []).append([name, "bytes", [len(item)]])
            contents.append(item)
        else:
            heading[name] = np.asarray(item).tolist()
    text = json.dumps(heading, separators=(",", ":"), allow_nan=False).encode()
    # Runs and byte frequencies are all the pattern that numbers have. Each part gets its own code.
    stream = zlib.compressobj(strategy=zlib.Z_RLE)
    parts = [stream.compress(len(text).to_bytes(4, "little") + text)]
    for content in contents:
        parts += stream.flush(zlib.Z_BLOCK), stream.compress(content)
    record = b"".join([*parts, stream.flush()])
    return len(record).to_bytes(4, "little") + record


def _as_floats(array: Floats) -> tuple[str, bytes]:
    packing = f"<f{array.itemsize}"
    return packing, array.astype(packing, copy=False).tobytes()


def _as_grid(array: Floats) -> tuple[str, bytes, int] | None:
    """The packing, bytes and exponent, if the numbers are small multiples of one power of two."""
    exponent = math.frexp(float(np.abs(array).max(initial=0)))[1] - _BITS
    if array.dtype != np.float32 or not -100 <= exponent <= 0:
        return None
    scaled = array.ravel(order="F") * np.float32(2.0**-exponent)
    multiples = scaled.astype(np.int32)
    if (multiples != scaled).any():
        return None
    bits = int(np.bitwise_or.reduce(multiples)) or 1
    spare = (bits & -bits).bit_length() - 1
    multiples >>= spare
    codes = ((multiples << 1) ^ (multiples >> 31)).astype("<u4")  # 0, -1, 1, -2, ... become 0, 1, 2, 3, ...
    planes = max(1, (int(codes.max(initial=0)).bit_length() + 7) // 8)
    return f"grid{planes}", codes.view(np.uint8).reshape(-1, 4).T[:planes].tobytes(), exponent + spare
