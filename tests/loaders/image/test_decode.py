"""Whole files of every format and mode give Pillow's pixels."""

import struct

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, PngImagePlugin
from support import image_files as files
from support.image_files import exif, noise, noisy_image, save, smooth_image
from support.image_probe import RefusedError, over_white, pillow_pixels

# libheif and Pillow's decoders upsample colour and round differently.
HEIF_MEAN_ERROR = 1.0
HEIF_LARGEST_ERROR_ON_GRADIENTS = 4


def error_against_pillow(probe, file, page=0):
    ours, theirs = probe.decode(file, page).pixels, pillow_pixels(file, page)
    assert ours.shape == theirs.shape
    return np.maximum(ours, theirs) - np.minimum(ours, theirs)


def assert_matches_pillow(probe, file, page=0):
    assert error_against_pillow(probe, file, page).max() == 0


def assert_near_pillow(probe, file):
    error = error_against_pillow(probe, file)
    assert error.mean() <= HEIF_MEAN_ERROR
    assert error.max() <= HEIF_LARGEST_ERROR_ON_GRADIENTS


SAVED = [
    *[("JPEG", mode, {"progressive": p}) for mode in ("L", "RGB", "CMYK") for p in (False, True)],
    *[("JPEG", "RGB", {"subsampling": s}) for s in ("4:4:4", "4:2:2")],
    ("JPEG", "RGB", {"keep_rgb": True}),
    ("JPEG", "RGB", {"restart_marker_rows": 1}),
    *[("PNG", mode, {}) for mode in ("1", "L", "LA", "I;16", "P", "RGB", "RGBA")],
    ("PNG", "L", {"transparency": 7}),
    ("PNG", "P", {"transparency": bytes(range(256))}),
    ("PNG", "RGB", {"transparency": noisy_image("RGB").getpixel((3, 3))}),
    *[("WEBP", mode, {"lossless": exact}) for mode in ("RGB", "RGBA") for exact in (False, True)],
    *[
        ("TIFF", mode, {"compression": compression})
        for mode in ("1", "L", "LA", "I;16", "I;16B", "P", "PA", "RGB", "RGBA", "RGBX", "CMYK")
        for compression in ("raw", "tiff_lzw")
    ],
    *[("TIFF", "1", {"compression": c}) for c in ("group3", "group4", "packbits")],
    *[("TIFF", mode, {"compression": "jpeg"}) for mode in ("L", "RGB", "YCbCr")],
    ("TIFF", "RGB", {"compression": "tiff_adobe_deflate", "tiffinfo": {317: 2}}),
    ("TIFF", "RGB", {"big_tiff": True}),
    *[("GIF", "P", {"interlace": interlace}) for interlace in (False, True)],
    ("GIF", "P", {"transparency": 5}),
    *[("BMP", mode, {}) for mode in ("1", "L", "P", "RGB", "RGBA")],
]


@pytest.mark.parametrize("size", [(files.WIDTH, files.HEIGHT), (1, 1)], ids=str)
@pytest.mark.parametrize(("format", "mode", "options"), SAVED)
def test_files_that_pillow_saves(probe, format, mode, options, size):
    file = save(noisy_image(mode, size), format, **options)
    assert_matches_pillow(probe, file)
    assert probe.decode(file).format.upper() == format


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA"])
@pytest.mark.parametrize("format", ["HEIF", "AVIF"])
@pytest.mark.parametrize("size", [(files.WIDTH, files.HEIGHT), (128, 96)], ids=str)
def test_heic_and_avif(probe, format, mode, size):
    assert_near_pillow(probe, save(smooth_image(mode, size), format))


def test_ten_bit_heic(probe):
    levels = np.asarray(smooth_image("L", (128, 96))).astype(np.uint16) * 257
    assert_near_pillow(probe, save(Image.fromarray(levels), "HEIF"))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(
    ("format", "mode"),
    [("JPEG", "RGB"), ("JPEG", "CMYK"), ("PNG", "RGBA"), ("WEBP", "RGB"), ("TIFF", "RGB")],
)
def test_orientations(probe, format, mode, orientation):
    assert_matches_pillow(probe, save(noisy_image(mode), format, exif=exif(orientation)))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("format", ["HEIF", "AVIF"])
