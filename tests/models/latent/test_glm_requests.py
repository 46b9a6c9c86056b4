"""Whole requests to GLM-5.3-Flash and its relatives: images, batches, precisions and end tokens."""

import json

import numpy as np
import pytest
import torch
import transformers
from support.converter import convert
from support.latent_gguf import LatentGguf
from support.latent_models import (
    FAMILIES,
    LatentModel,
    edit_text_config,
    read_tensors,
    write_tensors,
)
from support.programs import run
from support.references import (
    EXACT,
    EXACT_TOLERANCE,
    GREEDY,
    Prompt,
    divergences,
    draw_picture,
    image_flags,
    largest_difference,
    open_rgb,
)

QUESTION = "What is this?"
CACHE_FORMATS = ["f16", "int8", "int8-hadamard"]


@torch.no_grad()
def error_with_pictures(vlm_run, path, reference, pictures):
    answer = vlm_run.json("-m", path, *image_flags(pictures), "-p", QUESTION, "-n", 8, *EXACT)
    images = transformers.Glm5NextImageProcessorPil()(
        [open_rgb(picture) for picture in pictures], return_tensors="pt"
    )
    markup = "".join(
        f"<|begin_of_image|>{'<|image|>' * (int(grid.prod()) // 4)}<|end_of_image|>"
        for grid in images["image_grid_thw"]
    )
    ids = reference.tokenizer.encode(f"[gMASK]<sop><|user|>{markup}{QUESTION}<|assistant|>")
    assert answer["prompt_ids"] == ids
    tokens = answer["token_ids"]
    logits = reference.model(torch.tensor([ids + tokens[:-1]]), **images, use_cache=False).logits
    return largest_difference(logits[0, -len(tokens) :].double().log_softmax(-1).numpy(), answer)


# One is only padded, one is enlarged, and the pair puts text between images.
@pytest.mark.parametrize("sizes", [[(300, 190)], [(70, 50)], [(150, 100), (90, 230)]], ids=str)
def test_pictures(vlm_run, tiny, tmp_path, sizes):
    reference = tiny("glm5_next")
    pictures = [draw_picture(tmp_path, *size) for size in sizes]
    path = reference.save(tmp_path / "model", mtp=True)
    assert error_with_pictures(vlm_run, path, reference, pictures) <= EXACT_TOLERANCE


def test_files_from_llama_cpp(vlm_run, tiny, error_of, tmp_path):
    commands = []
    for family in FAMILIES:
        folder = tiny(family).save(tmp_path / family, mtp=family != "kimi_linear")
        commands.append([folder, "--outtype", "f32", "--outfile", folder / "model.gguf"])
    glm, kimi = tmp_path / "glm5_next", tmp_path / "kimi_linear"
    commands.append([glm, "--outtype", "f32", "--outfile", glm / "mmproj.gguf", "--mmproj"])
    # The converter wants the dense layer under the makers' name, which transformers does not keep.
    dense = read_tensors(kimi)
    write_tensors(kimi, {n.replace("0.block_sparse_moe", "0.mlp"): dense[n] for n in dense})
    convert(*commands)

    for family in FAMILIES:
        assert error_of(tmp_path / family / "model.gguf", tiny(family)) <= EXACT_TOLERANCE, family
    pictures = [draw_picture(tmp_path, 150, 100)]
    error = error_with_pictures(vlm_run, glm / "model.gguf", tiny("glm5_next"), pictures)
    assert error <= EXACT_TOLERANCE


def test_interleaved_sequences_equal_solo_runs(vlm_run, tiny, tmp_path):
    path = tiny("glm5_next").save(tmp_path / "model")
    folder = tmp_path / "pictures"
    folder.mkdir()
    for size in [(150, 100), (113, 141), (200, 170), (60, 60)]:
        draw_picture(folder, *size)
    flags = ("-m", path, "-p", QUESTION, "-n", 30, "--ignore-eos", "--top-logprobs", 3, *GREEDY)
    result = run(vlm_run.program, *flags, "--images", folder, "--output", tmp_path / "all.jsonl")
    assert result.returncode == 0, result.stderr
    records = [json.loads(line) for line in (tmp_path / "all.jsonl").read_text().splitlines()]
    assert len(records) == 4
    for record in records:
        solo = vlm_run.json(*flags, "--image", folder / record["image"])
        assert record["logprobs"] == solo["logprobs"]


@pytest.mark.parametrize("family", FAMILIES)
def test_default_precision_in_each_cache_format(vlm_run, tmp_path, family):
    """Random weights have near ties everywhere, so nothing is left to choose: rounding would."""
    experts = FAMILIES[family].get("n_routed_experts", 8)
    every = {"num_experts_per_tok": experts, "n_group": 1, "topk_group": 1}
    if "index_topk" in FAMILIES[family]:
        every["index_topk"] = 512
    reference = LatentModel.make(family, **every)
    path = reference.save(tmp_path)
    question = "What is the capital of Việt Nam, and why is it there? " * 3
    prompt = Prompt(reference.tokenizer.encode(question))
    for cache in CACHE_FORMATS:
        answer = vlm_run.json(
            *("-m", path, "--raw", "-p", question, "-n", 20, "--ignore-eos", *GREEDY),
            *("--cache-format", cache, "--top-logprobs", len(reference.tokenizer)),
        )
        assert divergences(reference.model, prompt, answer).mean() <= 0.002, cache


@pytest.mark.parametrize("family", ["glm5_next", "deepseek_v32"])
def test_default_precision_past_the_sparse_limit(vlm_run, tiny, tmp_path, family):
    """Rounding changes a few choices, but dense attention would be much further off."""
    reference = tiny(family)
    path = reference.save(tmp_path)
    question = " ".join(str(number**3) for number in range(40))
    prompt = Prompt(reference.tokenizer.encode(question))

    def typical_divergence(*flags):
        answer = vlm_run.json(
            *("-m", path, "--raw", "-p", question, "-n", 40, "--ignore-eos", *GREEDY, *flags),
            *("--top-logprobs", len(reference.tokenizer)),
        )
        return np.median(divergences(reference.model, prompt, answer))

    sparse = [typical_divergence("--cache-format", cache) for cache in CACHE_FORMATS]
    edit_text_config(path, index_topk=512)
    assert max(sparse) < typical_divergence() / 10


@pytest.mark.parametrize("end", ["<|endoftext|>", "<|user|>", "<|observation|>"])
def test_each_of_three_tokens_ends_an_answer(vlm_run, tiny, tmp_path, end):
    reference = tiny("glm5_next")
    file = LatentGguf.of(reference.model)
    flags = ("-m", tmp_path / "m", "-p", QUESTION, "-n", 2, *GREEDY)
    file.write(tmp_path / "m", reference.tokenizer)
    likeliest = vlm_run.json(*flags)["token_ids"][0]
    head = file.tensors["output.weight"] = file.tensors["output.weight"].clone()
    token = reference.tokenizer.convert_tokens_to_ids(end)
    head[token] = 2 * head[likeliest]
    file.write(tmp_path / "m", reference.tokenizer)
    answer = vlm_run.json(*flags)
    assert (answer["token_ids"], answer["finish_reason"]) == ([token], "stop")
