"""Augmentation of whole batches on their device."""

import torch
import torch.nn.functional as F
from torch import Tensor


def jitter(images: Tensor, strength: float) -> Tensor:
    """Mirror half of [B, 3, H, W], and vary their pose and lighting a little at `strength` 1.

    Pictures that are stacked along the channels are changed alike. torchvision's transforms draw
    one change for a whole batch, so they would have to run picture by picture.
    """
    count, device = len(images), images.device

    def noise(reach: float, *shape: int) -> Tensor:
        return strength * reach * (2 * torch.rand(count, *shape, device=device) - 1)

    with torch.autocast(device.type, enabled=False):  # bf16 is too coarse for coordinates
        affine = torch.eye(2, 3, device=device) + noise(0.06, 2, 3)
        affine[:, 0] *= 2 * torch.randint(2, (count, 1), device=device) - 1
        grid = F.affine_grid(affine, list(images.shape), align_corners=False)
        moved = F.grid_sample(images.float(), grid, padding_mode="border", align_corners=False)
    tint = noise(0.05, 3, 1, 1).repeat(1, images.shape[1] // 3, 1, 1)
    return moved * (1 + noise(0.2, 1, 1, 1)) + noise(0.15, 1, 1, 1) + tint
