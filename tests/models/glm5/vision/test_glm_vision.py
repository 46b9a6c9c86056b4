"""GLM-5.3-Flash's image side, without a decoder, against transformers."""

import json
import shutil

import gguf
import numpy as np
import pytest
from PIL import Image
from safetensors.torch import save_file
from support.converter import convert
from support.gguf_files import finish, rename
from support.programs import run
from support.random_models import randomize
from support.references import draw_picture, open_rgb
from transformers import Glm5NextImageProcessorPil, Glm5NextVisionConfig, Glm5NextVisionModel

TOKEN_WIDTH = 72
# Eight blocks reach the int8 ones. The limit and the epsilon are such that both matter.
TOWER = {
    "depth": 8,
    "hidden_size": 120,
    "num_heads": 3,
    "intermediate_size": 136,
    "out_hidden_size": TOKEN_WIDTH,
    "projection_intermediate_size": 88,
    "swiglu_limit": 1.5,
    "rms_norm_eps": 0.03,
}
FEW_TOKENS = {"min_image_tokens": 12, "max_image_tokens": 60}
GGUF_NAMES = {
    "^blocks": "v.blk",
    r"\.norm(\d)": r".ln\1",
    r"attn\.proj": "attn_out",
    r"attn\.": "attn_",
    r"mlp\.(\w+)_proj": r"ffn_\1",
    "post_layernorm": "v.post_ln",
    "patch_embed.proj": "v.patch_embd",
    "downsample": "mm.patch_merger",
    r"merger\.proj": "mm.model.fc",
    r"merger\.post_projection_norm": "mm.post_norm",
    r"merger\.(\w+)_proj": r"mm.\1",
}


@pytest.fixture(scope="module")
def tower():
    model = Glm5NextVisionModel(Glm5NextVisionConfig(**TOWER)).eval()
    randomize(model)
    return model.requires_grad_(False)


def save(folder, tower, **processor):
    Glm5NextImageProcessorPil(**processor).save_pretrained(folder)
    config = {
        "architectures": ["Glm5NextForConditionalGeneration"],
        "model_type": "glm5_next",
        "text_config": {"hidden_size": TOKEN_WIDTH},
        "vision_config": tower.config.to_dict(),
    }
    (folder / "config.json").write_text(json.dumps(config))
    tensors = {f"model.visual.{name}": weights for name, weights in tower.state_dict().items()}
    save_file(tensors, folder / "model.safetensors")
    return folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory, tower):
    return save(tmp_path_factory.mktemp("glm-tower"), tower, **FEW_TOKENS)


@pytest.fixture
def probe(build_dir):
    def call(source, *args):
        return run(build_dir / "tests" / "probe-glm-vision", source, TOKEN_WIDTH, *args)

    return call


@pytest.fixture
def plans(probe):
    def plan(source, sizes, max_slices="default"):
        result = probe(source, "plan", max_slices, *np.ravel(sizes))
        assert result.returncode == 0, result.stderr
        return [tuple(map(int, line.split())) for line in result.stdout.splitlines()]

    return plan


@pytest.fixture
def encode(probe, tmp_path):
    def call(source, picture, precision="exact"):
        result = probe(source, precision, picture, tmp_path / "out")
        assert result.returncode == 0, result.stderr
        tokens = np.fromfile(tmp_path / "out.f32", np.float32).reshape(-1, TOKEN_WIDTH)
        return np.fromfile(tmp_path / "out.rgb", np.uint8), tokens

    return call


def reference_canvas(pixels, **budget):
    processor = Glm5NextImageProcessorPil(**budget)
    budget = {name: getattr(processor, name) for name in FEW_TOKENS}
    return processor.resize(pixels.transpose(2, 0, 1), processor.resample, 28, 2, **budget)


def reference_tokens(tower, picture, **budget):
    inputs = Glm5NextImageProcessorPil(**budget)(open_rgb(picture), return_tensors="pt")
    return tower(inputs["pixel_values"], inputs["image_grid_thw"]).pooler_output.numpy()


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def test_plans_of_the_published_budget(plans, tower, tmp_path):
    expected = {
        (70, 50): (140, 112, 140, 100, 20),
        (150, 100): (168, 112, 150, 100, 24),
        (640, 480): (644, 504, 640, 480, 414),
        (1920, 1080): (1932, 1092, 1920, 1080, 2691),
        (4000, 3000): (2884, 2156, 2874, 2156, 7931),
    }
    assert plans(save(tmp_path, tower), list(expected)) == list(expected.values())


