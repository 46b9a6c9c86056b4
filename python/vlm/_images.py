"""Turns each kind of image into bytes that the library reads. Pillow and NumPy are optional."""

import ctypes
import os
import sys
from dataclasses import dataclass, field
from typing import Any, Protocol

from vlm import _bridge, _c
from vlm._errors import Error, InvalidArgumentError, UnsupportedError


class PilImage(Protocol):
    def getbands(self) -> tuple[str, ...]: ...


class NumpyArray(Protocol):
    @property
    def __array_interface__(self) -> Any: ...


@dataclass(frozen=True)
class Picture:
    """One page, in a copy of its own: an encoded file, or packed rows in a `pixel_format`."""

    data: bytes = field(repr=False)
    page: int = 0
    width: int = 0
    height: int = 0
    pixel_format: int | None = None

    def to_part(self) -> Any:
        is_encoded = self.pixel_format is None
        part = _c.vlm_part(
            struct_size=ctypes.sizeof(_c.vlm_part),
            type=_c.VLM_PART_IMAGE_BYTES if is_encoded else _c.VLM_PART_IMAGE_PIXELS,
            data=self.data,
            size=len(self.data),
            page=self.page,
            pixel_format=self.pixel_format or 0,
        )
        _c.assign(part, {"width": self.width, "height": self.height})
        return part


Image = str | os.PathLike[str] | bytes | bytearray | memoryview | PilImage | NumpyArray | Picture
"""A path, the bytes of a file, a PIL image, or a uint8 array of grey, RGB or RGBA pixels."""

_MODES_THAT_MAY_HAVE_ALPHA = ("LA", "P", "PA", "RGBA", "RGBa")
_FORMATS_BY_CHANNELS = {1: _c.VLM_PIXELS_GRAY, 3: _c.VLM_PIXELS_RGB, 4: _c.VLM_PIXELS_RGBA}


def to_pictures(image: Image) -> list[Picture]:
    """A PDF or a TIFF brings all its pages."""
    if isinstance(image, Picture):
        return [image]
    if isinstance(image, str | os.PathLike):
        return _from_file(os.fspath(image))
    if isinstance(image, bytes | bytearray | memoryview):
        return _from_encoded(bytes(image))
    if _is_instance(image, "PIL.Image", "Image"):
        return [_from_pil(image)]
    if _is_instance(image, "numpy", "ndarray"):
        return [_from_array(image)]
    raise TypeError(
        f"an image is a path, bytes, a PIL image or a NumPy array, not a {type(image).__name__}"
    )


def from_pdf(path: str | bytes, number: int | None = None) -> list[Picture]:
    return [
        Picture(pixels, width=width, height=height, pixel_format=_c.VLM_PIXELS_RGB)
        for width, height, pixels in _bridge.render_pdf(path, number)
    ]


def _is_instance(value: object, module: str, name: str) -> bool:
    # Whoever made such a value has imported its module.
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def _from_file(path: str) -> list[Picture]:
    with open(path, "rb") as file:
        data = file.read(_c.VLM_IMAGE_SIGNATURE_SIZE)
        # A video, say, is refused from its start alone.
        if _c.library().vlm_is_image(data, len(data)):
            data += file.read()
    try:
        return _from_encoded(data)
    except Error as error:
        if isinstance(error, UnsupportedError) and (pages := from_pdf(os.path.abspath(path))):
            return pages
        raise type(error)(f"{path}: {error}") from None


def _from_encoded(data: bytes) -> list[Picture]:
    count = ctypes.c_int32()
    _c.check(_c.library().vlm_image_page_count(data, len(data), count))
    return [Picture(data, page) for page in range(count.value)]


def _from_pil(image: Any) -> Picture:
    import PIL.Image
    import PIL.ImageOps

    if image.mode in ("I", "F"):
        raise InvalidArgumentError(
            f"a PIL image of mode {image.mode} has no fixed range: scale it to mode L"
        )
    upright = PIL.ImageOps.exif_transpose(image)
    has_alpha = "transparency" in upright.info or upright.mode in _MODES_THAT_MAY_HAVE_ALPHA
    mode = "RGBA" if has_alpha else "RGB"
    if upright.mode.startswith("I;16"):
        # Pillow's conversion clips these, where a file gives each sample's high byte.
        high = upright.tobytes()[0 if upright.mode == "I;16B" else 1 :: 2]
        converted = PIL.Image.frombytes("L", upright.size, high).convert(mode)
        if has_alpha:
            opacity = [255 * (level != upright.info["transparency"]) for level in range(1 << 16)]
            converted.putalpha(upright.convert("I").point(opacity, "L"))
    else:
        converted = upright if upright.mode == mode else upright.convert(mode)
    return _from_pixels(converted.tobytes(), converted.width, converted.height, len(mode))


def _from_array(array: Any) -> Picture:
    if array.dtype != "uint8":
        raise InvalidArgumentError(
            f"an array of {array.dtype} has no fixed range: scale it to 0..255 and make it uint8"
        )
    shape = (*array.shape, 1) if array.ndim == 2 else array.shape
    if len(shape) != 3 or shape[2] not in _FORMATS_BY_CHANNELS:
        raise InvalidArgumentError(
            f"an array of shape {array.shape} is no image: "
            "it must be (height, width), or (height, width, channels) with 1, 3 or 4 channels"
        )
    height, width, channels = shape
    return _from_pixels(array.tobytes(), width, height, channels)


def _from_pixels(rows: bytes, width: int, height: int, channels: int) -> Picture:
    return Picture(rows, width=width, height=height, pixel_format=_FORMATS_BY_CHANNELS[channels])
