"""A model that cannot be run ends with status 1 and one line that names the cause."""

import shutil

import pytest
from safetensors.torch import load_file, save_file
from support.minicpm_v import MiniCpmV
from support.random_models import edit_json, save_text_model
from support.references import draw_picture


@pytest.fixture
def checkpoint(tiny_text, tmp_path):
    return shutil.copytree(tiny_text, tmp_path / "checkpoint")


@pytest.fixture
def minicpm(tmp_path):
    return MiniCpmV().save_gguf(tmp_path)


@pytest.fixture
def refusal(vlm_run, tmp_path):
    env = {"OLLAMA_MODELS": tmp_path, "HF_HUB_CACHE": tmp_path, "HF_HUB_OFFLINE": 1}
    return lambda model, *flags: vlm_run.failure("-m", model, "-p", "Hello", *flags, env=env)


def cut_in_half(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def test_missing(refusal, tmp_path):
    assert "No such file" in refusal(tmp_path / "absent.gguf")
    assert "absent:latest" in refusal("absent:latest")
    assert "config.json" in refusal(tmp_path)


def test_a_picture_for_a_model(refusal, tmp_path):
    assert "picture" in refusal(draw_picture(tmp_path, 9, 9))


def test_cut_files(refusal, checkpoint, minicpm, tmp_path):
    cut_in_half(checkpoint / "model.safetensors")
    assert "model.safetensors is incomplete" in refusal(checkpoint)
    cut_in_half(tmp_path / "mmproj.gguf")
    assert "mmproj.gguf is incomplete" in refusal(minicpm, "--image", draw_picture(tmp_path, 9, 9))
    cut_in_half(minicpm)
    assert "model.gguf is incomplete" in refusal(minicpm)


def test_an_image_with_nothing_to_see_it(refusal, tiny_text, minicpm, tmp_path):
    picture = draw_picture(tmp_path, 9, 9)
    assert "text-only" in refusal(tiny_text, "--image", picture)
    (tmp_path / "mmproj.gguf").unlink()
    assert "--mmproj" in refusal(minicpm, "--image", picture)


def test_a_projector_that_does_not_fit(refusal, tmp_path):
    model = MiniCpmV().save_gguf(tmp_path, projector_type="idefics3")
    projector = tmp_path / "mmproj.gguf"
    assert f"{projector} does not fit {model}" in refusal(model, "--mmproj", projector)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"model_type": "gemma3"}, "gemma3"),
        ({"hidden_act": "gelu"}, "hidden_act"),
        ({"rope_parameters": {"rope_type": "yarn", "factor": -4.0}}, "factor"),
        ({"rope_scaling": {"type": "dynamic", "factor": 2.0}}, "dynamic"),
        ({"partial_rotary_factor": 0.5}, "partial_rotary_factor"),
        ({"quantization_config": {"quant_method": "awq"}}, "quantization_config"),
        ({"num_key_value_heads": 3}, "cannot share"),
        ({"num_attention_heads": 0}, "num_attention_heads"),
        ({"hidden_size": "wide"}, "hidden_size"),
        ({"intermediate_size": 500}, "gate_proj"),
        ({"num_hidden_layers": 1}, "model.layers.1."),
        ({"num_hidden_layers": 3}, "model.layers.2."),
        ({"attention_bias": True}, "q_proj.bias"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_configuration(refusal, checkpoint, changes, cause):
    edit_json(checkpoint / "config.json", **changes)
    assert cause in refusal(checkpoint)


def test_a_sliding_window_is_refused_only_where_it_is_used(vlm_run, refusal, tmp_path):
    window = {"use_sliding_window": True, "sliding_window": 64}
    save_text_model(tmp_path / "used", "qwen2", max_window_layers=1, **window)
    assert "sliding window" in refusal(tmp_path / "used")
    save_text_model(tmp_path / "unused", "qwen2", max_window_layers=2, **window)
    assert vlm_run.json("-m", tmp_path / "unused", "-p", "Hello", "-n", 1)["token_ids"]


def test_a_head_that_is_neither_stored_nor_tied(refusal, checkpoint):
    tensors = load_file(checkpoint / "model.safetensors")
    del tensors["lm_head.weight"]
    save_file(tensors, checkpoint / "headless.safetensors")
    assert "lm_head.weight" in refusal(checkpoint / "headless.safetensors")


def test_an_image_too_thin(refusal, tiny_vlm, tmp_path):
    assert "20000x2" in refusal(tiny_vlm, "--image", draw_picture(tmp_path, 20000, 2))
