"""Small MiniCPM-V 4.6 and 4.7 against transformers."""

import json
import shutil

import numpy as np
import pytest
from support.minicpm_v4_6 import MergingMiniCpmV
from support.programs import run
from support.random_models import edit_json
from support.references import EXACT, EXACT_TOLERANCE, draw_picture, image_flags

QUESTION = "What is this? Tell me!"
MODES = [4, 16]
# Unsliced, a grid decided by the last bit, a rounding tie, and views longer than the tower's table.
ODD_SIZES = [(1, 1), (449, 449), (640, 480), (1024, 1024), (1719, 853), (3000, 100), (5, 2000)]
# At a third of the real scale these have 2x2 slices, none, 1x3 and 4x2.
SMALL_SCALE = 168
SMALL_SIZES = [(300, 230), (70, 50), (110, 610), (640, 330)]


class Saved:
    def __init__(self, tmp_path_factory, *args, **settings):
        self.reference = MergingMiniCpmV(*args, **settings)
        self.safetensors = self.reference.save_safetensors(tmp_path_factory.mktemp("safetensors"))
        self.gguf = self.reference.save_gguf(tmp_path_factory.mktemp("gguf"))


@pytest.fixture(scope="module")
def v4_6(tmp_path_factory):
    return Saved(tmp_path_factory, "4_6")


@pytest.fixture(scope="module")
def v4_7(tmp_path_factory):
    return Saved(tmp_path_factory, "4_7", scale=SMALL_SCALE, experts=True)


@pytest.fixture(scope="module", params=["v4_6", "v4_7"])
def saved(request):
    return request.getfixturevalue(request.param)


def ask(vlm_run, path, pictures, *flags, question=QUESTION):
    return vlm_run.json("-m", path, *image_flags(pictures), "-p", question, "-n", 4, *flags, *EXACT)


def assert_agrees(vlm_run, path, reference, pictures, *flags, question=QUESTION, **options):
    answer = ask(vlm_run, path, pictures, *flags, question=question)
    assert reference.largest_error(answer, pictures, question, **options) <= EXACT_TOLERANCE


@pytest.mark.parametrize("mode", MODES)
def test_pixels(view_bytes, v4_6, tmp_path, mode):
    for picture in (draw_picture(tmp_path, *size) for size in ODD_SIZES):
        expected = v4_6.reference.view_bytes(picture, downsample_mode=f"{mode}x")
        for path in (v4_6.safetensors, v4_6.gguf):
            assert np.array_equal(view_bytes(path, picture, mode), expected), picture.name


@pytest.mark.parametrize("size", [(1, 1), (640, 480), (3000, 100), (5, 2000)], ids=str)
def test_odd_shape(vlm_run, saved, tmp_path, size):
    assert_agrees(vlm_run, saved.safetensors, saved.reference, [draw_picture(tmp_path, *size)])


@pytest.mark.full
def test_real_pictures(vlm_run, v4_6, content_pictures):
    for picture in content_pictures:
        assert_agrees(vlm_run, v4_6.gguf, v4_6.reference, [picture])


@pytest.mark.parametrize("container", ["safetensors", "gguf"])
@pytest.mark.parametrize("mode", MODES)
def test_several_pictures(vlm_run, saved, tmp_path, container, mode):
    pictures = [draw_picture(tmp_path, *size) for size in SMALL_SIZES]
    if saved.reference.processor.image_processor.scale_resolution != SMALL_SCALE:
        pictures = pictures[2:]
    path, flags = getattr(saved, container), ("--downsample", mode)
    assert_agrees(vlm_run, path, saved.reference, pictures, *flags, downsample_mode=f"{mode}x")


def test_fewer_slices(vlm_run, v4_7, tmp_path):
    pictures = [draw_picture(tmp_path, 640, 330)]
    assert_agrees(vlm_run, v4_7.gguf, v4_7.reference, pictures, "--max-slices", 2, max_slice_nums=2)


def test_only_a_lone_newline_belongs_to_the_canvas(vlm_run, v4_7, tmp_path):
    pictures = [draw_picture(tmp_path, 300, 230)]
    for question in ("\nWhy?", "\n\nWhy?"):
        assert_agrees(vlm_run, v4_7.gguf, v4_7.reference, pictures, question=question)


def test_the_canvas_is_what_sets_4_7_apart(vlm_run, v4_7, tmp_path):
    pictures = [draw_picture(tmp_path, 300, 230)]
    path = v4_7.reference.save_gguf(tmp_path, projector_type="minicpmv4_6")
    answer = ask(vlm_run, path, pictures)
    assert v4_7.reference.largest_error(answer, pictures, QUESTION) > 10 * EXACT_TOLERANCE


def test_a_checkpoint_may_default_to_4x(vlm_run, v4_7, tmp_path):
    pictures = [draw_picture(tmp_path, 300, 230)]
    folder = shutil.copytree(v4_7.safetensors, tmp_path / "checkpoint")
    images = v4_7.reference.processor.image_processor.to_dict() | {"downsample_mode": "4x"}
    edit_json(folder / "processor_config.json", image_processor=images)
    assert_agrees(vlm_run, folder, v4_7.reference, pictures, downsample_mode="4x")
    assert_agrees(vlm_run, folder, v4_7.reference, pictures, "--downsample", 16)


def test_a_projector_for_4x_lacks_the_window_merger(vlm_run, v4_7, tmp_path):
    pictures = [draw_picture(tmp_path, 300, 230)]
    path = v4_7.reference.save_gguf(tmp_path, downsample=4)
    assert_agrees(vlm_run, path, v4_7.reference, pictures, downsample_mode="4x")
    flags = ("--image", pictures[0], "-p", QUESTION, "--downsample", 16)
    assert "4x downsampling only" in vlm_run.failure("-m", path, *flags)


def test_a_second_question_does_not_recompute_the_image(build_dir, saved, tmp_path):
    picture = draw_picture(tmp_path, 300, 230)
    questions = [QUESTION, "Count the corners."]
    result = run(build_dir / "tests" / "probe-questions", saved.gguf, picture, *questions)
    assert result.returncode == 0, result.stderr
    first, second = map(json.loads, result.stdout.splitlines())

    placeholders = np.equal(second["prompt_ids"], saved.reference.model.config.image_token_id)
    assert first["cached_count"] == 0
    assert second["cached_count"] > placeholders.nonzero()[0][-1]
    assert second["encode_s"] == 0
    assert saved.reference.largest_error(second, [picture], questions[1]) <= EXACT_TOLERANCE


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"insert_layer_id": 4}, "cannot follow block 4 of 4"),
        ({"insert_layer_id": -1}, "cannot follow block -1"),
        ({"merger_times": 2}, "merger_times"),
        ({"merge_kernel_size": [1, 4]}, "merge_kernel_size"),
    ],
)
def test_a_configuration_that_cannot_run(vlm_run, v4_7, tmp_path, changes, cause):
    folder = shutil.copytree(v4_7.safetensors, tmp_path / "checkpoint")
    edit_json(folder / "config.json", **changes)
    assert cause in vlm_run.failure("-m", folder, "-p", QUESTION)
