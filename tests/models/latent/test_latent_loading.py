"""The published configurations at full size, their tensors' roles, and what is refused."""

import re
from collections import Counter

import pytest
import torch
import transformers
from support.latent_gguf import LatentGguf
from support.latent_models import (
    KDA,
    MLA,
    build,
    edit_text_config,
    mtp_layer,
    read_tensors,
    write_tensors,
)
from support.programs import run
from support.sparse_files import write_sparse_safetensors
from transformers.core_model_loading import revert_weight_conversion

# Where the published configurations differ from transformers' defaults, and their layers.
PUBLISHED = {
    "glm5_next": (
        {"text_config": {"index_kpool": 4}, "vision_config": {"out_hidden_size": 4096}},
        {"kda 0 runs": 3, "kda 288 runs": 31, "sparse-mla 288 runs": 11, "sparse-mla 288 idle": 1},
    ),
    "kimi_linear": (
        {"layer_types": [MLA if n % 4 == 0 or n == 27 else KDA for n in range(1, 28)]},
        {"kda 0 runs": 1, "kda 256 runs": 19, "mla 256 runs": 7},
    ),
    "deepseek_v3": ({}, {"mla 0 runs": 3, "mla 256 runs": 58, "mla 256 idle": 1}),
    "deepseek_v32": (
        {},
        {"sparse-mla 0 runs": 3, "sparse-mla 256 runs": 58, "sparse-mla 256 idle": 1},
    ),
    "glm_moe_dsa": (
        {"index_topk_freq": 4, "index_skip_topk_offset": 3},
        {"sparse-mla 0 runs": 3, "sparse-mla 256 runs": 75, "sparse-mla 256 idle": 1},
    ),
}
# The first pattern that matches one of GLM's names gives its role.
GLM_ROLES = {
    r"^model\.visual\.": "Vision",
    "embed_tokens": "Embedding",
    "^lm_head": "LmHead",
    r"language_model\.norm": "FinalNorm",
    r"\.hc_": "HyperConnection",
    "(input|post_attention)_layernorm": "LayerNorm",
    r"indexer\.k_norm": "IndexerNorm",
    "indexer": "Indexer",
    "_a_layernorm": "MlaNorm",
    r"self_attn\.(o|q_[ab]|kv_[ab])_proj": "MlaProjection",
    r"self_attn\.([qkvb]|[fg]_[ab])_proj": "KdaProjection",
    "_conv1d": "KdaConv",
    "A_log|dt_bias": "KdaDecay",
    r"\.o_norm": "KdaNorm",
    r"mlp\.gate\.": "MoeRouter",
    r"mlp\.experts": "MoeExpert",
    r"mlp\.shared_experts": "MoeShared",
    r"mlp\.": "DenseFfn",
    "eh_proj": "MtpProjection",
    r"[eh]norm|shared_head\.norm": "MtpNorm",
}


@pytest.fixture
def describe(build_dir):
    """A model's layers, counted by kind, and each tensor's role and whether it runs."""

    def probe(path):
        result = run(build_dir / "tests" / "probe-roles", path)
        assert result.returncode == 0, result.stderr
        lines = [line.split() for line in result.stdout.splitlines()]
        layers = Counter(" ".join(words) for kind, *words in lines if kind == "layer")
        return layers, {words[0]: tuple(words[1:]) for kind, *words in lines if kind == "tensor"}

    return probe


@pytest.mark.parametrize(
    "family",
    [pytest.param(f, marks=[] if f == "glm5_next" else pytest.mark.full) for f in PUBLISHED],
)
def test_published_configuration(tiny, describe, tmp_path, family):
    settings, expected_layers = PUBLISHED[family]
    with torch.device("meta"):
        model = build(family, **settings)
    mtp = family != "kimi_linear"
    tensors = revert_weight_conversion(model, model.state_dict())
    if mtp:
        tensors |= mtp_layer(tensors, model.config.get_text_config())
    model.config.save_pretrained(tmp_path)
    transformers.Glm5NextImageProcessorPil().save_pretrained(tmp_path)
    shapes = {name: weights.shape for name, weights in tensors.items()}
    write_sparse_safetensors(tmp_path / "model.safetensors", shapes)
    layers, roles = describe(tmp_path)
    assert layers == expected_layers

    file = LatentGguf.of(model, mtp=mtp)
    gguf_layers, gguf_roles = describe(file.write(tmp_path / "m", tiny(family).tokenizer))
    assert gguf_layers == expected_layers

    def weights_by_role(held, uses):
        totals = Counter()
        for name, weights in held.items():
            totals[uses[name]] += weights.numel()
        return totals

    totals = weights_by_role(tensors, roles)
    vision = totals.pop(("Vision", "runs"), 0)
    assert weights_by_role(file.tensors, gguf_roles) == totals
    if family == "glm5_next":
        assert (totals.total(), vision) == (320_759_404_382, 563_627_008)
        for name, use in roles.items():
            role = next(GLM_ROLES[pattern] for pattern in GLM_ROLES if re.search(pattern, name))
            assert use == (role, "idle" if ".layers.45." in name else "runs"), name


