"""Running an image-to-image network on pictures of any size."""

from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import nn

from perceptlab.console import track
from perceptlab.errors import UserError
from perceptlab.media.images import read_image, resized, write_image
from perceptlab.media.pixels import from_pixels, to_pixels

MOST_PIXELS = 16_000_000  # at full size, where a U-Net of width 64 takes about 0.6 kB for each


def translate(
    network: nn.Module, image: Image.Image, size: int | None, multiple: int
) -> Image.Image:
    """Translate at `size` and scale back or, without it, at full size padded to a `multiple`."""
    pixels = resized(image, size) if size else np.array(image)
    height, width, _ = pixels.shape
    source = from_pixels(torch.from_numpy(pixels)[None].to(next(network.parameters()).device))
    padded = F.pad(source, (0, -width % multiple, 0, -height % multiple), mode="replicate")
    output = to_pixels(network(padded.contiguous()))[0, :height, :width]
    return Image.fromarray(output.cpu().numpy()).resize(image.size, Image.Resampling.BICUBIC)


def translate_files(
    network: nn.Module, files: dict[Path, Path], out: Path, size: int | None, multiple: int
) -> list[str]:
    """Write each file's translation as `out/NAME.png`; return a message for each that failed."""
    problems = []
    for file, name in track(files.items(), "Translating"):
        try:
            image = read_image(file)
            if not size and image.width * image.height > MOST_PIXELS:
                raise UserError(f"{file}: over {MOST_PIXELS:,} pixels, the limit at full size")
        except UserError as error:
            problems.append(str(error))
        else:
            write_image(out / f"{name}.png", translate(network, image, size, multiple))
    return problems
