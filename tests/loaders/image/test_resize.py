"""Resizing equals Pillow's, pixel for pixel."""

import itertools
import random

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from support.image_files import noisy_image, save

pytestmark = pytest.mark.parametrize("filter", ["bicubic", "lanczos"])


def assert_resizes_as_pillow(probe, filter, before, after):
    image = noisy_image("RGB", before)
    ours = probe.decode(save(image, "BMP"), resize=(filter, *after)).pixels
    theirs = np.asarray(image.resize(after, Image.Resampling[filter.upper()]))
    assert_array_equal(ours, theirs, f"{before} to {after}")


def test_random_sizes(probe, filter):
    generator = random.Random(0)
    for _ in range(400):
        sides = [generator.randint(1, generator.choice([8, 80, 400])) for _ in range(4)]
        assert_resizes_as_pillow(probe, filter, sides[:2], sides[2:])


def test_single_pixels_and_unchanged_sides(probe, filter):
    for sides in itertools.product([1, 2, 67], repeat=4):
        assert_resizes_as_pillow(probe, filter, sides[:2], sides[2:])


def test_either_side_of_the_change_in_pass_order(probe, filter):
    for width_lost, nudge in itertools.product([-5, 1, 20], [-1, 0, 1]):
        height_lost = max(0, 2 * width_lost) + nudge
        assert_resizes_as_pillow(probe, filter, (90, 100), (90 - width_lost, 100 - height_lost))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ((3024, 4032), (1536, 2048)),
        ((4032, 3024), (518, 392)),
        ((224, 224), (2048, 2048)),
        ((3000, 100), (4242, 140)),
        ((20, 30_000), (14, 2436)),
        ((100_000, 3), (5, 14)),
    ],
)
def test_sizes_that_models_ask_for(probe, filter, before, after):
    assert_resizes_as_pillow(probe, filter, before, after)
