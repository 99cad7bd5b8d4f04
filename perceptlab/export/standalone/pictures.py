"""**Reading a picture.** Turn it as its EXIF says, lay it on white where it is transparent, and
convert its colour profile to sRGB. A network that takes floats takes `pixel / 127.5 - 1`, as
[batch, RGB, height, width]. Left out: HEIC files, and grey of more than 8 bits.
"""

import io
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageOps


def read_picture(file: Path) -> Image.Image:
    image = ImageOps.exif_transpose(Image.open(file))
    profile = image.info.get("icc_profile")
    if image.mode[0] in "IF":
        raise ValueError("save it with 8 bits")
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    if profile and image.mode in ("RGB", "CMYK"):
        srgb = ImageCms.createProfile("sRGB")
        with suppress(ImageCms.PyCMSError):  # viewers ignore a damaged profile too
            own = io.BytesIO(profile)
            image = ImageCms.profileToProfile(image, own, srgb, outputMode="RGB") or image
    return image.convert("RGB")


def stretched(image: Image.Image, size: int) -> np.ndarray:
    return np.asarray(image.resize((size, size), Image.Resampling.BICUBIC))


def from_pixels(pixels: np.ndarray) -> np.ndarray:
    return pixels.transpose(2, 0, 1)[None].astype(np.float32) / 127.5 - 1


def to_picture(batch: np.ndarray) -> Image.Image:
    pixels = ((batch[0] + 1) * 127.5).round().clip(0, 255).astype(np.uint8)
    return Image.fromarray(pixels.transpose(1, 2, 0))


def save(image: Image.Image, name: str) -> str:
    with Path(name).open("xb") as file:  # never over another file
        image.save(file, "PNG")
    return name
