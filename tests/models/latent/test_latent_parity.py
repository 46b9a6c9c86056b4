"""GLM, Kimi and DeepSeek at exact precision against transformers, in every form that they come."""

import re

import gguf
import pytest
import torch
from support.gguf_files import Type, rename
from support.latent_gguf import LatentGguf
from support.latent_models import (
    DEEPSEEK,
    FAMILIES,
    KDA,
    MLA,
    LatentModel,
    edit_text_config,
    read_tensors,
    write_tensors,
)
from support.references import EXACT_TOLERANCE

ODD_SIZES = {
    "hidden_size": 76,
    "intermediate_size": 101,
    "moe_intermediate_size": 36,
    "num_attention_heads": 3,
    "num_key_value_heads": 3,
    "kv_lora_rank": 37,
    "qk_nope_head_dim": 11,
    "v_head_dim": 19,
}
ODD_INDEXER = {"q_lora_rank": 43, "index_head_dim": 22, "index_n_heads": 21, "index_topk": 15}
ODD_KDA = {"num_heads": 5, "head_dim": 21, "short_conv_kernel_size": 3}
YARN = DEEPSEEK["rope_parameters"]
VARIANTS = {
    "glm-odd-sizes": (
        "glm5_next",
        ODD_SIZES
        | ODD_INDEXER
        | {"linear_attn_config": ODD_KDA, "index_kpool": 3, "hc_mult": 3, "n_routed_experts": 7},
    ),
    "glm-shared-indexer": (
        "glm5_next",
        {
            "layer_types": [KDA, MLA, MLA, KDA, MLA],
            "indexer_types": ["full", "full", "shared", "full", "full"],
        },
    ),
    "glm-unbounded-decay": (
        "glm5_next",
        {"linear_attn_config": ODD_KDA | {"gate_lower_bound": None, "safe_gate": False}},
    ),
    "kimi-odd-sizes": (
        "kimi_linear",
        ODD_SIZES | {"linear_attn_config": ODD_KDA, "qk_rope_head_dim": 5, "num_hidden_layers": 6},
    ),
    "v3-one-query-projection": (
        "deepseek_v3",
        {"q_lora_rank": None, "rope_interleave": False, "n_shared_experts": 2},
    ),
    "v3-unequal-mscales": (
        "deepseek_v3",
        {"rope_parameters": YARN | {"mscale": 0.6, "truncate": False}, "norm_topk_prob": False},
    ),
    "v32-odd-sizes": ("deepseek_v32", ODD_SIZES | ODD_INDEXER | {"qk_rope_head_dim": 6}),
}


@pytest.mark.parametrize("form", ["on-disk", "in-memory", "gguf"])
@pytest.mark.parametrize("family", FAMILIES)
def test_family(tiny, error_of, tmp_path, family, form):
    reference = tiny(family)
    mtp = family != "kimi_linear"
    if form == "gguf":
        path = LatentGguf.of(reference.model, mtp=mtp).write(tmp_path / "m", reference.tokenizer)
    else:
        path = reference.save(tmp_path, mtp=mtp)
    if form == "in-memory":  # And every small tensor in another type than above.
        state = reference.model.state_dict()
        write_tensors(path, {name: weights.bfloat16() for name, weights in state.items()})
    assert error_of(path, reference) <= EXACT_TOLERANCE


@pytest.mark.parametrize("variant", VARIANTS)
def test_variant(error_of, tmp_path, variant):
    family, changes = VARIANTS[variant]
    reference = LatentModel.make(family, **changes)
    assert error_of(reference.save(tmp_path), reference) <= EXACT_TOLERANCE


@pytest.mark.parametrize(
    ("family", "mistake"),
    [
        ("glm5_next", {"swiglu_limit": 1000.0}),
        ("glm5_next", {"index_topk": 2048}),
        ("glm5_next", {"hc_sinkhorn_iters": 1}),
        ("glm5_next", {"rms_norm_eps": 1e-5}),
        ("deepseek_v3", {"n_group": 1, "topk_group": 1}),
        ("deepseek_v3", {"rope_interleave": False}),
        ("deepseek_v3", {"rope_parameters": YARN | {"beta_slow": 0.5}}),
        ("deepseek_v32", {"index_topk": 17}),
    ],
    ids=lambda value: value if isinstance(value, str) else next(iter(value)),
)
def test_the_weights_expose_a_mistake(tiny, error_of, tmp_path, family, mistake):
    edit_text_config(tiny(family).save(tmp_path), **mistake)
    assert error_of(tmp_path, tiny(family)) > 10 * EXACT_TOLERANCE


