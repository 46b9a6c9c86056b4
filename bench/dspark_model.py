"""DSpark in PyTorch, which train_dspark.py trains and the tests compare the engine with.

It takes whole sequences and keeps no cache. Parameters have DeepSpec's names.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional


@dataclass(frozen=True, kw_only=True)
class Config:
    width: int
    hidden_width: int
    heads: int
    key_value_heads: int
    head_size: int
    taps: tuple[int, ...]
    """The target's layers whose results are read. -1 is its embeddings."""
    block_size: int
    mask_token: int
    windows: tuple[int | None, ...] = (None, None)
    """One for each layer."""
    causal: tuple[bool, ...] = (False, False)
    from_anchor: bool = True
    """Whether the anchor's row makes a draft too."""
    rank: int = 0
    markov: str = "vanilla"
    confidence: bool = True
    confidence_with_markov: bool = True
    minimax: bool = False
    """Norms of 1 + w, RoPE on half of a head, and swigluoai."""
    rope_base: float = 10000.0
    epsilon: float = 1e-6

    @property
    def turned(self) -> int:
        return self.head_size // 2 if self.minimax else self.head_size

    @property
    def drafts(self) -> int:
        return self.block_size if self.from_anchor else self.block_size - 1


class Norm(nn.Module):
    def __init__(self, size: int, config: Config) -> None:
        super().__init__()
        self.offset, self.epsilon = float(config.minimax), config.epsilon
        self.weight = nn.Parameter(torch.full((size,), 1 - self.offset))

    def forward(self, x: Tensor) -> Tensor:
        return functional.rms_norm(x.float(), x.shape[-1:], self.offset + self.weight, self.epsilon)


