"""Laying out pictures in rows and columns."""

import functools
from collections.abc import Sequence

import regex
from PIL import Image, ImageDraw, ImageFont, features
from torch import Tensor
from torchvision.transforms.v2.functional import pad, resize, to_pil_image
from torchvision.utils import make_grid

HEADING, FONT_SIZE = 18, 12  # px
# Marks and right-to-left letters. Without Raqm, Pillow draws letter by letter from the left.
SHAPED = regex.compile(r"[\p{M}\p{Bidi_Class=R}\p{Bidi_Class=AL}]")


def sheet(cells: Tensor, headings: Sequence[str] = ()) -> Image.Image:
    """One picture of uint8 [rows, columns, H, W, 3], perhaps with a heading over each column.

    A heading that no installed font can draw gives way to its column's number.
    """
    framed = pad(cells.flatten(0, 1).movedim(-1, -3), [1], fill=255)
    grid = make_grid(framed, nrow=cells.shape[1], padding=0)
    image = to_pil_image(pad(grid, [0, HEADING * bool(headings), 0, 0], fill=255))
    for column, heading in enumerate(headings):
        middle = (column + 0.5) * framed.shape[3], HEADING / 2
        font = ImageFont.load_default(FONT_SIZE) if heading.isascii() else _font_for(heading)
        text = heading if font else str(column + 1)
        ImageDraw.Draw(image).text(middle, text, "black", font, "mm", font_size=FONT_SIZE)
    return image


@functools.cache
def _font_for(text: str) -> ImageFont.FreeTypeFont | None:
    """The plainest installed font that has all of a text's characters."""
    from matplotlib.font_manager import fontManager, get_font

    if SHAPED.search(text) and not features.check("raqm"):
        return None
    fonts = [font for font in fontManager.ttflist if not font.name.startswith("Last Resort")]
    for font in sorted(fonts, key=lambda f: (f.style != "normal", f.weight != 400, f.name)):
        if all(map(get_font(font.fname).get_char_index, map(ord, text))):
            return ImageFont.truetype(font.fname, FONT_SIZE)
    return None


def thumbnails(pixels: Tensor, size: int) -> Tensor:
    """Square pictures, uint8 [..., H, W, 3], at another size."""
    return resize(pixels.cpu().movedim(-1, -3), [size, size]).movedim(-3, -1)


def stacked(pictures: Sequence[Image.Image]) -> Image.Image:
    """Pictures of one height, one below the other."""
    width, height = max(picture.width for picture in pictures), pictures[0].height
    joined = Image.new("RGB", (width, height * len(pictures)), "white")
    for row, picture in enumerate(pictures):
        joined.paste(picture, (0, row * height))
    return joined
