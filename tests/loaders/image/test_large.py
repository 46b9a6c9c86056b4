"""Pictures large enough to be decoded in steps, between which they can be cancelled."""

import functools

import pytest
from numpy.testing import assert_array_equal
from support import image_files as files
from support.image_files import noise, noisy_image, save, smooth_image
from support.image_probe import RefusedError, pillow_pixels

WIDTH, HEIGHT = SIZE = (4200, 520)


def patterned(mode):
    """Noise every few pixels: quick to encode, and no line is like another."""
    return noisy_image(mode, (WIDTH // 20, HEIGHT)).resize(SIZE, resample=0)


MAKERS = {
    "jpeg": lambda: save(patterned("RGB"), "JPEG"),
    "progressive jpeg": lambda: save(patterned("RGB"), "JPEG", progressive=True),
    "interlaced png": lambda: files.png(noise(1, size=SIZE), 8, interlaced=True),
    "webp": lambda: save(patterned("RGBA"), "WEBP", method=0),
    "lossless webp": lambda: save(patterned("RGBA"), "WEBP", lossless=True, method=0, quality=0),
    "tiff": lambda: save(patterned("RGB"), "TIFF", compression="tiff_lzw"),
    "tiff of one strip": lambda: save(
        patterned("RGB"), "TIFF", compression="tiff_adobe_deflate", strip_size=1 << 30
    ),
    "jpeg tiff of one strip": lambda: save(
        patterned("RGB"), "TIFF", compression="jpeg", strip_size=1 << 30
    ),
    "ycbcr tiff": lambda: save(patterned("YCbCr"), "TIFF", compression="jpeg"),
    "gif": lambda: save(patterned("P"), "GIF"),
    "bmp": lambda: save(patterned("RGB"), "BMP"),
    "top-down bmp": lambda: files.bmp(noise(3, size=SIZE), 24, top_down=True),
}


@functools.cache
def make(kind):
    return MAKERS[kind]()


@pytest.mark.parametrize("kind", MAKERS)
def test_the_steps_add_up_to_pillows_pixels(probe, kind):
    assert_array_equal(probe.decode(make(kind)).pixels, pillow_pixels(make(kind)))


@pytest.mark.parametrize("kind", MAKERS)
def test_cancelling_is_not_taken_for_damage(probe, kind):
    for poll in (1, 2, 20, HEIGHT):
        with pytest.raises(RefusedError, match=r"^cancelled"):
            probe.decode(make(kind), cancel_at=poll)


@pytest.mark.parametrize(
    "kind", ["progressive jpeg", "interlaced png", "webp", "ycbcr tiff", "gif"]
)
def test_a_codec_that_gives_all_lines_at_once_asks_while_it_works(probe, kind):
    # Converting the lines afterwards asks once for each.
    with pytest.raises(RefusedError, match=r"^cancelled"):
        probe.decode(make(kind), cancel_at=HEIGHT + 3)


def test_a_tiff_strip_is_left_before_its_end(probe):
    file = bytearray(make("tiff of one strip"))
    file[-9000:-1000] = bytes(range(250)) * 32
    with pytest.raises(RefusedError, match=r"^bad"):
        probe.decode(bytes(file))
    with pytest.raises(RefusedError, match=r"^cancelled"):
        probe.decode(bytes(file), cancel_at=HEIGHT // 2)


def test_a_heic_grid_can_be_cancelled_at_every_point(probe):
    file = save(smooth_image("RGB", (192, 128)), "HEIF", tile_size=64)
    whole = probe.decode(file).pixels
    for poll in range(1, 10_000):
        try:
            assert_array_equal(probe.decode(file, cancel_at=poll).pixels, whole)
            break
        except RefusedError as error:
            assert str(error).startswith("cancelled")
    assert 128 + 6 < poll < 9_999
