"""Checkpoints of full size whose weights are holes in the file, and so read as zeros."""

import json
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path


def write_sparse_safetensors(path: Path, shapes: Mapping[str, Sequence[int]]) -> None:
    """Every tensor is BF16."""
    header, end = {}, 0
    for name, shape in shapes.items():
        start, end = end, end + 2 * math.prod(shape)
        header[name] = {"dtype": "BF16", "shape": list(shape), "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    path.write_bytes(len(text).to_bytes(8, "little") + text)
    os.truncate(path, path.stat().st_size + end)
