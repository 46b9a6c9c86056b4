"""Drafters that learn a few answers by heart in seconds. Each must get whole blocks accepted."""

from dataclasses import replace

import pytest
import torch
import transformers
from dspark_model import Drafter
from support import drafters
from support.programs import run
from support.random_models import save_smolvlm
from support.references import GREEDY, SmolVlm, draw_picture
from train_dspark import Taps, fit, record

PROMPTS = [f"{word:.<8}" for word in ("ant", "bee", "cow", "dog", "elk", "fox", "gnu", "hen")]
ANSWER = 56
"""The first token, and eleven rounds of five."""
CONFIG = drafters.small_config(taps=(0, 2), block_size=4, rank=16, head_size=16)
WHOLE_BLOCKS = ("--draft-tokens", CONFIG.block_size)
EXACT = ("--precision", "exact")


def train(model, config, data, steps):
    drafter = Drafter(config, model.get_input_embeddings().weight, model.lm_head.weight)
    fit(drafter, data, steps, rate=1e-2, batch=len(data.ids), blocks=12)
    return drafter


def accepted_length(accepted, tokens=ANSWER):
    """The mean number of tokens from a pass, after the prompt's."""
    return (tokens - 1) / (tokens - 1 - accepted)


@pytest.fixture(scope="module")
def toy(target):
    torch.manual_seed(0)
    prompts = transformers.AutoTokenizer.from_pretrained(target.folder)(PROMPTS)["input_ids"]
    data = record(target.model, Taps(target.model.model, CONFIG.taps), prompts, 8 + ANSWER)
    return train(target.model, CONFIG, data, 400)


@pytest.fixture(scope="module")
def toy_folder(toy, tmp_path_factory):
    return drafters.deepspec(toy).save(tmp_path_factory.mktemp("toy"))


@pytest.fixture
def ask(vlm_run, target):
    """The accepted length of an answer, which must be the one that is given without drafts."""

    def length(drafter, prompt, *flags, tokens=ANSWER):
        flags = ("-m", target.folder, "--raw", "-p", prompt, "-n", tokens, *GREEDY, *flags)
        answer = vlm_run.json(*flags, "--ignore-eos", "--draft", drafter, *WHOLE_BLOCKS)
        plain = vlm_run.json(*flags, "--ignore-eos", "--draft", "off")
        assert answer["token_ids"] == plain["token_ids"]
        return accepted_length(answer["timings"]["accepted_tokens"], tokens)

    return length


def test_every_draft_is_accepted_cold_and_warm(build_dir, target, toy_folder):
    probe = build_dir / "tests" / "probe-acceptance"
    result = run(probe, target.folder, toy_folder, ANSWER, *PROMPTS, *PROMPTS)
    assert result.returncode == 0, result.stderr
    answers = [tuple(map(int, line.split())) for line in result.stdout.splitlines()]
    assert [cached > 0 for cached, _ in answers] == [False] * 8 + [True] * 8
    assert [accepted_length(accepted) for _, accepted in answers] == [5.0] * 16


def test_every_format_is_accepted_alike(ask, toy, tmp_path):
    folder = drafters.speculators(toy).save(tmp_path / "folder")
    file = drafters.write_gguf(tmp_path / "toy.gguf", toy)
    assert [ask(path, PROMPTS[0], *EXACT) for path in (folder, file)] == [5.0, 5.0]


def test_the_other_anchor_convention_ruins_acceptance_and_not_the_answer(ask, toy, tmp_path):
    folder = drafters.deepspec(toy)
    folder.settings["sample_from_anchor"] = False
    assert ask(folder.save(tmp_path), PROMPTS[0], *EXACT) < 2


@pytest.mark.parametrize("cache", ["f16", "int8", "int8-hadamard"])
def test_drafts_for_an_unseen_prompt_are_rejected(ask, toy_folder, cache):
    assert ask(toy_folder, "Zebras!!", "--cache-format", cache) < 2


@pytest.mark.parametrize("tokens", [2, 3, 5, 6, 7])
def test_a_block_ends_at_the_limit(ask, toy_folder, tokens):
    assert ask(toy_folder, PROMPTS[1], *EXACT, tokens=tokens) >= min(tokens - 1, 3)


@pytest.mark.full
def test_an_images_rows_are_context(vlm_run, tmp_path):
    model, processor = save_smolvlm(tmp_path / "model")
    pictures = [draw_picture(tmp_path, size, size) for size in (60, 61)]
    prompts = [SmolVlm(model, processor).prompt([picture], "What?") for picture in pictures]
    image_rows = torch.cat([prompt.image_rows for prompt in prompts])

    def seeing(ids, **options):
        rows = model.get_input_embeddings()(ids)
        if ids.shape[1] > 1:
            rows[ids == prompts[0].placeholder] = image_rows
        return model(inputs_embeds=rows, **options)

    torch.manual_seed(0)
    config, tokens = replace(CONFIG, width=256, taps=(0, 1)), 21
    taps = Taps(model.model.text_model, config.taps)
    data = record(seeing, taps, [prompt.ids for prompt in prompts], len(prompts[0].ids) + tokens)
    assert not torch.equal(*data.ids)
    drafter = drafters.speculators(train(model, config, data, 150)).save(tmp_path / "drafter")
    for picture in pictures:
        flags = ("--image", picture, "-p", "What?", "-n", tokens, "--ignore-eos", *GREEDY, *EXACT)
        answer = vlm_run.json("-m", tmp_path / "model", "--draft", drafter, *WHOLE_BLOCKS, *flags)
        assert accepted_length(answer["timings"]["accepted_tokens"], tokens) == 5.0
