"""Small modules as each library writes them, kept in the repository so that tests need none.

To write them again, from the folder `tests`, with the libraries in PYTHONPATH:
    python -m support.quantizers.samples [NAME...]
"""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import save_file

from . import packed, scaled
from .writer import Parts, Writer

FOLDER = Path(__file__).parent / "sample_files"
WIDTH = 64


@dataclass(frozen=True)
class Recipe:
    writer: Callable[[], Writer]
    inner: int = 96
    """The modules are a feed-forward block's: `up` is [inner, WIDTH], and `down` the reverse."""
    experts: int = 0


def compressed(type_name: str, layout: str, inner: int = 96, **keys: Any) -> Recipe:
    return Recipe(partial(scaled.compressed_tensors, type_name, layout, **keys), inner)


def packed_integers(bits: int, inner: int = 96, **keys: Any) -> Recipe:
    return compressed(f"INT{bits}", "pack-quantized", inner, num_bits=bits, **keys)


RECIPES = {
    **{
        f"gptqmodel-{version}-{bits}": Recipe(partial(packed.gptqmodel, bits, 32, False, version))
        for version in ("gptq", "gptq_v2")
        for bits in (2, 3, 4, 8)
    },
    "gptqmodel-symmetric": Recipe(partial(packed.gptqmodel, 4, 64, True, "gptq")),
    "gptqmodel-symmetric-v2": Recipe(partial(packed.gptqmodel, 4, -1, True, "gptq_v2")),
    "gptqmodel-desc-act": Recipe(partial(packed.gptqmodel, 4, 32, False, "gptq", True)),
    "autogptq-4": Recipe(partial(packed.auto_gptq, 4, 32, False)),
    "autogptq-3-symmetric": Recipe(partial(packed.auto_gptq, 3, 32, True)),
    "autogptq-8-desc-act": Recipe(partial(packed.auto_gptq, 8, 64, True, True)),
    "autoround": Recipe(partial(packed.auto_round, "auto_round")),
    "autoround-gptq": Recipe(partial(packed.auto_round, "auto_round:auto_gptq")),
    "autoround-awq": Recipe(partial(packed.auto_round, "auto_round:auto_awq")),
    "awq-gemm": Recipe(partial(packed.awq, "gemm", 32)),
    "awq-gemv": Recipe(partial(packed.awq, "GEMV", 32)),
    "bnb-nf4": Recipe(partial(scaled.bitsandbytes_4bit, "nf4"), 128),
    "bnb-fp4-odd-width": Recipe(partial(scaled.bitsandbytes_4bit, "fp4"), 75),
    # More than 256 blocks, so that there are two nested scales.
    "bnb-double-bf16": Recipe(partial(scaled.bitsandbytes_4bit, "nf4", True, "bfloat16"), 272),
    "bnb-int8": Recipe(scaled.bitsandbytes_int8, 72),
    "fp8-block": Recipe(partial(scaled.transformers_fp8, (64, 64))),
    "fp8-exponents": Recipe(partial(scaled.transformers_fp8, (32, 32), "ue8m0")),
    "fp8-experts": Recipe(partial(scaled.transformers_fp8, (32, 32)), 40, experts=2),
    "ct-int4": packed_integers(4, group_size=32),
    **{
        f"ct-int{bits}-asymmetric": packed_integers(bits, group_size=32, symmetric=False)
        for bits in (2, 3, 5, 6, 8)
    },
    "ct-int4-ragged": packed_integers(4, 75, strategy="channel", symmetric=False),
    "ct-int4-in-bytes": compressed(
        "INT8", "int-quantized", num_bits=4, group_size=32, symmetric=False
    ),
    "ct-int8": compressed("INT8", "int-quantized", preset="W8A8"),
    "ct-int8-naive": compressed("INT8", "naive-quantized", strategy="tensor", symmetric=False),
    "ct-fp8-tensor": compressed("FP8", "float-quantized", preset="FP8"),
    "ct-fp8-channel": compressed("FP8", "float-quantized", preset="FP8_DYNAMIC"),
    "ct-fp8-block": compressed("FP8", "float-quantized", 192, preset="FP8_BLOCK"),
    "ct-mxfp8": compressed("MXFP8", "mxfp8-quantized", preset="MXFP8"),
    "ct-mxfp4": compressed("MXFP4", "mxfp4-pack-quantized", preset="MXFP4A16"),
    "ct-nvfp4": compressed("NVFP4", "nvfp4-pack-quantized", 80, preset="NVFP4A16"),
    "modelopt-nvfp4": Recipe(partial(scaled.modelopt, "NVFP4"), 80),
    "modelopt-fp8": Recipe(partial(scaled.modelopt, "FP8")),
    "modelopt-mxfp8": Recipe(partial(scaled.modelopt, "MXFP8")),
    "gpt-oss-experts": Recipe(scaled.gpt_oss, 32, experts=3),
    **{f"mlx-{bits}": Recipe(partial(scaled.mlx, "affine", bits, 32)) for bits in (2, 3, 5, 6, 8)},
    "mlx-4": Recipe(partial(scaled.mlx, "affine", 4, 64), 128),
    "mlx-experts": Recipe(partial(scaled.mlx, "affine", 4, 32), 32, experts=3),
    "mlx-mxfp4": Recipe(partial(scaled.mlx, "mxfp4", 4, 32)),
    "mlx-mxfp8": Recipe(partial(scaled.mlx, "mxfp8", 8, 32)),
    "mlx-nvfp4": Recipe(partial(scaled.mlx, "nvfp4", 4, 16)),
    "mlx-nvfp4-experts": Recipe(partial(scaled.mlx, "nvfp4", 4, 16, True), 32, experts=3),
}