def test_heif_orientations_are_applied_once(probe, format, orientation):
    assert_near_pillow(probe, save(smooth_image("RGB", (128, 96)), format, exif=exif(orientation)))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientations_of_a_tiff_that_libtiff_converts(probe, orientation):
    file = save(noisy_image("YCbCr"), "TIFF", compression="jpeg", exif=exif(orientation))
    assert_matches_pillow(probe, file)


def xmp(orientation):
    form = (
        ' tiff:Orientation="{}">' if orientation % 2 else "><tiff:Orientation>{}</tiff:Orientation>"
    )
    description = f"<rdf:Description{form.format(orientation)}</rdf:Description>"
    return f'<x:xmpmeta xmlns:x="adobe:ns:meta/">{description}</x:xmpmeta>'.encode()


def png_text(keyword, text, chunk="iTXt"):
    info = PngImagePlugin.PngInfo()
    add = info.add_itxt if chunk.startswith("iTXt") else info.add_text
    add(keyword, text, zip=chunk in ("zTXt", "iTXt-zip"))
    return info


def with_xmp(format, orientation, **options):
    packet = xmp(orientation)
    if format.startswith(("iTXt", "tEXt", "zTXt")):
        options["pnginfo"], format = png_text("XML:com.adobe.xmp", packet.decode(), format), "PNG"
    elif format == "TIFF":
        options["tiffinfo"] = {700: packet} | ({274: 1} if options.pop("exif", None) else {})
    else:
        options["xmp"] = packet
    return save(smooth_image("RGB", (128, 96)), format, **options)


XMP_PLACES = ["JPEG", "WEBP", "TIFF", "AVIF", "iTXt", "iTXt-zip", "tEXt", "zTXt"]


@pytest.mark.parametrize("orientation", [3, 5, 6, 8, 9])
@pytest.mark.parametrize("place", XMP_PLACES)
def test_an_orientation_in_xmp_alone(probe, place, orientation):
    file = with_xmp(place, orientation)
    assert (probe.decode(file).pixels.shape[0] == 128) == (orientation in (5, 6, 8))
    (assert_near_pillow if place == "AVIF" else assert_matches_pillow)(probe, file)


@pytest.mark.parametrize("orientation", [1, 3])
@pytest.mark.parametrize("place", [*XMP_PLACES, "HEIF"])
def test_exif_and_the_container_go_before_xmp(probe, place, orientation):
    assert_near_pillow(probe, with_xmp(place, 6, exif=exif(orientation)))


@pytest.mark.parametrize("chunk", ["tEXt", "zTXt"])
def test_exif_in_a_png_text_as_imagemagick_writes_it(probe, chunk):
    digits = exif(6).hex()
    text = f"\nexif\n{len(exif(6)):8}\n{digits[:20]}\n{digits[20:]}\n"
    file = save(noisy_image("RGB"), "PNG", pnginfo=png_text("Raw profile type exif", text, chunk))
    assert probe.decode(file).pixels.shape == (files.WIDTH, files.HEIGHT, 3)
    assert_matches_pillow(probe, file)


def test_png_orientation_after_the_pixels(probe):
    samples = noise(3)
    file = files.png(samples, 8)
    file = file[:-12] + files.png_chunk(b"eXIf", exif(6)[6:]) + file[-12:]
    assert_array_equal(probe.decode(file).pixels, np.rot90(samples, -1))


@pytest.mark.parametrize(("format", "mode"), [("PNG", "RGBA"), ("TIFF", "CMYK")])
def test_every_level_under_every_alpha_or_black(probe, format, mode):
    level, fourth = np.indices((256, 256), np.uint8)
    samples = np.dstack([level, level, level, fourth])
    assert_matches_pillow(probe, save(Image.frombytes(mode, (256, 256), samples.tobytes()), format))


def test_ycck_jpeg(probe):
    file = bytearray(save(noisy_image("CMYK"), "JPEG"))
    file[file.index(b"Adobe") + 11] = 2
    assert_matches_pillow(probe, bytes(file))


def test_jpeg_quirks_that_lose_no_pixels(probe):
    file = save(noisy_image("RGB"), "JPEG")
    padded = file.replace(b"\xff\xda", b"\0\0\0\xff\xda")
    for quirky in (padded, file[:-2], file + b"a motion photo's video"):
        assert_array_equal(probe.decode(quirky).pixels, pillow_pixels(file))


