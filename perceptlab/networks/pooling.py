"""Adaptive average pooling that works on every device.

PyTorch's own has no deterministic gradient on CUDA, and on MPS it needs sizes that divide.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class AveragePool(nn.Module):
    """From [B, C, H, W] to [B, C, size, size], with the windows of `nn.AdaptiveAvgPool2d`."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size

    def forward(self, maps: Tensor) -> Tensor:
        height, width = maps.shape[2:]
        if height % self.size or width % self.size:
            return pooled_along(pooled_along(maps, 2, self.size), 3, self.size)
        return F.avg_pool2d(maps, (height // self.size, width // self.size))


def pooled_along(maps: Tensor, dim: int, size: int) -> Tensor:
    """One axis brought to `size`, with the windows of adaptive average pooling."""
    length, means = maps.shape[dim], []
    for i in range(size):
        start, end = i * length // size, math.ceil((i + 1) * length / size)
        means.append(maps.narrow(dim, start, end - start).mean(dim))
    return torch.stack(means, dim)
