"""Small GLM, Kimi and DeepSeek checkpoints with seeded random weights."""

import copy
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import load_file, save_file

from support.random_models import edit_json, make_tokenizer

GLM_TOKENS = [
    *("<|endoftext|>", "<|user|>", "<|observation|>", "<|assistant|>", "<|system|>"),
    *("[gMASK]", "<sop>", "<|begin_of_image|>", "<|image|>", "<|end_of_image|>"),
    *("<|begin_of_video|>", "<|video|>", "<|end_of_video|>"),
]
GLM_TEMPLATE = (
    "[gMASK]<sop>{% for message in messages %}<|{{ message.role }}|>"
    "{% if message.content is string %}{{ message.content }}{% else %}"
    "{% for part in message.content %}{% if part.type == 'text' %}{{ part.text }}"
    "{% else %}<|begin_of_image|><|image|><|end_of_image|>{% endif %}{% endfor %}"
    "{% endif %}{% endfor %}{% if add_generation_prompt %}<|assistant|>{% endif %}"
)

KDA, MLA = "linear_attention", "full_attention"
COMMON = {
    "hidden_size": 64,
    "num_hidden_layers": 4,
    "intermediate_size": 96,
    "moe_intermediate_size": 32,
    "num_attention_heads": 4,
    "num_key_value_heads": 4,
    "kv_lora_rank": 32,
    "q_lora_rank": 48,
    "qk_nope_head_dim": 16,
    "qk_rope_head_dim": 8,
    "v_head_dim": 24,
    "first_k_dense_replace": 1,
    "num_experts_per_tok": 2,
    "max_position_embeddings": 4096,
    "rms_norm_eps": 1e-4,
    "bos_token_id": None,
    "pad_token_id": None,
}
# With few heads, ReLU leaves many scores at exactly 0, and transformers breaks ties at will.
INDEXER = {"index_topk": 16, "index_head_dim": 16, "index_n_heads": 24}
DEEPSEEK = {
    "n_routed_experts": 12,
    "n_group": 4,
    "topk_group": 2,
    "num_experts_per_tok": 3,
    "scoring_func": "sigmoid",
    "rope_parameters": {
        "rope_type": "yarn",
        "rope_theta": 100.0,
        "factor": 32.0,
        "original_max_position_embeddings": 128,
        "beta_fast": 8.0,
        "beta_slow": 2.0,
        "mscale": 1.0,
        "mscale_all_dim": 1.0,
    },
}
FAMILIES: dict[str, dict[str, Any]] = {
    "glm5_next": INDEXER
    | {
        "num_hidden_layers": 5,
        "layer_types": [KDA, MLA, KDA, MLA, KDA],
        "mlp_layer_types": ["dense"] + 4 * ["sparse"],
        "linear_attn_config": {
            "num_heads": 4,
            "head_dim": 16,
            "short_conv_kernel_size": 4,
            "gate_lower_bound": -5.0,
        },
        "qk_rope_head_dim": 0,
        "mla_use_nope": True,
        "index_kpool": 4,
        "n_routed_experts": 8,
        "swiglu_limit": 1.5,
    },
    "kimi_linear": {
        "linear_attn_config": {
            "num_heads": 4,
            "head_dim": 16,
            "short_conv_kernel_size": 4,
            "kda_layers": [1, 3],
            "full_attn_layers": [2, 4],
        },
        "q_lora_rank": None,
        "num_experts": 8,
        "num_shared_experts": 1,
        "moe_router_activation_func": "sigmoid",
    },
    "deepseek_v3": DEEPSEEK,
    "deepseek_v32": DEEPSEEK | INDEXER,
    "glm_moe_dsa": INDEXER
    | {
        "n_routed_experts": 8,
        "indexer_types": ["full", "shared", "full", "shared"],
        "rope_parameters": {"rope_type": "default", "rope_theta": 100.0},
    },
}
TOWER = {
    "depth": 2,
    "hidden_size": 32,
    "num_heads": 2,
    "intermediate_size": 48,
    "projection_intermediate_size": 80,
    "swiglu_limit": 1.5,
}
NORMED_PROJECTIONS = ("q_a_proj.weight", "kv_a_proj_with_mqa.weight", "indexer.wk.weight")


