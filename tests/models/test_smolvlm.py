"""SmolVLM at exact precision against transformers."""

import numpy as np
import pytest
from support.gguf_files import write_decoder, write_smolvlm_projector
from support.random_models import save_smolvlm
from support.references import (
    EXACT,
    EXACT_TOLERANCE,
    SmolVlm,
    draw_picture,
    image_flags,
    largest_error,
    open_rgb,
)

QUESTION = "What is in the picture?"
ODD_SIZES = [(1, 1), (17, 23), (513, 512), (300, 1000), (3000, 100), (7, 2000), (2049, 1025)]
SHAPES = {
    "idefics3": {"tile": 64, "patch": 16, "shuffle": 2},
    "smolvlm": {"tile": 384, "patch": 14, "shuffle": 3},  # The 2.2B's: patches leave 6 pixels.
}
SLOW_PICTURES = ["book-page.jpg", "chart.png", "photo-12mp.jpg", "receipt.jpg", "rocket.jpg"]
SLOW_PICTURES += ["scan-multilingual.tif", "screenshot.png", "sign.jpg"]


@pytest.fixture(scope="module")
def trained(smolvlm):
    return SmolVlm.load(smolvlm)


@pytest.fixture(
    scope="module",
    params=[(kind, container) for kind in SHAPES for container in ("safetensors", "gguf")],
    ids="-".join,
)
def tiny(request, tmp_path_factory):
    model_type, container = request.param
    path = folder = tmp_path_factory.mktemp(model_type)
    model, processor = save_smolvlm(folder, model_type, **SHAPES[model_type])
    if container == "gguf":
        write_smolvlm_projector(folder / "mmproj.gguf", model, processor)
        path = write_decoder(folder / "model.gguf", model, processor.tokenizer)
    return path, SmolVlm(model, processor)


def assert_agrees(vlm_run, path, reference, pictures, *flags, **image_options):
    flags = ("-m", path, *image_flags(pictures), "-p", QUESTION, "-n", 12, *flags)
    answer = vlm_run.json(*flags, *EXACT)
    prompt = reference.prompt(pictures, QUESTION, **image_options)
    assert largest_error(reference.model, prompt, answer) <= EXACT_TOLERANCE


def assert_equal_pixels(view_bytes, reference, pictures):
    for picture in pictures:
        views = reference.processor.image_processor(
            open_rgb(picture), do_rescale=False, do_normalize=False, return_tensors="np"
        )["pixel_values"][0]
        expected = views.transpose(0, 2, 3, 1).ravel()
        assert np.array_equal(view_bytes(reference.snapshot, picture), expected), picture.name


def test_pixels_of_real_pictures(view_bytes, trained, content_pictures):
    assert_equal_pixels(view_bytes, trained, content_pictures)


def test_pixels_of_odd_shapes(view_bytes, trained, tmp_path):
    assert_equal_pixels(view_bytes, trained, [draw_picture(tmp_path, *size) for size in ODD_SIZES])


@pytest.mark.parametrize(
    "file",
    ["cat.png", "banner.png", *(pytest.param(f, marks=pytest.mark.full) for f in SLOW_PICTURES)],
)
def test_trained_on_a_real_picture(vlm_run, trained, shared_images, file):
    assert_agrees(vlm_run, trained.snapshot, trained, [shared_images / "content" / file])


def test_trained_on_a_thin_picture(vlm_run, trained, tmp_path):
    assert_agrees(vlm_run, trained.snapshot, trained, [draw_picture(tmp_path, 7, 2000)])


def test_trained_on_two_pictures_without_tiles(vlm_run, trained, tmp_path):
    pictures = [draw_picture(tmp_path, 17, 23), draw_picture(tmp_path, 2049, 1025)]
    flags = ("--max-slices", 1)
    assert_agrees(vlm_run, trained.snapshot, trained, pictures, *flags, do_image_splitting=False)


def test_odd_shapes_in_one_message(vlm_run, tiny, tmp_path):
    assert_agrees(vlm_run, *tiny, [draw_picture(tmp_path, *size) for size in ODD_SIZES])


def test_fewer_slices_shorten_the_longest_edge(vlm_run, tiny, tmp_path):
    path, reference = tiny
    size = {"longest_edge": 2 * reference.model.config.vision_config.image_size}
    pictures = [draw_picture(tmp_path, 640, 480)]
    assert_agrees(vlm_run, path, reference, pictures, "--max-slices", 8, size=size)


def test_a_decoder_without_its_projector_still_reads_text(vlm_run, tmp_path):
    model, processor = save_smolvlm(tmp_path)
    path = write_decoder(tmp_path / "model.gguf", model, processor.tokenizer)
    assert_agrees(vlm_run, path, SmolVlm(model, processor), [])
