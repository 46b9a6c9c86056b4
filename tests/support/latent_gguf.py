"""Writes GLM, Kimi and DeepSeek decoders as GGUF, as llama.cpp's converter and others do."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import torch

from support.gguf_files import DECODER_NAMES, Type, add_vocabulary, finish, rename
from support.latent_models import KDA, mtp_layer

ARCHITECTURES = {
    "glm5_next": "glm5-next",
    "kimi_linear": "kimi-linear",
    "deepseek_v3": "deepseek2",
    "deepseek_v32": "deepseek32",
    "glm_moe_dsa": "glm-dsa",
}
NAMES = {
    r"^model\.(language_model\.)?": "",
    r"forget_gate\.": "",
    r"(attn|ffn)_hc\.(\w+)": r"hc_\1_\2.weight",
    r"self_attn\.([fg]_[ab])_proj": r"ssm_\1",
    r"self_attn\.b_proj": "ssm_beta",
    r"self_attn\.dt_bias": "ssm_dt.bias",
    r"self_attn\.o_norm": "ssm_norm",
    r"self_attn\.(\w+_a)_layernorm": r"attn_\1_norm",
    r"self_attn\.kv_a_proj_with_mqa": "attn_kv_a_mqa",
    r"self_attn\.(\w+_[ab])_proj": r"attn_\1",
    r"self_attn\.indexer": "indexer",
    r"\.wq_b": ".attn_q_b",
    r"\.wk": ".attn_k",
    "weights_proj": "proj",
    r"\.index_kpool_compress_(\w+)": r"_compressor_\1.weight",
    r"mlp\.gate\.e_score_correction_bias": "exp_probs_b.bias",
    r"mlp\.gate\.": "ffn_gate_inp.",
    r"mlp\.experts\.(\w+)_proj": r"ffn_\1_exps.weight",
    r"mlp\.shared_experts\.(\w+)_proj": r"ffn_\1_shexp",
    r"shared_head\.": "shared_head_",
    r"\.(eh_proj|enorm|hnorm|shared_head)": r".nextn.\1",
} | DECODER_NAMES


def convert_tensor(name: str, weights: torch.Tensor, config: Any) -> dict[str, torch.Tensor]:
    if name.endswith("self_attn.A_log"):
        return {name.replace("self_attn.A_log", "ssm_a"): -weights.exp()}
    if name.endswith("self_attn.conv1d.weight"):
        parts = zip("qkv", weights[None].chunk(3, 1), strict=True)
        return {name.replace("self_attn.conv1d", f"ssm_conv1d_{p}"): taps for p, taps in parts}
    if "gate_up" in name:
        gates, ups = weights.chunk(2, 1)
        return {name.replace("gate_up", "gate"): gates, name.replace("gate_up", "up"): ups}
    if "attn_kv_b" in name:
        heads = weights.unflatten(0, (config.num_attention_heads, -1))
        keys, values = heads.split([config.qk_nope_head_dim, config.v_head_dim], 1)
        return {name.replace("kv_b", "k_b"): keys.mT, name.replace("kv_b", "v_b"): values}
    return {name: weights}


def decoder_keys(config: Any, mtp_layers: int) -> dict[str, Any]:
    blocks = config.num_hidden_layers + mtp_layers
    layer_types = getattr(config, "layer_types", [])
    dense = getattr(config, "mlp_layer_types", []).count("dense")
    keys = {
        "block_count": blocks,
        "nextn_predict_layers": mtp_layers,
        "context_length": config.max_position_embeddings,
        "embedding_length": config.hidden_size,
        "feed_forward_length": config.intermediate_size,
        "attention.head_count": config.num_attention_heads,
        "attention.head_count_kv": 1,
        "attention.layer_norm_rms_epsilon": config.rms_norm_eps,
        "attention.q_lora_rank": config.q_lora_rank,
        "attention.kv_lora_rank": config.kv_lora_rank,
        "attention.key_length": config.kv_lora_rank + config.qk_rope_head_dim,
        "attention.value_length": config.kv_lora_rank,
        "attention.key_length_mla": config.qk_nope_head_dim + config.qk_rope_head_dim,
        "attention.value_length_mla": config.v_head_dim,
        "rope.dimension_count": config.qk_rope_head_dim,
        "leading_dense_block_count": dense or config.first_k_dense_replace,
        "expert_count": config.num_local_experts,
        "expert_used_count": config.num_experts_per_tok,
        "expert_shared_count": config.n_shared_experts,
        "expert_feed_forward_length": config.moe_intermediate_size,
        "expert_group_count": config.n_group,
        "expert_group_used_count": config.topk_group,
        "expert_weights_scale": config.routed_scaling_factor,
        "expert_weights_norm": config.norm_topk_prob,
        "expert_gating_func": 2,
    }
    optional = {
        "attention.indexer.head_count": "index_n_heads",
        "attention.indexer.key_length": "index_head_dim",
        "attention.indexer.top_k": "index_topk",
        "attention.indexer.kpool": "index_kpool",
        "ssm.conv_kernel": "linear_conv_kernel_dim",
        "kda.head_dim": "linear_head_dim",
        "kda.gate_lower_bound": "linear_lower_bound",
        "hyper_connection.count": "hc_mult",
        "hyper_connection.sinkhorn_iterations": "hc_sinkhorn_iters",
        "hyper_connection.epsilon": "hc_eps",
    }
    keys |= {key: getattr(config, setting, None) for key, setting in optional.items()}
    if KDA in layer_types:
        keys["attention.head_count_kv"] = [int(t != KDA) for t in layer_types] + [1] * mtp_layers
    if hasattr(config, "indexer_types"):
        keys["attention.indexer.types"] = [kind == "full" for kind in config.indexer_types]
    if hasattr(config, "swiglu_limit"):
        keys["swiglu_clamp_exp"] = keys["swiglu_clamp_shexp"] = [config.swiglu_limit] * blocks
    rope = getattr(config, "rope_parameters", None) or {}
    keys["rope.freq_base"] = rope.get("rope_theta")
    if rope.get("rope_type") == "yarn":
        keys |= {
            "rope.scaling.type": "yarn",
            "rope.scaling.factor": rope["factor"],
            "rope.scaling.original_context_length": rope["original_max_position_embeddings"],
            "rope.scaling.yarn_beta_fast": rope["beta_fast"],
            "rope.scaling.yarn_beta_slow": rope["beta_slow"],
            "rope.scaling.yarn_log_multiplier": 0.1 * rope["mscale_all_dim"],
        }
    return keys


@dataclass
class LatentGguf:
    """A file's contents, which a test may change first. A key whose value is None is left out."""

    architecture: str
    keys: dict[str, Any]
    tensors: dict[str, torch.Tensor]

    @classmethod
    def of(cls, model: Any, *, mtp: bool = False) -> "LatentGguf":
        config = model.config.get_text_config()
        state = {name: held for name, held in model.state_dict().items() if "visual" not in name}
        tensors = {}
        for name, weights in (state | (mtp_layer(state, config) if mtp else {})).items():
            tensors |= convert_tensor(rename(name, NAMES), weights, config)
        return cls(ARCHITECTURES[model.config.model_type], decoder_keys(config, int(mtp)), tensors)

    def move_keys(self, moves: dict[str, str | None]) -> None:
        for old, new in moves.items():
            value = self.keys.pop(old)
            if new:
                self.keys[new] = value

    def write(self, path: Path, tokenizer: Any, quantized: str = "^$") -> Path:
        """In F32, but for names that match `quantized`. Tensors without data become holes."""
        writer = gguf.GGUFWriter(path, self.architecture)
        for key, value in self.keys.items():
            if value is not None:
                value_type = gguf.GGUFValueType.get_type(value)
                writer.add_key_value(f"{self.architecture}.{key}", value, value_type)
        add_vocabulary(writer, tokenizer, "qwen2", tokenizer.chat_template, mislabel=False)
        holes = 0
        for name, weights in self.tensors.items():
            if weights.is_meta:
                writer.add_tensor_info(name, weights.shape, np.dtype("f2"), 2 * weights.numel())
                holes += 2 * weights.numel() + writer.data_alignment
            else:
                kind = Type.Q8_0 if re.search(quantized, name) else Type.F32
                stored = gguf.quantize(weights.contiguous().numpy(), kind)
                writer.add_tensor(name, stored, raw_dtype=kind)
        if holes:
            writer.write_header_to_file()
            writer.write_kv_data_to_file()
            writer.write_ti_data_to_file()
            writer.close()
            os.truncate(path, path.stat().st_size + holes)
        else:
            finish(writer)
        return path