@pytest.mark.parametrize("interlaced", [False, True])
@pytest.mark.parametrize(("channels", "bits"), [(1, 2), (1, 4), (1, 16), (2, 16), (3, 16), (4, 16)])
def test_png_depths(probe, channels, bits, interlaced):
    gamma = files.png_chunk(b"gAMA", struct.pack(">I", 100_000))
    assert_matches_pillow(probe, files.png(noise(channels, bits), bits, interlaced, gamma))


@pytest.mark.parametrize(
    ("channels", "bits", "photometric", "extra"),
    [
        *[(1, bits, photometric, None) for bits in (1, 2, 4, 8) for photometric in (0, 1)],
        (1, 16, 1, None),
        (2, 8, 1, 2),
        (3, 16, 2, None),
        *[(4, bits, 2, extra) for bits in (8, 16) for extra in (0, 1, 2)],
        (4, 16, 5, None),
    ],
)
def test_tiff_samples_in_every_arrangement(probe, channels, bits, photometric, extra):
    page = (noise(channels, bits), bits, photometric)
    expected = pillow_pixels(files.tiff(*page, extra=extra))
    for tile in (0, 32):
        for planar in (False, True):
            for order in "<>":
                file = files.tiff(*page, tile=tile, planar=planar, order=order, extra=extra)
                assert_array_equal(probe.decode(file).pixels, expected)


def test_each_page_of_a_tiff(probe):
    pages = [noisy_image("RGB"), noisy_image("1", (40, 90)), noisy_image("CMYK", (9, 5))]
    file = save(pages[0], "TIFF", save_all=True, append_images=pages[1:])
    for number, page in enumerate(pages):
        decoded = probe.decode(file, number)
        assert decoded.pages == 3
        assert_array_equal(decoded.pixels, over_white(page))
    with pytest.raises(RefusedError, match="no page 4: its last is page 3"):
        probe.decode(file, 3)


@pytest.mark.parametrize("format", ["GIF", "PNG", "WEBP", "MPO"])
def test_an_animation_gives_its_first_frame(probe, format):
    file = save(noisy_image("RGB"), format, save_all=True, append_images=[smooth_image("RGB")])
    assert_matches_pillow(probe, file)
    assert probe.decode(file).pages == 1


def test_a_gif_is_white_around_a_small_first_frame(probe):
    frame = noisy_image("P")
    file = bytearray(save(frame, "GIF", background=9))
    struct.pack_into("<H", file, 6, frame.width + 5)
    expected = np.pad(over_white(frame), [(0, 0), (0, 5), (0, 0)], constant_values=255)
    assert_array_equal(probe.decode(bytes(file)).pixels, expected)


BGRA = (0xFF0000, 0xFF00, 0xFF, 0xFF000000)


@pytest.mark.parametrize(
    ("bits", "options"),
    [
        (4, {"palette": bytes(range(100, 164))}),
        (4, {"palette": bytes(range(100, 148)), "info_size": 12}),
        (4, {"palette": bytes(range(100, 132))}),
        (24, {"top_down": True}),
        (24, {"info_size": 124, "gap": 10}),
        (32, {"masks": BGRA[:3]}),
        *[(32, {"masks": BGRA, "info_size": size}) for size in (56, 108, 124)],
    ],
)
def test_bmp_headers(probe, bits, options):
    samples = noise(max(bits // 8, 1), min(bits, 8))
    assert_matches_pillow(probe, files.bmp(samples, bits, **options))


@pytest.mark.parametrize("masks", [(), (0xF800, 0x7E0, 0x1F)])
def test_sixteen_bit_bmp(probe, masks):
    assert error_against_pillow(probe, files.bmp(noise(2), 16, masks=masks)).max() <= 1


def test_real_pictures(probe, shared_images):
    paths = sorted(path for path in shared_images.glob("*/**/*") if path.is_file())
    assert paths
    for path in paths:
        file = path.read_bytes()
        if path.suffix == ".pdf" or path.name == "pal8rle.bmp":
            with pytest.raises(RefusedError, match=r"^unsupported (PDF|BMP images with RLE)"):
                probe.decode(file)
        elif path.suffix in (".heic", ".avif"):
            assert error_against_pillow(probe, file).mean() <= HEIF_MEAN_ERROR, path
        else:
            for page in range(probe.decode(file).pages):
                assert error_against_pillow(probe, file, page).max() == 0, path
