"""Prompt lookup, through vlm-run."""

from support.references import GREEDY

PASSAGE = (
    "The lighthouse at Skarvik was built in 1874, after two fishing boats were lost on the reef in "
    "one winter. Its tower is of grey granite, quarried on the mainland and carried over on barges."
)


def test_a_trained_model_copies_in_a_few_passes(vlm_run, smollm2):
    prompt = f"Repeat the following text exactly, word for word.\n\n{PASSAGE}"
    flags = ("-m", smollm2, "-p", prompt, "-n", 40, "--top-logprobs", 2, *GREEDY)
    plain = vlm_run.json(*flags, "--draft", "off")
    drafted = vlm_run.json(*flags, "--draft-tokens", 7)
    assert plain["timings"]["drafted_tokens"] == 0
    assert drafted["timings"]["accepted_tokens"] > 2 / 3 * len(drafted["token_ids"])
    assert drafted["logprobs"] == plain["logprobs"] == vlm_run.json(*flags)["logprobs"]


def test_a_mistyped_drafter_is_refused(vlm_run, smollm2):
    message = vlm_run.failure("-m", smollm2, "--draft", "lokup", "-p", "Hi")
    assert '"lokup"' in message
    assert "auto, off, lookup" in message
