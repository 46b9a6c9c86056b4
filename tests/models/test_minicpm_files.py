"""MiniCPM-V as others write it: llama.cpp's converters, MLX, and the published sizes."""

import re

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from support import converter, gguf_files, qwen35, random_models
from support.minicpm_v import VERSIONS, MiniCpmV, Resampler, train_sentencepiece
from support.minicpm_v4_6 import MergingMiniCpmV
from support.references import (
    EXACT,
    EXACT_TOLERANCE,
    SmolVlm,
    draw_picture,
    largest_error,
)
from support.sparse_files import write_sparse_safetensors

QUESTION = "What is this?"
SO400M = {
    "hidden_size": 1152,
    "intermediate_size": 4304,
    "num_attention_heads": 16,
    "num_hidden_layers": 27,
    "image_size": 980,
    "patch_size": 14,
}
SIZE_KEYS = [
    "hidden_size",
    "num_hidden_layers",
    "num_attention_heads",
    "num_key_value_heads",
    "intermediate_size",
    "vocab_size",
]
PUBLISHED_SIZES = {
    "2.5": [4096, 32, 32, 8, 14336, 128256],
    "o-2.6": [3584, 28, 28, 4, 18944, 151700],
    "4.0": [2560, 32, 32, 2, 10240, 73448],
    "4.5": [4096, 36, 32, 8, 12288, 151748],
    "4.6": [1024, 24, 8, 2, 3584, 248094],
}


@pytest.fixture
def picture(tmp_path):
    return draw_picture(tmp_path, 300, 230)


def ask(vlm_run, path, picture, *flags):
    return vlm_run.json("-m", path, "--image", picture, "-p", QUESTION, "-n", 4, *flags, *EXACT)


@pytest.mark.full
@pytest.mark.parametrize(("version", "experts"), [("4_6", False), ("4_7", True)])
def test_converted_by_llama_cpp(vlm_run, tmp_path, picture, version, experts):
    converter.source_tree()
    reference = MergingMiniCpmV(version, scale=168, experts=experts)
    folder = reference.save_safetensors(tmp_path / "checkpoint")
    converter.convert(
        [folder, "--outtype", "f16", "--no-mtp", "--outfile", tmp_path / "model.gguf"],
        [folder, "--outtype", "f16", "--mmproj", "--outfile", tmp_path / "mmproj.gguf"],
    )
    for mode in (4, 16):
        answer = ask(vlm_run, tmp_path / "model.gguf", picture, "--downsample", mode)
        error = reference.largest_error(answer, [picture], QUESTION, downsample_mode=f"{mode}x")
        assert error <= EXACT_TOLERANCE


@pytest.mark.full
@pytest.mark.parametrize("name", ["2.5", "4.0", "o-4.5"])
def test_a_resampler_converted_by_llama_cpp(vlm_run, tmp_path, name):
    script = "tools/mtmd/legacy-models/minicpmv-convert-image-encoder-to-gguf.py"
    script = converter.source_tree() / script
    folder = tmp_path / "checkpoint"
    (folder / "model").mkdir(parents=True)
    tokenizer = None
    if name == "4.0":
        tokenizer = train_sentencepiece(folder / "model" / "tokenizer.model", f"{QUESTION} 0 user")
    reference = MiniCpmV(name, tokenizer=tokenizer)
    reference.save_safetensors(folder)
    # What llama.cpp's surgery script leaves. The script itself needs the makers' Python.
    torch.save(reference.resampler.state_dict(prefix="resampler."), folder / "minicpmv.projector")
    torch.save(reference.vpm.state_dict(), folder / "minicpmv.clip")
    reference.llm.save_pretrained(folder / "model")
    reference.tokenizer.save_pretrained(folder / "model")
    if tokenizer:
        # The converter takes control tokens from this list, which transformers no longer writes.
        controls = {
            tokenizer.convert_tokens_to_ids(token): {"content": token, "special": True}
            for token in random_models.CHATML_TOKENS
        }
        config = folder / "model" / "tokenizer_config.json"
        random_models.edit_json(config, added_tokens_decoder=controls)

    version = reference.version.gguf_number
    converter.run_python(script, "-m", folder, "-o", tmp_path, "--minicpmv_version", version)
    converter.convert([folder / "model", "--outtype", "f16", "--outfile", tmp_path / "model.gguf"])
    picture = draw_picture(tmp_path, 449, 449)
    prompt = reference.prompt([picture], QUESTION)
    for path in [folder, tmp_path / "model.gguf"]:
        assert largest_error(reference.llm, prompt, ask(vlm_run, path, picture)) <= EXACT_TOLERANCE


