"""Pictures as people have them."""

import struct
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from perceptlab.errors import UserError
from perceptlab.media.files import find_files
from perceptlab.media.images import IMAGE_SUFFIXES, read_image

GREY = np.tile(np.arange(0, 240, 5, dtype=np.uint8), (32, 1))
COLOUR = np.dstack([GREY, GREY // 2, 255 - GREY])


def difference(name, expected):
    return np.abs(np.asarray(read_image(Path(name)), int) - expected).mean()


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        ("a.JPG", "RGB"),
        ("a.jpg", "CMYK"),
        ("a.png", "RGBA"),
        ("a.gif", "RGB"),
        ("a.webp", "RGB"),
        ("a.heic", "RGB"),
        ("a.tif", "RGB"),
    ],
)
def test_formats_and_colour_modes(name, mode):
    Image.fromarray(COLOUR).convert(mode).save(name, quality=95)
    assert find_files(Path(), IMAGE_SUFFIXES) == [Path(name)]
    assert difference(name, COLOUR) < 3


@pytest.mark.parametrize("name", ["a.png", "a.pgm", "a.tiff"])
def test_sixteen_bit_grey(name):
    Image.fromarray(GREY.astype(np.uint16) * 257).save(name)
    assert difference(name, GREY[..., None]) == 0


def test_exif_rotation():
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(COLOUR)).save("a.jpg", exif=exif, quality=95)
    assert difference("a.jpg", COLOUR) < 3


def test_transparency_shows_white():
    Image.new("RGBA", (4, 4), (0, 0, 0, 0)).save("a.png")
    assert difference("a.png", 255) == 0


def test_a_truncated_jpeg_is_named():
    Image.effect_noise((64, 64), 50).save("a.jpg")
    Path("a.jpg").write_bytes(Path("a.jpg").read_bytes()[:-500])
    with pytest.raises(UserError, match=r"a.jpg: .*truncated"):
        read_image(Path("a.jpg"))


def test_too_many_pixels_are_refused_unread():
    Path("a.pgm").write_bytes(b"P5 50000 50000 255\n")
    with pytest.raises(UserError, match="exceeds limit"):
        read_image(Path("a.pgm"))


def test_clutter_and_link_loops_are_passed_over():
    for name in ("a/é 1.png", "a/._é 1.png", "a/Thumbs.db", "__MACOSX/a/b.png", ".cache/c.png"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()
    Path("a/loop").symlink_to("..")
    assert find_files(Path(), IMAGE_SUFFIXES) == [Path("a/é 1.png")]


def grey_tiff(pixels, bits, signed=False, white_is_zero=False, order="<"):
    """Pillow writes few of these kinds."""
    if bits % 8:
        data = np.packbits(pixels[..., None] >> np.arange(bits)[::-1] & 1).tobytes()
    else:
        data = pixels.astype(f"{order}{'i' if signed else 'u'}{bits // 8}").tobytes()
    tags = {256: pixels.shape[1], 257: len(pixels), 258: bits, 262: int(not white_is_zero), 273: 8}
    tags |= {278: len(pixels), 279: len(data), 339: 1 + signed}
    head = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HI", 42, 8 + len(data))
    entries = b"".join(struct.pack(f"{order}HHIHH", tag, 3, 1, v, 0) for tag, v in tags.items())
    Path("a.tif").write_bytes(
        head + data + struct.pack(f"{order}H", len(tags)) + entries + bytes(4)
    )


def between(black, white):
    return (black + GREY / 255 * (white - black)).round().astype(np.int64)


@pytest.mark.parametrize(
    ("bits", "black", "white", "options"),
    [
        (12, 0, 4095, {}),
        (8, 255, 0, {"white_is_zero": True}),
        (16, 65535, 0, {"white_is_zero": True}),
        (16, 0, 65535, {"order": ">"}),
        (8, -128, 127, {"signed": True}),
        (16, -32768, 32767, {"signed": True}),
        (16, 0, 32767, {"signed": True, "order": ">"}),
        (32, 0, 2**32 - 1, {}),
        (32, -(2**31), 2**31 - 1, {"signed": True}),
        (32, 0, 65535, {"signed": True}),
        (32, 0, 255, {"signed": True}),
    ],
)
def test_grey_tiffs_of_every_depth(bits, black, white, options):
    grey_tiff(between(black, white), bits, **options)
    assert difference("a.tif", GREY[..., None]) == 0


@pytest.mark.parametrize("bits", [10, 14])
def test_a_tiff_of_a_rare_depth_is_named(bits):
    grey_tiff(between(0, 2**bits - 1), bits)
    with pytest.raises(UserError, match=r"a.tif: .*8 or 16 bits"):
        read_image(Path("a.tif"))


@pytest.mark.parametrize("white", [51, 1023, 4095])
def test_a_pgm_states_its_white(white):
    pixels = between(0, white).astype(">u2" if white > 255 else "u1")
    Path("a.pgm").write_bytes(b"P5 48 32 %d\n" % white + pixels.tobytes())
    assert difference("a.pgm", GREY[..., None]) == 0
