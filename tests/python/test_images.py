"""Log-probabilities are compared exactly, so a single level of one sample would show."""

import io
import os

import numpy as np
import pytest
import vlm
from cli.harness import picture, save_pages
from PIL import Image
from python.questions import SHORT, SHORT_FLAGS, as_json, python

NOISE = np.random.default_rng(0).integers(0, 256, (40, 56, 4), dtype=np.uint8)
DEEP = np.random.default_rng(1).integers(0, 1 << 16, (40, 56), dtype=np.uint16)


@pytest.fixture
def see(model):
    return lambda *images: model.ask("What?", *images, **SHORT | {"max_tokens": 1})


def encoded(image: Image.Image, kind: str = "PNG", **options) -> bytes:
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def test_every_kind_of_image_gives_one_answer(see, photo, tmp_path):
    data = photo.read_bytes()
    odd_name = tmp_path / os.fsdecode(b"\xff \xe7\x8c\xab")
    odd_name.write_bytes(data)
    kinds = [str(photo), odd_name, data, bytearray(data), memoryview(data), picture(1)]
    for image in [*kinds, np.asarray(picture(1))]:
        assert see(image) == see(photo)
    assert see(picture(2)) != see(photo)
    assert see(picture(2), photo) != see(photo, picture(2))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_a_pil_image_is_turned_as_its_file_is(see, kind):
    seen = set()
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        data = encoded(picture(1), kind, exif=exif)
        answer = see(Image.open(io.BytesIO(data)))
        assert answer == see(data)
        seen.add(answer.logprobs[0][0])
    assert len(seen) == 8


@pytest.mark.parametrize(
    ("mode", "kind", "options"),
    [
        ("RGBA", "PNG", {}),
        ("LA", "PNG", {}),
        ("1", "PNG", {}),
        ("L", "PNG", {"transparency": 100}),
        ("P", "PNG", {"transparency": bytes(range(200))}),
        ("P", "GIF", {"transparency": 3}),
        ("RGB", "PNG", {"transparency": tuple(NOISE[0, 0, :3].tolist())}),
        ("CMYK", "JPEG", {}),
        ("I;16", "PNG", {}),
        ("I;16", "PNG", {"transparency": int(DEEP[0, 0])}),
        ("I;16B", "TIFF", {}),
    ],
)
def test_a_pil_image_has_the_colours_of_its_file(see, mode, kind, options):
    if mode.startswith("I;16"):
        image = Image.fromarray(DEEP.astype(">u2" if mode == "I;16B" else "<u2"))
    else:
        image = Image.fromarray(NOISE if "A" in mode else NOISE[..., :3]).convert(mode)
    data = encoded(image, kind, **options)
    opened = Image.open(io.BytesIO(data))
    assert opened.mode == mode
    assert see(opened) == see(data)


@pytest.mark.parametrize(
    "array",
    [
        NOISE,
        NOISE[..., 2::-1],
        NOISE[::-2, 3::3],
        NOISE.transpose(1, 0, 2),
        np.asfortranarray(NOISE),
        np.broadcast_to(NOISE[0], NOISE.shape),
        NOISE[..., 0],
        NOISE[..., :1],
    ],
)
def test_an_array_may_have_any_strides(see, array):
    assert see(array) == see(encoded(Image.fromarray(np.ascontiguousarray(array.squeeze()))))


@pytest.mark.parametrize("name", ["pages.tiff", "pages.pdf"])
def test_a_document_brings_all_its_pages(model, tiny_vlm, vlm_run, tmp_path, name):
    path = save_pages(tmp_path / name, [1, 2])
    expected = vlm_run.json("-m", tiny_vlm, "-p", "Hi", "--image", path, *SHORT_FLAGS)
    assert as_json(model.ask("Hi", path, **SHORT)).items() <= expected.items()


@pytest.mark.parametrize(
    ("image", "error", "message"),
    [
        (NOISE / 255, ValueError, "float64.*uint8"),
        (DEEP, ValueError, "uint16.*uint8"),
        (NOISE.transpose(2, 0, 1), ValueError, r"shape \(4, 40, 56\)"),
        (NOISE[None], ValueError, "shape"),
        (NOISE[:0], vlm.Error, "0"),
        (Image.new("F", (8, 8)), ValueError, "mode F"),
        (b"", vlm.BadImageError, "."),
        (encoded(picture(1))[:80], vlm.BadImageError, "PNG"),
        (__file__, vlm.BadImageError, "test_images.py: "),
        ("missing.png", FileNotFoundError, "missing.png"),
        (["a.png"], TypeError, "not a list"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_bad_image_is_refused(see, image, error, message):
    with pytest.raises(error, match=message):
        see(image)


def test_no_other_package_is_needed(tiny_vlm, photo):
    script = python("import sys, vlm; vlm.Model(sys.argv[1]).ask('Hi', sys.argv[2], max_tokens=1)")
    interpreter, *rest = script.words
    script.words = [interpreter, "-S", *rest]  # Leaves out site-packages.
    script(tiny_vlm, photo).output()
