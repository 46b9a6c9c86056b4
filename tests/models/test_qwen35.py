"""Small Qwen3.5 decoders at exact precision, against transformers."""

import shutil

import pytest
import transformers
from safetensors.torch import save_file
from support import qwen35, random_models
from support.references import EXACT, EXACT_TOLERANCE, Prompt, chat_ids, largest_error

QUESTION = "What is the use of this, and is it the same as that? " * 4
EVERY_SECOND_LAYER = ["linear_attention", "full_attention"] * 2


class TextModel:
    def __init__(self, experts=False, **changes):
        self.tokenizer = random_models.make_tokenizer(
            random_models.CHATML_TOKENS, random_models.CHATML_TEMPLATE
        )
        settings = qwen35.settings(self.tokenizer, experts, **changes)
        config = transformers.AutoConfig.for_model(**settings)
        self.model = transformers.AutoModelForCausalLM.from_config(config).eval()
        qwen35.randomize(self.model)

    def save(self, folder):
        self.model.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
        return folder

    def assert_agrees(self, vlm_run, path, tokens=8):
        answer = vlm_run.json("-m", path, "-p", QUESTION, "-n", tokens, *EXACT)
        prompt = Prompt(chat_ids(self.tokenizer, QUESTION))
        assert largest_error(self.model, prompt, answer) <= EXACT_TOLERANCE


@pytest.fixture(scope="module", params=[False, True], ids=["dense", "experts"])
def reference(request):
    return TextModel(experts=request.param, layer_types=EVERY_SECOND_LAYER)


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return TextModel().save(tmp_path_factory.mktemp("qwen35"))


def test_in_one_chunk_and_then_token_by_token(vlm_run, reference, tmp_path):
    reference.assert_agrees(vlm_run, reference.save(tmp_path), tokens=140)


@pytest.mark.parametrize("newer", [False, True], ids=["older", "newer"])
def test_gguf(vlm_run, reference, tmp_path, newer):
    path = tmp_path / "model.gguf"
    qwen35.write_gguf(path, reference.model, reference.tokenizer, newer=newer)
    reference.assert_agrees(vlm_run, path)


def test_tensors_as_they_are_in_memory_with_an_mtp_layer(vlm_run, reference, tmp_path):
    tensors = reference.model.state_dict()
    tensors["mtp.norm.weight"] = tensors["model.norm.weight"].clone()
    save_file(tensors, reference.save(tmp_path) / "model.safetensors")
    reference.assert_agrees(vlm_run, tmp_path)


def test_attention_bias_and_unequal_key_and_value_sizes(vlm_run, tmp_path):
    reference = TextModel(attention_bias=True, linear_value_head_dim=48, linear_conv_kernel_dim=3)
    reference.assert_agrees(vlm_run, reference.save(tmp_path))


def test_an_interval_in_place_of_layer_types(vlm_run, reference, tmp_path):
    config = reference.save(tmp_path) / "config.json"
    random_models.edit_json(config, layer_types=None, full_attention_interval=2)
    reference.assert_agrees(vlm_run, tmp_path)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"layer_types": ["full_attention"]}, "4 layers have 1 types"),
        ({"layer_types": ["sliding_attention"] * 4}, "sliding_attention"),
        ({"layer_types": ["full_attention"] * 4}, "layers.0.self_attn.q_proj.weight"),
        ({"linear_num_key_heads": 4}, "6 value heads cannot share 4 key heads"),
        ({"num_key_value_heads": 3}, "4 query heads cannot share 3"),
        ({"attn_output_gate": False}, "attn_output_gate"),
        ({"rope_parameters": {"partial_rotary_factor": 1.5}}, "144 of a head's 96 values"),
        ({"rope_parameters": {"mrope_section": [12]}}, "mrope_section"),
    ],
)
def test_a_configuration_that_cannot_run(vlm_run, checkpoint, tmp_path, changes, cause):
    folder = shutil.copytree(checkpoint, tmp_path / "checkpoint")
    random_models.edit_json(folder / "config.json", **changes)
    assert cause in vlm_run.failure("-m", folder, "-p", "Hello")
