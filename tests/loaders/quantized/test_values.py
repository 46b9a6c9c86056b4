"""The weights that are read from each library's files are those that the library reads."""

import json
import math

import pytest
import torch
from safetensors.torch import save_file
from support.quantizers.samples import RECIPES, Sample
from support.quantizers.scaled import transformers_fp8


@pytest.mark.parametrize("name", RECIPES)
def test_each_layout(loader, name):
    sample = Sample.load(name)
    loaded = loader.read(sample.tensors(), sample.config)
    sample.check(loaded.values)
    weights = {name: kind for name, kind in loaded.types.items() if not name.endswith(".bias")}
    assert weights == {"up.weight": sample.type_name, "down.weight": sample.type_name}


@pytest.mark.parametrize(
    ("name", "label"), [("gptqmodel-symmetric", "gptq_v2"), ("gptqmodel-symmetric-v2", "gptq")]
)
def test_symmetric_gptq_with_the_other_versions_label(loader, name, label):
    sample = Sample.load(name)
    assert loader.read(sample.tensors(), sample.config).warnings == ""
    loaded = loader.read(
        sample.tensors(), sample.config | {"checkpoint_format": label, "format": label}
    )
    sample.check(loaded.values)
    assert "read as 8" in loaded.warnings


def test_a_zero_point_of_0_borrows_only_in_gptqmodels_files(loader):
    sample = Sample.load("gptqmodel-gptq-4")
    signed = loader.read(sample.tensors(), sample.config | {"meta": {"quantizer": "gptqmodel:1.0"}})
    sample.check(signed.values)
    assert signed.warnings == ""

    unsigned = loader.read(sample.tensors(), sample.config | {"meta": {}})
    assert "cannot store a zero point of 0" in unsigned.warnings
    differs = (unsigned.values["up.weight"] != signed.values["up.weight"]).any(dim=1)
    assert differs.nonzero().flatten().tolist() == [3]  # After the row with no negative weight.


def test_gptq_without_g_idx(loader):
    sample = Sample.load("gptqmodel-gptq_v2-3")
    tensors = {name: part for name, part in sample.tensors().items() if "g_idx" not in name}
    sample.check(loader.read(tensors, sample.config).values)


@pytest.mark.parametrize("unset", [False, True])
def test_compressed_tensors_with_reordered_columns(loader, unset):
    """The library no longer writes these, so its own 8-bit codes are shuffled here."""
    sample = Sample.load("ct-int8-asymmetric")
    tensors = sample.tensors()
    expected = loader.read(tensors, sample.config).values["down.weight"]
    order = torch.randperm(96, generator=torch.Generator().manual_seed(0))
    order = torch.arange(96) if unset else order
    codes = tensors["down.weight_packed"].view(torch.uint8)
    tensors["down.weight_packed"] = codes[:, order].contiguous().view(torch.int32)
    tensors["down.weight_g_idx"] = (torch.full((96,), -1) if unset else order // 32).int()
    found = loader.read(tensors, sample.config).values["down.weight"]
    torch.testing.assert_close(found, expected[:, order], rtol=0, atol=2e-7)


@pytest.mark.parametrize("rows", [192, 576, 1000])
@pytest.mark.parametrize("scales", ["float", "ue8m0", "bytes", "bf16"])
def test_fp8_with_partial_blocks(loader, rows, scales):
    writer = transformers_fp8((128, 128), "float" if scales == "float" else "ue8m0")
    torch.manual_seed(rows)
    sizes = torch.rand(rows, 1).cumsum(0) * torch.arange(160)
    parts, expected = writer.quantize(torch.randn(rows, 160) * sizes)
    grid = parts["weight_scale_inv"]
    forms = {"bytes": grid.view(torch.uint8), "bf16": grid.float().bfloat16()}
    tensors = {"m.weight": parts["weight"], "m.weight_scale_inv": forms.get(scales, grid)}
    assert loader.read(tensors, writer.config).values["m.weight"].equal(expected)


@pytest.mark.parametrize("leaf", ["weight_scale_inv", "scale", "qscale_weight"])
def test_the_names_of_fp8_scales(loader, leaf):
    sample = Sample.load("modelopt-fp8")
    tensors = {name.replace("weight_scale", leaf): part for name, part in sample.tensors().items()}
    sample.check(loader.read(tensors, {"quant_method": "fp8"}).values)


def test_one_matrix_in_both_dialects_of_nvfp4(loader):
    sample = Sample.load("modelopt-nvfp4")
    tensors = {}
    for module, parts in sample.modules.items():
        tensors[f"{module}.weight_packed"] = parts["weight"]
        tensors[f"{module}.weight_scale"] = parts["weight_scale"]
        tensors[f"{module}.weight_global_scale"] = 1 / parts["weight_scale_2"][None]
    assert tensors["up.weight_global_scale"] != tensors["down.weight_global_scale"]
    sample.check(loader.read(tensors, Sample.load("ct-nvfp4").config).values)


def test_fp4_experts_among_fp8(loader):
    fp8, fp4, nvfp4 = map(Sample.load, ["fp8-block", "ct-mxfp4", "ct-nvfp4"])
    tensors = fp8.tensors() | nvfp4.tensors("nv.up", "nv.down")
    for module, parts in fp4.modules.items():
        tensors[f"mx.{module}.weight"] = parts["weight_packed"].view(torch.int8)
        tensors[f"mx.{module}.scale"] = parts["weight_scale"].view(torch.float8_e8m0fnu)
    values = loader.read(tensors, fp8.config).values
    fp8.check(values)
    fp4.check(values, "mx.up", "mx.down")
    nvfp4.check(values, "nv.up", "nv.down")


@pytest.mark.parametrize("name", ["fp8-experts", "gpt-oss-experts"])
def test_stacked_experts_keep_their_name(loader, name):
    sample = Sample.load(name)
    tensors = {name.replace(".weight", "_proj"): part for name, part in sample.tensors().items()}
    values = loader.read(tensors, sample.config).values
    sample.check({name.replace("_proj", ".weight"): part for name, part in values.items()})


@pytest.mark.parametrize(
    ("main", "other", "override"),
    [
        # These two have the same shapes.
        ("mlx-4", "mlx-8", lambda keys: {"b.up": keys, "b.down": keys}),
        (
            "mlx-mxfp4",
            "mlx-8",
            lambda _: {f"b.{m}": {"bits": 8, "group_size": 32} for m in ("up", "down")},
        ),
        (
            "gptqmodel-gptq-4",
            "gptqmodel-gptq-8",
            lambda _: {"dynamic": {r"+:stale\.b\..*": {"bits": 8}}},
        ),
        (
            "ct-int4",
            "ct-fp8-block",
            lambda keys: {
                "format": "mixed-precision",
                "config_groups": Sample.load("ct-int4").config["config_groups"]
                | {"other": keys["config_groups"]["group_0"]},
            },
        ),
        (
            "modelopt-nvfp4",
            "modelopt-fp8",
            lambda _: {
                "quant_algo": "MIXED_PRECISION",
                "quantized_layers": {"up": {"quant_algo": "NVFP4"}, "b": {"quant_algo": "FP8"}},
            },
        ),
    ],
)
def test_mixed_schemes(loader, main, other, override):
    main, other = Sample.load(main), Sample.load(other)
    tensors = main.tensors() | other.tensors("b.up", "b.down")
    values = loader.read(tensors, main.config | override(other.config)).values
    main.check(values)
    other.check(values, "b.up", "b.down")


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("gptqmodel-gptq_v2-4", lambda keys: {"quantize_config.json": keys}),
        (
            "gptqmodel-gptq_v2-4",
            lambda keys: {
                "config.json": {"quantization_config": Sample.load("autogptq-4").config},
                "quantize_config.json": keys,
            },
        ),
        ("autogptq-4", lambda _: {"quantize_config.json": {"bits": 4, "group_size": 32}}),
        ("awq-gemm", lambda _: {"quant_config.json": {"w_bit": 4, "q_group_size": 32}}),
        (
            "modelopt-nvfp4",
            lambda _: {
                "hf_quant_config.json": {"producer": {}, "quantization": {"quant_algo": "NVFP4"}}
            },
        ),
        ("ct-int4", lambda keys: {"config.json": {"text_config": {"quantization_config": keys}}}),
        ("ct-int4", lambda keys: {"config.json": {"compression_config": keys}}),
        ("bnb-int8", lambda _: {"config.json": {"quantization_config": {"load_in_8bit": True}}}),
    ],
)
def test_each_home_of_a_config(loader, name, files):
    sample = Sample.load(name)
    sample.check(loader.read(sample.tensors(), None, files(sample.config)).values)


