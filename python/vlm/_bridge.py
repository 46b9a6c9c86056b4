"""Runs vlm-bridge, which holds vlm-run's own code for downloads, folders and PDFs."""

import os
import subprocess
from typing import NamedTuple

from vlm import _c
from vlm._errors import BadImageError, Error, FileError


class FoundFile(NamedTuple):
    path: bytes
    name: str
    error: str


class Page(NamedTuple):
    number: int
    """From 1 in a PDF or a file of several pages, otherwise 0."""
    digest: str
    error: str
    is_pdf: bool


def download(model: str, *, offline: bool, needs_vision: bool) -> None:
    """If `model` is a Hugging Face name that is not all on this machine, fetches the rest."""
    flags = ["offline"] * offline + ["vision"] * needs_vision
    _run(FileError, "download", model, *flags)


def list_files(folder: str) -> list[FoundFile]:
    rows = _rows(_run(FileError, "files", folder), 3)
    return [FoundFile(path, name.decode(), error.decode()) for path, name, error in rows]


def list_pages(path: bytes) -> list[Page]:
    """Empty for a file that is no picture, and is not named as one."""
    return [
        Page(int(number), digest.decode(), error.decode(), kind == b"pdf")
        for number, digest, error, kind in _rows(_run(FileError, "pages", path), 4)
    ]


def render_pdf(path: str | bytes, number: int | None = None) -> list[tuple[int, int, bytes]]:
    """The width, height and RGB pixels of one page or of all. Empty if the file is no PDF."""
    output = _run(BadImageError, "render", path, *([str(number)] if number else []))
    pages = []
    end = 0
    while end < len(output):
        start = output.index(0, end) + 1
        width, height = map(int, output[end : start - 1].split())
        end = start + 3 * width * height
        pages.append((width, height, output[start:end]))
    return pages


def _run(failure: type[Error], *arguments: str | bytes) -> bytes:
    # Standard error is left alone, so a terminal shows the same progress as for vlm-run.
    program = os.fspath(_c.native_folder() / "bin" / "vlm-bridge")
    done = subprocess.run([program, *arguments], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    if done.returncode == 1:
        raise failure(_c.to_text(done.stdout))
    if done.returncode != 0:
        raise Error(f"{program} ended with status {done.returncode}")
    return done.stdout


def _rows(output: bytes, width: int) -> list[list[bytes]]:
    fields = output.split(b"\0")[:-1]
    return [fields[start : start + width] for start in range(0, len(fields), width)]
