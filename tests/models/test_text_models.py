"""Decoders at exact precision against transformers."""

import pytest
import transformers
from support.gguf_files import Type, write_decoder
from support.random_models import edit_json, save_text_model
from support.references import EXACT, EXACT_TOLERANCE, Prompt, chat_ids, largest_error

# The long question takes the kernels for many rows, and the short one those for few.
QUESTIONS = ["Is the sky blue?", "What is the capital of Việt Nam, and why is it there? " * 6]
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 5e5,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 128,
}
VARIANTS = {
    "llama": {"model_type": "llama"},
    "llama-biases": {"model_type": "llama", "attention_bias": True, "mlp_bias": True},
    "llama-linear-rope": {
        "model_type": "llama",
        "rope_parameters": {"rope_type": "linear", "rope_theta": 1e4, "factor": 4.0},
    },
    "llama3": {"model_type": "llama", "rope_parameters": LLAMA3_ROPE, "tie_word_embeddings": True},
    "llama-odd-sizes": {
        "model_type": "llama",
        "hidden_size": 120,
        "intermediate_size": 200,
        "num_attention_heads": 3,
        "num_key_value_heads": 1,
    },
    "qwen2": {"model_type": "qwen2"},
    "qwen2-yarn": {
        "model_type": "qwen2",
        "rope_parameters": {
            "rope_type": "yarn",
            "rope_theta": 1e4,
            "factor": 4.0,
            "original_max_position_embeddings": 2048,
        },
    },
    "qwen3": {"model_type": "qwen3", "head_dim": 96, "tie_word_embeddings": True},
}
WEIGHT_TYPES = "F32 F16 BF16 Q8_0 Q4_0 Q4_1 Q5_0 Q5_1 Q4_K Q5_K Q6_K"


def load_tokenizer(folder):
    return transformers.PreTrainedTokenizerFast.from_pretrained(folder)


def assert_agrees(vlm_run, path, model, tokenizer):
    for question in QUESTIONS:
        answer = vlm_run.json("-m", path, "-p", question, "-n", 12, *EXACT)
        prompt = Prompt(chat_ids(tokenizer, question))
        assert largest_error(model, prompt, answer) <= EXACT_TOLERANCE


def test_trained_smollm2(vlm_run, smollm2):
    model = transformers.AutoModelForCausalLM.from_pretrained(smollm2, dtype="float32")
    assert_agrees(vlm_run, smollm2, model, transformers.AutoTokenizer.from_pretrained(smollm2))


@pytest.mark.parametrize("container", ["safetensors", "gguf"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_family(vlm_run, tmp_path, variant, container):
    model = save_text_model(tmp_path, **VARIANTS[variant])
    tokenizer = load_tokenizer(tmp_path)
    path = tmp_path
    if container == "gguf":
        path = write_decoder(tmp_path / "model.gguf", model, tokenizer)
    assert_agrees(vlm_run, path, model, tokenizer)


def test_rope_settings_as_transformers_4_saved_them(vlm_run, tmp_path):
    model = save_text_model(tmp_path, rope_parameters=LLAMA3_ROPE)
    scaling = dict(LLAMA3_ROPE)
    base = scaling.pop("rope_theta")
    edit_json(tmp_path / "config.json", rope_parameters=None, rope_scaling=scaling, rope_theta=base)
    assert_agrees(vlm_run, tmp_path, model, load_tokenizer(tmp_path))


@pytest.mark.parametrize("weight_type", WEIGHT_TYPES.split())
def test_weight_type(vlm_run, tmp_path, weight_type):
    model = save_text_model(tmp_path)
    tokenizer = load_tokenizer(tmp_path)
    path = write_decoder(tmp_path / "model.gguf", model, tokenizer, Type[weight_type])
    assert_agrees(vlm_run, path, model, tokenizer)


def test_sharded_safetensors(vlm_run, tmp_path):
    model = save_text_model(tmp_path, shard_size="2MB")
    shards = sorted(tmp_path.glob("*.safetensors"))
    assert len(shards) > 1
    for path in (tmp_path, shards[-1]):
        assert_agrees(vlm_run, path, model, load_tokenizer(tmp_path))


def test_split_gguf(vlm_run, tmp_path):
    model = save_text_model(tmp_path / "source")
    tokenizer = load_tokenizer(tmp_path / "source")
    first = write_decoder(tmp_path / "model.gguf", model, tokenizer, tensors_a_part=8)
    assert first.name == "model-00001-of-00003.gguf"
    for path in (first, tmp_path):
        assert_agrees(vlm_run, path, model, tokenizer)
