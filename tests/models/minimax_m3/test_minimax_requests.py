"""Whole requests to MiniMax-M3: batches, cached prefixes, drafts, precisions and thinking."""

import json

import numpy as np
import pytest
from support.latent_models import edit_text_config
from support.minimax import ANSWER, IMAGE, THINK, MiniMax
from support.minimax_gguf import decoder_of
from support.programs import run
from support.references import GREEDY, Prompt, divergences, draw_picture

CACHE_FORMATS = ["f16", "int8", "int8-hadamard"]
LISTED = ("--ignore-eos", "--top-logprobs", 3, *GREEDY)


def test_interleaved_sequences_equal_solo_runs(vlm_run, published, tmp_path):
    folder = tmp_path / "pictures"
    folder.mkdir()
    for size in [(150, 100), (113, 141), (200, 170)]:
        draw_picture(folder, *size)
    flags = ("-m", published, "-p", "What?", "-n", 30, *LISTED)
    result = run(vlm_run.program, *flags, "--images", folder, "--output", tmp_path / "all.jsonl")
    assert result.returncode == 0, result.stderr
    records = [json.loads(line) for line in (tmp_path / "all.jsonl").read_text().splitlines()]
    assert len(records) == 3
    for record in records:
        solo = vlm_run.json(*flags, "--image", folder / record["image"])
        assert record["logprobs"] == solo["logprobs"]


@pytest.mark.parametrize("shared", ["What is it", "What is its"])
def test_a_prefix_that_ends_within_a_block(build_dir, published, tmp_path, shared):
    picture = draw_picture(tmp_path, 150, 100)

    def last_answer(*questions):
        result = run(build_dir / "tests" / "probe-questions", published, picture, *questions)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout.splitlines()[-1])

    cold = last_answer(f"{shared} made of?")
    warm = last_answer(f"{shared}, roughly, when seen from afar?", f"{shared} made of?")
    assert warm["cached_count"] > 60
    assert warm["logprobs"] == cold["logprobs"]


def test_rejected_drafts_change_nothing(vlm_run, published):
    flags = ("-m", published, "--raw", "-p", "one two three, " * 4, "-n", 300, *LISTED)
    drafted = vlm_run.json(*flags, "--draft", "lookup")
    assert drafted["timings"]["drafted_tokens"] > drafted["timings"]["accepted_tokens"]
    assert drafted["logprobs"] == vlm_run.json(*flags, "--draft", "off")["logprobs"]


@pytest.fixture
def divergence(vlm_run):
    def measure(path, reference, *flags):
        question = " ".join(str(number**3) for number in range(40))
        answer = vlm_run.json(
            *("-m", path, "--raw", "-p", question, "-n", 40, "--ignore-eos", *GREEDY, *flags),
            *("--top-logprobs", len(reference.tokenizer)),
        )
        return divergences(reference.model, Prompt(reference.tokenizer.encode(question)), answer)

    return measure


def test_default_precision_in_each_cache_format(divergence, tmp_path):
    """Random weights have near ties everywhere, so nothing is left to choose: rounding would."""
    everything = MiniMax.make({"num_experts_per_tok": 8}, sparse_topk_blocks=128)
    everything.publish(tmp_path / "plain")
    for cache in CACHE_FORMATS:
        assert divergence(tmp_path / "plain", everything, "--cache-format", cache).mean() <= 0.002
    quantized = everything.publish_quantized(tmp_path / "quantized", nvfp4=True)
    assert divergence(tmp_path / "quantized", quantized).mean() <= 0.005


def test_default_precision_past_the_sparse_limit(divergence, minimax, tmp_path):
    """Rounding changes a few choices, but dense attention would be much further off."""
    path = minimax.save(tmp_path)
    sparse = [np.median(divergence(path, minimax, "--cache-format", c)) for c in CACHE_FORMATS]
    edit_text_config(path, index_topk_blocks=128)
    assert max(sparse) < np.median(divergence(path, minimax)) / 10


@pytest.fixture
def scripted(minimax, tmp_path):
    """A GGUF in which each of some tokens is followed by the next, whatever came before."""

    def write(*script):
        file = decoder_of(minimax.model)
        for name, weights in file.tensors.items():
            silent = name == "output.weight" or "attn_output" in name or "ffn_down" in name
            file.tensors[name] = weights * (not silent)
        ids = [minimax.tokenizer.encode(text)[0] for text in script]
        file.tensors["output.weight"][ids[1:]] = file.tensors["token_embd.weight"][ids[:-1]]
        return file.write(tmp_path / "m.gguf", minimax.tokenizer)

    return write


@pytest.mark.parametrize(
    ("thinking", "script", "reasoning"),
    [
        ("on", [THINK, "r", ANSWER], "r"),
        ("off", [ANSWER], ""),
        ("auto", ["\n", THINK, "r", ANSWER], "r"),
        ("auto", ["\n", ANSWER], ""),
        ("auto", ["\n"], ""),
    ],
    ids=["on", "off", "chooses to think", "chooses not to", "no tag"],
)
def test_thinking(vlm_run, minimax, scripted, thinking, script, reasoning):
    """The script starts with the prompt's last token."""
    path = scripted(*script, "a", "b", "[e~[")
    answer = vlm_run.json("-m", path, "-p", "Why?", "-n", 9, "--thinking", thinking, *GREEDY)
    assert answer["prompt_ids"][-1:] == minimax.tokenizer.encode(script[0])
    assert (answer["text"], answer["finish_reason"]) == ("ab", "stop")
    assert (answer.get("reasoning") or "") == reasoning


def test_limits_on_pictures(vlm_run, minimax, published, tmp_path):
    flags = ("-m", published, "-p", "What?", "-n", 1, "--image")
    answer = vlm_run.json(*flags, draw_picture(tmp_path, 900, 900), "--max-slices", 1)
    assert 225 <= answer["prompt_ids"].count(minimax.tokenizer.convert_tokens_to_ids(IMAGE)) <= 256
    assert "more than 200 times" in vlm_run.failure(*flags, draw_picture(tmp_path, 201, 1))