@pytest.mark.parametrize("family", ["glm5_next", "deepseek_v32"])
def test_prompts_that_end_at_the_edges_of_a_selection(tiny, error_of, tmp_path, family):
    reference = tiny(family)
    questions = ["abcdefghjklmnopqruvwxyz"[:n] for n in (*range(1, 6), *range(15, 22))]
    error = error_of(reference.save(tmp_path), reference, questions=questions, tokens=2)
    assert error <= EXACT_TOLERANCE


@pytest.mark.parametrize("family", ["glm5_next", "glm_moe_dsa"])
def test_a_prompt_of_several_passes(tiny, error_of, tmp_path, family):
    reference = tiny(family)
    question = " ".join(str(number**3) for number in range(170))
    error = error_of(reference.save(tmp_path), reference, questions=[question], tokens=6)
    assert error <= EXACT_TOLERANCE


@pytest.mark.parametrize("family", ["glm5_next", "kimi_linear"])
def test_a_decay_that_is_saturated_throughout(error_of, tmp_path, family):
    reference = LatentModel.make(family)
    for name, weights in reference.model.state_dict().items():
        if name.endswith("dt_bias"):
            weights[::2] = 30
    assert error_of(reference.save(tmp_path), reference) <= EXACT_TOLERANCE


@pytest.mark.parametrize(
    ("family", "changes"),
    [
        ("kimi_linear", {"layer_types": None, "mlp_layer_types": None}),
        (
            "glm5_next",
            {
                "layer_types": None,
                "mlp_layer_types": None,
                "linear_attn_config": {"kda_layers": [0, 2, 4], "full_attn_layers": [1, 3]},
            },
        ),
        ("glm5_next", {"layer_types": [KDA, "deepseek_sparse_attention", KDA, MLA, KDA]}),
        ("glm_moe_dsa", {"indexer_types": None, "index_topk_pattern": "FSFS"}),
        ("glm_moe_dsa", {"indexer_types": None, "index_topk_freq": 2, "index_skip_topk_offset": 1}),
        ("deepseek_v3", {"rope_parameters": None, "rope_scaling": YARN, "rope_theta": 100}),
    ],
)
def test_settings_as_the_makers_write_them(tiny, error_of, tmp_path, family, changes):
    edit_text_config(tiny(family).save(tmp_path), **changes)
    assert error_of(tmp_path, tiny(family)) <= EXACT_TOLERANCE


@pytest.mark.parametrize("model_type", ["glm5_next_text", "glm5_next"])
def test_glm_without_its_tower(tiny, error_of, tmp_path, model_type):
    reference = tiny("glm5_next")
    tensors = read_tensors(reference.save(tmp_path))
    reference.config.to_json_file(tmp_path / "config.json")
    edit_text_config(tmp_path, model_type=model_type)
    text = {name: weights for name, weights in tensors.items() if "visual" not in name}
    write_tensors(tmp_path, {n.removeprefix("model.language_model."): text[n] for n in text})
    assert error_of(tmp_path, reference) <= EXACT_TOLERANCE


def test_names_of_mlx(tiny, error_of, tmp_path):
    reference = tiny("deepseek_v3")
    tensors = {}
    converted = LatentGguf.of(reference.model).tensors
    for name, weights in read_tensors(reference.save(tmp_path)).items():
        if "kv_b_proj" not in name and ".experts." not in name:
            tensors[name] = weights
    rules = {
        "^blk": "model.layers",
        "attn_k_b": "self_attn.embed_q",
        "attn_v_b": "self_attn.unembed_out",
        r"ffn_(\w+)_exps": r"mlp.switch_mlp.\1_proj",
    }
    tensors |= {rename(n, rules): converted[n] for n in converted if re.search("_[kv]_b|_exps", n)}
    write_tensors(tmp_path, tensors)
    assert error_of(tmp_path, reference) <= EXACT_TOLERANCE


