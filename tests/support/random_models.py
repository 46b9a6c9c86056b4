"""Small checkpoints with seeded random weights, saved as transformers saves them."""

import json
from pathlib import Path
from typing import Any

import tokenizers
import torch
import transformers
from transformers import Idefics3ImageProcessorPil, Idefics3Processor, PreTrainedTokenizerFast

QWEN2_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
CHATML_TEMPLATE = (
    "{% for message in messages %}"
    "{% if loop.first and message.role != 'system' %}"
    "<|im_start|>system\nYou are a helpful assistant.<|im_end|>\n"
    "{% endif %}"
    "<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n"
    "{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
# Like SmolVLM's first template, it would drop the content if that came as one string.
PARTS_TEMPLATE = (
    "<|im_start|>{% for message in messages %}{{ message.role }}: "
    "{% for part in message.content %}"
    "{% if part.type == 'text' %}{{ part.text }}{% elif part.type == 'image' %}<image>{% endif %}"
    "{% endfor %}<end_of_utterance>\n"
    "{% endfor %}"
    "{% if add_generation_prompt %}assistant:{% endif %}"
)
CHATML_TOKENS = ["<|im_end|>", "<|im_start|>", "<|endoftext|>"]


def make_tokenizer(special_tokens: list[str], template: str) -> PreTrainedTokenizerFast:
    """Byte-level BPE with Qwen2's rules and a few merges. The first special token ends answers."""
    byte_level = tokenizers.pre_tokenizers.ByteLevel
    merges = [("t", "h"), ("th", "e"), ("Ġ", "the"), ("i", "s"), ("Ċ", "Ċ")]
    pieces = sorted(byte_level.alphabet()) + [left + right for left, right in merges]
    core = tokenizers.Tokenizer(tokenizers.models.BPE({p: i for i, p in enumerate(pieces)}, merges))
    core.normalizer = tokenizers.normalizers.NFC()
    core.pre_tokenizer = tokenizers.pre_tokenizers.Sequence(
        [
            tokenizers.pre_tokenizers.Split(tokenizers.Regex(QWEN2_PATTERN), "isolated"),
            byte_level(add_prefix_space=False, use_regex=False),
        ]
    )
    core.decoder = tokenizers.decoders.ByteLevel()
    core.add_special_tokens(special_tokens)
    return PreTrainedTokenizerFast(
        tokenizer_object=core, eos_token=special_tokens[0], chat_template=template
    )


@torch.no_grad()
def randomize(model: torch.nn.Module, seed: int = 0) -> None:
    """Makes every weight matter: sharp attention, uneven norms, and biases that are not zero.

    transformers' own initialization would hide a wrong position, gain or bias.
    """
    generator = torch.Generator().manual_seed(seed)
    for name, weights in model.named_parameters():
        noise = torch.randn(weights.shape, generator=generator)
        if weights.ndim == 1:
            values = 0.3 * noise if name.endswith("bias") else 1 + 0.2 * noise
        elif name.endswith(("embed_tokens.weight", "position_embedding.weight")):
            values = 0.3 * noise
        else:
            gain = 2 if any(part in name for part in ("q_proj", "in_proj", "lm_head")) else 1
            values = gain * noise / weights[0].numel() ** 0.5
        weights.copy_(values.half())  # So that a file in F16 holds the same model.


def decoder_settings(tokenizer: PreTrainedTokenizerFast, **settings: Any) -> dict[str, Any]:
    return {
        "vocab_size": len(tokenizer),
        "hidden_size": 256,
        "intermediate_size": 512,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": 8192,
        "rms_norm_eps": 1e-3,
        "rope_parameters": {"rope_type": "default", "rope_theta": 1e6},
        "bos_token_id": None,
        "eos_token_id": tokenizer.eos_token_id,
        "pad_token_id": None,
    } | settings


def save_text_model(
    folder: Path, model_type: str = "llama", shard_size: str = "1GB", **settings: Any
) -> Any:
    """Returns the model that was saved."""
    tokenizer = make_tokenizer(CHATML_TOKENS, CHATML_TEMPLATE)
    settings = decoder_settings(tokenizer, **settings)
    config = transformers.AutoConfig.for_model(model_type, **settings)
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    randomize(model)
    if model_type == "qwen2":
        # Trained Qwen2 has a key bias of norm 900, in channels that turn slowly.
        attention = model.model.layers[0].self_attn
        attention.k_proj.bias.data.view(-1, attention.head_dim)[:, -4:] = 320
    model.save_pretrained(folder, max_shard_size=shard_size)
    tokenizer.save_pretrained(folder)
    return model


def save_smolvlm(
    folder: Path, model_type: str = "idefics3", tile: int = 64, patch: int = 16, shuffle: int = 2
) -> tuple[Any, Idefics3Processor]:
    """Returns the model and the processor that were saved. Images get three tiles a side."""
    markup = ["<fake_token_around_image>", "<image>", "<global-img>"]
    markup += [f"<row_{row}_col_{column}>" for row in range(1, 7) for column in range(1, 7)]
    tokenizer = make_tokenizer(["<end_of_utterance>", "<|im_start|>", *markup], PARTS_TEMPLATE)
    images = Idefics3ImageProcessorPil(
        size={"longest_edge": 3 * tile},
        max_image_size={"longest_edge": tile},
        image_mean=[0.4, 0.5, 0.6],
        image_std=[0.3, 0.5, 0.4],
    )
    tokens = (tile // patch // shuffle) ** 2
    processor = Idefics3Processor(images, tokenizer, tokens, chat_template=PARTS_TEMPLATE)
    config = transformers.AutoConfig.for_model(
        model_type,
        text_config=decoder_settings(tokenizer, model_type="llama"),
        vision_config=tower_settings(image_size=tile, patch_size=patch),
        scale_factor=shuffle,
        image_token_id=tokenizer.convert_tokens_to_ids("<image>"),
        pad_token_id=None,
    )
    model = transformers.AutoModelForImageTextToText.from_config(config).eval()
    randomize(model)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return model, processor


def tower_settings(**settings: Any) -> dict[str, Any]:
    """So400m's awkward sizes in small: heads of 72, and an MLP that 32 does not divide."""
    return {
        "hidden_size": 144,
        "intermediate_size": 208,
        "num_attention_heads": 2,
        "num_hidden_layers": 3,
    } | settings


def edit_json(path: Path, **changes: Any) -> None:
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
