"""Augmentation of whole batches on their device."""

import torch
from torch import Tensor


def crop_and_flip(images: Tensor, size: int, flip: bool) -> Tensor:
    """Cut a random square from each of [B, H, W, C] and, with `flip`, mirror half of them."""
    count, height, width, _ = images.shape
    device = images.device
    span = torch.arange(size, device=device)
    rows = torch.randint(height - size + 1, (count, 1), device=device) + span
    columns = torch.randint(width - size + 1, (count, 1), device=device) + span
    if flip:
        columns = torch.where(torch.rand(count, 1, device=device) < 0.5, columns.flip(1), columns)
    each = torch.arange(count, device=device)
    return images[each[:, None, None], rows[:, :, None], columns[:, None, :]]
