"""The trained So400m tower, which is the one that MiniCPM-V starts from."""

import numpy as np
import pytest
import torch
from PIL import Image
from support.programs import run
from support.references import cached, open_rgb
from transformers import SiglipVisionModel


def load(snapshot):
    return SiglipVisionModel.from_pretrained(snapshot, dtype="float32").eval()


@pytest.mark.parametrize(
    ("precision", "isa", "budget"),
    [("exact", "best", 0.001), ("fast", "best", 0.12), ("fast", "avx2", 0.12)],
)
@pytest.mark.parametrize("file", ["cat.png", pytest.param("receipt.jpg", marks=pytest.mark.full)])
def test_last_hidden_state(
    build_dir, siglip, shared_images, tmp_path, capsys, file, precision, isa, budget
):
    view = open_rgb(shared_images / "content" / file).resize((384, 384), Image.Resampling.BICUBIC)
    view.save(tmp_path / "view.png")
    pixels = torch.from_numpy(np.array(view)).permute(2, 0, 1)[None] / 255 * 2 - 1
    expected = cached(siglip, pixels, lambda: load(siglip)(pixels).last_hidden_state[0]).numpy()

    probe = build_dir / "tests" / "probe-tower"
    env = {} if isa == "best" else {"VLM_ISA": isa}
    result = run(probe, siglip, tmp_path / "view.png", precision, tmp_path / "rows", env=env)
    assert result.returncode == 0, result.stderr
    found = np.fromfile(tmp_path / "rows", np.float32).reshape(expected.shape)

    error = np.linalg.norm(found - expected) / np.linalg.norm(expected)
    with capsys.disabled():
        print(f"\nrelative RMS error, {file}, {precision}, {isa}: {error:.4%}")
    assert error <= budget
