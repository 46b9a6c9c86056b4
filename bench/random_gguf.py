"""What the writers of large GGUF files with random weights have in common."""

import argparse
import dataclasses
import functools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type

# gguf cannot quantize to these, so their codes are drawn. Where a block's f16 scales are, and the
# ratio between them that centres its values.
DRAWN_TYPES: dict[Type, dict[int, float]] = {
    Type.Q4_K: {0: 1, 2: 7.5},
    Type.Q5_K: {0: 1, 2: 15.5},
    Type.Q6_K: {208: 1},
}
TYPES = [Type.BF16, Type.F16, Type.Q8_0, Type.Q4_0, Type.NVFP4, *DRAWN_TYPES]
NVFP4_FACTOR, E2M1_DEVIATION = 2**-10, 2.93
RUN = 256
"""Matrices are put together from a stock of runs of this many weights."""
random = np.random.default_rng(0)


def nvfp4_blocks(shape: tuple[int, int], deviation: float) -> np.ndarray:
    """Each is four E4M3 scales and their codes. A factor beside the matrix does the rest."""
    stored = gguf.quant_shape_to_byte_shape(shape, Type.NVFP4)
    blocks = random.integers(0, 256, stored, np.uint8).reshape(-1, 36)
    one = 0x38 + 8 * round(math.log2(deviation / NVFP4_FACTOR / E2M1_DEVIATION))
    blocks[:, :4] = random.integers(one - 4, one + 4, (len(blocks), 4))
    return blocks.reshape(stored)


@functools.cache
def stock(kind: Type, deviation: float) -> np.ndarray:
    shape = (1 << 14, RUN)
    if kind == Type.NVFP4:
        return nvfp4_blocks(shape, deviation)
    if kind not in DRAWN_TYPES:
        return gguf.quantize(random.standard_normal(shape, np.float32) * deviation, kind)
    blocks = random.integers(0, 256, gguf.quant_shape_to_byte_shape(shape, kind), np.uint8)

    def scaled(scale: float) -> np.ndarray:
        for offset, ratio in DRAWN_TYPES[kind].items():
            blocks[:, offset : offset + 2] = np.array([scale * ratio], "f2").view(np.uint8)
        return blocks

    return scaled(deviation / gguf.dequantize(scaled(1), kind).std())


@dataclasses.dataclass(frozen=True)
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


def swiglu(suffix: str, kind: Type, width: int, hidden: int, *stack: int) -> Iterator[Tensor]:
    for part, shape in {
        "gate": (hidden, width),
        "up": (hidden, width),
        "down": (width, hidden),
    }.items():
        yield matrix(f"ffn_{part}{suffix}", kind, *stack, *shape)
        if kind == Type.NVFP4:
            yield Tensor(
                f"ffn_{part}{suffix}.scale", stack, mean=NVFP4_FACTOR, deviation=NVFP4_FACTOR / 10
            )


def mixture(options: argparse.Namespace, width: int, hidden: int) -> Iterator[Tensor]:
    yield matrix("ffn_gate_inp", Type.F32, options.experts, width)
    yield Tensor("exp_probs_b.bias", (options.experts,), deviation=0.01)
    yield from swiglu("_shexp", options.type, width, hidden)
    yield from swiglu("_exps", options.expert_type, width, hidden, options.experts)


def decoder(
    options: argparse.Namespace,
    width: int,
    layer: Callable[[int, argparse.Namespace], Iterable[Tensor]],
) -> Iterator[Tensor]:
    yield Tensor("token_embd.weight", (options.vocabulary, width), options.type, deviation=1)
    yield norm("output_norm", width)
    yield matrix("output", options.type, options.vocabulary, width)
    for index in range(options.layers):
        for tensor in layer(index, options):
            yield dataclasses.replace(tensor, name=f"blk.{index}.{tensor.name}")


def add_numbers(
    writer: gguf.GGUFWriter, counts: Mapping[str, int], numbers: Mapping[str, float]
) -> None:
    for key, count in counts.items():
        writer.add_uint32(f"{writer.arch}.{key}", count)
    for key, number in numbers.items():
        writer.add_float32(f"{writer.arch}.{key}", number)


def add_vocabulary(
    writer: gguf.GGUFWriter, size: int, splitter: str, special: list[str], template: str
) -> None:
    """A token for each byte, so a prompt has as many tokens as bytes, and then made-up words.

    The first special token ends a text, and the second starts one.
    """
    alphabet = list(gguf.vocab.bytes_to_unicode().values())
    tokens = [*special, *alphabet, "ĀĀ"]
    tokens += [f"Ġword{index}" for index in range(len(tokens), size)]
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(splitter)
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.CONTROL if t in special else kinds.NORMAL for t in tokens])
    writer.add_token_merges(["Ā Ā"])
    writer.add_eos_token_id(0)
    writer.add_bos_token_id(1)
    writer.add_chat_template(template)


def parse_options(
    description: str, experts_per_token: int, **defaults: object
) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    names = [kind.name for kind in TYPES]
    unscaled = [name for name in names if name != "NVFP4"]
    default = " (default: %(default)s)"
    parser.add_argument("output", type=Path)
    parser.add_argument("--layers", type=int, help="in all" + default)
    parser.add_argument("--dense-layers", type=int, help="without experts" + default)
    parser.add_argument("--experts", type=int, help="in a layer" + default)
    parser.add_argument("--vocabulary", type=int, help="tokens" + default)
    parser.add_argument("--type", choices=unscaled, default="Q8_0", help="of the rest" + default)
    parser.add_argument("--expert-type", choices=names, help="routed" + default)
    parser.set_defaults(**defaults)
    options = parser.parse_args()
    if options.layers < 1 or not 0 <= options.dense_layers <= options.layers:
        parser.error("--layers must be at least 1, and --dense-layers from 0 to that")
    if options.experts < experts_per_token or options.vocabulary < 512:
        parser.error(f"--experts must be at least {experts_per_token}, and --vocabulary 512")
    options.type, options.expert_type = Type[options.type], Type[options.expert_type]
    return options


def write(writer: gguf.GGUFWriter, tensors: Iterable[Tensor]) -> None:
    plan = list(tensors)
    for tensor in plan:
        writer.add_tensor_info(
            tensor.name, tensor.shape, np.dtype("f4"), tensor.size(), tensor.kind
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for tensor in plan:  # One at a time, so that the file may be larger than memory.
        writer.write_tensor_data(tensor.draw())
    writer.close()
