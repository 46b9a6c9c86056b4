"""Whole models, quantized module by module."""

import re
import shutil
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file

from ..random_models import edit_json
from .writer import Parts, Writer


def copy_with(source: Path, folder: Path, tensors: Parts, config: dict[str, Any] | None) -> Path:
    """The checkpoint with other tensors, and with a quantization config where its tool puts it."""
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("*.safetensors", "onnx"))
    is_mlx = config is not None and "mode" in config
    copies = {name: tensor.contiguous().clone() for name, tensor in tensors.items()}
    save_file(copies, folder / "model.safetensors", {"format": "mlx" if is_mlx else "pt"})
    edit_json(
        folder / "config.json", **{"quantization" if is_mlx else "quantization_config": config}
    )
    return folder


def quantize_modules(source: Path, writer: Writer, modules: str) -> tuple[Parts, Parts]:
    """The checkpoint's tensors with the matrices whose names match `modules` quantized, and the
    same in f32 with the values that the writer's library reads."""
    stored, values = {}, {}
    torch.manual_seed(0)
    for name, tensor in load_file(source / "model.safetensors").items():
        if tensor.ndim == 2 and re.search(modules, name):
            parts, values[name] = writer.quantize(tensor.float())
            stored |= {name.removesuffix("weight") + leaf: part for leaf, part in parts.items()}
        else:
            stored[name], values[name] = tensor, tensor.float()
    return stored, values