def as_unsloth(file):
    file.architecture = "glm5next"
    file.move_keys({"attention.indexer.types": None})
    file.keys["swiglu_clamp_exp"] = file.keys.pop("swiglu_clamp_shexp")[0]


def as_early(file):
    file.move_keys(
        {
            "attention.indexer.kpool": "attention.indexer.block_size",
            "kda.head_dim": "ssm.state_size",
            "kda.gate_lower_bound": None,
        }
    )
    file.keys["ssm.group_count"] = file.keys["attention.head_count"]


def as_earliest(file):
    file.move_keys({"attention.indexer.kpool": None})


def as_ds4(file):
    file.move_keys(
        {
            "attention.head_count_kv": "layer_types",
            "attention.key_length_mla": "attention.key_length",
            "attention.value_length_mla": "attention.value_length",
            "attention.indexer.kpool": "attention.indexer.pool_size",
            "rope.dimension_count": "attention.rope_dimension_count",
            "kda.head_dim": "linear_attention.head_dimension",
            "kda.gate_lower_bound": "linear_attention.gate_lower_bound",
            "ssm.conv_kernel": "linear_attention.conv_kernel",
            "swiglu_clamp_shexp": None,
            "expert_gating_func": None,
        }
    )
    file.keys["swiglu_limit"] = file.keys.pop("swiglu_clamp_exp")[0]
    rules = {
        r"attn_([qkv])\.": r"kda_\1.",
        r"indexer\.kda_k": "indexer.attn_k",
        r"^(blk\.[024])\.attn_output": r"\1.kda_output",
        r"ssm_conv1d_(.)": r"kda_\1_conv",
        r"ssm_a$": "kda_a_log.weight",
        r"ssm_dt\.bias": "kda_dt_bias.weight",
        "ssm_norm": "kda_o_norm",
        "ssm_": "kda_",
        "indexer_compressor": "indexer.pool",
    }
    file.tensors = {
        rename(name, rules): (-weights).log() if name.endswith("ssm_a") else weights
        for name, weights in file.tensors.items()
    }


def with_fused_experts(file):
    for name in [name for name in file.tensors if "gate_exps" in name]:
        halves = [file.tensors.pop(name), file.tensors.pop(name.replace("gate", "up"))]
        file.tensors[name.replace("gate", "gate_up")] = torch.cat(halves, 1)


def with_joined_expansion(file):
    """As DeepSeek's files were before llama.cpp cached the latent."""
    file.move_keys(
        {f"attention.{kind}_length_mla": f"attention.{kind}_length" for kind in ("key", "value")}
    )
    for name in [name for name in file.tensors if "attn_k_b" in name]:
        halves = [file.tensors.pop(name).mT, file.tensors.pop(name.replace("k_b", "v_b"))]
        file.tensors[name.replace("k_b", "kv_b")] = torch.cat(halves, 1).flatten(0, 1)


@pytest.mark.parametrize(
    ("family", "dialect"),
    [
        *(("glm5_next", dialect) for dialect in (as_unsloth, as_early, as_earliest, as_ds4)),
        ("deepseek_v3", with_fused_experts),
        ("deepseek_v3", with_joined_expansion),
    ],
)
def test_gguf_dialect(tiny, error_of, tmp_path, family, dialect):
    reference = tiny(family)
    file = LatentGguf.of(reference.model)
    dialect(file)
    assert error_of(file.write(tmp_path / "m", reference.tokenizer), reference) <= EXACT_TOLERANCE


def test_a_gguf_whose_small_tensors_are_quantized_too(error_of, tmp_path):
    sizes = {"qk_nope_head_dim": 32, "index_head_dim": 32, "q_lora_rank": 64}
    reference = LatentModel.make("glm5_next", **sizes)
    file = LatentGguf.of(reference.model)
    quantized = r"hc_\w+_fn|indexer(_comp|\.attn|\.proj)|_[kv]_b|_exps|_shexp|gate_inp|ssm_beta"
    path = file.write(tmp_path / "m", reference.tokenizer, quantized)
    for name, weights in file.tensors.items():  # These are views of the reference's.
        if re.search(quantized, name):
            stored = gguf.quantize(weights.contiguous().numpy(), Type.Q8_0)
            weights.copy_(torch.from_numpy(gguf.dequantize(stored, Type.Q8_0)))
    assert error_of(path, reference) <= EXACT_TOLERANCE
