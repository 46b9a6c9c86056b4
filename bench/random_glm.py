#!/usr/bin/env python3
"""Writes a GGUF of GLM-5.3-Flash's layers at their real widths, with random weights.

It is for timing: vlm and llama.cpp both load it, and it answers nonsense. Every fourth layer has
sparse attention and the others KDA. An expert takes 14 MB in Q4_K, and the real model has 45
layers, of which 3 are dense, and 288 experts in each of the others.
"""

import argparse
from collections.abc import Iterator

import gguf
from gguf import GGMLQuantizationType as Type
from random_gguf import (
    Tensor,
    add_numbers,
    add_vocabulary,
    decoder,
    matrix,
    mixture,
    norm,
    parse_options,
    swiglu,
    write,
)

ARCHITECTURE = "glm5-next"
WIDTH, DENSE_WIDTH, EXPERT_WIDTH, EXPERTS_PER_TOKEN = 4096, 12288, 2048, 8
HEADS, KDA_HEAD, TAPS, QUERY_RANK, LATENT, MLA_HEAD = 64, 128, 4, 1536, 512, 256
INDEX_HEADS, INDEX_HEAD, POOL, STREAMS = 32, 128, 4, 4
SPECIAL_TOKENS = ["<|endoftext|>", "[gMASK]", "<sop>", "<|system|>", "<|user|>", "<|assistant|>"]
TEMPLATE = (
    "[gMASK]<sop>{% for m in messages %}<|{{ m.role }}|>{{ m.content }}{% endfor %}<|assistant|>"
)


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
        yield from swiglu("", options.type, WIDTH, DENSE_WIDTH)
    else:
        yield from mixture(options, WIDTH, EXPERT_WIDTH)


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
    add_numbers(writer, counts, numbers)
    writer.add_head_count_kv([int(attends(index)) for index in range(options.layers)])
    writer.add_expert_weights_norm(True)


def main() -> None:
    defaults = {"layers": 4, "dense_layers": 1, "experts": 144, "vocabulary": 154880}
    options = parse_options(__doc__, EXPERTS_PER_TOKEN, expert_type="Q4_K", **defaults)
    writer = gguf.GGUFWriter(options.output, ARCHITECTURE)
    add_settings(writer, options)
    add_vocabulary(writer, options.vocabulary, "glm4", SPECIAL_TOKENS, TEMPLATE)
    write(writer, decoder(options, WIDTH, layer))


if __name__ == "__main__":
    main()
