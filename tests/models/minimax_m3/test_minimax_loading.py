"""The published MiniMax models at full size, their tensors' roles, and what is refused."""

import json
import re

import pytest
import torch
import transformers
from support.latent_models import edit_text_config, read_tensors, write_tensors
from support.minimax import MXFP8, NVFP4, QUANTIZED, SPARSE, build
from support.minimax_gguf import decoder_of
from support.programs import VlmRun
from support.sparse_files import write_sparse_safetensors
from transformers.core_model_loading import revert_weight_conversion

# The first pattern that matches a name gives its role.
ROLES = {
    "^(vision_tower|multi_modal_projector|patch_merge_mlp)": "Vision",
    "embed_tokens": "Embedding",
    "lm_head": "LmHead",
    r"model\.norm": "FinalNorm",
    "layernorm": "LayerNorm",
    "index_._norm": "IndexerNorm",
    "index_._proj": "Indexer",
    "_norm": "MlaNorm",
    "self_attn": "MlaProjection",
    "shared_experts": "MoeShared",
    "experts": "MoeExpert",
    "block_sparse_moe": "MoeRouter",
    "mlp": "DenseFfn",
}


def published_config(full_layers):
    """Where it differs from transformers' defaults."""
    text = {
        "rope_theta": 1e7,
        "partial_rotary_factor": 0.5,
        "max_position_embeddings": 1048576,
        "num_mtp_modules": 1,
        "moe_layer_freq": [int(layer >= 3) for layer in range(60)],
        "sparse_attention_config": {
            "sparse_attention_freq": [int(layer >= full_layers) for layer in range(60)]
        },
    }
    return {"model_type": "minimax_m3_vl", "text_config": text, "vision_config": {}}


