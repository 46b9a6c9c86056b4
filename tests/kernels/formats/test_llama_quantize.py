"""Models that llama.cpp has quantized give the answers of transformers with the same weights.

LLAMA_QUANTIZE names the program. The model is 256 wide, so that it substitutes no types.
"""

import os
import re
from pathlib import Path

import gguf
import numpy as np
import pytest
import torch
import transformers
from support.gguf_files import DECODER_NAMES, finish, rename, write_decoder
from support.programs import run
from support.random_models import save_text_model
from support.references import (
    EXACT,
    EXACT_TOLERANCE,
    GREEDY,
    Prompt,
    chat_ids,
    divergences,
    largest_error,
)

pytestmark = pytest.mark.skipif("LLAMA_QUANTIZE" not in os.environ, reason="no LLAMA_QUANTIZE")

TYPES = """Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 Q2_K Q3_K Q4_K Q5_K Q6_K IQ1_S IQ1_M IQ2_XXS IQ2_XS IQ2_S
IQ3_XXS IQ3_S IQ4_NL IQ4_XS TQ1_0 TQ2_0 MXFP4 NVFP4 Q1_0 Q2_0""".split()  # noqa: SIM905
QUESTION = "Which of these formats is the smallest, and what does it cost? " * 3
KL_BUDGET = 0.005


def quantize(*args):
    """Returns the type of each of the input's matrices, as llama.cpp reads it."""
    result = run(Path(os.environ["LLAMA_QUANTIZE"]), *args, 2)
    assert result.returncode == 0, result.stderr[-2000:]
    listed = re.findall(r"\] +(\S+\.weight) +- \[.*?\], type = +(\w+)", result.stderr)
    return {name: kind.upper() for name, kind in listed if "norm" not in name}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A folder with a model as GGUF and an importance matrix; the model; its matrices by name."""
    folder = tmp_path_factory.mktemp("source")
    model = save_text_model(folder, "qwen3", num_hidden_layers=4, head_dim=64)
    write_decoder(folder / "f16.gguf", model, transformers.AutoTokenizer.from_pretrained(folder))
    matrices = {
        rename(name.removeprefix("model."), DECODER_NAMES): weights
        for name, weights in model.named_parameters()
        if weights.ndim == 2
    }
    writer = gguf.GGUFWriter(folder / "imatrix.gguf", "imatrix")
    writer.add_array("imatrix.datasets", ["none"])
    writer.add_uint32("imatrix.chunk_count", 1)
    writer.add_uint32("imatrix.chunk_size", 1)
    for name, weights in matrices.items():
        writer.add_tensor(f"{name}.in_sum2", np.ones((1, weights.shape[1]), np.float32))
        writer.add_tensor(f"{name}.counts", np.ones((1, 1), np.float32))
    finish(writer)
    return folder, model, matrices


def quantize_and_compare(vlm_run, source, folder, mix, *flags):
    """Returns the types in the quantized file."""
    origin, model, matrices = source
    path, floats = folder / "quantized.gguf", folder / "f32.gguf"
    quantize("--imatrix", origin / "imatrix.gguf", *flags, origin / "f16.gguf", path, mix)
    types = quantize("--allow-requantize", path, floats, "F32")
    for tensor in gguf.GGUFReader(floats).tensors:
        if tensor.name in matrices:
            matrices[tensor.name].data = torch.tensor(tensor.data)

    prompt = Prompt(chat_ids(transformers.AutoTokenizer.from_pretrained(origin), QUESTION))
    flags = ("-m", path, "-p", QUESTION, "-n", 12)
    assert largest_error(model, prompt, vlm_run.json(*flags, *EXACT)) <= EXACT_TOLERANCE
    everything = ("--top-logprobs", model.config.vocab_size, "--ignore-eos", *GREEDY)
    assert divergences(model, prompt, vlm_run.json(*flags, *everything)).mean() <= KL_BUDGET
    return types


@pytest.mark.parametrize(
    ("mix", "expected"),
    [("Q2_K", {"Q2_K", "Q3_K", "Q6_K"}), ("IQ4_XS", {"IQ4_XS", "Q6_K"})],
)
def test_published_mixes(vlm_run, source, tmp_path, mix, expected):
    assert set(quantize_and_compare(vlm_run, source, tmp_path, mix).values()) == expected


def test_a_file_with_every_type(vlm_run, source, tmp_path):
    wanted = dict(zip((name for name in source[2] if "blk" in name), TYPES, strict=False))
    flags = [word for name, kind in wanted.items() for word in ("--tensor-type", f"{name}={kind}")]
    flags += ["--token-embedding-type", "IQ3_S", "--output-tensor-type", "IQ4_XS"]
    types = quantize_and_compare(vlm_run, source, tmp_path, "Q8_0", *flags)
    assert [types[name] for name in wanted] == TYPES
    assert (types["token_embd.weight"], types["output.weight"]) == ("IQ3_S", "IQ4_XS")
