#!/usr/bin/env python3
"""Writes a GGUF of MiniMax-M3.1-Flash's layers at their real widths, with random weights.

It is for timing: vlm and llama.cpp both load it, and it answers nonsense. An expert takes 32 MB in
NVFP4, and the real model has 60 layers, of which 3 are dense, and 128 experts in each of the
others. By default the head has the share of a token's bytes that it has there.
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

ARCHITECTURE = "minimax-m3"
WIDTH, DENSE_WIDTH, EXPERT_WIDTH, EXPERTS_PER_TOKEN = 6144, 12288, 3072, 4
HEADS, KEY_VALUE_HEADS, HEAD = 64, 4, 128
SPECIAL_TOKENS = ["[e~[", "]~!b[", "]~b]"]
TEMPLATE = "]~!b[{% for m in messages %}]~b]{{ m.role }}\n{{ m.content }}[e~[\n{% endfor %}]~b]ai\n"


def layer(index: int, options: argparse.Namespace) -> Iterator[Tensor]:
    yield norm("attn_norm", WIDTH)
    for part, heads in {"q": HEADS, "k": KEY_VALUE_HEADS, "v": KEY_VALUE_HEADS}.items():
        yield matrix(f"attn_{part}", options.type, heads * HEAD, WIDTH)
    for part, heads in {"q": KEY_VALUE_HEADS, "k": 1}.items():
        yield norm(f"attn_{part}_norm", HEAD)
        yield matrix(f"indexer.{part}_proj", Type.F32, heads * HEAD, WIDTH)
        yield norm(f"indexer.{part}_norm", HEAD)
    yield matrix("attn_output", options.type, WIDTH, HEADS * HEAD)
    yield norm("ffn_norm", WIDTH)
    if index < options.dense_layers:
        yield from swiglu("", options.type, WIDTH, DENSE_WIDTH)
    else:
        yield from mixture(options, WIDTH, EXPERT_WIDTH)


def add_settings(writer: gguf.GGUFWriter, options: argparse.Namespace) -> None:
    counts = {
        "block_count": options.layers,
        "leading_dense_block_count": options.dense_layers,
        "context_length": 1 << 20,
        "embedding_length": WIDTH,
        "feed_forward_length": DENSE_WIDTH,
        "attention.head_count": HEADS,
        "attention.head_count_kv": KEY_VALUE_HEADS,
        "attention.key_length": HEAD,
        "attention.value_length": HEAD,
        "attention.indexer.head_count": KEY_VALUE_HEADS,
        "attention.indexer.key_length": HEAD,
        "attention.indexer.top_k": 16,
        "attention.indexer.block_size": 128,
        "attention.indexer.local_blocks": 1,
        "rope.dimension_count": HEAD // 2,
        "expert_count": options.experts,
        "expert_used_count": EXPERTS_PER_TOKEN,
        "expert_shared_count": 1,
        "expert_feed_forward_length": EXPERT_WIDTH,
        "expert_gating_func": 2,
    }
    numbers = {
        "attention.layer_norm_rms_epsilon": 1e-6,
        "rope.freq_base": 1e7,
        "expert_weights_scale": 2,
    }
    add_numbers(writer, counts, numbers)
    writer.add_array(f"{ARCHITECTURE}.attention.indexer.types", [True] * options.layers)
    writer.add_expert_weights_norm(True)


def main() -> None:
    defaults = {"layers": 3, "dense_layers": 0, "experts": 88, "vocabulary": 18944}
    options = parse_options(__doc__, EXPERTS_PER_TOKEN, expert_type="NVFP4", **defaults)
    writer = gguf.GGUFWriter(options.output, ARCHITECTURE)
    add_settings(writer, options)
    add_vocabulary(writer, options.vocabulary, "minimax-m2", SPECIAL_TOKENS, TEMPLATE)
    write(writer, decoder(options, WIDTH, layer))


if __name__ == "__main__":
    main()
