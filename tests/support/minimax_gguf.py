"""MiniMax-M3 as llama.cpp's converter lays it out."""

from pathlib import Path
from typing import Any

import gguf
import torch

from support.gguf_files import finish, rename
from support.latent_gguf import LatentGguf

DECODER_NAMES = {
    r"^model\.language_model\.": "",
    "^embed_tokens": "token_embd",
    "^norm": "output_norm",
    "^lm_head": "output",
    "^layers": "blk",
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
    r"self_attn\.indexer": "indexer",
    r"self_attn\.o_proj": "attn_output",
    r"self_attn\.(.)_proj": r"attn_\1",
    r"self_attn\.": "attn_",
    r"mlp\.gate\.weight": "ffn_gate_inp.weight",
    r"mlp\.gate\.e_score.*": "exp_probs_b.bias",
    r"mlp\.experts\.(.*)_proj": r"ffn_\1_exps.weight",
    r"mlp\.shared_experts\.(.*)_proj": r"ffn_\1_shexp",
    r"mlp\.(.*)_proj": r"ffn_\1",
}
TOWER_NAMES = {
    r"^model\.vision_tower": "v",
    r"^model\.multi_modal_projector": "mm",
    "merge_linear_": "merger.fc",
    "linear_": "",
    "pre_layrnorm": "pre_ln",
    "layers": "blk",
    "layer_norm": "ln",
    r"self_attn\.(.*)_proj": r"attn_\1",
    r"mlp\.fc1": "ffn_up",
    r"mlp\.fc2": "ffn_down",
}


def sees(name: str) -> bool:
    return name.startswith(("model.vision_tower.", "model.multi_modal_projector."))


def decoder_of(model: Any) -> LatentGguf:
    tensors = {}
    for module, weights in model.state_dict().items():
        name = rename(module, DECODER_NAMES)
        if "gate_up" in name:
            for part, half in zip(("gate", "up"), weights.chunk(2, dim=-2), strict=True):
                tensors[name.replace("gate_up", part)] = half
        elif not sees(module):
            tensors[name] = weights + name.endswith("norm.weight")
    text = model.config.text_config
    keys = {
        "block_count": text.num_hidden_layers,
        "leading_dense_block_count": text.mlp_layer_types.count("dense"),
        "context_length": text.max_position_embeddings,
        "embedding_length": text.hidden_size,
        "feed_forward_length": text.dense_intermediate_size,
        "attention.head_count": text.num_attention_heads,
        "attention.head_count_kv": text.num_key_value_heads,
        "attention.key_length": text.head_dim,
        "attention.layer_norm_rms_epsilon": text.rms_norm_eps,
        "attention.indexer.head_count": text.index_n_heads,
        "attention.indexer.key_length": text.index_head_dim,
        "attention.indexer.top_k": text.index_topk_blocks,
        "attention.indexer.block_size": text.index_block_size,
        "attention.indexer.local_blocks": text.index_local_blocks,
        "attention.indexer.types": [kind != "full_attention" for kind in text.layer_types],
        "rope.dimension_count": text.rotary_dim,
        "rope.freq_base": text.rope_parameters["rope_theta"],
        "expert_count": text.num_local_experts,
        "expert_used_count": text.num_experts_per_tok,
        "expert_feed_forward_length": text.intermediate_size,
        "expert_shared_count": text.shared_intermediate_size // text.intermediate_size,
        "expert_weights_scale": text.routed_scaling_factor,
        "expert_weights_norm": True,
        "expert_gating_func": 2,
    }
    return LatentGguf("minimax-m3", keys, tensors)


def write_projector(path: Path, model: Any) -> Path:
    """For heads of 80. The rows of queries and keys are put axis by axis."""
    tower = model.config.vision_config
    order = [*torch.arange(78).view(2, 3, 13).transpose(0, 1).flatten().tolist(), 78, 79]
    writer = gguf.GGUFWriter(path, "clip")
    writer.add_string("clip.projector_type", "minimax_m3")
    writer.add_bool("clip.use_gelu", True)
    writer.add_uint32("clip.vision.block_count", tower.num_hidden_layers)
    writer.add_uint32("clip.vision.attention.head_count", tower.num_attention_heads)
    for module, weights in model.state_dict().items():
        name = rename(module, TOWER_NAMES)
        if "embeddings.proj" in name:
            for suffix, frame in zip(("", ".1"), weights.unbind(2), strict=True):
                writer.add_tensor(f"v.patch_embd.weight{suffix}", frame.contiguous().numpy())
        elif sees(module):
            turned = ".attn_q." in name or ".attn_k." in name
            rows = weights.unflatten(0, (-1, 80))[:, order].flatten(0, 1) if turned else weights
            writer.add_tensor(name, rows.numpy())
    finish(writer)
    return path