def save_as_mlx(folder, tensors, names):
    """MLX keeps a convolution's channels last."""
    saved = {}
    for name, weights in tensors.items():
        is_kernel = re.search("(conv1d|patch_embedding).weight", name)
        stored = weights.movedim(1, -1) if is_kernel else weights
        saved[gguf_files.rename(name, names)] = stored.contiguous()
    save_file(saved, folder / "model.safetensors", {"format": "mlx"})


def test_4_6_from_mlx_whose_norms_have_their_1_added(vlm_run, tmp_path, picture):
    reference = MergingMiniCpmV(scale=168)
    folder = reference.save_safetensors(tmp_path / "checkpoint")
    tensors = load_file(folder / "model.safetensors")
    for name, weights in tensors.items():
        if "language_model" in name and qwen35.is_centred_norm(name):
            weights += 1
    names = {
        r"^model\.": "",
        "^language_model": "language_model.model",
        r"^vision_tower\.vit_merger": "vit_merger",
    }
    save_as_mlx(folder, tensors, names)
    answer = ask(vlm_run, folder, picture)
    assert reference.largest_error(answer, [picture], QUESTION) <= EXACT_TOLERANCE


def test_o_4_5_from_mlx(vlm_run, tmp_path, picture):
    reference = MiniCpmV("o-4.5")
    folder = reference.save_safetensors(tmp_path / "checkpoint")
    tensors = load_file(folder / "model.safetensors")
    for kind in ("weight", "bias"):
        thirds = tensors.pop(f"resampler.attn.in_proj_{kind}").chunk(3)
        for part, weights in zip("qkv", thirds, strict=True):
            tensors[f"resampler.attn.{part}_proj.{kind}"] = weights.clone()
    names = {"^llm": "language_model", "^vpm": "vision_tower", "^apm": "audio_tower"}
    save_as_mlx(folder, tensors, names)
    prompt = reference.prompt([picture], QUESTION)
    assert largest_error(reference.llm, prompt, ask(vlm_run, folder, picture)) <= EXACT_TOLERANCE


def test_smolvlm_from_mlx(vlm_run, tmp_path, picture):
    reference = SmolVlm(*random_models.save_smolvlm(tmp_path))
    names = {r"^model\.": "", "^text_model": "language_model", "^lm_": "language_model.lm_"}
    save_as_mlx(tmp_path, reference.model.state_dict(), names)
    prompt = reference.prompt([picture], QUESTION)
    answer = ask(vlm_run, tmp_path, picture)
    assert largest_error(reference.model, prompt, answer) <= EXACT_TOLERANCE


def assert_loads(vlm_run, folder, model):
    """Only once every tensor is bound is the prompt found to be too long."""
    shapes = {name: weights.shape for name, weights in model.named_parameters()}
    write_sparse_safetensors(folder / "model.safetensors", shapes)
    picture = draw_picture(folder, 800, 600)
    refusal = vlm_run.failure("-m", folder, "--image", picture, "-p", QUESTION, "-c", 100)
    assert re.search(r"prompt .*\b\d{3} tokens", refusal), refusal


@pytest.mark.parametrize("name", ["2.5", "o-2.6", "4.0", "4.5"])
def test_published_sizes_with_a_resampler(vlm_run, tmp_path, name):
    MiniCpmV(name).save_safetensors(tmp_path)
    version = VERSIONS[name]
    sizes = dict(zip(SIZE_KEYS, PUBLISHED_SIZES[name], strict=True)) | version.decoder_settings
    config = transformers.AutoConfig.for_model(version.decoder, **sizes)
    tower = transformers.SiglipVisionConfig(vision_use_head=False, **SO400M)
    with torch.device("meta"):
        parts = {
            "llm": transformers.AutoModelForCausalLM.from_config(config),
            "vpm": transformers.SiglipVisionModel(tower),
            "resampler": Resampler(tower.hidden_size, config.hidden_size, version.queries),
        }
    own = {"vision_config": SO400M, "layer_types": None, "head_dim": 128}
    random_models.edit_json(tmp_path / "config.json", **sizes | own)
    assert_loads(vlm_run, tmp_path, torch.nn.ModuleDict(parts))


def test_published_sizes_of_4_6(vlm_run, tmp_path):
    MergingMiniCpmV().processor.save_pretrained(tmp_path)
    sizes = dict(zip(SIZE_KEYS, PUBLISHED_SIZES["4.6"], strict=True))
    config = transformers.MiniCPMV4_6Config(
        text_config=sizes | {"model_type": "qwen3_5_text", "linear_num_value_heads": 16},
        vision_config=SO400M,
        tie_word_embeddings=True,
    )
    config.save_pretrained(tmp_path)
    with torch.device("meta"):
        model = transformers.AutoModelForImageTextToText.from_config(config)
    assert round(model.num_parameters() / 1e9, 1) == 1.3
    assert_loads(vlm_run, tmp_path, model)
