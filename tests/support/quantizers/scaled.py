"""The methods whose libraries quantize with no calibration."""

import json
from types import SimpleNamespace
from typing import Any

import torch

from .packed import groups_of
from .writer import Parts, Writer, ranges


def bitsandbytes_4bit(kind: str, double: bool = False, storage: str = "uint8") -> Writer:
    from bitsandbytes import functional
    from transformers import BitsAndBytesConfig

    def quantize(weight: torch.Tensor) -> tuple[Parts, torch.Tensor]:
        codes, state = functional.quantize_4bit(
            weight,
            quant_type=kind,
            compress_statistics=double,
            quant_storage=getattr(torch, storage),
        )
        parts = {f"weight.{name}": part for name, part in state.as_dict(packed=True).items()}
        return parts | {"weight": codes}, functional.dequantize_4bit(codes, state)

    config = BitsAndBytesConfig(
        load_in_4bit=True,
        bnb_4bit_quant_type=kind,
        bnb_4bit_use_double_quant=double,
        bnb_4bit_quant_storage=storage,
    )
    return Writer(kind.upper(), json.loads(json.dumps(config.to_dict())), quantize)


def bitsandbytes_int8() -> Writer:
    import bitsandbytes
    from transformers import BitsAndBytesConfig

    def quantize(weight: torch.Tensor) -> tuple[Parts, torch.Tensor]:
        module = bitsandbytes.nn.Linear8bitLt(*weight.shape[::-1], False, has_fp16_weights=False)
        module.load_state_dict({"weight": weight})
        parts = dict(module.to("cpu").state_dict())
        return parts, bitsandbytes.functional.int8_vectorwise_dequant(parts["weight"], parts["SCB"])

    config = BitsAndBytesConfig(load_in_8bit=True)
    return Writer("INT8", json.loads(json.dumps(config.to_dict())), quantize)


def transformers_fp8(block: tuple[int, int] | None, scale_format: str = "float") -> Writer:
    from transformers import FineGrainedFP8Config
    from transformers.integrations.finegrained_fp8 import Fp8Dequantize, Fp8Quantize

    config = FineGrainedFP8Config(weight_block_size=block, scale_fmt=scale_format)
    quantizer = SimpleNamespace(quantization_config=config)

    def quantize(weight: torch.Tensor) -> tuple[Parts, torch.Tensor]:
        # It handles only whole blocks, and zeros change no block's scale.
        rows, cols = weight.shape[-2:]
        edges = (0, -cols % block[1], 0, -rows % block[0]) if block else (0, 0)
        padded = torch.nn.functional.pad(weight, edges)
        codes, scales = Fp8Quantize(quantizer)._quantize_one("m.weight", padded).values()
        values = Fp8Dequantize(quantizer)._dequantize_one(codes, scales, torch.float32)
        parts = {"weight": codes[..., :rows, :cols], "weight_scale_inv": scales}
        return parts, values[..., :rows, :cols]

    name = "MXFP8" if block == (1, 32) else "FP8"
    return Writer(name, json.loads(json.dumps(config.to_dict())), quantize)


