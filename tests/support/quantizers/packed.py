"""GPTQ and AWQ. Their calibration only chooses the codes, so here weights are simply rounded."""

from typing import Any

import torch

from .writer import Parts, Writer, linear_of, ranges


def groups_of(cols: int, size: int, shuffled: bool = False) -> torch.Tensor:
    groups = torch.arange(cols, dtype=torch.int32) // (size if size > 0 else cols)
    return groups[torch.randperm(cols)] if shuffled else groups


def scales_and_zeros(
    weight: torch.Tensor, groups: torch.Tensor, bits: int, sym: bool, least_zero: int = 0
) -> tuple[torch.Tensor, torch.Tensor]:
    """Of f32, but with scales that f16 holds, and under which no code is out of range."""
    top = 2**bits - 1
    low, high = ranges(weight, groups)
    zeros = (-low / (high - low).clamp(min=1e-9) * top).round().clamp(least_zero, top)
    zeros = torch.full_like(zeros, 2 ** (bits - 1)) if sym else zeros
    scales = torch.maximum(high / (top - zeros + 0.49), -low / (zeros + 0.49))
    return scales.clamp(min=1e-4).half().float(), zeros


def stored(module: torch.nn.Module) -> Parts:
    return {name: tensor.clone() for name, tensor in module.state_dict().items()}


def by_forward(module: Any, cols: int) -> torch.Tensor:
    module.scales = module.scales.float()
    module.bias = None
    values: torch.Tensor = module(torch.eye(cols))
    return values.T


def gptqmodel(bits: int, group: int, sym: bool, version: str, desc_act: bool = False) -> Writer:
    from gptqmodel import QuantizeConfig
    from gptqmodel.nn_modules.qlinear.torch import TorchLinear
    from gptqmodel.utils import model as tools
    from gptqmodel.version import __version__

    config = QuantizeConfig(bits=bits, group_size=group, sym=sym, desc_act=desc_act, format=version)
    config.meta_set_versionable("quantizer", [f"gptqmodel:{__version__}"])

    def quantize(weight: torch.Tensor) -> tuple[Parts, torch.Tensor]:
        rows, cols = weight.shape
        groups = groups_of(cols, group, desc_act)
        module = TorchLinear(bits, group, sym, desc_act, cols, rows, register_buffers=True)
        module.pack_original(
            linear_of(weight), *scales_and_zeros(weight, groups, bits, sym), groups
        )
        if version == "gptq":
            tools.convert_gptq_v2_to_v1_format_module(module, config)
        parts = stored(module)
        if version == "gptq":
            tools.convert_gptq_v1_to_v2_format_module(module, bits, torch.int32)
        module.scales = module.scales.float()
        module._init_wf_unsqueeze_buffers()
        return parts, module.dequantize_weight().T

    keys = config.to_dict()
    keys["meta"] = {"quantizer": keys["meta"]["quantizer"]}  # The rest describes the machine.
    return Writer(f"GPTQ{bits}", keys, quantize)


def auto_gptq(bits: int, group: int, sym: bool, desc_act: bool = False) -> Writer:
    # The package's own imports need an old transformers, but this file of it stands alone.
    import importlib.metadata
    import runpy

    files = importlib.metadata.distribution("auto_gptq")
    path = files.locate_file("auto_gptq/nn_modules/qlinear/qlinear_cuda.py")
    layer = runpy.run_path(str(path))["QuantLinear"]

    def quantize(weight: torch.Tensor) -> tuple[Parts, torch.Tensor]:
        rows, cols = weight.shape
        groups = groups_of(cols, group, desc_act)
        module = layer(bits, group, cols, rows, True)  # It gave every module a bias.
        module.pack(linear_of(weight), *scales_and_zeros(weight, groups, bits, sym, 1), groups)
        return stored(module), by_forward(module, cols)

    config = {"bits": bits, "group_size": group, "sym": sym, "desc_act": desc_act}
    return Writer(f"GPTQ{bits}", config | {"quant_method": "gptq"}, quantize)


def auto_round(packing: str) -> Writer:
    from auto_round.export.export_to_autoround.export import dynamic_import_quant_linear_for_packing

    layer = dynamic_import_quant_linear_for_packing(packing, 4, 32, False)

    def quantize(weight: torch.Tensor) -> tuple[Parts, torch.Tensor]:
        rows, cols = weight.shape
        scales, zeros = scales_and_zeros(weight, groups_of(cols, 32), 4, False, 1)
        if packing.endswith("awq"):
            module = layer.from_linear(linear_of(weight), 4, 32, False, scales.T, zeros.T, "cpu")
        else:
            module = layer(4, 32, cols, rows, False)
            module.device = "cpu"
            module.pack(linear_of(weight), scales, zeros, None, "cpu")
        parts = stored(module)
        return parts, awq_values(parts, 32) if packing.endswith("awq") else by_forward(module, cols)

    config = {"quant_method": "auto-round", "packing_format": packing, "data_type": "int"}
    config |= {"bits": 4, "group_size": 32, "sym": False}
    return Writer("AWQ4" if packing.endswith("awq") else "GPTQ4", config, quantize)


def import_autoawq() -> None:
    """Without the package's own imports, which need an old transformers."""
    import importlib.util
    import sys

    spec = importlib.util.find_spec("awq")
    if spec is None:
        raise ModuleNotFoundError("awq")
    sys.modules.setdefault("awq", importlib.util.module_from_spec(spec))


def awq_values(parts: Parts, group: int) -> torch.Tensor:
    import_autoawq()
    from awq.utils.packing_utils import dequantize_gemm

    scales = parts["scales"].float()
    values: torch.Tensor = dequantize_gemm(parts["qweight"], parts["qzeros"], scales, 4, group)
    return values.T


def awq(version: str, group: int) -> Writer:
    import_autoawq()
    from awq.modules.linear import WQLinear_GEMM, WQLinear_GEMV

    def quantize(weight: torch.Tensor) -> tuple[Parts, torch.Tensor]:
        scales, zeros = scales_and_zeros(weight, groups_of(weight.shape[1], group), 4, False)
        linear = linear_of(weight)
        parts = stored(WQLinear_GEMM.from_linear(linear, 4, group, False, scales.T, zeros.T))
        # AutoAWQ reads gemv only on a GPU, so the values are those of the same codes as gemm.
        values = awq_values(parts, group)
        if version == "GEMV":
            parts = stored(WQLinear_GEMV.from_linear(linear, 4, group, False, scales, zeros))
        return parts, values

    config = {"quant_method": "awq", "bits": 4, "group_size": group, "zero_point": True}
    return Writer("AWQ4", config | {"version": version}, quantize)
