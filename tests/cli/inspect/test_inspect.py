import json
import shutil

import pytest
from safetensors.torch import load_file
from support.gguf_files import Type, write_decoder
from support.programs import VlmRun, run
from support.quantizers.samples import Sample
from support.random_models import edit_json, save_text_model
from support.sparse_files import write_sparse_safetensors


@pytest.fixture
def program(build_dir):
    return build_dir / "bin" / "vlm-inspect"


@pytest.fixture
def report(program):
    return lambda *args: VlmRun(program).json(*args, "--bandwidth", 10)


@pytest.fixture
def table(program):
    def lines(*args):
        result = run(program, *args, "--bandwidth", 10)
        assert (result.returncode, result.stderr) == (0, "")
        return [" ".join(line.split()) for line in result.stdout.splitlines()]

    return lines


@pytest.fixture
def own_copy(tiny_text, tmp_path):
    return shutil.copytree(tiny_text, tmp_path / "model")


def test_sizes_and_roles_are_the_files(report, tiny_vlm):
    found = report(tiny_vlm, "--tensors", "--metadata")
    tensors = load_file(tiny_vlm / "model.safetensors")
    assert (found["family"], found["architecture"]) == ("SmolVLM", "llama")
    assert found["supported"] and found["vision"]
    assert found["layers"]["mixers"] == {"attention": 2}
    assert found["metadata"]["text_config"]["hidden_size"] == 256
    listed = {each["name"]: (each["shape"], each["bytes"]) for each in found["tensors"]}
    assert listed == {name: (list(each.shape), each.nbytes) for name, each in tensors.items()}

    def size(*parts):
        return sum(each.nbytes for name, each in tensors.items() if any(p in name for p in parts))

    assert found["roles"]["Vision"]["types"] == {"F32": size("vision_model", "connector")}
    assert found["roles"]["DenseFfn"]["parameters"] == 2 * 3 * 256 * 512
    read = size("text_model.layers", "text_model.norm", "lm_head")
    assert found["decode"]["bytes_per_token"] == read
    assert found["decode"]["tokens_per_second"] == pytest.approx(1e10 / read)


@pytest.mark.parametrize(("cache_format", "row"), [("f16", 128), ("f32", 256), ("int8", 66)])
def test_memory_follows_the_context_and_the_cache_format(report, tiny_text, cache_format, row):
    memory = report(tiny_text, "-c", 1024, "--cache-format", cache_format)["memory"]
    layers, heads = 2, 2
    padding = memory["state_bytes"] - 1024 * layers * heads * 2 * row
    assert 0 <= padding <= 4096  # Each page of keys and values has a little.
    parts = ("weights_bytes", "state_bytes", "working_bytes")
    assert memory["total_bytes"] == sum(memory[part] for part in parts)
    assert memory["fits"] == "yes"


