"""How a stimulus is shown: in grey, within an oval, and at a set luminance and contrast."""

import torch
from torch import Tensor

from perceptlab.callbacks.style_mixing.design import Design

LUMA = torch.tensor([0.299, 0.587, 0.114])
OVAL_MIDDLE, OVAL_RADII = (0.5, 0.52), (0.33, 0.45)  # across and down, as shares of the side
ROUNDS = 8  # each makes up for what the one before lost by clipping


def displayed(pixels: Tensor, design: Design) -> Tensor:
    """Pictures, uint8 [N, S, S, 3], as the design shows them."""
    if not (design.grey or design.oval or design.luminance or design.contrast):
        return pixels
    inside = (
        oval(pixels.shape[1]) if design.oval else torch.ones(pixels.shape[1:3], dtype=torch.bool)
    )
    shown = torch.full_like(pixels, round(design.luminance or 128))
    for picture, target in zip(pixels, shown, strict=True):
        colours = picture[inside].float()
        if design.grey:
            colours = (colours @ LUMA)[:, None].expand(-1, 3)
        if design.luminance or design.contrast:
            colours = _matched(colours, design.luminance, design.contrast)
        target[inside] = colours.round().to(torch.uint8)
    return shown


def oval(size: int) -> Tensor:
    """The pixels that the mask shows. It is the same for every face, and for its mirror image."""
    centres = (torch.arange(size) + 0.5) / size
    across, down = (
        (centres - middle) / radius for middle, radius in zip(OVAL_MIDDLE, OVAL_RADII, strict=True)
    )
    return across.square() + down.square()[:, None] <= 1


def _matched(colours: Tensor, mean: float | None, deviation: float | None) -> Tensor:
    luma = colours @ LUMA
    mean, deviation = mean or float(luma.mean()), deviation or float(luma.std())
    for _ in range(ROUNDS):
        gain = deviation / luma.std().clamp(min=1e-3)
        colours = ((colours - luma.mean()) * gain + mean).clamp(0, 255)
        luma = colours @ LUMA
    return colours
