"""Small MiniMax-M3 checkpoints with seeded random weights, in the forms that are published."""

import copy
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers

from support.latent_models import read_tensors, write_tensors
from support.random_models import edit_json, make_tokenizer

IMAGE, VIDEO = "]<]image[>[", "]<]video[>["
IMAGE_START, IMAGE_END = "]<]start of image[>[", "]<]end of image[>["
THINK, ANSWER = "<mm:think>", "</mm:think>"
TOKENS = ["[e~[", "]~!b[", "]~b]", IMAGE, VIDEO, IMAGE_START, IMAGE_END, THINK, ANSWER]
# Like the makers', it names both tags in the system's turn, and reads only thinking_mode.
TEMPLATE = (
    "]~!b[]~b]system\nAnswer after </mm:think>, and reason after <mm:think>[e~[\n"
    "{% for message in messages %}]~b]{{ message.role }}\n"
    "{% if message.content is string %}{{ message.content }}{% else %}"
    "{% for part in message.content %}"
    "{{ part.text if part.type == 'text' else ']<]image[>[' }}"
    "{% endfor %}{% endif %}[e~[\n{% endfor %}"
    "{% if add_generation_prompt %}]~b]ai\n{% if thinking_mode == 'enabled' %}<mm:think>"
    "{% elif thinking_mode == 'disabled' %}</mm:think>{% endif %}{% endif %}"
)

# The makers' keys. Every width is a multiple of 64, as NVFP4 needs in a GGUF.
SPARSE = {
    "sparse_num_index_heads": 2,
    "sparse_index_dim": 24,
    "sparse_block_size": 4,
    "sparse_topk_blocks": 3,
    "sparse_local_block": 1,
    "sparse_init_block": 0,
    "sparse_score_type": "max",
    "sparse_attention_freq": [1, 1, 1],
}
TEXT = {
    "hidden_size": 64,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 32,
    "rotary_dim": 16,
    "partial_rotary_factor": 0.5,
    "rope_theta": 1000.0,
    "max_position_embeddings": 4096,
    "rms_norm_eps": 1e-4,
    "use_gemma_norm": True,
    "hidden_act": "swigluoai",
    "dense_intermediate_size": 128,
    "intermediate_size": 64,
    "shared_intermediate_size": 64,
    "n_shared_experts": 1,
    "num_local_experts": 8,
    "num_experts_per_tok": 2,
    "scoring_func": "sigmoid",
    "routed_scaling_factor": 2.0,
    "moe_layer_freq": [0, 1, 1],
    "bos_token_id": None,
}
# Heads of 80, as published: two of their values do not turn.
TOWER = {
    "hidden_size": 160,
    "num_attention_heads": 2,
    "num_hidden_layers": 3,  # With fewer, llama.cpp's converter has no name for mm.2.
    "intermediate_size": 96,
    "patch_size": 14,
    "image_size": 672,
    "rope_theta": 10000.0,
    "img_token_compression_config": {"spatial_merge_size": 2, "temporal_patch_size": 2},
}
QUANTIZED = re.compile(r"^language_model.*(_proj|\.w[123])\.weight$")
MXFP8 = {"quant_method": "mxfp8", "weight_block_size": [1, 32], "activation_scheme": "dynamic"}
NVFP4 = {"moe_quant_algo": "NVFP4", "moe_quant_format": "nvfp4-pack-quantized", "group_size": 16}


def build(config: dict[str, Any]) -> Any:
    settings = transformers.MiniMaxM3VLConfig(**copy.deepcopy(config))
    return transformers.MiniMaxM3SparseForConditionalGeneration(settings).eval()


@torch.no_grad()
def randomize(model: Any) -> None:
    """Gains and the router's bias start at 0, which hides them. Some gates here pass the limit."""
    generator = torch.Generator().manual_seed(0)
    for name, weights in model.state_dict().items():
        noise = torch.randn(weights.shape, generator=generator)
        if weights.ndim == 1:
            values = 0.2 * noise + ("vision_tower" in name and name.endswith("weight"))
        elif "embed_tokens" in name:
            values = noise
        else:
            inputs = weights.shape[-1] if ".experts." in name else weights[0].numel()
            gain = 4 if "gate_up_proj" in name else 1 / 16 if "down_proj" in name else 1
            values = gain * noise / inputs**0.5
        weights.copy_(values.bfloat16())  # So that a file in BF16 holds the same model.