def test_a_gguf(report, table, tmp_path):
    import transformers

    model = save_text_model(tmp_path / "source", tie_word_embeddings=True)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "source")
    path = write_decoder(tmp_path / "model.gguf", model, tokenizer, Type.Q4_0)
    found = report(path, "--metadata")
    assert found["quantization_config"]["method"] == "gguf"
    assert found["quantization_config"]["lm_head_quantized"]
    assert found["roles"]["DenseFfn"]["types"] == {"Q4_0": 2 * 3 * 256 * 512 * 18 // 32}
    assert found["decode"]["bytes_per_token"] == found["total"]["bytes"]  # The head is tied.
    assert found["metadata"]["tokenizer.ggml.tokens"]["length"] == len(tokenizer)

    lines = table(path, "--metadata", "--tensors")
    assert "Layers 2: 2 attention" in lines
    assert "DenseFfn 6 786 k 442 kB Q4_0" in lines
    assert 'general.architecture "llama"' in lines
    assert "blk.0.ffn_up.weight Q4_0 [512,256] 73.7 kB DenseFfn" in lines


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "gptqmodel-desc-act",
            {"method": "gptq", "desc_act": True, "zeros_convention": "minus-one-in-words"},
        ),
        (
            "gptqmodel-symmetric-v2",
            {"sym": True, "group_size": -1, "zeros_convention": "as-stored"},
        ),
        ("awq-gemm", {"method": "awq", "bits": 4, "group_size": 32, "sym": False}),
        (
            "bnb-double-bf16",
            {"quant_type": "nf4", "double_quant": True, "quant_storage": "bfloat16"},
        ),
        ("ct-nvfp4", {"quant_type": "nvfp4", "modules_to_not_convert": ["lm_head"]}),
        ("modelopt-mxfp8", {"method": "modelopt", "bits": 8, "lm_head_quantized": False}),
    ],
)
def test_the_quantization_config(report, tmp_path, name, expected):
    from safetensors.torch import save_file

    sample = Sample.load(name)
    tensors = {name: part for name, part in sample.tensors().items() if "input_" not in name}
    save_file(tensors, tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text(json.dumps({"quantization_config": sample.config}))
    found = report(tmp_path)
    assert found["quantization_config"].items() >= expected.items()
    assert found["total"]["types"] == {sample.type_name: sum(p.nbytes for p in tensors.values())}


def test_a_model_far_larger_than_memory(report, table, own_copy):
    width, inner, layers = 16384, 1 << 18, 100
    edit_json(
        own_copy / "config.json",
        hidden_size=width,
        intermediate_size=inner,
        num_hidden_layers=layers,
    )
    sizes = {256: width, 512: inner}
    shapes = {}
    for name, tensor in load_file(own_copy / "model.safetensors").items():
        shape = [sizes.get(length, length) for length in tensor.shape]
        shape = [256, width] if "q_proj" in name else [width, 256] if "o_proj" in name else shape
        shapes |= {name.replace(".0.", f".{layer}."): shape for layer in range(layers)}
    write_sparse_safetensors(own_copy / "model.safetensors", shapes)
    memory = report(own_copy)["memory"]
    assert memory["weights_bytes"] > 2 * 3 * width * inner * layers
    assert memory["fits"] == "no"
    assert any(line.startswith("Fits no") for line in table(own_copy))


def test_an_unsupported_model_says_all_that_is_missing(report, table, own_copy):
    edit_json(
        own_copy / "config.json", model_type="mamba", quantization_config={"quant_method": "hqq"}
    )
    found = report(own_copy, "--metadata")
    assert not found["supported"]
    assert ['"hqq"' in found["missing"][0], '"mamba"' in found["missing"][1]] == [True, True]
    assert found["total"]["tensors"] == len(load_file(own_copy / "model.safetensors"))
    assert found["memory"] is None and found["metadata"]["hidden_size"] == 256
    assert sum(line.startswith("Cannot run") for line in table(own_copy)) == 2


def test_a_missing_tokenizer_leaves_the_rest_known(report, own_copy):
    (own_copy / "tokenizer.json").unlink()
    found = report(own_copy)
    assert "tokenizer.json" in found["missing"][0] and found["layers"]["count"] == 2


def test_text_from_a_file_cannot_control_the_terminal(table, own_copy):
    edit_json(own_copy / "config.json", model_type="a\x1b[2J\nFits yes", **{"\x9b": "\x9b" * 99})
    lines = table(own_copy, "--metadata")
    assert all(line.isprintable() and not line.startswith("Fits") for line in lines)


def test_a_missing_shard_is_named(program, tmp_path):
    save_text_model(tmp_path, shard_size="2MB")
    shard = sorted(tmp_path.glob("model-*"))[1]
    shard.unlink()
    assert f"{shard.name} is missing" in VlmRun(program).failure(tmp_path)


def test_bandwidth_is_measured(program, tiny_text):
    assert VlmRun(program).json(tiny_text, "-t", 1)["decode"]["bytes_per_second"] > 0


@pytest.mark.parametrize(
    "flags",
    [["-c", -1], ["-c", 8193], ["--cache-format", "q4"], ["--bandwidth", "nan"], ["--what"]],
)
def test_bad_usage(program, tiny_text, flags):
    result = run(program, tiny_text, *flags)
    assert (result.returncode, result.stdout) == (2, "")
    assert len(result.stderr.splitlines()) == 1


def test_help(program):
    assert "Examples:" in run(program, "--help").stdout
    assert run(program).returncode == 2