class Attention(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        queries, keys = config.heads * config.head_size, config.key_value_heads * config.head_size
        self.q_proj = nn.Linear(config.width, queries, bias=False)
        self.k_proj = nn.Linear(config.width, keys, bias=False)
        self.v_proj = nn.Linear(config.width, keys, bias=False)
        self.o_proj = nn.Linear(queries, config.width, bias=False)
        self.q_norm, self.k_norm = Norm(config.head_size, config), Norm(config.head_size, config)

    def heads(self, x: Tensor) -> Tensor:
        return x.view(*x.shape[:2], -1, self.config.head_size).transpose(1, 2)

    def turn(self, x: Tensor, positions: Tensor) -> Tensor:
        turned = self.config.turned
        frequencies = 1 / self.config.rope_base ** (torch.arange(0, turned, 2) / turned)
        angles = positions[:, None, :, None] * frequencies
        cos, sin = angles.cos(), angles.sin()
        a, b, rest = x.tensor_split([turned // 2, turned], -1)
        return torch.cat([a * cos - b * sin, b * cos + a * sin, rest], -1)

    def forward(self, rows: Tensor, context: Tensor, positions: Tensor, sees: Tensor) -> Tensor:
        both = torch.cat([context, rows], 1)
        queries = self.q_norm(self.heads(self.q_proj(rows)))
        keys = self.k_norm(self.heads(self.k_proj(both)))
        attended = functional.scaled_dot_product_attention(
            self.turn(queries, positions[:, context.shape[1] :]),
            self.turn(keys, positions),
            self.heads(self.v_proj(both)),
            sees[:, None],
            enable_gqa=True,
        )
        return self.o_proj.forward(attended.transpose(1, 2).flatten(2))


class FeedForward(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.minimax = config.minimax
        self.gate_proj = nn.Linear(config.width, config.hidden_width, bias=False)
        self.up_proj = nn.Linear(config.width, config.hidden_width, bias=False)
        self.down_proj = nn.Linear(config.hidden_width, config.width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        gate, up = self.gate_proj(x), self.up_proj(x)
        if not self.minimax:
            return self.down_proj.forward(functional.silu(gate) * up)
        gate = gate.clamp(max=7)
        return self.down_proj.forward(gate * (1.702 * gate).sigmoid() * (up.clamp(-7, 7) + 1))


class Layer(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.input_layernorm = Norm(config.width, config)
        self.self_attn = Attention(config)
        self.post_attention_layernorm = Norm(config.width, config)
        self.mlp = FeedForward(config)

    def forward(self, rows: Tensor, context: Tensor, positions: Tensor, sees: Tensor) -> Tensor:
        rows = rows + self.self_attn.forward(self.input_layernorm(rows), context, positions, sees)
        return rows + self.mlp.forward(self.post_attention_layernorm(rows))


class MarkovHead(nn.Module):
    def __init__(self, config: Config, vocabulary: int, draft_vocabulary: int) -> None:
        super().__init__()
        self.kind, rank = config.markov, config.rank
        self.markov_w1 = nn.Embedding(vocabulary, rank)
        self.markov_w2 = nn.Linear(rank, draft_vocabulary, bias=False)
        if self.kind == "gated":
            self.gate_proj = nn.Linear(config.width + rank, rank)
        elif self.kind == "rnn":
            self.joint_proj = nn.Linear(2 * rank + config.width, 3 * rank)

    def forward(self, hidden: Tensor, previous: Tensor) -> Tensor:
        """The bias of each row of a block, from the codes of the tokens before them."""
        if self.kind == "gated":
            previous = self.gate_proj(torch.cat([hidden, previous], -1)).sigmoid() * previous
        elif self.kind == "rnn":
            state, outputs = torch.zeros_like(previous[..., 0, :]), []
            for code, row in zip(previous.unbind(-2), hidden.unbind(-2), strict=True):
                gate, new, output = self.joint_proj(torch.cat([state, code, row], -1)).chunk(3, -1)
                state = gate.sigmoid() * state + (1 - gate.sigmoid()) * new.tanh()
                outputs.append(output.tanh())
            previous = torch.stack(outputs, -2)
        return self.markov_w2.forward(previous)


class ConfidenceHead(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.proj = nn.Linear(inputs, 1)


class Drafter(nn.Module):
    def __init__(
        self, config: Config, embeddings: Tensor, head: Tensor, tokens: Tensor | None = None
    ) -> None:
        """`embeddings` and `head` are the target's. `tokens` are those that it may draft."""
        super().__init__()
        self.config = config
        self.tokens = torch.arange(len(head)) if tokens is None else tokens
        self.embeddings, self.head = embeddings.detach(), head.detach()[self.tokens]
        self.fc = nn.Linear(len(config.taps) * config.width, config.width, bias=False)
        self.hidden_norm, self.norm = Norm(config.width, config), Norm(config.width, config)
        self.layers = nn.ModuleList(Layer(config) for _ in config.windows)
        if config.rank:
            self.markov_head = MarkovHead(config, len(embeddings), len(self.tokens))
        if config.confidence:
            codes = config.rank if config.confidence_with_markov else 0
            self.confidence_head = ConfidenceHead(config.width + codes)

    def forward(self, taps: Tensor, anchors: Tensor, places: Tensor) -> Tensor:
        """The final states of the rows that draft: [sequences, blocks, drafts, width].

        `taps` is [sequences, positions, values]. Block b of sequence s starts with the token
        anchors[s, b] at the position places[s, b], and sees only the taps before that.
        """
        config, (sequences, length, _) = self.config, taps.shape
        ids = functional.pad(
            anchors[..., None], (0, config.block_size - 1), value=config.mask_token
        )
        rows = self.embeddings[ids.flatten(1)].float()
        context = self.hidden_norm(self.fc(taps))

        asking = (places[..., None] + torch.arange(config.block_size)).flatten(1)
        positions = torch.cat([torch.arange(length).expand(sequences, -1), asking], 1)
        distance = asking[:, :, None] - positions[:, None]
        block = torch.arange(asking.shape[1]) // config.block_size
        earlier = torch.arange(length) < places[:, block, None]
        in_reach = torch.cat([earlier, (block[:, None] == block).expand(sequences, -1, -1)], 2)
        for layer, window, causal in zip(self.layers, config.windows, config.causal, strict=True):
            sees = in_reach & (distance < window) if window else in_reach
            rows = layer(rows, context, positions, sees & (distance >= 0) if causal else sees)
        return self.norm.forward(rows).view(*ids.shape, -1)[:, :, -config.drafts :]

    def base_logits(self, hidden: Tensor) -> Tensor:
        return functional.linear(hidden, self.head.to(hidden.dtype))

    def predict(self, hidden: Tensor, previous: Tensor) -> tuple[Tensor, Tensor | None]:
        """Logits of `self.tokens` and of acceptance, given the token before each row's draft."""
        logits, features = self.base_logits(hidden), hidden
        if self.config.rank:
            codes = self.markov_head.markov_w1(previous)
            logits = logits + self.markov_head(hidden, codes)
            if self.config.confidence_with_markov:
                features = torch.cat([hidden, codes], -1)
        if not self.config.confidence:
            return logits, None
        return logits, self.confidence_head.proj(features)[..., 0]

    def tensors(self) -> dict[str, Tensor]:
        """What a checkpoint holds."""
        tensors = dict(self.state_dict())
        if len(self.tokens) < len(self.embeddings):
            offsets = self.tokens - torch.arange(len(self.tokens))
            tensors |= {"lm_head.weight": self.head, "d2t": offsets}
        return tensors


def layer_settings(config: Config) -> dict[str, Any]:
    """The part of config.json that is Qwen3's."""
    window = max(window or 0 for window in config.windows)
    return {
        "model_type": "qwen3",
        "num_hidden_layers": len(config.windows),
        "hidden_size": config.width,
        "intermediate_size": config.hidden_width,
        "num_attention_heads": config.heads,
        "num_key_value_heads": config.key_value_heads,
        "head_dim": config.head_size,
        "hidden_act": "silu",
        "rms_norm_eps": config.epsilon,
        "rope_theta": config.rope_base,
        "max_position_embeddings": 32768,
        "layer_types": ["sliding_attention" if w else "full_attention" for w in config.windows],
        "use_sliding_window": window > 0,
        "sliding_window": window or None,
    }


def block_settings(config: Config) -> dict[str, Any]:
    """The part of config.json that is DSpark's, but for the taps."""
    return {
        "block_size": config.block_size,
        "mask_token_id": config.mask_token,
        "markov_rank": config.rank,
        "markov_head_type": config.markov,
        "enable_confidence_head": config.confidence,
        "confidence_head_with_markov": config.confidence_with_markov,
    }


def speculators_settings(drafter: Drafter) -> dict[str, Any]:
    """config.json as the `speculators` package writes it, which allows a small vocabulary."""
    config = drafter.config
    return block_settings(config) | {
        "architectures": ["DSparkSpeculator"],
        "speculators_model_type": "dspark",
        "transformer_layer_config": layer_settings(config)
        | {"vocab_size": len(drafter.embeddings)},
        "aux_hidden_state_layer_ids": [tap + 1 for tap in config.taps],
        "sample_from_anchor": config.from_anchor,
        "sliding_window_non_causal": not any(config.causal),
        "draft_vocab_size": len(drafter.tokens),
    }


def save(folder: Path, settings: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(settings, indent=2))
    save_file({name: t.clone() for name, t in tensors.items()}, folder / "model.safetensors")