def to_mxfp8(weights: torch.Tensor) -> tuple[dict[str, torch.Tensor], torch.Tensor]:
    """The stored tensors, by what follows "weight" in their names, and their values."""
    groups = weights.unflatten(1, (-1, 32))
    exponents = (groups.abs().amax(-1, keepdim=True) / 448).log2().ceil()
    codes = (groups / 2**exponents).to(torch.float8_e4m3fn)
    parts = {"": codes.flatten(1), "_scale_inv": (exponents[..., 0] + 127).byte()}
    return parts, (codes.float() * 2**exponents).flatten(1)


def to_nvfp4(weights: torch.Tensor) -> tuple[dict[str, torch.Tensor], torch.Tensor]:
    """Likewise. The global scale divides, and differs from matrix to matrix."""
    levels = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])
    levels = torch.cat([levels, -levels])
    divisor = (0.2 + 0.8 * torch.rand(1)) * 6 * 448 / weights.abs().max()
    groups = weights.unflatten(1, (-1, 16)) * divisor
    scales = (groups.abs().amax(-1, keepdim=True) / 6).to(torch.float8_e4m3fn)
    codes = ((groups / scales.float())[..., None] - levels).abs().argmin(-1)
    pairs = codes.flatten(1).unflatten(1, (-1, 2))
    parts = {
        "_packed": (pairs[..., 0] + 16 * pairs[..., 1]).byte(),
        "_scale": scales[..., 0],
        "_global_scale": divisor,
    }
    return parts, (levels[codes] * scales.float() / divisor).flatten(1)


@dataclass(frozen=True)
class MiniMax:
    model: Any
    tokenizer: Any
    config: dict[str, Any]
    """As the makers write it."""

    @classmethod
    def make(
        cls, text: dict[str, Any] | None = None, tower: dict[str, Any] = TOWER, **sparse: Any
    ) -> "MiniMax":
        tokenizer = make_tokenizer(TOKENS, TEMPLATE)
        image, video = tokenizer.convert_tokens_to_ids([IMAGE, VIDEO])
        words = {"vocab_size": len(tokenizer), "eos_token_id": tokenizer.eos_token_id}
        text = TEXT | words | {"sparse_attention_config": SPARSE | sparse} | (text or {})
        config = {
            "model_type": "minimax_m3_vl",
            "architectures": ["MiniMaxM3SparseForConditionalGeneration"],
            "text_config": text,
            "vision_config": tower,
            "projector_hidden_size": 48,
            "image_token_index": image,
            "video_token_index": video,
        }
        model = build(config)
        randomize(model)
        # transformers would look for an image wherever an answer has its placeholder.
        model.lm_head.weight.data[[image, video]] = 0
        return cls(model, tokenizer, config)

    def save(self, folder: Path) -> Path:
        """With the configuration as transformers writes it."""
        self.model.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
        transformers.MiniMaxM3VLImageProcessor().save_pretrained(folder)
        return folder

    def publish(self, folder: Path) -> Path:
        """With the configuration as the makers write it."""
        self.save(folder)
        (folder / "config.json").write_text(json.dumps(self.config))
        edit_json(folder / "preprocessor_config.json", size=[672, 672])
        return folder

    def publish_quantized(self, folder: Path, *, nvfp4: bool) -> "MiniMax":
        """In MXFP8, but for the routed experts with `nvfp4`. Returns the model that this holds."""
        torch.manual_seed(0)
        stored, values = {}, read_tensors(self.publish(folder))
        for name, weights in values.items():
            parts = {"": weights}
            if nvfp4 and ".experts." in name:
                parts, values[name] = to_nvfp4(weights)
                stored[name.replace("weight", "input_global_scale")] = 1 + torch.rand(1)
            elif QUANTIZED.search(name):
                parts, values[name] = to_mxfp8(weights)
            stored |= {name + suffix: part for suffix, part in parts.items()}
        write_tensors(folder, values)
        model = copy.deepcopy(type(self.model).from_pretrained(folder))  # Off the mapped file.
        write_tensors(folder, stored)
        edit_json(folder / "config.json", quantization_config=MXFP8 | (NVFP4 if nvfp4 else {}))
        return MiniMax(model, self.tokenizer, self.config)
