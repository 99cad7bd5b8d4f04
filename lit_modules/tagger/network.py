"""From a window of a spectrogram to a logit for each label."""

import multiprocessing
import warnings
from typing import Literal

import torch
from torch import Tensor, nn

from perceptlab.networks.backbones import FeatureMaps
from perceptlab.networks.pooling import pooled_along

QUIETEST, MIDDLE, REACH = -60.0, -20.0, 15.0  # dB of a band: what is heard, and its scale
RANGE = 80.0  # dB below a window's peak that the original's pictures show
REGISTERS = 4  # parts of the frequency axis that the statistics head keeps apart


class SoundNetwork(nn.Module):
    """An image backbone on the spectrogram, and a head.

    `fastai` stretches each window's levels over the grey scale, and puts fastai's two layers on
    the mean and the maximum of each feature. `statistics` keeps absolute levels, and puts one
    layer on each feature's mean and spread over time, in each register.
    """

    def __init__(
        self, backbone: FeatureMaps, head: Literal["fastai", "statistics"], labels: int
    ) -> None:
        super().__init__()
        self.backbone, self.kind = backbone, head
        features = 2 * backbone.count_features()
        if head == "fastai":
            self.head = _fastai_head(features, labels)
        else:
            features *= REGISTERS
            self.head = nn.Sequential(
                nn.BatchNorm1d(features), nn.Dropout(0.5), nn.Linear(features, labels)
            )

    def forward(self, bands: Tensor) -> Tensor:
        """[B, frames, bands] in dB to float32 [B, labels]."""
        if self.kind == "fastai":
            bands = (bands - bands.amax((1, 2), keepdim=True)).clamp(min=-RANGE)
            grey = 1 - 2 * bands / bands.amin((1, 2), keepdim=True).clamp(max=-1)
        else:
            grey = (bands.clamp(min=QUIETEST) - MIDDLE) / REACH
        pictures = grey.mT[..., None].expand(-1, -1, -1, 3).contiguous().permute(0, 3, 1, 2)
        maps = self.backbone(pictures)  # [B, C, frequency, time]
        with torch.autocast(maps.device.type, enabled=False):
            return self.head(self._pooled(maps.float()))

    def _pooled(self, maps: Tensor) -> Tensor:
        if self.kind == "fastai":
            return torch.cat([maps.amax((2, 3)), maps.mean((2, 3))], dim=1)
        mean = maps.mean(3)
        spread = ((maps.square().mean(3) - mean.square()).clamp(min=0) + 1e-5).sqrt()
        return pooled_along(torch.cat([mean, spread], dim=1), -1, REGISTERS).flatten(1)


def _fastai_head(features: int, labels: int) -> nn.Sequential:
    """fastai's plain torch layers for pooled features, with biases added, as checkpoints have."""
    # Importing fastai adds warning filters and makes every new process a fork. Both are undone.
    start_method = multiprocessing.get_start_method(allow_none=True)
    with warnings.catch_warnings(action="ignore"):
        from fastai.vision.learner import create_head
    multiprocessing.set_start_method(start_method, force=True)

    head = create_head(features, labels, pool=False)
    for layer in head:
        if isinstance(layer, nn.Linear):
            layer.bias = nn.Parameter(torch.zeros(layer.out_features))
    return head