def test_roles_in_another_family(describe, tiny_vlm):
    layers, roles = describe(tiny_vlm)
    assert layers == {"attention 0 runs": 2}
    counts = Counter(role for role, _ in roles.values())
    assert counts.pop("Vision") == sum("text_model" not in name for name in roles) - 1
    ends = {"Embedding": 1, "FinalNorm": 1, "LmHead": 1}
    assert counts == ends | {"LayerNorm": 4, "MlaProjection": 8, "DenseFfn": 6}


@pytest.fixture
def refusal(vlm_run):
    return lambda model: vlm_run.failure("-m", model, "-p", "Hello")


def test_each_tensor_is_missed_by_name(tiny, refusal, tmp_path):
    tensors = read_tensors(tiny("glm5_next").save(tmp_path, mtp=True))
    for name in tensors:
        if re.search(r"layers\.[015]\.(?!mlp\.experts\.[1-6])", name):
            write_tensors(tmp_path, {other: tensors[other] for other in tensors if other != name})
            assert f'lacks the tensor "{name}"' in refusal(tmp_path)


@pytest.mark.parametrize(
    "name",
    [
        "0.self_attn.surprise.weight",
        "1.self_attn.A_log",
        "1.mlp.experts.8.up_proj.weight",
        "5.hc_ffn_fn",
    ],
)
def test_a_tensor_with_no_role(tiny, refusal, tmp_path, name):
    name = f"model.language_model.layers.{name}"
    tensors = read_tensors(tiny("glm5_next").save(tmp_path, mtp=True))
    write_tensors(tmp_path, tensors | {name: torch.zeros(4)})
    assert f'"{name}" has no role' in refusal(tmp_path)


@pytest.mark.parametrize(
    ("family", "changes", "cause"),
    [
        ("glm5_next", {"layer_types": [KDA, MLA]}, "layer_types has 2 items for 5 layers"),
        ("glm5_next", {"layer_types": 5 * ["mamba"]}, '"mamba" in layer_types'),
        ("glm5_next", {"layer_types": 5 * [KDA]}, "layers.1.self_attn.q_proj.weight"),
        ("glm5_next", {"mlp_layer_types": 5 * ["sparse"]}, "layers.0.mlp.gate.weight"),
        ("glm5_next", {"indexer_types": 5 * ["shared"]}, "no earlier layer"),
        ("glm5_next", {"index_kpool": 3}, "index_kpool"),
        ("glm5_next", {"index_kpool": 8}, "index_kpool_compress_ape"),
        ("glm5_next", {"index_kpool_always_select_tail": False}, "always_select_tail"),
        ("glm5_next", {"qk_rope_head_dim": 8}, "qk_rope_head_dim"),
        ("glm5_next", {"hc_mult": 0}, "hc_mult"),
        ("glm5_next", {"hc_mult": 2}, "hc_attn_fn"),
        ("glm5_next", {"swiglu_limit": -1}, "swiglu_limit"),
        ("glm5_next", {"linear_attn_config": {"gate_lower_bound": 5}}, "gate_lower_bound"),
        ("glm5_next", {"linear_attn_config": {"short_conv_kernel_size": 0}}, "short_conv"),
        ("glm5_next", {"num_experts_per_tok": 9}, "cannot use 9 of 8 experts"),
        ("glm5_next", {"num_hidden_layers": 10**9}, "num_hidden_layers"),
        ("kimi_linear", {"mla_use_nope": False}, "mla_use_nope"),
        ("deepseek_v3", {"model_type": "deepseek_v9"}, '"deepseek_v9" is not supported'),
        ("deepseek_v3", {"n_group": 5}, "12 experts cannot form 5 groups"),
        ("deepseek_v3", {"num_experts_per_tok": 7}, "cannot use 7 of 6 experts"),
        ("deepseek_v3", {"scoring_func": "softmax"}, "scoring_func"),
        ("deepseek_v3", {"qk_rope_head_dim": 7}, "pairs"),
        ("deepseek_v32", {"index_head_dim": 4}, "index_head_dim"),
        ("deepseek_v32", {"q_lora_rank": 0}, "q_lora_rank"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_impossible_configuration(tiny, refusal, tmp_path, family, changes, cause):
    edit_text_config(tiny(family).save(tmp_path), **changes)
    assert cause in refusal(tmp_path)


def test_impossible_ggufs(tiny, refusal, tmp_path):
    reference = tiny("glm5_next")
    sound = LatentGguf.of(reference.model, mtp=True)

    def message(keys, tensors=sound.tensors):
        file = LatentGguf(sound.architecture, sound.keys | keys, tensors)
        return refusal(file.write(tmp_path / "m", reference.tokenizer))

    assert "nextn_predict_layers" in message({"nextn_predict_layers": 6})
    assert "head_count_kv has 2 items" in message({"attention.head_count_kv": [0, 1]})
    assert "expert_gating_func" in message({"expert_gating_func": 1})
    assert "swiglu_clamp_exp" in message({"swiglu_clamp_exp": -1.0})
    assert "kda.head_dim" in message({"kda.head_dim": None})
    assert "blk.2.ssm_a" in message({}, sound.tensors | {"blk.2.ssm_a": torch.ones(4)})
    drafter = {
        name: held for name, held in sound.tensors.items() if not re.match("blk.[0-4]", name)
    }
    assert "only an MTP layer" in message({}, drafter)
