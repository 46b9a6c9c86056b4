import pytest
import torch
import transformers
from support.minimax import IMAGE, MiniMax
from support.programs import run
from support.references import (
    EXACT,
    Prompt,
    image_flags,
    largest_difference,
    largest_error,
    open_rgb,
)

# Byte by byte, the first is within the indexer's limit, and the second is many times it.
QUESTIONS = [
    "Why?",
    "What is the capital of Việt Nam? Name a river that runs through it, two old bridges, "
    "some famous dish, and 1 good month for my visit (by train).",
]


@pytest.fixture(scope="session")
def minimax():
    """Every layer is sparse, as in M3.1. Do not change it."""
    torch.set_num_threads(1)  # More would only wait for each other.
    return MiniMax.make()


@pytest.fixture(scope="session")
def published(minimax, tmp_path_factory):
    return minimax.publish(tmp_path_factory.mktemp("minimax"))


@pytest.fixture
def probe(build_dir):
    def lines(*args):
        result = run(build_dir / "tests" / "probe-minimax", *args)
        assert result.returncode == 0, result.stderr
        return [line.split() for line in result.stdout.splitlines()]

    return lines


@pytest.fixture
def text_error(vlm_run):
    """The largest error, passing the limit token by token, and then in one chunk."""

    def measure(path, reference, questions=QUESTIONS, tokens=40):
        errors = []
        for question in questions:
            answer = vlm_run.json("-m", path, "--raw", "-p", question, "-n", tokens, *EXACT)
            prompt = Prompt(reference.tokenizer.encode(question))
            errors.append(largest_error(reference.model, prompt, answer))
        return max(errors)

    return measure


@pytest.fixture
def picture_error(vlm_run):
    """The largest error of an answer about pictures, through the template and the processor."""

    @torch.no_grad()
    def measure(path, reference, pictures):
        answer = vlm_run.json("-m", path, *image_flags(pictures), "-p", "What?", "-n", 8, *EXACT)
        processor = transformers.MiniMaxM3VLProcessor(
            transformers.MiniMaxM3VLImageProcessor(),
            reference.tokenizer,
            transformers.MiniMaxM3VLVideoProcessor(),
        )
        messages = [{"role": "user", "content": IMAGE * len(pictures) + "What?"}]
        text = reference.tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, tokenize=False
        )
        images = [open_rgb(picture) for picture in pictures]
        inputs = processor(text=text, images=images, return_tensors="pt")
        assert answer["prompt_ids"] == inputs["input_ids"][0].tolist()
        tokens = answer["token_ids"]
        logits = reference.model(
            torch.tensor([answer["prompt_ids"] + tokens[:-1]]),
            pixel_values=inputs["pixel_values"],
            image_grid_thw=inputs["image_grid_thw"],
            use_cache=False,
        ).logits
        expected = logits[0, -len(tokens) :].double().log_softmax(-1).numpy()
        return largest_difference(expected, answer)

    return measure
