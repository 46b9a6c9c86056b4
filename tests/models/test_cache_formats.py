"""The int8 caches' budget on trained SmolLM2, deep into a long context."""

import sysconfig
from pathlib import Path

import pytest
import transformers
from support.references import Prompt, divergences

HADAMARD_BUDGET = 0.003


@pytest.mark.parametrize("length", [3000, pytest.param(8000, marks=pytest.mark.full)])
def test_mean_divergence(vlm_run, smollm2, tmp_path, capsys, length):
    model = transformers.AutoModelForCausalLM.from_pretrained(smollm2, dtype="float32")
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=str(smollm2 / "tokenizer.json"))
    # Python's own help topics: long English prose that every installation has.
    prose = Path(sysconfig.get_path("stdlib"), "pydoc_data", "topics.py").read_text()
    words = " ".join(prose[:200_000].replace("\\n", " ").replace("'", " ").split())
    text = tokenizer.decode(tokenizer.encode(words)[:length])
    (tmp_path / "prompt.txt").write_text(text)

    found = {}
    for cache in ("int8", "int8-hadamard"):
        answer = vlm_run.json(
            *("-m", smollm2, "--raw", "-f", tmp_path / "prompt.txt", "--cache-format", cache),
            *("-n", 40, "--ignore-eos", "--top-logprobs", model.config.vocab_size),
            # Sampled, since a greedy answer falls into a loop that any cache gets right.
            *("--temp", 1, "--top-k", 40),
        )
        found[cache] = divergences(model, Prompt(tokenizer.encode(text)), answer).mean()
    with capsys.disabled():
        print(f"\nmean KL after {length} tokens:", *(f"{k} {v:.5f}" for k, v in found.items()))
    assert found["int8-hadamard"] <= HADAMARD_BUDGET
