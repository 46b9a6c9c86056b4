"""Writes transformers' models as GGUF, with the names and the row order of published files."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import torch

Type = gguf.GGMLQuantizationType
Tensors = Mapping[str, torch.Tensor]

DECODER_NAMES = {
    "embed_tokens": "token_embd",
    r"^norm": "output_norm",
    "lm_head": "output",
    "^layers": "blk",
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
    r"self_attn\.o_proj": "attn_output",
    r"self_attn\.(.)_proj": r"attn_\1",
    r"self_attn\.(.)_norm": r"attn_\1_norm",
    r"mlp\.(\w+)_proj": r"ffn_\1",
}
TOWER_NAMES = {
    r"embeddings\.(patch|position)_embedding": r"v.\1_embd",
    "post_layernorm": "v.post_ln",
    r"encoder\.layers": "v.blk",
    "layer_norm": "ln",
    r"self_attn\.(\w+)_proj": r"attn_\1",
}
# For the types that gguf cannot quantize to: the offsets of a block's f16 scales, and their ratio.
RANDOM_BLOCK_SCALES = {Type.Q4_K: {0: 1, 2: 7.5}, Type.Q5_K: {0: 1, 2: 15.5}, Type.Q6_K: {208: 1}}


def rename(name: str, rules: Mapping[str, str]) -> str:
    for pattern, replacement in rules.items():
        name = re.sub(pattern, replacement, name)
    return name


def encode(weights: np.ndarray, kind: Type) -> np.ndarray:
    """`weights` in that type, or else random blocks of the same shape and spread."""
    if kind not in RANDOM_BLOCK_SCALES:
        return gguf.quantize(weights, kind)
    block_weights, block_bytes = gguf.GGML_QUANT_SIZES[kind]
    random = np.random.default_rng(weights.view(np.uint32)[0, :4])
    blocks = random.integers(0, 256, (weights.size // block_weights, block_bytes), np.uint8)
    spread = random.uniform(0.5, 1.5, (len(blocks), 1))

    def scaled(scale: float) -> np.ndarray:
        for offset, ratio in RANDOM_BLOCK_SCALES[kind].items():
            blocks[:, offset : offset + 2] = (scale * ratio * spread).astype("f2").view(np.uint8)
        return blocks.reshape(len(weights), -1)

    return scaled(weights.std() / gguf.dequantize(scaled(1), kind).std())


def finish(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def add_vocabulary(
    writer: gguf.GGUFWriter, tokenizer: Any, splitter: str, template: str, mislabel: bool
) -> None:
    ids = tokenizer.get_vocab()
    added = set(tokenizer.added_tokens_decoder)
    if mislabel:
        added.add(0)
        writer.add_pad_token_id(0)
        writer.add_bos_token_id(ids["<|im_start|>"])
    elif tokenizer.bos_token_id is not None:
        writer.add_bos_token_id(tokenizer.bos_token_id)
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(splitter)
    writer.add_token_list(sorted(ids, key=ids.get))
    kinds = gguf.TokenType
    writer.add_token_types([kinds.CONTROL if i in added else kinds.NORMAL for i in range(len(ids))])
    writer.add_token_merges([" ".join(merge) for merge in merges])
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_chat_template(template)


def add_decoder_keys(writer: gguf.GGUFWriter, body: Any, head_size: int) -> None:
    config = body.config
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_key_length(head_size)
    writer.add_value_length(head_size)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    rope = config.rope_parameters
    writer.add_rope_freq_base(rope["rope_theta"])
    if rope["rope_type"] == "linear":
        writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
        writer.add_rope_scaling_factor(rope["factor"])
    elif rope["rope_type"] == "yarn":
        writer.add_rope_scaling_type(gguf.RopeScalingType.YARN)
        writer.add_rope_scaling_factor(rope["factor"])
        writer.add_rope_scaling_orig_ctx_len(rope["original_max_position_embeddings"])
    elif rope["rope_type"] == "longrope":
        writer.add_rope_scaling_orig_ctx_len(rope["original_max_position_embeddings"])
        for kind in ("long", "short"):
            writer.add_tensor(f"rope_factors_{kind}.weight", np.float32(rope[f"{kind}_factor"]))
    elif rope["rope_type"] == "llama3":
        unscaled = rope["rope_theta"] ** -(torch.arange(0, head_size, 2) / head_size)
        writer.add_tensor("rope_freqs.weight", (unscaled / body.rotary_emb.inv_freq).numpy())


@torch.no_grad()
def write_decoder(
    path: Path,
    model: Any,
    tokenizer: Any,
    kind: Type = Type.F16,
    *,
    splitter: str = "qwen2",
    template: str | None = None,
    tensors_a_part: int = 0,
    mislabel: bool = False,
) -> Path:
    """Also gives `model` the weights that the file holds. Returns the file, or its first part.

    `mislabel` does as MiniCPM-V's file: token 0 is called padding, and an unused BOS is declared.
    """
    body = model.get_decoder()
    architecture = body.config.model_type
    head_size = body.layers[0].self_attn.head_dim
    writer = gguf.GGUFWriter(path, architecture, split_max_tensors=tensors_a_part)
    add_decoder_keys(writer, body, head_size)
    add_vocabulary(writer, tokenizer, splitter, template or tokenizer.chat_template, mislabel)

    tensors = dict(body.named_parameters())
    if model.lm_head.weight is not body.embed_tokens.weight:
        tensors["lm_head.weight"] = model.lm_head.weight
    for name, weights in tensors.items():
        rows = torch.arange(len(weights))
        if architecture == "llama" and re.search("[qk]_proj", name):
            rows = rows.view(-1, 2, head_size // 2).transpose(1, 2).flatten()
        stored_kind = kind if weights.ndim == 2 else Type.F32
        stored = encode(weights[rows].numpy(), stored_kind)
        writer.add_tensor(rename(name, DECODER_NAMES), stored, raw_dtype=stored_kind)
        weights[rows] = torch.from_numpy(gguf.dequantize(stored, stored_kind))
    finish(writer)
    return writer.format_shard_names(path)[0]


def write_projector(
    path: Path, tower: Any, own_tensors: Tensors, keys: Mapping[str, Any], *, swap_mlp: bool
) -> Path:
    """A SigLIP tower in F16, with a projector's tensors. `keys` may override the tower's."""
    config = tower.config
    writer = gguf.GGUFWriter(path, "clip")
    tower_keys = {
        "has_vision_encoder": True,
        "use_gelu": True,
        "vision.attention.head_count": config.num_attention_heads,
        "vision.attention.layer_norm_epsilon": config.layer_norm_eps,
        "vision.block_count": config.num_hidden_layers,
        "vision.embedding_length": config.hidden_size,
        "vision.feed_forward_length": config.intermediate_size,
        "vision.image_size": config.image_size,
        "vision.patch_size": config.patch_size,
        "vision.projection_dim": 0,
    }
    for key, value in (tower_keys | dict(keys)).items():
        unsigned = type(value) is int and key != "minicpmv_version"
        value_type = gguf.GGUFValueType.UINT32 if unsigned else gguf.GGUFValueType.get_type(value)
        writer.add_key_value(f"clip.{key}", value, value_type)

    first, second = ("ffn_down", "ffn_up") if swap_mlp else ("ffn_up", "ffn_down")
    rules = TOWER_NAMES | {r"mlp\.fc1": first, r"mlp\.fc2": second}
    tensors = {rename(name, rules): weights for name, weights in tower.named_parameters()}
    for name, weights in (tensors | dict(own_tensors)).items():
        is_matrix = weights.ndim > 1 and name.endswith(".weight")
        writer.add_tensor(
            name, weights.detach().contiguous().numpy().astype("f2" if is_matrix else "f4")
        )
    finish(writer)
    return path


def write_smolvlm_projector(path: Path, model: Any, processor: Any) -> Path:
    images = processor.image_processor
    keys = {
        "projector_type": "idefics3",
        "vision.image_mean": list(images.image_mean),
        "vision.image_std": list(images.image_std),
        "vision.preproc_image_size": images.size["longest_edge"],
        "vision.projector.scale_factor": model.config.scale_factor,
    }
    projection = {"mm.model.fc.weight": model.model.connector.modality_projection.proj.weight}
    return write_projector(path, model.model.vision_model, projection, keys, swap_mlp=False)