@torch.no_grad()
def randomize(model: Any) -> None:
    """transformers starts the decay, the pools' biases and the router's bias at 0, hiding them."""
    generator = torch.Generator().manual_seed(0)
    for name, weights in model.state_dict().items():
        noise = torch.randn(weights.shape, generator=generator)
        if name.endswith(("embed_tokens.weight", "_ape", "dt_bias", ".base")):
            values = noise
        elif name.endswith("A_log") or (weights.ndim == 1 and name.endswith("bias")):
            values = 0.2 * noise
        elif weights.ndim == 1:
            values = 1 + 0.2 * noise
        else:
            inputs = weights.shape[-1] if ".experts." in name else weights[0].numel()
            values = noise / inputs**0.5
        if name.endswith(NORMED_PROJECTIONS):
            values[: model.config.get_text_config().kv_lora_rank] /= 300  # So that epsilons matter.
        weights.copy_(values.bfloat16())  # So that a file in BF16 holds the same model.


def mtp_layer(tensors: dict[str, torch.Tensor], config: Any) -> dict[str, torch.Tensor]:
    """Like the last layer that has attention of its own, with what joins it to the decoder."""
    marker = "indexer.wk.weight" if hasattr(config, "index_topk") else "kv_b_proj.weight"
    body, _, rest = [name for name in tensors if name.endswith(marker)][-1].partition("layers.")
    source = f"{body}layers.{rest.split('.')[0]}."
    own = {
        name.removeprefix(source): weights.clone()
        for name, weights in tensors.items()
        if name.startswith(source) and "hc_" not in name and "_hc." not in name
    }
    gain = own["input_layernorm.weight"]
    own |= {f"{norm}.weight": gain.clone() for norm in ("enorm", "hnorm", "shared_head.norm")}
    own["eh_proj.weight"] = gain.new_ones(len(gain), 2 * len(gain))
    return {f"{body}layers.{config.num_hidden_layers}.{name}": own[name] for name in own}


@dataclass(frozen=True)
class LatentModel:
    model: Any
    tokenizer: Any

    @classmethod
    def make(cls, family: str, **changes: Any) -> "LatentModel":
        tokenizer = make_tokenizer(GLM_TOKENS, GLM_TEMPLATE)
        ids = tokenizer.get_vocab()
        settings = copy.deepcopy(COMMON | FAMILIES[family] | changes)
        settings |= {"vocab_size": len(tokenizer), "eos_token_id": tokenizer.eos_token_id}
        if family == "glm5_next":
            markup = {}
            for kind in ("image", "video"):
                markup[f"{kind}_token_id"] = ids[f"<|{kind}|>"]
                markup[f"{kind}_start_token_id"] = ids[f"<|begin_of_{kind}|>"]
                markup[f"{kind}_end_token_id"] = ids[f"<|end_of_{kind}|>"]
            tower = TOWER | {"out_hidden_size": settings["hidden_size"]}
            settings = {"text_config": settings, "vision_config": tower, **markup}
        model = build(family, **settings)
        randomize(model)
        # transformers would look for an image wherever an answer has its placeholder.
        model.lm_head.weight.data[[ids["<|image|>"], ids["<|video|>"]]] = 0
        return cls(model, tokenizer)

    @property
    def config(self) -> Any:
        return self.model.config.get_text_config()

    def save(self, folder: Path, *, mtp: bool = False) -> Path:
        """With the makers' names."""
        if mtp:
            self.config.num_nextn_predict_layers = 1
        self.model.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
        if self.model.config.model_type == "glm5_next":
            transformers.Glm5NextImageProcessorPil().save_pretrained(folder)
        if mtp:
            tensors = read_tensors(folder)
            write_tensors(folder, tensors | mtp_layer(tensors, self.config))
        return folder


def build(family: str, **settings: Any) -> Any:
    config = transformers.AutoConfig.for_model(family, **settings)
    sees = family == "glm5_next"
    auto = transformers.AutoModelForImageTextToText if sees else transformers.AutoModelForCausalLM
    return auto.from_config(config).eval()


def read_tensors(folder: Path) -> dict[str, torch.Tensor]:
    return {name: held.clone() for name, held in load_file(folder / "model.safetensors").items()}


def write_tensors(folder: Path, tensors: dict[str, torch.Tensor]) -> None:
    packed = {name: weights.contiguous() for name, weights in tensors.items()}
    save_file(packed, folder / "model.safetensors", {"format": "pt"})


def edit_text_config(folder: Path, **changes: Any) -> None:
    config = json.loads((folder / "config.json").read_text())
    if "text_config" in config:
        changes = {"text_config": config["text_config"] | changes}
    edit_json(folder / "config.json", **changes)
