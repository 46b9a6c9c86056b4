"""Quantized checkpoints answer as transformers does with their dequantized weights."""

import numpy as np
import pytest
import transformers
from safetensors.torch import load_file
from support.quantizers import packed, scaled
from support.quantizers.checkpoints import copy_with, quantize_modules
from support.quantizers.samples import RECIPES, WIDTH, Sample
from support.quantizers.writer import writer_or_skip
from support.random_models import save_text_model
from support.references import (
    EXACT,
    EXACT_TOLERANCE,
    GREEDY,
    Prompt,
    SmolVlm,
    chat_ids,
    divergences,
    draw_picture,
    largest_error,
)

BUDGET = 0.005
# Long enough to be multiplied as many rows.
QUESTION = (
    "A friend of mine keeps bees on the roof of a library, and says that the honey tastes "
    "different in each season because of the trees in the streets around it. I would like to "
    "understand this better. Explain how bees make honey, and why its taste changes."
)


@pytest.fixture(scope="module")
def small_llamas(tmp_path_factory):
    """The folder and the model for each size of feed-forward block."""
    models = {}
    for inner in {recipe.inner for recipe in RECIPES.values() if not recipe.experts}:
        folder = tmp_path_factory.mktemp("llama")
        sizes = {"hidden_size": WIDTH, "intermediate_size": inner, "num_attention_heads": 2}
        models[inner] = folder, save_text_model(folder, num_hidden_layers=1, **sizes)
    return models


@pytest.mark.parametrize("name", [name for name in RECIPES if not RECIPES[name].experts])
def test_each_layout_in_a_model(vlm_run, loader, small_llamas, tmp_path, name):
    """AutoGPTQ's modules also have biases of zeros, which this model has no place for."""
    sample = Sample.load(name)
    source, model = small_llamas[RECIPES[name].inner]
    names = ("model.layers.0.mlp.up_proj", "model.layers.0.mlp.down_proj")
    tensors = load_file(source / "model.safetensors")
    for module in names:
        del tensors[f"{module}.weight"]
    folder = copy_with(source, tmp_path / "model", tensors | sample.tensors(*names), sample.config)
    values = loader.load(folder).values
    sample.check(values, *names)
    model.load_state_dict(values, strict=False)

    exact = vlm_run.json("-m", folder, "-p", QUESTION, "-n", 3, *EXACT)
    assert largest_error(model, Prompt(exact["prompt_ids"]), exact) < EXACT_TOLERANCE
    flags = ("-n", 8, "--ignore-eos", "--top-logprobs", model.config.vocab_size, *GREEDY)
    fast = vlm_run.json("-m", folder, "-p", QUESTION, *flags)
    assert divergences(model, Prompt(fast["prompt_ids"]), fast).mean() <= BUDGET


def test_quantized_modules_with_biases_and_a_quantized_head(vlm_run, tmp_path):
    model = save_text_model(tmp_path / "source", "qwen2")
    writer = scaled.transformers_fp8((128, 128))
    stored, values = quantize_modules(tmp_path / "source", writer, "_proj|lm_head|embed_tokens")
    model.load_state_dict(values)
    folder = copy_with(tmp_path / "source", tmp_path / "model", stored, writer.config)
    answer = vlm_run.json("-m", folder, "-p", QUESTION, "-n", 4, *EXACT)
    assert largest_error(model, Prompt(answer["prompt_ids"]), answer) < EXACT_TOLERANCE


def as_mlx_vlm_saves(tensors):
    saved = {}
    for name, tensor in tensors.items():
        renamed = name.removeprefix("model.").replace("text_model", "language_model")
        renamed = renamed.replace("lm_head", "language_model.lm_head")
        saved[renamed] = tensor.movedim(1, -1) if tensor.ndim == 4 else tensor
    return saved


