"""Makes image files: with Pillow where it can, and byte by byte for the variants that it cannot."""

import io
import struct
import zlib

import numpy as np
from PIL import Image

# Odd, and more than one band or tile each way.
WIDTH, HEIGHT = 83, 70


def noise(channels: int, bits: int = 8, size: tuple[int, int] = (WIDTH, HEIGHT)) -> np.ndarray:
    shape = (size[1], size[0], channels)
    return np.random.default_rng(0).integers(
        0, 1 << bits, shape, np.uint16 if bits > 8 else np.uint8
    )


def noisy_image(mode: str, size: tuple[int, int] = (WIDTH, HEIGHT)) -> Image.Image:
    image = Image.frombytes(mode, size, noise(4, size=size).tobytes())
    if mode in ("P", "PA"):
        image.putpalette(noise(3).tobytes()[:768])
    return image


def smooth_image(mode: str, size: tuple[int, int] = (WIDTH, HEIGHT)) -> Image.Image:
    """Gradients with no symmetry, on which any two decoders of a lossy format nearly agree."""
    x, y = np.meshgrid(np.linspace(0, 1, size[0]), np.linspace(0, 1, size[1]))
    channels = np.dstack([40 + 180 * x, 30 + 190 * y, 200 - 150 * x * y, 255 - 120 * (x + y)])
    return Image.fromarray(channels.astype(np.uint8)).convert(mode)


def save(image: Image.Image, format: str, **options) -> bytes:
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def exif(orientation: int) -> bytes:
    tags = Image.Exif()
    tags[0x010F] = "Camera"
    tags[0x0112] = orientation
    return tags.tobytes()


def png_chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def pack_lines(samples: np.ndarray, bits: int, order: str = ">") -> list[bytes]:
    lines = samples.reshape(len(samples), -1)
    if bits == 16:
        return [line.astype(order + "u2").tobytes() for line in lines]
    return [
        np.packbits(np.unpackbits(line[:, None], axis=1)[:, -bits:]).tobytes() for line in lines
    ]


def png(samples: np.ndarray, bits: int, interlaced: bool = False, chunks: bytes = b"") -> bytes:
    height, width, channels = samples.shape
    adam7 = [(0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2)]
    passes = [*adam7, (0, 1, 1, 2)] if interlaced else [(0, 0, 1, 1)]
    lines = [line for x, y, dx, dy in passes for line in pack_lines(samples[y::dy, x::dx], bits)]
    color_type = {1: 0, 2: 4, 3: 2, 4: 6}[channels]
    header = struct.pack(">IIBBBBB", width, height, bits, color_type, 0, 0, interlaced)
    data = png_chunk(b"IDAT", zlib.compress(b"".join(b"\0" + line for line in lines)))
    return (
        b"\x89PNG\r\n\x1a\n" + png_chunk(b"IHDR", header) + chunks + data + png_chunk(b"IEND", b"")
    )


def tiff(samples, bits, photometric, *, tile=0, planar=False, order="<", extra=None) -> bytes:
    """Uncompressed, in tiles or in strips of 16 lines, with its directory first."""
    height, width, channels = samples.shape
    block_width, block_height = (tile, tile) if tile else (width, 16)
    if tile:
        samples = np.pad(samples, [(0, -height % tile), (0, -width % tile), (0, 0)])
    blocks = [
        b"".join(pack_lines(plane[y : y + block_height, x : x + block_width], bits, order))
        for plane in (np.dsplit(samples, channels) if planar else [samples])
        for y in range(0, height, block_height)
        for x in range(0, width, block_width)
    ]
    data_start = 2048
    sizes = [len(block) for block in blocks]
    offsets = list(data_start + np.cumsum([0, *sizes[:-1]]))
    tags = {256: [width], 257: [height], 258: [bits] * channels, 259: [1], 262: [photometric]}
    tags |= {277: [channels], 284: [2 if planar else 1]}
    if extra is not None:
        tags[338] = [extra]
    if tile:
        tags |= {322: [tile], 323: [tile], 324: offsets, 325: sizes}
    else:
        tags |= {273: offsets, 278: [block_height], 279: sizes}

    entries, arrays = b"", b""
    for tag, values in sorted(tags.items()):
        value = values[0] if len(values) == 1 else 14 + 12 * len(tags) + len(arrays)
        entries += struct.pack(order + "HHII", tag, 4, len(values), value)
        arrays += struct.pack(f"{order}{len(values)}I", *values)
    header = (b"II" if order == "<" else b"MM") + struct.pack(order + "HIH", 42, 8, len(tags))
    return (header + entries + bytes(4) + arrays).ljust(data_start, b"\0") + b"".join(blocks)


def bmp(samples, bits, *, info_size=40, masks=(), palette=b"", top_down=False, gap=0) -> bytes:
    height, width, _ = samples.shape
    lines = pack_lines(samples if top_down else samples[::-1], min(bits, 8))
    pixels = b"".join(line + bytes(-len(line) % 4) for line in lines)
    if info_size == 12:
        info = struct.pack("<IHHHH", 12, width, height, 1, bits)
    else:
        sides = (width, -height if top_down else height)
        compression = 3 if masks else 0
        info = struct.pack(
            "<IiiHHI12xI4x", info_size, *sides, 1, bits, compression, len(palette) // 4
        )
        info = (info + struct.pack(f"<{len(masks)}I", *masks)).ljust(info_size, b"\0")
    before = info + palette + bytes(gap)
    offset = 14 + len(before)
    return b"BM" + struct.pack("<I4xI", offset + len(pixels), offset) + before + pixels
