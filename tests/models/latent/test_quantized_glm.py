"""GLM in the quantized forms in which it is published."""

import pytest
import transformers
from support.latent_models import LatentModel
from support.quantizers import scaled
from support.quantizers.checkpoints import copy_with, quantize_modules
from support.quantizers.writer import writer_or_skip
from support.references import EXACT_TOLERANCE

EXPERTS = r"language_model.*\.experts\."
RELEASES = {
    "fp8": (
        lambda: scaled.transformers_fp8((128, 128)),
        r"language_model.*(mlp\..*|q_a|q_b|kv_b|\.o)_proj",
    ),
    # Each matrix has its own global scale, so a gate's differs from that of what it gates.
    "modelopt-nvfp4": (lambda: scaled.modelopt("NVFP4"), EXPERTS),
    "ct-nvfp4": (
        lambda: scaled.compressed_tensors("NVFP4", "nvfp4-pack-quantized", preset="NVFP4A16"),
        EXPERTS,
    ),
}


@pytest.mark.parametrize("release", RELEASES)
def test_a_release(tiny, error_of, tmp_path, release):
    make, modules = RELEASES[release]
    writer = writer_or_skip(make)
    original = tiny("glm5_next")
    source = original.save(tmp_path / "source")
    stored, values = quantize_modules(source, writer, modules)
    folder = copy_with(source, tmp_path / "quantized", stored, writer.config)
    dequantized = copy_with(source, tmp_path / "dequantized", values, None)
    model = transformers.AutoModelForImageTextToText.from_pretrained(dequantized).eval()

    assert error_of(folder, LatentModel(model, original.tokenizer)) <= EXACT_TOLERANCE
    assert error_of(folder, original, tokens=4) > 10 * EXACT_TOLERANCE