@pytest.mark.parametrize(
    ("make", "args"),
    [
        (scaled.transformers_fp8, [(128, 128)]),
        (scaled.bitsandbytes_4bit, ["nf4", True]),  # The tower's blocks of 64 cross its rows.
        (scaled.mlx, ["nvfp4", 4, 16]),
    ],
)
def test_a_quantized_tower(vlm_run, tiny_vlm, tmp_path, make, args):
    writer = writer_or_skip(make, *args)
    is_mlx = make is scaled.mlx
    modules = "" if is_mlx else "proj|fc[12]"  # MLX quantizes embeddings too.
    stored, values = quantize_modules(tiny_vlm, writer, modules)
    stored = as_mlx_vlm_saves(stored) if is_mlx else stored
    folder = copy_with(tiny_vlm, tmp_path / "model", stored, writer.config)
    reference = SmolVlm.load(tiny_vlm)
    reference.model.load_state_dict(values)
    picture = draw_picture(tmp_path, 100, 70)
    prompt = SmolVlm(reference.model, reference.processor).prompt([picture], "What?")

    flags = ("-m", folder, "--image", picture, "-p", "What?", "-n", 8)
    assert largest_error(reference.model, prompt, vlm_run.json(*flags, *EXACT)) < EXACT_TOLERANCE
    whole = ("--top-logprobs", reference.model.lm_head.out_features, "--ignore-eos", *GREEDY)
    assert divergences(reference.model, prompt, vlm_run.json(*flags, *whole)).mean() <= BUDGET


def compressed(type_name, layout, **keys):
    return lambda: scaled.compressed_tensors(type_name, layout, **keys)


METHODS = {
    "fp8": lambda: scaled.transformers_fp8((128, 128)),
    "gptq-4": lambda: packed.gptqmodel(4, 128, True, "gptq"),
    "gptq-4-desc-act": lambda: packed.gptqmodel(4, 64, False, "gptq_v2", True),
    "gptq-3": lambda: packed.gptqmodel(3, 32, False, "gptq"),
    "gptq-8": lambda: packed.gptqmodel(8, -1, True, "gptq"),
    "awq": lambda: packed.awq("gemm", 64),
    "nf4": lambda: scaled.bitsandbytes_4bit("nf4", True),
    "fp4": lambda: scaled.bitsandbytes_4bit("fp4"),
    "bnb-int8": scaled.bitsandbytes_int8,
    "ct-int4": compressed("INT4", "pack-quantized", num_bits=4, group_size=64, symmetric=False),
    "ct-fp8-channel": compressed("FP8", "float-quantized", preset="FP8_DYNAMIC"),
    "ct-mxfp4": compressed("MXFP4", "mxfp4-pack-quantized", preset="MXFP4A16"),
    "ct-nvfp4": compressed("NVFP4", "nvfp4-pack-quantized", preset="NVFP4A16"),
    "modelopt-nvfp4": lambda: scaled.modelopt("NVFP4"),
    "modelopt-mxfp8": lambda: scaled.modelopt("MXFP8"),
    "mlx-4": lambda: scaled.mlx("affine", 4, 64),
}


@pytest.fixture(scope="module")
def trained(smollm2):
    model = transformers.AutoModelForCausalLM.from_pretrained(smollm2, dtype="float32").eval()
    return model, Prompt(chat_ids(transformers.AutoTokenizer.from_pretrained(smollm2), QUESTION))


@pytest.mark.parametrize(
    "method",
    [pytest.param(name, marks=[] if name == "fp8" else pytest.mark.full) for name in METHODS],
)
def test_a_trained_model_keeps_to_the_budget(vlm_run, smollm2, trained, tmp_path, capsys, method):
    writer = writer_or_skip(METHODS[method])
    modules = "_proj|embed_tokens" if method.startswith("mlx") else "_proj"
    stored, values = quantize_modules(smollm2, writer, modules)
    folder = copy_with(smollm2, tmp_path / "model", stored, writer.config)
    model, prompt = trained
    model.load_state_dict(values, strict=False)

    flags = ("-n", 32, "--ignore-eos", "--top-logprobs", model.config.vocab_size, *GREEDY)
    answer = vlm_run.json("-m", folder, "-p", QUESTION, *flags)
    (folder / "model.safetensors").unlink()
    mean = np.mean(divergences(model, prompt, answer))
    with capsys.disabled():
        print(f"\nmean KL, {method}, {answer['isa']}: {mean:.5f}")
    assert mean <= BUDGET
