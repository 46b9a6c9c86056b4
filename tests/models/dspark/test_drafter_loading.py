"""Which drafters vlm-run takes, and how it refuses the rest."""

import shutil

import pytest
import torch
from support import drafters
from support.drafters import random_drafter, write_gguf
from support.references import GREEDY

ASK = ("-p", "Hello", "-n", 12, "--ignore-eos", *GREEDY)


@pytest.fixture
def refusal(vlm_run, target):
    def message(path):
        line = vlm_run.failure("-m", target.folder, "--draft", path, *ASK)
        assert str(path) in line
        return line

    return message


@pytest.mark.parametrize(
    ("settings", "tensor", "named"),
    [
        ({"architectures": ["Gemma4DSparkModel"]}, None, "Gemma 4"),
        ({"architectures": ["DeepseekV4DSparkModel"]}, None, "DeepSeek-V4"),
        ({"architectures": ["DFlash2DraftModel"]}, None, "DFlash2"),
        ({"architectures": ["OtherDSparkModel"]}, None, "OtherDSparkModel"),
        ({"architectures": ["Qwen3ForCausalLM"]}, None, "is no drafter"),
        ({}, "mtp.0.attn.wq_a.weight", "DeepSeek-V4"),
        ({}, "mask_embd.weight", "Mistral Large 4"),
        ({}, "candidate_selector.successor_codebook", "DFlash2"),
        ({}, "layers.0.self_attn.attention_sink_bias", "attention sinks"),
        ({}, "layers.0.self_attn.gate.weight", "layers.0.self_attn.gate.weight"),
        ({"hidden_act": "gelu"}, None, "gelu"),
        ({"markov_head_type": "lstm"}, None, "lstm"),
        ({"markov_head_type": "gated"}, None, "markov_head.gate_proj"),
        ({"layer_types": ["linear_attention"] * 2}, None, "linear_attention"),
        ({"dspark_hybrid_context_fusion": True}, None, "dspark_hybrid_context_fusion"),
        ({"dflash_config": {"attention_value_scale": 0.7}}, None, "attention_value_scale"),
        ({"block_size": 1, "sample_from_anchor": False}, None, "no room for a draft"),
        ({"block_size": 1 << 20}, None, "block_size"),
        ({"target_layer_ids": [0, 1, -2]}, None, "target_layer_ids"),
        ({"target_layer_ids": []}, None, "target_layer_ids"),
        ({"target_layer_ids": [0, 1]}, None, "fc.weight"),
        ({"num_key_value_heads": 3}, None, "cannot share"),
    ],
)
def test_other_variants_are_refused_by_name(refusal, target, tmp_path, settings, tensor, named):
    folder = drafters.deepspec(random_drafter(target.model))
    folder.settings |= settings
    folder.tensors |= {tensor: torch.zeros(4)} if tensor else {}
    assert named in refusal(folder.save(tmp_path))


def test_a_mask_embedding_is_refused(refusal, target, tmp_path):
    folder = drafters.deepspec(random_drafter(target.model)).save(tmp_path)
    torch.save({"embedding": torch.zeros(64)}, folder / "mask_embedding.pt")
    assert "with a mask_embedding.pt" in refusal(folder)


def test_a_gguf_with_other_maths_is_refused(refusal, target, tmp_path):
    file = write_gguf(tmp_path / "d.gguf", random_drafter(target.model), embedding_scale=8.0)
    assert "dflash.embedding_scale" in refusal(file)


@pytest.mark.parametrize(
    ("settings", "tensors", "reason"),
    [
        ({"hidden_size": 128}, {}, "its hidden size is 128, and the model's is 64"),
        ({"num_target_layers": 36}, {}, "it is for 36 layers, and the model has 4"),
        ({"target_layer_ids": [0, 1, 4]}, {}, "it reads layer 4, and the model's last is 3"),
        ({"vocab_size": 300}, {}, "it is for 300 tokens, and the model has 264"),
        ({"vocab_size": None}, {"markov_head.markov_w1.weight": torch.zeros(9, 32)}, "9 tokens"),
        ({"mask_token_id": 264}, {}, "it uses token 264"),
        ({}, {"d2t": torch.ones(264, dtype=torch.long)}, "it uses token 264"),
    ],
)
def test_a_misfit_is_refused_naming_both(refusal, target, tmp_path, settings, tensors, reason):
    folder = drafters.deepspec(random_drafter(target.model))
    folder.settings |= settings
    folder.tensors |= tensors
    message = refusal(folder.save(tmp_path))
    assert f"does not fit {target.folder}" in message
    assert reason in message


def test_the_models_own_drafter_is_found_once_it_has_weights(vlm_run, target, tmp_path):
    model = shutil.copytree(target.folder, tmp_path / "model")
    folder = drafters.deepspec(random_drafter(target.model)).save(model / "dspark")
    flags = ("-m", model, "--draft-tokens", 5, *ASK)
    assert vlm_run.json(*flags)["timings"]["drafted_tokens"] > 30
    (folder / "model.safetensors").unlink()
    assert vlm_run.json(*flags)["timings"]["drafted_tokens"] < 30
