"""A bad file is refused in one line. The probe also fails if a codec prints or crashes."""

import contextlib
import random
import struct

import pytest
from numpy.testing import assert_array_equal
from support import image_files as files
from support.image_files import noise, noisy_image, save
from support.image_probe import RefusedError

FILES = {
    "jpeg": lambda: save(noisy_image("RGB"), "JPEG"),
    "jpeg-restarts": lambda: save(noisy_image("RGB"), "JPEG", restart_marker_rows=1),
    "jpeg-progressive": lambda: save(noisy_image("RGB"), "JPEG", progressive=True),
    "png": lambda: save(noisy_image("RGBA"), "PNG"),
    "png-interlaced": lambda: files.png(noise(3), 8, interlaced=True),
    "webp": lambda: save(noisy_image("RGBA"), "WEBP"),
    "tiff-strips": lambda: save(noisy_image("RGB"), "TIFF"),
    "tiff-tiles": lambda: files.tiff(noise(3), 8, 2, tile=32),
    "tiff-fax": lambda: save(noisy_image("1"), "TIFF", compression="group4"),
    "tiff-jpeg": lambda: save(noisy_image("YCbCr"), "TIFF", compression="jpeg"),
    "heic": lambda: save(noisy_image("RGB"), "HEIF"),
    "avif": lambda: save(noisy_image("RGB"), "AVIF"),
    "gif": lambda: save(noisy_image("P"), "GIF"),
    "bmp": lambda: save(noisy_image("P"), "BMP"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_cut_file_is_refused_unless_every_pixel_is_there(probe, name):
    file = FILES[name]()
    whole = probe.decode(file).pixels
    for size in [*range(1, 40), *range(40, len(file), len(file) // 60), len(file) - 1]:
        try:
            assert_array_equal(probe.decode(file[:size]).pixels, whole, f"cut to {size}")
        except RefusedError as error:
            assert str(error).startswith("bad "), size


@pytest.mark.parametrize("name", FILES)
def test_changed_bytes_never_crash_or_print(probe, name):
    file = FILES[name]()
    generator = random.Random(0)
    for _ in range(60):
        damaged = bytearray(file)
        damaged[generator.randrange(generator.choice([256, len(file)]))] ^= (
            1 << generator.randrange(8)
        )
        with contextlib.suppress(RefusedError):
            probe.decode(bytes(damaged))
    assert probe.decode(file).pixels.shape == (files.HEIGHT, files.WIDTH, 3)


@pytest.mark.parametrize("in_item", [False, True])
def test_no_changed_bit_of_a_heic_sequence_header_prints(probe, in_item):
    file = bytearray(save(noisy_image("RGB"), "HEIF", quality=100))
    start = file.index(b"\x42\x01", file.index(b"hvcC"))
    size = int.from_bytes(file[start - 2 : start])
    if in_item:  # The picture's data gives way to a second header and filler.
        data = file.index(b"mdat") + 4
        filler = b"\x4c\x01".ljust(len(file) - data - size - 8, b"\xff")
        units = [file[start : start + size], filler]
        file[data:] = b"".join(struct.pack(">I", len(unit)) + unit for unit in units)
        start = data + 4
    causes = set()
    for bit in range(8 * size):
        damaged = bytearray(file)
        damaged[start + bit // 8] ^= 1 << bit % 8
        try:
            probe.decode(bytes(damaged))
        except RefusedError as error:
            causes.add(str(error))
    assert any("impossible sizes" in cause for cause in causes)


@pytest.mark.parametrize("name", ["jpeg", "jpeg-progressive", "png", "tiff-fax", "tiff-jpeg"])
def test_a_hole_in_the_pixel_data_is_refused(probe, name):
    file = FILES[name]()
    middle = len(file) // 2
    with pytest.raises(RefusedError, match="damaged or cut short"):
        probe.decode(file[:middle] + b"\xff\xd9" + bytes(98) + file[middle + 100 :])


def test_a_progressive_jpeg_cut_between_scans_is_refused(probe):
    file = FILES["jpeg-progressive"]()
    with pytest.raises(RefusedError, match=r"^bad the JPEG"):
        probe.decode(file[: file.rindex(b"\xff\xda")])


def test_a_tiff_that_lost_its_later_pages_is_refused(probe):
    page = noisy_image("RGB")
    file = save(page, "TIFF", save_all=True, append_images=[page, page])
    with pytest.raises(RefusedError, match=r"^bad the TIFF"):
        probe.decode(file[: len(file) // 2])


def test_a_bmp_without_its_palette_is_refused(probe):
    with pytest.raises(RefusedError, match=r"^bad the BMP"):
        probe.decode(files.bmp(noise(1), 8))


def test_a_jpeg_with_endless_scans_is_refused(probe):
    file = save(noisy_image("L"), "JPEG", progressive=True)
    start = file.index(b"\xff\xda")
    first_scan = bytearray(file[start : file.index(b"\xff\xc4", start)])
    first_scan[9] = 0  # With no bits left to refine, a scan may repeat.
    with pytest.raises(RefusedError, match="too many scans"):
        probe.decode(file[:start] + first_scan * 300 + b"\xff\xd9")


def claim_size(name, side):
    file = bytearray(FILES[name]())
    if name == "jpeg":
        struct.pack_into(">HH", file, file.index(b"\xff\xc0") + 5, side, side)
    elif name == "png":
        file[8:33] = files.png_chunk(b"IHDR", struct.pack(">II", side, side) + file[24:29])
    elif name == "gif":
        struct.pack_into("<HH", file, 6, side, side)
    elif name == "avif":
        struct.pack_into(">II", file, file.index(b"ispe") + 8, side, side)
    else:
        for tiff_entry in (10, 22):
            struct.pack_into("<I", file, tiff_entry + 8, side)
    return bytes(file)


@pytest.mark.parametrize("side", [16_000, 60_000])
@pytest.mark.parametrize("name", ["jpeg", "png", "gif", "avif", "tiff-strips"])
def test_a_picture_past_the_limit_is_refused(probe, name, side):
    with pytest.raises(RefusedError, match=r"^limit .*scale it down"):
        probe.decode(claim_size(name, side))


@pytest.mark.parametrize(
    ("format", "mode", "options", "named"),
    [
        ("PDF", "RGB", {}, "PDF"),
        ("JPEG2000", "RGB", {}, "JPEG 2000"),
        ("ICO", "RGB", {}, "ICO"),
        ("PPM", "RGB", {}, "Netpbm"),
        ("TIFF", "LAB", {}, "Lab"),
        ("TIFF", "F", {}, "floating-point"),
        ("TIFF", "RGB", {"tiffinfo": {50706: b"\1\4\0\0"}}, "camera raw"),
    ],
)
def test_what_is_not_supported_is_named(probe, format, mode, options, named):
    with pytest.raises(RefusedError, match=f"^unsupported .*{named}"):
        probe.decode(save(noisy_image(mode), format, **options))
