#!/usr/bin/env python3
"""Writes a GGUF of GLM-5.3-Flash's layers at their real widths, with random weights.

It is for timing: vlm and llama.cpp both load it, and it answers nonsense. Every fourth layer has
sparse attention and the others KDA. An expert takes 14 MB in Q4_K, and the real model has 45
layers, of which 3 are dense, and 288 experts in each of the others.
"""

import argparse
import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type

ARCHITECTURE = "glm5-next"
WIDTH, DENSE_WIDTH, EXPERT_WIDTH, EXPERTS_PER_TOKEN = 4096, 12288, 2048, 8
HEADS, KDA_HEAD, TAPS, QUERY_RANK, LATENT, MLA_HEAD = 64, 128, 4, 1536, 512, 256
INDEX_HEADS, INDEX_HEAD, POOL, STREAMS = 32, 128, 4, 4
SPECIAL_TOKENS = ["<|endoftext|>", "[gMASK]", "<sop>", "<|system|>", "<|user|>", "<|assistant|>"]
TEMPLATE = (
    "[gMASK]<sop>{% for m in messages %}<|{{ m.role }}|>{{ m.content }}{% endfor %}<|assistant|>"
)

# gguf cannot quantize to these, so their codes are drawn. Where a block's f16 scales are, and the
# ratio between them that centres its values.
DRAWN_TYPES: dict[Type, dict[int, float]] = {
    Type.Q4_K: {0: 1, 2: 7.5},
    Type.Q5_K: {0: 1, 2: 15.5},
    Type.Q6_K: {208: 1},
}
TYPES = [Type.BF16, Type.F16, Type.Q8_0, Type.Q4_0, *DRAWN_TYPES]
RUN = 256
"""Matrices are put together from a stock of runs of this many weights."""
random = np.random.default_rng(0)