def fingerprint(values: torch.Tensor) -> torch.Tensor:
    """Two sums for each row, which any wrong weight changes. The weights would be 30 times more."""
    cols = torch.arange(values.shape[-1], dtype=torch.float64)
    return values.double() @ torch.stack([torch.cos(cols * cols), torch.sin(cols * cols)], dim=1)


@dataclass
class Sample:
    type_name: str
    config: dict[str, Any]
    modules: dict[str, Parts]
    fingerprints: dict[str, torch.Tensor]

    @classmethod
    def load(cls, name: str) -> "Sample":
        with safe_open(FOLDER / f"{name}.safetensors", "pt") as file:
            about = json.loads(file.metadata()["about"])
            sample = cls(about["type"], about["config"], {"up": {}, "down": {}}, {})
            for key in file.offset_keys():
                module, _, leaf = key.partition(".")
                sample.modules[module][leaf] = file.get_tensor(key).clone()
        for module, parts in sample.modules.items():
            sample.fingerprints[module] = parts.pop("fingerprint")
        return sample

    def tensors(self, up: str = "up", down: str = "down") -> Parts:
        """For a checkpoint in which the modules have these names."""
        named = [(up, self.modules["up"]), (down, self.modules["down"])]
        return {f"{name}.{leaf}": part for name, parts in named for leaf, part in parts.items()}

    def check(self, values: Parts, up: str = "up", down: str = "down") -> None:
        """That a checkpoint's `values` are the library's, but for the rounding of f32."""
        for module, name in [("up", up), ("down", down)]:
            found = fingerprint(values[f"{name}.weight"]).float()
            torch.testing.assert_close(found, self.fingerprints[module], rtol=0, atol=2e-6)


def random_weights(*shape: int) -> torch.Tensor:
    """With a scale for each row, and rows of one sign, whose zero points are at either end."""
    weights = torch.randn(shape) * torch.rand(*shape[:-1], 1).add(0.5) / 8
    weights[..., 2, :] = weights[..., 2, :].abs()
    weights[..., 5, :] = -weights[..., 5, :].abs()
    return weights


def write(name: str) -> None:
    recipe = RECIPES[name]
    writer = recipe.writer()
    stack = [recipe.experts] if recipe.experts else []
    torch.manual_seed(0)
    tensors = {}
    for module, shape in [("up", (recipe.inner, WIDTH)), ("down", (WIDTH, recipe.inner))]:
        parts, values = writer.quantize(random_weights(*stack, *shape))
        for leaf, part in (parts | {"fingerprint": fingerprint(values).float()}).items():
            tensors[f"{module}.{leaf}"] = part.contiguous().clone()
    about = json.dumps({"type": writer.type_name, "config": writer.config})
    save_file(tensors, FOLDER / f"{name}.safetensors", {"about": about})


if __name__ == "__main__":
    for chosen in sys.argv[1:] or RECIPES:
        write(chosen)
