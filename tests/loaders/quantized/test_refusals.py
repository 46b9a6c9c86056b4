"""What cannot be read exactly is refused by name."""

import re

import pytest
import torch
from support.quantizers.samples import RECIPES, Sample


def with_weights(config, **changes):
    weights = config["config_groups"]["group_0"]["weights"] | changes
    return {"config_groups": {"group_0": {"weights": weights}}}


@pytest.mark.parametrize(
    ("name", "changes", "reason"),
    [
        ("awq-gemm", {"quant_method": "hqq"}, '"hqq" is not supported'),
        ("awq-gemm", {"version": "gemv_fast"}, '"gemv_fast" is not supported'),
        ("awq-gemm", {"backend": "llm-awq"}, '"llm-awq" is not supported'),
        ("awq-gemm", {"bits": 8}, "8 bits are not supported"),
        ("awq-gemm", {"version": "gemv"}, '"scales" in the shape'),
        ("awq-gemm", {"group_size": 64}, '"scales" in the shape'),
        ("awq-gemm", {"group_size": 0}, "cannot have 0 weights"),
        ("awq-gemm", {"quant_method": "gptq"}, "contradicts the tensors"),
        ("awq-gemm", {"quant_method": "fp8"}, "qweight\" lacks that method's layout"),
        ("autogptq-4", {"checkpoint_format": "gptq_p"}, '"gptq_p" is not supported'),
        ("autogptq-4", {"format": "bitblas"}, '"bitblas" is not supported'),
        ("autogptq-4", {"is_marlin_format": True}, '"marlin" is not supported'),
        ("autogptq-4", {"pack_dtype": "int16"}, '"int16" is not supported'),
        ("autogptq-4", {"rotation": "hadamard"}, '"hadamard" is not supported'),
        ("autogptq-4", {"bits": 8}, "4-bit codes, not groups of 32 with 8 bits"),
        ("autogptq-4", {"group_size": 128}, "not groups of 128"),
        ("autogptq-4", {"sym": True}, "zero points that vary"),
        ("autoround", {"packing_format": "auto_round:exllamav2"}, "exllamav2"),
        ("bnb-nf4", {"bnb_4bit_quant_type": "fp4"}, 'is "nf4", not fp4'),
        ("bnb-nf4", {"bnb_4bit_use_double_quant": True}, "bnb_4bit_use_double_quant"),
        ("bnb-int8", {"load_in_4bit": True}, "has 8 bits"),
        ("fp8-block", {"weight_block_size": [32, 32]}, '"weight_scale_inv" in the shape'),
        ("fp8-block", {"weight_block_size": [128]}, "rows and columns"),
        ("ct-int4", {"format": "marlin-24"}, '"marlin-24" is not supported'),
        ("ct-int4", {"sparsity_config": {"format": "sparse-bitmask"}}, "sparse-bitmask"),
        ("ct-int4", {"transform_config": {"config_groups": {}}}, "transform_config"),
        ("ct-int4", lambda keys: with_weights(keys, num_bits=8), '"weight_packed" in the shape'),
        ("ct-int4", lambda keys: with_weights(keys, group_size=16), '"weight_scale" in the shape'),
        ("ct-int4", lambda keys: with_weights(keys, symmetric=False), "weight_zero_point"),
        ("modelopt-nvfp4", {"quant_algo": "NVFP4_AWQ"}, '"NVFP4_AWQ" is not supported'),
        ("mlx-4", {"mode": "ternary"}, '"ternary" is not supported'),
        ("mlx-4", {"bits": 8}, '"scales" in the shape'),
    ],
)
def test_a_changed_config(loader, name, changes, reason):
    sample = Sample.load(name)
    changes = changes(sample.config) if callable(changes) else changes
    assert reason in loader.refusal(sample.tensors(), sample.config | changes)


@pytest.mark.parametrize(
    ("name", "leaf", "value", "reason"),
    [
        ("autogptq-4", "g_idx", torch.arange(64).int(), "g_idx that does not match"),
        ("autogptq-4", "g_idx", torch.full((64,), -1).int(), "g_idx that does not match"),
        ("autogptq-4", "g_idx", torch.zeros(64).int(), "g_idx that does not match"),
        ("gptqmodel-desc-act", "g_idx", None, 'lacks the "g_idx"'),
        ("bnb-int8", "weight_format", torch.tensor(2).byte(), "tiles of a GPU"),
        ("bnb-nf4", "weight.quant_map", torch.full((16,), torch.nan), "not finite"),
        ("ct-nvfp4", "weight_global_scale", torch.zeros(1), "impossible global scale"),
        ("ct-nvfp4", "weight_global_scale", None, "lacks its global scale"),
        ("ct-int3-asymmetric", "weight_packed", torch.zeros(96, 7).int(), "older packing"),
        ("modelopt-nvfp4", "pre_quant_scale", torch.ones(64), "pre_quant_scale"),
        ("modelopt-fp8", "weight_scale", None, '"up.weight" lacks that method\'s layout or scales'),
        ("modelopt-fp8", "weight", torch.zeros(96, 64).to(torch.float8_e4m3fnuz), "F8_E4M3FNUZ"),
    ],
)
def test_a_changed_part(loader, name, leaf, value, reason):
    sample = Sample.load(name)
    tensors = sample.tensors() | {f"up.{leaf}": value}
    present = {name: part for name, part in tensors.items() if part is not None}
    assert reason in loader.refusal(present, sample.config)


@pytest.mark.parametrize("name", RECIPES)
def test_scales_or_zero_points_that_are_cut_short(loader, name):
    """Kernels trust the sizes that they are given."""
    sample = Sample.load(name)
    for leaf, part in sample.modules["down"].items():
        if leaf == "input_scale" or not re.search("scale|zero|biases|absmax|map|SCB", leaf):
            continue
        shorter = part[..., :-1] if part.ndim > 0 else part[None][:0]
        assert "down" in loader.refusal(sample.tensors() | {f"down.{leaf}": shorter}, sample.config)


def test_quantized_tensors_without_a_config(loader):
    message = loader.refusal(Sample.load("autogptq-4").tensors(), None)
    assert "has no quantization_config" in message


def test_a_config_without_quantized_tensors(loader):
    message = loader.refusal({"up.weight": torch.ones(2, 2)}, Sample.load("awq-gemm").config)
    assert "no tensor is quantized" in message


def test_two_configs_that_disagree_about_zero_points(loader):
    sample = Sample.load("gptqmodel-gptq-4")
    beside = {"quantize_config.json": Sample.load("gptqmodel-gptq_v2-4").config}
    assert "zero points cannot be read" in loader.refusal(sample.tensors(), sample.config, beside)