@functools.cache
def stock(kind: Type, deviation: float) -> np.ndarray:
    shape = (1 << 14, RUN)
    if kind not in DRAWN_TYPES:
        return gguf.quantize(random.standard_normal(shape, np.float32) * deviation, kind)
    blocks = random.integers(0, 256, gguf.quant_shape_to_byte_shape(shape, kind), np.uint8)

    def scaled(scale: float) -> np.ndarray:
        for offset, ratio in DRAWN_TYPES[kind].items():
            blocks[:, offset : offset + 2] = np.array([scale * ratio], "f2").view(np.uint8)
        return blocks

    return scaled(deviation / gguf.dequantize(scaled(1), kind).std())


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple[int, ...]
    kind: Type = Type.F32
    mean: float = 0
    deviation: float = 0.1

    def size(self) -> int:
        block_weights, block_bytes = gguf.GGML_QUANT_SIZES[self.kind]
        return int(math.prod(self.shape) // block_weights * block_bytes)

    def draw(self) -> np.ndarray:
        if self.kind == Type.F32:
            return random.normal(self.mean, self.deviation, self.shape).astype(np.float32)
        runs = stock(self.kind, self.deviation)
        return runs.take(random.integers(len(runs), size=math.prod(self.shape) // RUN), axis=0)


def matrix(module: str, kind: Type, *shape: int) -> Tensor:
    """It keeps the size of its input's values."""
    if shape[-1] % gguf.GGML_QUANT_SIZES[kind][0]:
        kind = Type.Q8_0
    return Tensor(f"{module}.weight", shape, kind, deviation=shape[-1] ** -0.5)


def norm(module: str, size: int) -> Tensor:
    return Tensor(f"{module}.weight", (size,), mean=1)


def kda(kind: Type) -> Iterator[Tensor]:
    channels = HEADS * KDA_HEAD
    for part in "qkv":
        yield matrix(f"attn_{part}", kind, channels, WIDTH)
        yield matrix(f"ssm_conv1d_{part}", Type.F32, 1, channels, 1, TAPS)
    for part in "fg":
        yield matrix(f"ssm_{part}_a", kind, KDA_HEAD, WIDTH)
        yield matrix(f"ssm_{part}_b", kind, channels, KDA_HEAD)
    yield matrix("ssm_beta", kind, HEADS, WIDTH)
    yield Tensor("ssm_a", (HEADS,), mean=-1)
    yield Tensor("ssm_dt.bias", (channels,), mean=-3, deviation=1)
    yield norm("ssm_norm", KDA_HEAD)
    yield matrix("attn_output", kind, WIDTH, channels)


def sparse_attention(kind: Type) -> Iterator[Tensor]:
    yield matrix("attn_q_a", kind, QUERY_RANK, WIDTH)
    yield norm("attn_q_a_norm", QUERY_RANK)
    yield matrix("attn_q_b", kind, HEADS * MLA_HEAD, QUERY_RANK)
    yield matrix("attn_kv_a_mqa", kind, LATENT, WIDTH)
    yield norm("attn_kv_a_norm", LATENT)
    yield matrix("attn_k_b", kind, HEADS, LATENT, MLA_HEAD)
    yield matrix("attn_v_b", kind, HEADS, MLA_HEAD, LATENT)
    yield matrix("attn_output", kind, WIDTH, HEADS * MLA_HEAD)
    yield matrix("indexer.attn_q_b", kind, INDEX_HEADS * INDEX_HEAD, QUERY_RANK)
    yield matrix("indexer.attn_k", kind, INDEX_HEAD, WIDTH)
    yield norm("indexer.k_norm", INDEX_HEAD)
    yield Tensor("indexer.k_norm.bias", (INDEX_HEAD,))
    yield matrix("indexer.proj", Type.F32, INDEX_HEADS, WIDTH)
    yield matrix("indexer_compressor_gate", Type.F32, INDEX_HEAD, WIDTH)
    yield matrix("indexer_compressor_ape", Type.F32, POOL, INDEX_HEAD)


def swiglu(suffix: str, kind: Type, hidden: int, *stack: int) -> Iterator[Tensor]:
    yield matrix(f"ffn_gate{suffix}", kind, *stack, hidden, WIDTH)
    yield matrix(f"ffn_up{suffix}", kind, *stack, hidden, WIDTH)
    yield matrix(f"ffn_down{suffix}", kind, *stack, WIDTH, hidden)


def attends(index: int) -> bool:
    return index % 4 == 3


def layer(index: int, options: argparse.Namespace) -> Iterator[Tensor]:
    weights = STREAMS * (STREAMS + 2)
    for site in ("attn", "ffn"):
        yield norm(f"{site}_norm", WIDTH)
        yield matrix(f"hc_{site}_fn", Type.F32, weights, STREAMS * WIDTH)
        yield Tensor(f"hc_{site}_base.weight", (weights,))
        yield Tensor(f"hc_{site}_scale.weight", (3,), mean=1)
    yield from sparse_attention(options.type) if attends(index) else kda(options.type)
    if index < options.dense_layers:
        yield from swiglu("", options.type, DENSE_WIDTH)
        return
    yield matrix("ffn_gate_inp", Type.F32, options.experts, WIDTH)
    yield Tensor("exp_probs_b.bias", (options.experts,), deviation=0.01)
    yield from swiglu("_shexp", options.type, EXPERT_WIDTH)
    yield from swiglu("_exps", options.expert_type, EXPERT_WIDTH, options.experts)


def tensors(options: argparse.Namespace) -> dict[str, Tensor]:
    ends = [
        Tensor("token_embd.weight", (options.vocabulary, WIDTH), options.type, deviation=1),
        norm("output_norm", WIDTH),
        matrix("output", options.type, options.vocabulary, WIDTH),
    ]
    return {tensor.name: tensor for tensor in ends} | {
        f"blk.{index}.{tensor.name}": tensor
        for index in range(options.layers)
        for tensor in layer(index, options)
    }


def add_settings(writer: gguf.GGUFWriter, options: argparse.Namespace) -> None:
    counts = {
        "block_count": options.layers,
        "leading_dense_block_count": options.dense_layers,
        "context_length": 1 << 20,
        "vocab_size": options.vocabulary,
        "embedding_length": WIDTH,
        "feed_forward_length": DENSE_WIDTH,
        "attention.head_count": HEADS,
        "attention.q_lora_rank": QUERY_RANK,
        "attention.kv_lora_rank": LATENT,
        "attention.key_length": LATENT,
        "attention.value_length": LATENT,
        "attention.key_length_mla": MLA_HEAD,
        "attention.value_length_mla": MLA_HEAD,
        "attention.indexer.head_count": INDEX_HEADS,
        "attention.indexer.key_length": INDEX_HEAD,
        "attention.indexer.top_k": 2048,
        "attention.indexer.kpool": POOL,
        "rope.dimension_count": 0,
        "ssm.conv_kernel": TAPS,
        "kda.head_dim": KDA_HEAD,
        "hyper_connection.count": STREAMS,
        "hyper_connection.sinkhorn_iterations": 20,
        "expert_count": options.experts,
        "expert_used_count": EXPERTS_PER_TOKEN,
        "expert_shared_count": 1,
        "expert_feed_forward_length": EXPERT_WIDTH,
        "expert_gating_func": 2,
    }
    numbers = {
        "attention.layer_norm_rms_epsilon": 1e-5,
        "attention.layer_norm_epsilon": 1e-6,
        "kda.gate_lower_bound": -5,
        "hyper_connection.epsilon": 1e-6,
        "expert_weights_scale": 2.5,
        "swiglu_clamp_exp": 10,
    }
    for key, count in counts.items():
        writer.add_uint32(f"{ARCHITECTURE}.{key}", count)
    for key, number in numbers.items():
        writer.add_float32(f"{ARCHITECTURE}.{key}", number)
    writer.add_head_count_kv([int(attends(index)) for index in range(options.layers)])
    writer.add_expert_weights_norm(True)


def add_vocabulary(writer: gguf.GGUFWriter, size: int) -> None:
    """A token for each byte, so a prompt has as many tokens as bytes, and then made-up words."""
    alphabet = list(gguf.vocab.bytes_to_unicode().values())
    tokens = [*SPECIAL_TOKENS, *alphabet, "ĀĀ"]
    tokens += [f"Ġword{index}" for index in range(len(tokens), size)]
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("glm4")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.CONTROL if t in SPECIAL_TOKENS else kinds.NORMAL for t in tokens])
    writer.add_token_merges(["Ā Ā"])
    writer.add_bos_token_id(SPECIAL_TOKENS.index("[gMASK]"))
    writer.add_eos_token_id(SPECIAL_TOKENS.index("<|endoftext|>"))
    writer.add_chat_template(TEMPLATE)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    names = [kind.name for kind in TYPES]
    default = " (default: %(default)s)"
    parser.add_argument("output", type=Path)
    parser.add_argument("--layers", type=int, default=4, help="in all" + default)
    parser.add_argument("--dense-layers", type=int, default=1, help="without experts" + default)
    parser.add_argument("--experts", type=int, default=144, help="in a layer" + default)
    parser.add_argument("--vocabulary", type=int, default=154880, help="tokens" + default)
    parser.add_argument("--type", choices=names, default="Q8_0", help="of the rest" + default)
    parser.add_argument("--expert-type", choices=names, default="Q4_K", help="routed" + default)
    options = parser.parse_args()
    if options.layers < 1 or not 0 <= options.dense_layers <= options.layers:
        parser.error("--layers must be at least 1, and --dense-layers from 0 to that")
    if options.experts < EXPERTS_PER_TOKEN or options.vocabulary < 512:
        parser.error(f"--experts must be at least {EXPERTS_PER_TOKEN}, and --vocabulary 512")
    options.type, options.expert_type = Type[options.type], Type[options.expert_type]
    return options


def main() -> None:
    options = parse_options()
    writer = gguf.GGUFWriter(options.output, ARCHITECTURE)
    add_settings(writer, options)
    add_vocabulary(writer, options.vocabulary)
    plan = tensors(options)
    for name, tensor in plan.items():
        writer.add_tensor_info(name, tensor.shape, np.dtype("f4"), tensor.size(), tensor.kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for tensor in plan.values():  # One at a time, so that the file may be larger than memory.
        writer.write_tensor_data(tensor.draw())
    writer.close()


if __name__ == "__main__":
    main()
