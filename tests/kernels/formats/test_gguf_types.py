"""Random blocks of every GGUF type decode to the values that the gguf package gives them.

matmul_test.cpp then holds every kernel on every ISA to these values.
"""

import runpy
from pathlib import Path

import gguf
import numpy as np
import pytest
from support.programs import run

Type = gguf.GGMLQuantizationType
GRIDS = Path(__file__).resolve().parents[3] / "third_party" / "iq_grids"
ROWS, COLS = 100, 2048  # Enough to meet nearly every point of the largest grid.
NOT_WEIGHTS = {"Q8_1", "Q8_K", "F64", "I8", "I16", "I32", "I64"}


def signed_fields(blocks, bits, values):
    planes = np.unpackbits(blocks[:, 2:], axis=1, bitorder="little").reshape(len(blocks), -1, bits)
    return np.float32(values)[planes @ (1 << np.arange(bits))] * blocks[:, :2].copy().view("f2")


def e4m3(codes):
    exponent, mantissa = np.float32(codes >> 3 & 15), np.float32(codes & 7)
    size = np.where(exponent == 0, mantissa / 512, (8 + mantissa) * 2 ** (exponent - 10))
    return np.where(codes & 127 == 127, np.nan, np.where(codes < 128, size, -size))


# By name: the number, the weights and bytes of a block, and the decoder.
TYPES = {
    kind.name: (kind, *gguf.GGML_QUANT_SIZES[kind], lambda b, kind=kind: gguf.dequantize(b, kind))
    for kind in Type
    if kind.name not in NOT_WEIGHTS
} | {  # The package cannot decode these. test_llama_quantize.py checks the first two with ggml.
    "Q1_0": (41, 128, 18, lambda blocks: signed_fields(blocks, 1, [-1, 1])),
    "Q2_0": (42, 64, 18, lambda blocks: signed_fields(blocks, 2, [-1, 0, 1, 2])),
    "F8_E4M3": (43, 1, 1, e4m3),
}


def random_matrix(name):
    """Its bytes and its values. Random blocks are kept if their values are of sane size."""
    _, weights, size, decode = TYPES[name]
    count = ROWS * COLS // weights
    blocks = np.random.default_rng(size).integers(0, 256, (8 * count, size), np.uint8)
    with np.errstate(all="ignore"):
        values = decode(blocks).reshape(len(blocks), weights)
    largest = np.abs(values).max(axis=1)
    kept = np.flatnonzero((largest < 1e20) & ((largest > 1e-20) | (largest == 0)))[:count]
    return blocks[kept], values[kept].reshape(ROWS, COLS)


@pytest.fixture
def decoded(build_dir, tmp_path):
    def decode(name, blocks, shape, scale=None):
        writer = gguf.GGUFWriter(tmp_path / "m.gguf", "llama")
        # As a plain array, whose type and shape are then replaced: the package lacks some types.
        writer.add_tensor("m.weight", blocks.view(np.int8))
        info = writer.tensors[0]["m.weight"]
        info.dtype, info.shape = TYPES[name][0], shape
        if scale is not None:
            writer.add_tensor("m.scale", np.float32(scale))
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        result = run(build_dir / "tests" / "probe-weights", tmp_path / "m.gguf", tmp_path)
        assert result.returncode == 0, result.stderr
        assert result.stdout.split()[:2] == ["m.weight", name]
        return np.fromfile(tmp_path / "m.weight", np.float32).reshape(shape)

    return decode


@pytest.mark.parametrize("name", TYPES)
def test_values_are_exactly_the_packages(decoded, name):
    blocks, values = random_matrix(name)
    np.testing.assert_array_equal(decoded(name, blocks, (ROWS, COLS)), values)


@pytest.mark.parametrize("name", ["NVFP4", "F8_E4M3"])
@pytest.mark.parametrize("scale", [[0.25], [0.5, 8, 0.125, 2]])
def test_a_scale_tensor_multiplies_all_or_each_expert(decoded, name, scale):
    blocks, values = random_matrix(name)
    shape = (4, ROWS // 4, COLS)
    expected = values.reshape(shape) * np.float32(scale)[:, None, None]
    np.testing.assert_array_equal(decoded(name, blocks, shape, scale), expected)


def test_the_grids_are_what_their_script_writes():
    assert (GRIDS / "iq_grids.h").read_text() == runpy.run_path(GRIDS / "generate.py")["header"]()