def compressed_tensors(type_name: str, layout: str, **keys: Any) -> Writer:
    from compressed_tensors import quantization
    from compressed_tensors.compressors import BaseCompressor
    from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam

    if "preset" in keys:
        scheme = quantization.preset_name_to_scheme(keys["preset"], ["Linear"])
    else:
        weights = quantization.QuantizationArgs(**keys)
        scheme = quantization.QuantizationScheme(targets=["Linear"], weights=weights)
    args = scheme.weights
    compressor = BaseCompressor.get_value_from_registry(layout)

    def observe(weight: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        if args.strategy == "tensor":
            return weight.min()[None], weight.max()[None]
        if args.strategy == "block":
            pool = torch.nn.MaxPool2d(tuple(args.block_structure), ceil_mode=True)
            return -pool(-weight[None])[0], pool(weight[None])[0]
        return ranges(weight, groups_of(weight.shape[1], args.group_size or -1))

    def quantize(weight: torch.Tensor) -> tuple[Parts, torch.Tensor]:
        state = {"weight": weight}
        if args.strategy == "tensor_group":
            state["weight_global_scale"] = generate_gparam(weight.min(), weight.max())
        scales, zeros = calculate_qparams(*observe(weight), args, state.get("weight_global_scale"))
        parts = compressor.compress(
            state | {"weight_scale": scales, "weight_zero_point": zeros}, scheme
        )
        if "fp4" in layout or "mx" in layout:
            return parts, small_floats_in_f32(parts, args)
        return parts, compressor.decompress(parts, scheme)["weight"]

    config = quantization.QuantizationConfig(
        config_groups={"group_0": scheme},
        format=layout,
        quantization_status="compressed",
        ignore=["lm_head"],
    )
    return Writer(type_name, json.loads(json.dumps(config.model_dump())), quantize)


def small_floats_in_f32(parts: Parts, args: Any) -> torch.Tensor:
    """The steps of these compressors' `decompress`, which would round the result to bf16."""
    from compressed_tensors.compressors.mx_utils import decompress_mx_scale
    from compressed_tensors.compressors.nvfp4.helpers import unpack_fp4_from_uint8
    from compressed_tensors.quantization import dequantize

    codes = parts.get("weight")
    if codes is None:
        rows, pairs = parts["weight_packed"].shape
        codes = unpack_fp4_from_uint8(parts["weight_packed"], rows, 2 * pairs)
    scales = parts["weight_scale"]
    scales = decompress_mx_scale(scales) if scales.dtype == torch.uint8 else scales
    values: torch.Tensor = dequantize(
        codes.float(), scales.float(), args=args, global_scale=parts.get("weight_global_scale")
    )
    return values


def modelopt_tensors() -> Any:
    if not hasattr(torch.jit, "script"):  # It asks to compile a function that is not used here.
        torch.jit.script = lambda function: function
    from modelopt.torch.quantization import qtensor

    return qtensor


def modelopt(algorithm: str) -> Writer:
    qtensor = modelopt_tensors()

    def quantize(weight: torch.Tensor) -> tuple[Parts, torch.Tensor]:
        if algorithm == "NVFP4":
            codes, scales, overall = qtensor.NVFP4QTensor.quantize(weight, 16)
            parts = {"weight_scale": scales, "weight_scale_2": overall}
            values = codes.dequantize(scale=scales, double_scale=overall, block_sizes={-1: 16})
        else:
            kind = qtensor.MXFP8QTensor if algorithm == "MXFP8" else qtensor.FP8QTensor
            codes, scales = kind.quantize(weight)
            parts = {"weight_scale": scales}
            values = codes.dequantize(scale=scales)
        return parts | {"weight": codes._quantized_data, "input_scale": torch.tensor(0.5)}, values

    config = {"quant_method": "modelopt", "quant_algo": algorithm, "ignore": ["lm_head"]}
    return Writer(algorithm, config, quantize)


def gpt_oss() -> Writer:
    """transformers packs these only on a GPU, so ModelOpt does, as for its own gpt-oss models."""
    from transformers.integrations.mxfp4 import convert_moe_packed_tensors

    def quantize(weight: torch.Tensor) -> tuple[Parts, torch.Tensor]:
        codes, scales = modelopt_tensors().MXFP4QTensor.quantize(weight, 32)
        blocks = codes._quantized_data.reshape(*weight.shape[:-1], -1, 16)
        scales = scales.reshape(blocks.shape[:-1])
        values = convert_moe_packed_tensors(blocks, scales, dtype=torch.float32)
        return {"weight_blocks": blocks, "weight_scales": scales}, values.transpose(1, 2)

    return Writer("MXFP4", {"quant_method": "mxfp4"}, quantize)


def mlx(mode: str, bits: int, group: int, global_scale: bool = False) -> Writer:
    import mlx.core as mx
    import numpy as np

    options = {"group_size": group, "bits": bits, "mode": mode}

    def as_torch(array: Any) -> torch.Tensor:
        if array.dtype == mx.bfloat16:
            return as_torch(array.astype(mx.float32)).bfloat16()
        return torch.from_numpy(np.array(array))

    def quantize(weight: torch.Tensor) -> tuple[Parts, torch.Tensor]:
        if weight.ndim == 3 and global_scale:
            experts, values = zip(*map(quantize, weight), strict=True)
            stacks = {name: torch.stack([one[name] for one in experts]) for name in experts[0]}
            return stacks, torch.stack(values)
        source = mx.array(weight.numpy()).astype(mx.bfloat16 if mode == "affine" else mx.float32)
        extra = {"global_scale": mx.abs(source).max()} if global_scale else {}
        codes, *rest = mx.quantize(source, **options, **extra)
        wide = [part.astype(mx.float32) for part in rest] if mode == "affine" else rest
        result = mx.dequantize(codes, *wide, **options, **extra, dtype=mx.float32)
        parts = dict(zip(["weight", "scales", "biases"], [codes, *rest], strict=False)) | extra
        return {name: as_torch(part) for name, part in parts.items()}, as_torch(result)

    return Writer(f"MLX{bits}" if mode == "affine" else mode.upper(), options, quantize)