def stored_parts(name, shape, quantized):
    """The names, types and shapes of what stands for a tensor."""
    if quantized and ".experts." in name:
        yield name + "_packed", "U8", (shape[0], shape[1] // 2)
        yield name + "_scale", "F8_E4M3", (shape[0], shape[1] // 16)
        yield name + "_global_scale", "F32", (1,)
        yield name.replace("weight", "input_global_scale"), "F32", (1,)
    elif quantized and QUANTIZED.search(name):
        yield name, "F8_E4M3", shape
        yield name + "_scale_inv", "U8", (shape[0], shape[1] // 32)
    else:
        yield name, "F32" if re.search(r"moe\.(gate|e_)|patch_embedding", name) else "BF16", shape


@pytest.fixture
def report(build_dir):
    program = VlmRun(build_dir / "bin" / "vlm-inspect")
    return lambda *args: program.json(*args, "--bandwidth", 10)


@pytest.mark.parametrize("release", [pytest.param("M3", marks=pytest.mark.full), "M3.1-Flash"])
def test_published_configuration(minimax, report, tmp_path, release):
    is_flash = release == "M3.1-Flash"
    config = published_config(full_layers=0 if is_flash else 3)
    with torch.device("meta"):
        model = build(config)
    tensors = revert_weight_conversion(model, model.state_dict())
    parts = [p for name in tensors for p in stored_parts(name, tensors[name].shape, is_flash)]
    shapes, types = {name: shape for name, _, shape in parts}, {name: t for name, t, _ in parts}
    write_sparse_safetensors(tmp_path / "model.safetensors", shapes, types)
    quantization = {"quantization_config": MXFP8 | NVFP4} if is_flash else {}
    (tmp_path / "config.json").write_text(json.dumps(config | quantization))
    transformers.MiniMaxM3VLImageProcessor().save_pretrained(tmp_path)
    minimax.tokenizer.save_pretrained(tmp_path)

    found = report(tmp_path, "--tensors", "-c", 1024)
    assert (found["family"], found["supported"], found["vision"]) == ("MiniMax-M3", True, True)
    mixers = {"sparse-attention": 60} if is_flash else {"attention": 3, "sparse-attention": 57}
    assert found["layers"]["mixers"] == mixers
    assert (found["layers"]["dense_ffn"], found["layers"]["moe"]) == (3, 57)
    for tensor in found["tensors"]:
        assert tensor["role"] == next(ROLES[key] for key in ROLES if re.search(key, tensor["name"]))
    parameters = {role: each["parameters"] for role, each in found["roles"].items()}
    assert sum(parameters.values()) == pytest.approx(427.0e9, abs=0.1e9)
    size = (tmp_path / "model.safetensors").stat().st_size
    assert size == pytest.approx(250.1e9 if is_flash else 795.5 * 2**30, abs=0.1e9)
    if is_flash:
        assert found["roles"]["MoeExpert"]["types"].keys() == {"NVFP4"}
        assert found["roles"]["Indexer"]["types"].keys() == {"MXFP8"}
        assert found["decode"]["bytes_per_token"] == pytest.approx(20.8e9, abs=0.1e9)
        assert found["memory"]["state_bytes"] == pytest.approx(1024 * (122880 + 15360), rel=0.01)

    gguf = report(decoder_of(model).write(tmp_path / "m.gguf", minimax.tokenizer))
    assert gguf["layers"] == found["layers"]
    del parameters["Vision"]
    assert {role: each["parameters"] for role, each in gguf["roles"].items()} == parameters


@pytest.fixture
def refusal(vlm_run):
    return lambda model, *flags: vlm_run.failure("-m", model, "--raw", "-p", "Hello", *flags)


def test_each_tensor_is_missed_by_name(minimax, refusal, tmp_path):
    tensors = read_tensors(minimax.publish(tmp_path))
    for name in tensors:
        if not re.search(r"model\.layers\.2|encoder\.layers\.[12]|experts\.[0-6]", name):
            write_tensors(tmp_path, {other: tensors[other] for other in tensors if other != name})
            missed = name.replace("language_model.lm_head", "lm_head")
            assert f'lacks the tensor "{missed}"' in refusal(tmp_path)


def test_a_final_norm_in_the_tower_is_not_run_silently(minimax, refusal, tmp_path):
    name = "vision_tower.vision_model.post_layernorm.weight"
    write_tensors(tmp_path, read_tensors(minimax.publish(tmp_path)) | {name: torch.ones(160)})
    assert f'"{name}" has no role' in refusal(tmp_path)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"sparse_score_type": "mean"}, "sparse_score_type"),
        ({"sparse_init_block": 1}, "sparse_init_block"),
        ({"sparse_disable_index_value": [1, 0, 1]}, "an indexer with values"),
        ({"sparse_enable_kv_share": True}, "sparse_enable_kv_share"),
        ({"sparse_num_index_heads": 1}, "an indexer of 1 heads for 2 key-value heads"),
        ({"sparse_index_dim": 8}, "16 of a head's 8 values"),
        ({"sparse_block_size": 0}, "sparse_block_size"),
        ({"sparse_topk_blocks": 10**6}, "sparse_topk_blocks"),
        ({"sparse_local_block": 4}, "4 local blocks cannot be among 3"),
        ({"sparse_attention_freq": [1, 1]}, "has 2 items for 3 layers"),
        ({"sparse_attention_freq": [0, 1, 1]}, "layers.0.self_attn.index_k_norm.weight"),
        ({"attention_output_gate": True}, "attention_output_gate"),
        ({"use_gemma_norm": False}, "use_gemma_norm"),
        ({"hidden_act": "gelu"}, "hidden_act"),
        ({"scoring_func": "softmax"}, "scoring_func"),
        ({"layer_types": 3 * ["mamba"]}, '"mamba" in layer_types'),
        ({"rope_theta": None}, "rope_theta"),
        ({"num_key_value_heads": 3}, "cannot share 3"),
        ({"num_experts_per_tok": 9}, "cannot choose 9 of 8"),
        ({"num_hidden_layers": 10**9}, "num_hidden_layers"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_impossible_configuration(minimax, refusal, tmp_path, changes, cause):
    if next(iter(changes)).startswith("sparse_"):
        changes = {"sparse_attention_config": SPARSE | changes}
    edit_text_config(minimax.publish(tmp_path), **changes)
    assert cause in refusal(tmp_path)


def test_ggufs_that_lack_indexers(minimax, refusal, report, text_error, tmp_path):
    file = decoder_of(minimax.model)

    def without(pattern):
        file.tensors = {n: held for n, held in file.tensors.items() if not re.search(pattern, n)}
        return file.write(tmp_path / "m", minimax.tokenizer)

    assert "blk.1.indexer.q_proj.weight" in refusal(without(r"1\.indexer"))
    # With none, the context ends where attention would stop being dense.
    path = without("indexer")
    assert report(path)["context"] == 12
    assert text_error(path, minimax, ["Why?"], 8) <= 0.002
