import functools

import pytest
import torch
from support.latent_models import LatentModel
from support.references import EXACT, Prompt, largest_error

# Byte by byte, the first is shorter than the indexers' limit, and the second is many times it.
# Nothing repeats: in a model without positions, equal words would tie for a place.
QUESTIONS = [
    "Why?",
    "What is the capital of Việt Nam? Name a river that runs through it, two old bridges, "
    "some famous dish, and 1 good month for my visit (by train).",
]


@pytest.fixture(scope="session")
def tiny():
    """Each family's model, made once. Do not change it."""
    torch.set_num_threads(1)  # More would only wait for each other.
    return functools.cache(LatentModel.make)


@pytest.fixture
def error_of(vlm_run):
    """A checkpoint's largest error, as it answers past the limit token by token, and from there."""

    def measure(path, reference, *flags, questions=QUESTIONS, tokens=40):
        errors = []
        for question in questions:
            answer = vlm_run.json("-m", path, "--raw", "-p", question, "-n", tokens, *EXACT, *flags)
            prompt = Prompt(reference.tokenizer.encode(question))
            errors.append(largest_error(reference.model, prompt, answer))
        return max(errors)

    return measure
