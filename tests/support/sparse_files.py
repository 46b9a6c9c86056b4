"""Checkpoints of full size whose weights are holes in the file, and so read as zeros."""

import json
import math
import os
import struct
from collections.abc import Mapping, Sequence
from pathlib import Path

ELEMENT_BYTES = {"F32": 4, "BF16": 2, "F8_E4M3": 1, "U8": 1}


def write_sparse_safetensors(
    path: Path, shapes: Mapping[str, Sequence[int]], types: Mapping[str, str] | None = None
) -> None:
    """A tensor is BF16 unless `types` has it. A lone F32 is 1, as a scale may not be 0."""
    kinds = dict.fromkeys(shapes, "BF16") | dict(types or {})
    ones = {name: None for name in shapes if (kinds[name], math.prod(shapes[name])) == ("F32", 1)}
    header, end = {}, 0
    for name in ones | kinds:
        shape = list(shapes[name])
        start, end = end, end + ELEMENT_BYTES[kinds[name]] * math.prod(shape)
        header[name] = {"dtype": kinds[name], "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    path.write_bytes(len(text).to_bytes(8, "little") + text + struct.pack("<f", 1) * len(ones))
    os.truncate(path, 8 + len(text) + end)
