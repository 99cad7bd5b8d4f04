"""Reading and writing pictures."""

import base64
import io
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageOps, TiffImagePlugin, UnidentifiedImageError
from pillow_heif import register_heif_opener

from perceptlab.errors import UserError
from perceptlab.storage import replacing

register_heif_opener()

FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "HEIF", "AVIF")
IMAGE_SUFFIXES = frozenset(
    suffix for suffix, kind in Image.registered_extensions().items() if kind in FORMATS
)


def read_image(path: Path) -> Image.Image:
    """The picture as a viewer shows it: upright, 8-bit sRGB, on white where it is transparent."""
    try:
        with Image.open(path, formats=FORMATS) as image:
            ImageOps.exif_transpose(image, in_place=True)
            return _as_rgb(image)
    except UnidentifiedImageError as error:
        with path.open("rb") as file:
            is_tiff = file.read(4) in TiffImagePlugin.PREFIXES
        tiff = "a damaged TIFF, or one of a rare kind; save it with 8 or 16 bits"
        raise UserError(f"{path}: {tiff if is_tiff else 'empty, or not an image'}") from error
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        raise UserError(f"{path}: {getattr(error, 'strerror', None) or error}") from error


def resized(image: Image.Image, size: int) -> np.ndarray:
    """The picture stretched to a square, as uint8 [size, size, 3]."""
    return np.array(image.resize((size, size), Image.Resampling.BICUBIC))


def write_image(path: Path, image: Image.Image) -> None:
    """Replace a PNG file."""
    with replacing(path) as partial:
        image.save(partial, "PNG", compress_level=1)


def data_url(image: Image.Image, within: tuple[int, int]) -> str:
    """The picture, shrunk in place to fit, as it can stand inside a page."""
    image.thumbnail(within)
    image.save(jpeg := io.BytesIO(), "JPEG", quality=85)
    return "data:image/jpeg;base64," + base64.b64encode(jpeg.getvalue()).decode()


def _as_rgb(image: Image.Image) -> Image.Image:
    profile = image.info.get("icc_profile")
    tags = getattr(image, "tag_v2", {})
    signed = tags.get(TiffImagePlugin.SAMPLEFORMAT, (1,))[0] == 2
    if image.mode.startswith("I") or (image.mode == "L" and signed):
        bits = tags.get(TiffImagePlugin.BITSPERSAMPLE, (16,))[0]
        grey = _eight_bits(np.asarray(image), bits, signed)
        white_is_zero = tags.get(TiffImagePlugin.PHOTOMETRIC_INTERPRETATION) == 0
        image = Image.fromarray(255 - grey if white_is_zero else grey)
    elif image.mode == "F":
        raise ValueError("floating-point pixels have no agreed range; save it with 8 or 16 bits")
    elif image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    if profile and image.mode in ("RGB", "CMYK"):
        with suppress(ImageCms.PyCMSError):  # viewers ignore a damaged profile too
            srgb = ImageCms.createProfile("sRGB")
            source = io.BytesIO(profile)
            image = ImageCms.profileToProfile(image, source, srgb, outputMode="RGB") or image
    return image.convert("RGB")


def _eight_bits(grey: np.ndarray, bits: int, signed: bool) -> np.ndarray:
    """Deep or signed grey, which `convert` would clip, scaled from the range of its type."""
    grey = grey.astype(f"{'i' if signed else 'u'}{-(-bits // 8)}", copy=False)
    black = -(2 ** (bits - 1)) if grey.min() < 0 else 0
    white = 2 ** (bits - signed) - 1
    if bits == 32 and not black:  # programs save 8 and 16 bits in their default integers
        white = next(most for most in (255, 65535, white) if grey.max() <= most)
    return ((grey - float(black)) * (255 / (white - black))).round().astype(np.uint8)
