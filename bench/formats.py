#!/usr/bin/env python3
"""Times vlm beside llama.cpp on each GGUF weight type, taking turns.

The model is a few layers of MiniCPM-V 2.6's decoder with a tiny vocabulary. Every matrix repeats
some random weights that llama.cpp's own library has quantized.
"""

import argparse
import ctypes
import json
import tempfile
from pathlib import Path

import gguf
import numpy as np
from rivals import run

WIDTH, HIDDEN, HEADS, KEY_HEADS = 3584, 18944, 28, 4
KEY_WIDTH = WIDTH // HEADS * KEY_HEADS
MATRICES = {
    "attn_q": (WIDTH, WIDTH),
    "attn_k": (KEY_WIDTH, WIDTH),
    "attn_v": (KEY_WIDTH, WIDTH),
    "attn_output": (WIDTH, WIDTH),
    "ffn_gate": (HIDDEN, WIDTH),
    "ffn_up": (HIDDEN, WIDTH),
    "ffn_down": (WIDTH, HIDDEN),
}
NOT_QUANTIZED_WEIGHTS = {"F32", "F16", "BF16", "F64", "I8", "I16", "I32", "I64", "Q8_1", "Q8_K"}
TYPES = {
    kind.name: int(kind)
    for kind in gguf.GGMLQuantizationType
    if kind.name not in NOT_QUANTIZED_WEIGHTS
} | {"Q2_0": 42, "F8_E4M3": 43}
SAMPLE = 1 << 17
"""Weights, which divides every matrix's count."""


def quantized_sample(llama_cpp: Path, kind: int) -> np.ndarray:
    quantize = ctypes.CDLL(str(llama_cpp / "libggml-base.so")).ggml_quantize_chunk
    pointer, size = ctypes.c_void_p, ctypes.c_int64
    quantize.argtypes = [ctypes.c_int, pointer, pointer, size, size, size, pointer]
    weights = np.random.default_rng(0).normal(0, 0.02, SAMPLE).astype(np.float32)
    importance, blocks = np.ones(256, np.float32), np.zeros(2 * SAMPLE, np.int8)
    arrays = [array.ctypes.data for array in (weights, blocks, importance)]
    return blocks[: quantize(kind, *arrays[:2], 0, SAMPLE // 256, 256, arrays[2])]


def write_model(path: Path, kind: int, sample: np.ndarray, layers: int) -> None:
    writer = gguf.GGUFWriter(path, "qwen2")
    writer.add_block_count(layers)
    writer.add_context_length(32768)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(HIDDEN)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(KEY_HEADS)
    writer.add_layer_norm_rms_eps(1e-6)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("qwen2")
    tokens = [*gguf.vocab.bytes_to_unicode().values(), "ab", "<|im_end|>"]
    writer.add_token_list(tokens)
    writer.add_token_types([1] * 257 + [3])
    writer.add_token_merges(["a b"])
    writer.add_eos_token_id(257)
    embeddings = np.random.default_rng(1).normal(size=(len(tokens), WIDTH))
    writer.add_tensor("token_embd.weight", embeddings.astype(np.float16))
    writer.add_tensor("output_norm.weight", np.ones(WIDTH, np.float32))
    for layer in range(layers):
        for norm in ("attn_norm", "ffn_norm"):
            writer.add_tensor(f"blk.{layer}.{norm}.weight", np.ones(WIDTH, np.float32))
        for matrix, (rows, cols) in MATRICES.items():
            name = f"blk.{layer}.{matrix}"
            # As plain bytes, whose type and shape are then replaced: gguf lacks some types.
            writer.add_tensor(f"{name}.weight", np.tile(sample, rows * cols // SAMPLE))
            vars(writer.tensors[0][f"{name}.weight"]).update(dtype=kind, shape=(rows, cols))
            if matrix in ("attn_q", "attn_k", "attn_v"):
                writer.add_tensor(f"{name}.bias", np.zeros(rows, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def time_vlm(args: argparse.Namespace, model: Path) -> list[float]:
    """Mean tokens a second, in prefill and in decode."""
    output = run(
        *(args.vlm / "vlm-bench", "model", "-m", model, "-t", args.threads, "--batch", 1),
        *("--prompt-tokens", args.prompt_tokens, "--context", 16),
        *("--benchmark_format=json", "--benchmark_min_time=0.3"),
    ).stdout
    results = json.loads(output)["benchmarks"]
    return [each["items/s"] * each["best_ms"] / each["real_time"] for each in results]


def time_llama_cpp(args: argparse.Namespace, model: Path) -> list[float]:
    output = run(
        *(args.llama_cpp / "llama-bench", "-m", model, "-t", args.threads, "-r", 1, "-o", "json"),
        *("-p", args.prompt_tokens, "-n", 32),
    ).stdout
    return [each["avg_ts"] for each in json.loads(output)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("types", nargs="*", default=list(TYPES), help="all by default")
    parser.add_argument("--llama-cpp", type=Path, required=True, help="programs and libraries")
    parser.add_argument("--vlm", type=Path, default=Path("build/bin"), help="programs")
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--layers", type=int, default=3)
    parser.add_argument("--prompt-tokens", type=int, default=690)
    args = parser.parse_args()
    if unknown := set(args.types) - set(TYPES):
        parser.error(f"unknown types: {', '.join(unknown)}; choose from {', '.join(TYPES)}")
    print(
        "| Type | Prefill, tok/s | llama.cpp | Decode, tok/s | llama.cpp |\n|---|---|---|---|---|"
    )
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model.gguf")
        for name in args.types:
            write_model(
                model, TYPES[name], quantized_sample(args.llama_cpp, TYPES[name]), args.layers
            )
            pairs = zip(time_vlm(args, model), time_llama_cpp(args, model), strict=True)
            cells = [f"{ours:.0f} | {theirs:.0f} ({ours / theirs:.2f}x)" for ours, theirs in pairs]
            print("|", " | ".join([name, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
