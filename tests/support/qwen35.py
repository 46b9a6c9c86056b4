"""Small Qwen3.5 decoders, and their GGUF files."""

import re
from pathlib import Path
from typing import Any

import gguf
import torch

from support import gguf_files, random_models

GGUF_NAMES = {
    "post_attention_layer": "post_attention_",
    r"linear_attn\.in_proj_qkv": "attn_qkv",
    r"linear_attn\.in_proj_z": "attn_gate",
    r"linear_attn\.in_proj_a": "ssm_alpha",
    r"linear_attn\.in_proj_b": "ssm_beta",
    r"linear_attn\.dt_bias": "ssm_dt.bias",
    r"linear_attn\.A_log": "ssm_a",
    r"linear_attn\.(conv1d|norm|out)(_proj)?": r"ssm_\1",
    r"mlp\.gate\.": "ffn_gate_inp.",
    r"mlp\.shared_expert_gate": "ffn_gate_inp_shexp",
    r"mlp\.shared_expert\.(\w+)_proj": r"ffn_\1_shexp",
    r"mlp\.experts\.(\w+)_proj": r"ffn_\1_exps.weight",
} | gguf_files.DECODER_NAMES


def settings(tokenizer: Any, experts: bool = False, **changes: Any) -> dict[str, Any]:
    """Every size differs from the others, and the layers follow no interval."""
    own = {
        "model_type": "qwen3_5_moe_text" if experts else "qwen3_5_text",
        "hidden_size": 128,
        "intermediate_size": 224,
        "num_hidden_layers": 4,
        "layer_types": ["linear_attention", "full_attention", "full_attention", "linear_attention"],
        "head_dim": 96,
        "linear_num_key_heads": 2,
        "linear_num_value_heads": 6,
        "linear_key_head_dim": 32,
        "linear_value_head_dim": 32,
        # A low base makes every pair turn within a short prompt, so that its axis matters.
        "rope_parameters": {
            "rope_type": "default",
            "rope_theta": 50.0,
            "partial_rotary_factor": 0.25,
            "mrope_section": [7, 3, 2],
        },
    }
    if experts:
        own |= {
            "num_experts": 6,
            "num_experts_per_tok": 2,
            "moe_intermediate_size": 64,
            "shared_expert_intermediate_size": 96,
        }
    return random_models.decoder_settings(tokenizer, **own | changes)


def is_centred_norm(name: str) -> bool:
    """Whether transformers adds 1 to this tensor of a decoder."""
    return name.endswith("norm.weight") and "linear_attn" not in name


@torch.no_grad()
def randomize(model: Any) -> None:
    """Some heads remember hundreds of tokens, and others a few."""
    random_models.randomize(model)
    for name, weights in model.get_decoder().named_parameters():
        if is_centred_norm(name):
            weights -= 1
        elif name.endswith("A_log"):
            weights.copy_(torch.linspace(-5, 0, len(weights)))
        elif ".experts." in name:
            weights.copy_((weights * weights.shape[1] ** 0.5).half())


def tile_value_heads(name: str, weights: torch.Tensor, config: Any) -> torch.Tensor:
    """A GGUF has each key head's first value head, then each one's second, and so on."""
    found = re.search(r"linear_attn\.(\w+)", name)
    if not found or found[1] == "norm":
        return weights
    key_heads, value_heads = config.linear_num_key_heads, config.linear_num_value_heads
    axis = 1 if found[1] == "out_proj" else 0
    has_keys = found[1] in ("in_proj_qkv", "conv1d")
    first = 2 * key_heads * config.linear_key_head_dim if has_keys else 0
    order = torch.arange(weights.shape[axis])
    heads = order[first:].view(key_heads, value_heads // key_heads, -1)
    return weights.index_select(axis, torch.cat([order[:first], heads.transpose(0, 1).flatten()]))


def gguf_tensors(model: Any) -> dict[str, torch.Tensor]:
    body = model.get_decoder()
    named = dict(body.named_parameters())
    if model.lm_head.weight is not body.embed_tokens.weight:
        named["lm_head.weight"] = model.lm_head.weight
    tensors = {}
    for name, stored in named.items():
        weights = tile_value_heads(name, stored.detach(), body.config).squeeze()
        if is_centred_norm(name):
            weights = weights + 1
        elif name.endswith("A_log"):
            weights = -weights.exp()
        tensors[gguf_files.rename(name, GGUF_NAMES)] = weights
    return tensors


def add_keys(writer: gguf.GGUFWriter, body: Any, mtp_layers: int) -> None:
    config = body.config
    rope = config.rope_parameters
    gguf_files.add_decoder_keys(writer, body, config.head_dim)
    writer.add_rope_dimension_count(int(config.head_dim * rope["partial_rotary_factor"]))
    writer.add_rope_dimension_sections([*rope["mrope_section"], 0])
    writer.add_ssm_conv_kernel(config.linear_conv_kernel_dim)
    writer.add_ssm_state_size(config.linear_key_head_dim)
    writer.add_ssm_group_count(config.linear_num_key_heads)
    writer.add_ssm_time_step_rank(config.linear_num_value_heads)
    writer.add_ssm_inner_size(config.linear_num_value_heads * config.linear_value_head_dim)
    if writer.arch == "qwen35moe":
        writer.add_expert_count(config.num_experts)
        writer.add_expert_used_count(config.num_experts_per_tok)
        writer.add_expert_feed_forward_length(config.moe_intermediate_size)
        writer.add_expert_shared_feed_forward_length(config.shared_expert_intermediate_size)
    if mtp_layers:
        del writer.kv_data[0][f"{writer.arch}.block_count"]
        writer.add_block_count(config.num_hidden_layers + mtp_layers)
        writer.add_nextn_predict_layers(mtp_layers)


def write_gguf(path: Path, model: Any, tokenizer: Any, *, newer: bool = False) -> Path:
    """Newer files list their layers' types, join a delta rule's projections and keep an MTP layer.

    Older ones give the interval between the layers that attend.
    """
    body = model.get_decoder()
    types = body.config.layer_types
    writer = gguf.GGUFWriter(path, "qwen35moe" if "moe" in body.config.model_type else "qwen35")
    add_keys(writer, body, mtp_layers=int(newer))
    gguf_files.add_vocabulary(writer, tokenizer, "qwen2", tokenizer.chat_template, mislabel=False)

    tensors = gguf_tensors(model)
    if newer:
        recurrent = [kind == "linear_attention" for kind in types]
        writer.add_array(f"{writer.arch}.attention.recurrent_layers", [*recurrent, False])
        joins = {"attn_qkv_gate": "attn_qkv attn_gate", "ssm_beta_alpha": "ssm_beta ssm_alpha"}
        for layer in (index for index, flag in enumerate(recurrent) if flag):
            for joined, parts in joins.items():
                halves = [tensors.pop(f"blk.{layer}.{part}.weight") for part in parts.split()]
                tensors[f"blk.{layer}.{joined}.weight"] = torch.cat(halves)
        tensors[f"blk.{len(types)}.nextn.enorm.weight"] = tensors["output_norm.weight"]
    else:
        interval = types.index("full_attention") + 1
        writer.add_uint32(f"{writer.arch}.full_attention_interval", interval)
    for name, weights in tensors.items():
        writer.add_tensor(name, weights.numpy().astype("f2" if weights.ndim > 1 else "f4"))
    gguf_files.finish(writer)
    return path
