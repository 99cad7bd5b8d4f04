"""Between stored pixels and the tensors that networks take."""

import torch
from torch import Tensor


def from_pixels(pixels: Tensor) -> Tensor:
    """uint8 [B, H, W, C] to float [B, C, H, W] in [-1, 1]."""
    return pixels.permute(0, 3, 1, 2) / 127.5 - 1


def to_pixels(images: Tensor) -> Tensor:
    """Float [B, C, H, W] in [-1, 1] to uint8 [B, H, W, C]."""
    return ((images.float() + 1) * 127.5).round().clamp(0, 255).to(torch.uint8).permute(0, 2, 3, 1)
