"""Drives probe-image, and gives what Pillow makes of the same file."""

import io
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import Image, ImageOps

pillow_heif.register_heif_opener()


class RefusedError(Exception):
    """Its text is the kind of error, a space, and the message."""


@dataclass
class Decoded:
    pixels: np.ndarray
    pages: int
    format: str


class ImageProbe:
    """One process for many requests. Any output on its stderr fails the request."""

    def __init__(self, program: Path) -> None:
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._stderr
        )

    def close(self) -> None:
        self._process.communicate()
        self._stderr.close()

    def decode(
        self, file: bytes, page: int = 0, resize: tuple = ("none", 0, 0), cancel_at: int = 0
    ) -> Decoded:
        request = " ".join(map(str, [len(file), page, *resize, cancel_at]))
        self._process.stdin.write(request.encode() + b"\n" + file)
        self._process.stdin.flush()
        status, _, reply = self._process.stdout.readline().decode().strip().partition(" ")
        self._stderr.seek(0)
        assert self._stderr.read() == b""
        if status == "error":
            raise RefusedError(reply)
        assert status == "ok", f"the probe ended with {self._process.wait()}"

        *numbers, name = reply.split()
        width, height, pages = map(int, numbers)
        if resize[0] != "none":
            _, width, height = resize
        pixels = np.frombuffer(self._process.stdout.read(height * width * 3), np.uint8)
        return Decoded(pixels.reshape(height, width, 3), pages, name)


def over_white(image: Image.Image) -> np.ndarray:
    white = Image.new("RGBA", image.size, "white")
    return np.asarray(Image.alpha_composite(white, image.convert("RGBA")).convert("RGB"))


def pillow_pixels(file: bytes, page: int = 0) -> np.ndarray:
    """Upright and over white, with 16-bit grey scaled as Pillow scales 16-bit colour."""
    image = Image.open(io.BytesIO(file))
    image.seek(page)
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I;16"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return over_white(image)