def test_tensors_decide_what_is_quantized_and_not_the_list(loader):
    sample = Sample.load("fp8-block")
    names = ("model.visual.mlp.gate_proj", "model.language_model.mlp.down_proj")
    plain = {"mlp.gate.weight": torch.ones(4, 64), "unlisted.weight": torch.ones(4, 64)}
    config = sample.config | {"modules_to_not_convert": ["mlp.gate", "visual", "model.mlp"]}
    loaded = loader.read(sample.tensors(*names) | plain, config)
    sample.check(loaded.values, *names)
    assert loaded.types["mlp.gate.weight"] == loaded.types["unlisted.weight"] == "F32"


def test_autogptqs_name_for_the_file(loader):
    sample = Sample.load("autogptq-4")
    folder = loader.save(sample.tensors(), sample.config)
    (folder / "model.safetensors").rename(folder / "gptq_model-4bit-32g.safetensors")
    sample.check(loader.load(folder).values)


def test_each_part_in_a_shard_of_its_own(loader):
    sample = Sample.load("bnb-double-bf16")
    folder = loader.save({}, sample.config)
    (folder / "model.safetensors").unlink()
    shards = {name: f"model-{index}.safetensors" for index, name in enumerate(sample.tensors())}
    for name, part in sample.tensors().items():
        save_file({name: part}, folder / shards[name])
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
    sample.check(loader.load(folder).values)


@pytest.mark.parametrize("name", ["gptqmodel-desc-act", "bnb-double-bf16", "ct-nvfp4", "mlx-3"])
def test_a_header_of_odd_length(loader, name):
    sample = Sample.load(name)
    file = loader.save(sample.tensors(), sample.config) / "model.safetensors"
    whole = file.read_bytes()
    end = 8 + int.from_bytes(whole[:8], "little")
    file.write_bytes((end - 7).to_bytes(8, "little") + whole[8:end] + b" " + whole[end:])
    sample.check(loader.load(file).values)


def test_mlx_convolutions_have_their_channels_last(loader):
    shapes = {
        "image.weight": (4, 3, 2, 5),
        "video.weight": (4, 3, 2, 5, 6),
        "row.weight": (8, 1, 4),
    }
    expected = {name: torch.arange(math.prod(s)).half().view(s) for name, s in shapes.items()}
    stored = {name: values.movedim(1, -1) for name, values in expected.items()}
    for tensors, writer in [(stored, "mlx"), (expected, "pt")]:
        values = loader.read(tensors, None, metadata={"format": writer}).values
        assert all(values[name].equal(expected[name].float()) for name in expected)
