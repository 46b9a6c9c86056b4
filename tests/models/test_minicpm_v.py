"""Small MiniCPM-V 2.5 to 4.5 at exact precision, against those made of transformers' parts."""

import numpy as np
import pytest
from support.minicpm_v import LONG_ROPE, VERSIONS, MiniCpmV, cut
from support.references import (
    EXACT,
    EXACT_TOLERANCE,
    draw_picture,
    image_flags,
    largest_error,
    open_rgb,
)

QUESTION = "What is this? Tell me!"
# Unsliced, a grid decided by the last bit, a rounding tie, and views longer than the tower's table.
ODD_SIZES = [(1, 1), (320, 240), (449, 449), (1024, 1024), (1719, 853), (3000, 100), (5, 2000)]


@pytest.fixture(scope="module")
def reference():
    return MiniCpmV()


@pytest.fixture(scope="module", params=["safetensors", "gguf"])
def path(request, reference, tmp_path_factory):
    save = reference.save_gguf if request.param == "gguf" else reference.save_safetensors
    return save(tmp_path_factory.mktemp(request.param))


def ask(vlm_run, path, pictures, *flags):
    return vlm_run.json("-m", path, *image_flags(pictures), "-p", QUESTION, "-n", 8, *flags, *EXACT)


def assert_agrees(vlm_run, path, reference, pictures, *flags, **options):
    prompt = reference.prompt(pictures, QUESTION, **options)
    answer = ask(vlm_run, path, pictures, *flags)
    assert largest_error(reference.llm, prompt, answer) <= EXACT_TOLERANCE


def assert_equal_pixels(view_bytes, path, pictures):
    for picture in pictures:
        overview, rows = cut(open_rgb(picture))
        views = [overview, *(view for row in rows for view in row)]
        expected = np.concatenate([np.ravel(view) for view in views])
        assert np.array_equal(view_bytes(path, picture), expected), picture.name


def test_pixels_of_real_pictures(view_bytes, reference, tmp_path, content_pictures):
    assert_equal_pixels(view_bytes, reference.save_gguf(tmp_path), content_pictures)


def test_pixels_of_odd_shapes(view_bytes, path, tmp_path):
    assert_equal_pixels(view_bytes, path, [draw_picture(tmp_path, *size) for size in ODD_SIZES])


def test_real_pictures(vlm_run, reference, tmp_path, content_pictures):
    path = reference.save_gguf(tmp_path)
    for picture in content_pictures:
        assert_agrees(vlm_run, path, reference, [picture])


@pytest.mark.parametrize("size", ODD_SIZES, ids=str)
def test_odd_shape(vlm_run, path, reference, tmp_path, size):
    assert_agrees(vlm_run, path, reference, [draw_picture(tmp_path, *size)])


def test_several_pictures_with_fewer_slices(vlm_run, path, reference, tmp_path):
    pictures = [draw_picture(tmp_path, *size) for size in [(1920, 1080), (90, 60), (500, 900)]]
    assert_agrees(vlm_run, path, reference, pictures, "--max-slices", 2, max_slices=2)


def test_vision_blocks_leaves_out_the_last_block(vlm_run, path, reference, tmp_path):
    pictures = [draw_picture(tmp_path, 448, 448)]
    short = reference.prompt(pictures, QUESTION, blocks=2)
    answer = ask(vlm_run, path, pictures, "--vision-blocks", 2)
    assert largest_error(reference.llm, short, answer) <= EXACT_TOLERANCE
    assert largest_error(reference.llm, short, ask(vlm_run, path, pictures)) > 10 * EXACT_TOLERANCE


def test_a_vocabulary_without_unk(vlm_run, tmp_path):
    reference = MiniCpmV(placeholder="<|endoftext|>")
    pictures = [draw_picture(tmp_path, 640, 480)]
    assert_agrees(vlm_run, reference.save_gguf(tmp_path), reference, pictures)


@pytest.mark.parametrize("name", [name for name in VERSIONS if name != "2.6"])
def test_other_version(vlm_run, tmp_path, name):
    reference = MiniCpmV(name)
    pictures = [draw_picture(tmp_path, *size) for size in [(500, 900), (90, 60)]]
    prompt = reference.prompt(pictures, QUESTION, max_slices=2)
    for save in (reference.save_safetensors, reference.save_gguf):
        folder = tmp_path / save.__name__
        folder.mkdir()
        answer = ask(vlm_run, save(folder), pictures, "--max-slices", 2)
        assert largest_error(reference.llm, prompt, answer) <= EXACT_TOLERANCE, folder.name


def test_4_0_gets_back_the_rope_factors_that_its_gguf_lacks(vlm_run, tmp_path):
    reference = MiniCpmV("4.0")
    pictures = [draw_picture(tmp_path, 100, 80)]
    reference.llm.config.rope_parameters = {"rope_type": "default", "rope_theta": 1e4}
    answer = ask(vlm_run, reference.save_gguf(tmp_path), pictures)
    reference.llm.config.rope_parameters = LONG_ROPE
    prompt = reference.prompt(pictures, QUESTION)
    assert largest_error(reference.llm, prompt, answer) <= EXACT_TOLERANCE
