"""Running an image-to-image network on pictures of any size."""

from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn

from perceptlab.errors import UserError
from perceptlab.media.images import read_image, resized, write_image
from perceptlab.media.pixels import from_pixels, to_pixels
from perceptlab.runs.journal import Journal
from perceptlab.runs.redrawing import Network, redraw_files

MOST_PIXELS = 16_000_000  # at full size, where a U-Net of width 64 takes about 0.6 kB for each


def translate_files(network: nn.Module, journal: Journal, size: int | None, multiple: int) -> None:
    """Write each file's translation as `NAME.png`.

    It is made at `size` and scaled back or, without it, at full size padded to a `multiple`.
    """
    device = next(network.parameters()).device

    def translate(pixels: Tensor) -> Tensor:
        height, width, _ = pixels.shape
        source = from_pixels(pixels[None].to(device))
        padded = F.pad(source, (0, -width % multiple, 0, -height % multiple), mode="replicate")
        return to_pixels(network(padded.contiguous()))[0, :height, :width].cpu()

    def redraw(file: Path, out: Path, translate: Network[Tensor]) -> None:
        image = read_image(file)
        if not size and image.width * image.height > MOST_PIXELS:
            raise UserError(f"{file}: over {MOST_PIXELS:,} pixels, the limit at full size")
        pixels = translate(torch.from_numpy(resized(image, size) if size else np.array(image)))
        output = Image.fromarray(pixels.numpy()).resize(image.size, Image.Resampling.BICUBIC)
        write_image(out / f"{journal.files[file]}.png", output)

    redraw_files(redraw, journal, [".png"], translate, device)
