"""Pictures as people have them."""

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
