"""The default precision's budget on trained SmolVLM: mean KL(reference, ours) over answers."""

import numpy as np
import pytest
from support.gguf_files import Type, write_decoder, write_smolvlm_projector
from support.references import GREEDY, SmolVlm, divergences

BUDGETS = {"unquantized": 0.002, "Q8_0": 0.005, "Q4_0": 0.005}
DESCRIBE = "Describe this image in detail."
TRANSCRIBE = "Transcribe the text in this image."
SOME = {"cat.png": DESCRIBE, "receipt.jpg": TRANSCRIBE, "chart.png": DESCRIBE}
THE_REST = {
    "banner.png": DESCRIBE,
    "book-page.jpg": TRANSCRIBE,
    "photo-12mp.jpg": DESCRIBE,
    "rocket.jpg": DESCRIBE,
    "scan-multilingual.tif": TRANSCRIBE,
    "screenshot.png": DESCRIBE,
    "sign.jpg": DESCRIBE,
}


@pytest.fixture(scope="module", params=BUDGETS)
def weights(request, smolvlm, tmp_path_factory):
    """The name of the weights, a model for vlm-run, and a reference with the same weights."""
    reference = SmolVlm.load(smolvlm)
    if request.param == "unquantized":
        return request.param, smolvlm, reference
    folder = tmp_path_factory.mktemp(request.param)
    model, processor = reference.model, reference.processor
    # The tower stays the reference's: F16 moves none of its bf16 weights by more than 3e-8.
    write_smolvlm_projector(folder / "mmproj.gguf", model, processor)
    path = write_decoder(
        folder / "model.gguf",
        model,
        processor.tokenizer,
        Type[request.param],
        splitter="smollm",
        template=processor.chat_template,
    )
    return request.param, path, reference


@pytest.mark.parametrize(
    ("questions", "isa"),
    [
        pytest.param(SOME, "best", id="some-best"),
        pytest.param(SOME, "avx2", id="some-avx2", marks=pytest.mark.full),
        pytest.param(THE_REST, "best", id="rest-best", marks=pytest.mark.full),
        pytest.param(THE_REST, "avx2", id="rest-avx2", marks=pytest.mark.full),
    ],
)
def test_mean_divergence(vlm_run, shared_images, capsys, weights, questions, isa):
    name, path, reference = weights
    env = {} if isa == "best" else {"VLM_ISA": isa}
    flags = ("-m", path, "-n", 40, "--top-logprobs", reference.model.lm_head.out_features, *GREEDY)
    found = {}
    for file, question in questions.items():
        picture = shared_images / "content" / file
        answer = vlm_run.json(*flags, "--image", picture, "-p", question, env=env)
        if isa != "best" and not answer["isa"].startswith(isa):
            pytest.skip(f"this CPU has no {isa}")
        found[file] = divergences(reference.model, reference.prompt([picture], question), answer)

    tokens = np.concatenate(list(found.values()))
    each = ", ".join(f"{file} {values.mean():.5f}" for file, values in found.items())
    with capsys.disabled():
        print(f"\nmean KL, {name}, {answer['isa']}: {tokens.mean():.5f}", end=" ")
        print(f"over {len(tokens)} tokens ({each})")
    assert tokens.mean() <= BUDGETS[name]
