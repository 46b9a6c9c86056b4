"""Saves a drafter as each of its publishers would."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import torch
from dspark_model import (
    Config,
    Drafter,
    block_settings,
    layer_settings,
    save,
    speculators_settings,
)

from support.gguf_files import DECODER_NAMES, Type, encode, finish, rename
from support.random_models import randomize

MINIMAX_NAMES = {
    r"^layers\.\d+": r"\g<0>.decoder_layer",
    "^norm": "final_norm",
    "^": "language_model.model.dspark.",
}
GGUF_NAMES = DECODER_NAMES | {
    "hidden_norm": "enc.output_norm",
    r"markov_head\.": "",
    r"confidence_head\.proj": "conf_proj",
}


def small_config(**changes: Any) -> Config:
    """For a model of width 64 and four layers. Its taps are out of order, and reach both ends."""
    sizes = {"width": 64, "hidden_width": 128, "heads": 4, "key_value_heads": 2, "head_size": 32}
    block = {"taps": (3, -1, 1), "block_size": 5, "mask_token": 7, "rank": 32}
    return Config(**sizes | block | {"rope_base": 5000.0, "epsilon": 1e-3} | changes)


def random_drafter(model: Any, tokens: torch.Tensor | None = None, **changes: Any) -> Drafter:
    embeddings, head = model.get_input_embeddings().weight, model.lm_head.weight
    drafter = Drafter(small_config(**changes), embeddings, head, tokens).requires_grad_(False)
    randomize(drafter, seed=1)
    if drafter.config.rank:
        drafter.markov_head.markov_w1.weight *= 4
    if drafter.config.minimax:  # Its gains are stored less 1, and its gates must reach their limit.
        for name, weights in drafter.named_parameters():
            if name.endswith("norm.weight"):
                weights -= 1
            elif "mlp" in name:
                weights *= 1 / 16 if "down_proj" in name else 4
    return drafter


@dataclass
class Folder:
    settings: dict[str, Any]
    tensors: dict[str, torch.Tensor]

    def save(self, path: Path) -> Path:
        save(path, self.settings, self.tensors)
        return path


def qwen3_settings(drafter: Drafter, architecture: str) -> dict[str, Any]:
    return layer_settings(drafter.config) | {
        "architectures": [architecture],
        "vocab_size": len(drafter.embeddings),
        "num_target_layers": 4,
        "block_size": drafter.config.block_size,
    }


def dflash_config(config: Config) -> dict[str, Any]:
    return {"target_layer_ids": config.taps, "mask_token_id": config.mask_token}


def deepspec(drafter: Drafter) -> Folder:
    config = drafter.config
    settings = qwen3_settings(drafter, "Qwen3DSparkModel") | block_settings(config)
    copies = {"embed_tokens.weight": drafter.embeddings, "lm_head.weight": drafter.head}
    return Folder(settings | {"target_layer_ids": config.taps}, drafter.tensors() | copies)


def specforge(drafter: Drafter) -> Folder:
    """OpenBMB's and Liquid's differ only in the architecture's name."""
    settings = qwen3_settings(drafter, "DSparkDraftModel") | block_settings(drafter.config)
    del settings["mask_token_id"]
    return Folder(settings | {"dflash_config": dflash_config(drafter.config)}, drafter.tensors())


def z_lab(drafter: Drafter) -> Folder:
    settings = qwen3_settings(drafter, "DFlashDraftModel")
    return Folder(settings | {"dflash_config": dflash_config(drafter.config)}, drafter.tensors())


def speculators(drafter: Drafter) -> Folder:
    drafted = torch.isin(torch.arange(len(drafter.embeddings)), drafter.tokens)
    return Folder(speculators_settings(drafter), drafter.tensors() | {"t2d": drafted})


def minimax_settings(config: Config, vocabulary: int) -> dict[str, Any]:
    block = {
        "dspark_block_size": config.block_size,
        "dspark_noise_token_id": config.mask_token,
        "dspark_target_layer_ids": config.taps,
        "dspark_markov_rank": config.rank,
    }
    text = layer_settings(config) | {
        "model_type": "minimax_m3_text",
        "vocab_size": vocabulary,
        "rotary_dim": config.turned,
        "use_gemma_norm": True,
        "hidden_act": "swigluoai",
        "swiglu_alpha": 1.702,
        "swiglu_limit": 7,
        "intermediate_size": 3072,
        "num_local_experts": 128,
        "dspark_markov_head_type": "vanilla",
        "dspark_ffn_hidden_size": config.hidden_width,
        "dspark_use_dense_ffn": True,
        "dspark_hybrid_context_fusion": False,
        "enable_confidence_head": True,
        "confidence_head_with_markov": True,
    }
    top = {"architectures": ["DSparkMiniMaxDraftModel"], "model_type": "minimax_m3_vl"}
    copies = dflash_config(config) | {"block_size": config.block_size}
    return top | block | {"text_config": text | block, "dflash_config": copies}


def minimax(drafter: Drafter) -> Folder:
    tensors = {rename(name, MINIMAX_NAMES): t for name, t in drafter.tensors().items()}
    return Folder(minimax_settings(drafter.config, len(drafter.embeddings)), tensors)


def write_gguf(path: Path, drafter: Drafter, kind: Type = Type.F32, **keys: Any) -> Path:
    """Also gives `drafter` the weights that the file holds. `keys` are added after "dflash."."""
    config, writer = drafter.config, gguf.GGUFWriter(path, "dflash")
    keys |= {
        "block_count": len(config.windows),
        "context_length": 32768,
        "embedding_length": config.width,
        "feed_forward_length": config.hidden_width,
        "attention.head_count": config.heads,
        "attention.head_count_kv": config.key_value_heads,
        "attention.key_length": config.head_size,
        "attention.layer_norm_rms_epsilon": config.epsilon,
        "rope.freq_base": config.rope_base,
        "block_size": config.block_size,
        "target_layers": [tap + 1 for tap in config.taps],
    }
    if config.from_anchor != bool(config.rank):
        keys["sample_from_anchor"] = config.from_anchor
    if all(config.causal):
        keys["attention.causal"] = True
    if any(config.windows):
        keys["attention.sliding_window"] = max(window or 0 for window in config.windows)
        keys["attention.sliding_window_pattern"] = [bool(window) for window in config.windows]
    if config.minimax:
        keys |= {"hidden_activation": "swigluoai", "rope.dimension_count": config.turned}
    for key, value in keys.items():
        writer.add_key_value(f"dflash.{key}", value, gguf.GGUFValueType.get_type(value))
    writer.add_mask_token_id(config.mask_token)

    for name, weights in drafter.tensors().items():
        if name == "d2t":
            writer.add_tensor(name, drafter.tokens.numpy())
        elif weights.ndim == 2 and len(weights) > 1:
            stored = encode(weights.numpy(), kind)
            writer.add_tensor(rename(name, GGUF_NAMES), stored, raw_dtype=kind)
            weights.copy_(torch.from_numpy(gguf.dequantize(stored, kind).copy()))
        else:
            offset = float(config.minimax and name.endswith("norm.weight"))
            writer.add_tensor(rename(name, GGUF_NAMES), (weights.flatten() + offset).numpy())
    finish(writer)
    return path
