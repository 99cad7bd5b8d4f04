"""From a window of a spectrogram to a logit for each label."""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from perceptlab.networks.backbones import FeatureMaps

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
            hidden = [*_layer(features, 512, 0.25), nn.ReLU()]
            self.head = nn.Sequential(*hidden, *_layer(512, labels, 0.5))
        else:
            self.head = nn.Sequential(*_layer(REGISTERS * features, labels, 0.5))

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
        return F.adaptive_avg_pool1d(torch.cat([mean, spread], dim=1), REGISTERS).flatten(1)


def _layer(inputs: int, outputs: int, dropout: float) -> list[nn.Module]:
    return [nn.BatchNorm1d(inputs), nn.Dropout(dropout), nn.Linear(inputs, outputs)]