@pytest.mark.parametrize(("max_slices", "tokens"), [("default", 8000), (64, 8000), (1, 256)])
def test_plans_of_any_size(plans, tower, tmp_path, monkeypatch, max_slices, tokens):
    random = np.random.default_rng(0)
    sizes = [(1, 1), (1, 1000), (1000, 1), (112, 112), (111, 113), (2800, 2240), (2801, 2240)]
    drawn = np.exp(random.uniform(0, np.log(15000), (600, 2))).astype(int).tolist()
    sizes += [size for size in drawn if max(size) <= 1000 * min(size)]

    # The reference's sizes are taken from its calls, which are spared the work on pixels.
    def blank(height, width):
        return np.broadcast_to(np.uint8(0), (3, height, width))

    def report(content, margins, mode):
        _, height, width = content.shape
        canvas = width + margins[2][1], height + margins[1][1]
        return (*canvas, width, height, canvas[0] * canvas[1] // 28**2)

    processor = Glm5NextImageProcessorPil()
    found = plans(save(tmp_path, tower), sizes, max_slices)
    monkeypatch.setattr(np, "pad", report)
    monkeypatch.setattr(
        type(processor).__base__,
        "resize",
        lambda _, __, size, **___: blank(size.height, size.width),
    )
    assert found == [processor.resize(blank(h, w), None, 28, 2, 16, tokens) for w, h in sizes]


@pytest.mark.parametrize(
    "size",
    [(140, 84), (150, 100), (47, 31), (333, 517), (400, 9)],
    ids=["whole", "padded", "enlarged", "shrunk", "thin"],
)
def test_pixels_and_tokens(encode, folder, tower, tmp_path, size):
    picture = draw_picture(tmp_path, *size)
    pixels, tokens = encode(folder, picture)
    canvas = reference_canvas(np.asarray(Image.open(picture)), **FEW_TOKENS)
    assert np.array_equal(pixels, canvas.transpose(1, 2, 0).ravel())
    expected = reference_tokens(tower, picture, **FEW_TOKENS)
    assert np.abs(tokens - expected).max() < 1e-4
    assert relative_error(encode(folder, picture, "fast")[1], expected) < 0.03


def test_an_image_of_thousands_of_patches(encode, tower, tmp_path):
    picture = draw_picture(tmp_path, 811, 577)
    _, tokens = encode(save(tmp_path / "model", tower), picture)
    assert np.abs(tokens - reference_tokens(tower, picture)).max() < 1e-4


def test_llama_cpps_projector(encode, folder, tower, tmp_path):
    convert([folder, "--mmproj", "--outtype", "f16", "--outfile", tmp_path / "mmproj.gguf"])
    for size in [(47, 31), (333, 517)]:
        picture = draw_picture(tmp_path, *size)
        _, tokens = encode(tmp_path / "mmproj.gguf", picture)
        assert np.abs(tokens - reference_tokens(tower, picture, **FEW_TOKENS)).max() < 1e-4


def test_unsloths_projector(encode, tower, tmp_path):
    """It has its own name for the limit, and no budget."""
    writer = gguf.GGUFWriter(tmp_path / "mmproj.gguf", "clip")
    writer.add_string("clip.projector_type", "glm5next")
    writer.add_uint32("clip.vision.block_count", TOWER["depth"])
    writer.add_uint32("clip.vision.attention.head_count", TOWER["num_heads"])
    writer.add_float32("clip.vision.attention.layer_norm_epsilon", TOWER["rms_norm_eps"])
    writer.add_float32("clip.vision.swiglu_limit", TOWER["swiglu_limit"])
    tensors = {rename(name, GGUF_NAMES): weights for name, weights in tower.state_dict().items()}
    frames = tensors["v.patch_embd.weight"].unbind(2)
    tensors["v.patch_embd.weight"], tensors["v.patch_embd.weight.1"] = frames
    for name, weights in tensors.items():
        writer.add_tensor(name, weights.contiguous().numpy())
    finish(writer)

    picture = draw_picture(tmp_path, 70, 50)
    _, tokens = encode(tmp_path / "mmproj.gguf", picture)
    assert np.abs(tokens - reference_tokens(tower, picture)).max() < 1e-4


@pytest.mark.parametrize(
    ("file", "settings", "words"),
    [
        ("config.json", {"num_heads": 4}, "cannot have 4 heads"),
        ("config.json", {"depth": 9}, "model.visual.blocks.8."),
        ("config.json", {"depth": 7}, "model.visual.blocks.7."),
        ("config.json", {"hidden_act": "gelu"}, "hidden_act"),
        ("config.json", {"rope_parameters": {"rope_type": "yarn"}}, "rope_type"),
        ("preprocessor_config.json", {"merge_size": 3}, "merge_size"),
        ("preprocessor_config.json", {"patch_expand_factor": 2}, "patch_expand_factor"),
        ("preprocessor_config.json", {"resample": 2}, "resample"),
        ("preprocessor_config.json", {"max_image_tokens": 0}, "max_image_tokens"),
        ("preprocessor_config.json", {"image_std": [1, 0, 1]}, "image_std"),
    ],
)
def test_a_bad_setting_is_named(probe, folder, tmp_path, file, settings, words):
    copy = shutil.copytree(folder, tmp_path / "model")
    content = json.loads((copy / file).read_text())
    content.get("vision_config", content).update(settings)
    (copy / file).write_text(json.dumps(content))
    result = probe(copy, "plan", 1, 100, 100)
    assert result.returncode == 1
    assert words in result.stderr
