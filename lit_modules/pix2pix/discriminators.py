"""The discriminators of pix2pix."""

from abc import ABC, abstractmethod
from functools import cached_property

import torch
from torch import Tensor, nn

from perceptlab.errors import UserError
from perceptlab.networks.frozen import Frozen, Normalise
from perceptlab.networks.weights import WEIGHTS, find_weights, load_into, load_tensors


class Discriminator(nn.Module, ABC):
    """Trained heads on fixed views of a picture. Both players' updates share the views."""

    def __init__(self, heads: list[nn.Module]) -> None:
        super().__init__()
        self.heads = nn.ModuleList(heads)

    @abstractmethod
    def see(self, source: Tensor, picture: Tensor) -> list[Tensor]:
        """One view for each head, of a picture made from `source`."""

    def forward(self, views: list[Tensor]) -> list[Tensor]:
        """For each view, a map of logits that its patches are real."""
        return [head(view) for head, view in zip(self.heads, views, strict=True)]


class PatchGAN(Discriminator):
    """Judges patches of source and picture together (Isola et al. 2017): 70 px at `depth` 3."""

    def __init__(self, width: int = 64, depth: int = 3) -> None:
        head = nn.Sequential(nn.Conv2d(6, width, 4, 2, 1), nn.LeakyReLU(0.2, inplace=True))
        channels = width
        for level in range(1, depth + 1):
            wider = width * min(2**level, 8)
            head.append(nn.Conv2d(channels, wider, 4, 2 if level < depth else 1, 1, bias=False))
            head.extend([nn.BatchNorm2d(wider), nn.LeakyReLU(0.2, inplace=True)])
            channels = wider
        super().__init__([head.append(nn.Conv2d(channels, 1, 4, 1, 1))])

    def see(self, source: Tensor, picture: Tensor) -> list[Tensor]:
        return [torch.cat([source, picture], dim=1)]


class ProjectedGAN(Discriminator):
    """Judges the picture's features in the first `depth` stages of a frozen ImageNet ResNet18.

    This follows Sauer et al. (2021), without their random mixing of channels and scales.
    """

    def __init__(self, width: int = 64, depth: int = 3) -> None:
        if not 1 <= depth <= 4:
            raise UserError(f"ResNet18 has stages 1 to 4: a discriminator cannot use {depth}.")
        super().__init__([_feature_head(stage, width) for stage in range(depth)])

    @cached_property
    def backbone(self) -> Frozen["_ResNetStages"]:
        """Loaded on first use, so that evaluating and predicting never need it."""
        return Frozen(_ResNetStages(len(self.heads)))

    def see(self, source: Tensor, picture: Tensor) -> list[Tensor]:
        return self.backbone(picture)


class _ResNetStages(nn.Module):
    """The output of each stage, with every position's vector scaled to a mean square of 1."""

    def __init__(self, stages: int) -> None:
        import timm

        super().__init__()
        path = find_weights("resnet18")
        with torch.device("meta"):  # draws no random numbers, which would change the step
            resnet = timm.create_model("resnet18")
        load_into(resnet.to_empty(device="cpu"), load_tensors(path), path)
        layers = list(resnet.children())
        self.stem = nn.Sequential(Normalise(WEIGHTS["resnet18"]), *layers[:4])
        self.stages = nn.ModuleList(layers[4 : 4 + stages])

    def forward(self, images: Tensor) -> list[Tensor]:
        x, features = self.stem(images), []
        for stage in self.stages:
            x = stage(x)
            features.append(x * (x.square().mean(1, keepdim=True) + 1e-6).rsqrt())
        return features


def _feature_head(stage: int, width: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(64 * 2**stage, width, 3, 2 if stage == 0 else 1, 1),
        nn.GroupNorm(8, width),
        nn.LeakyReLU(0.2),
        nn.Conv2d(width, width, 3, 2, 1),
        nn.LeakyReLU(0.2),
        nn.Conv2d(width, 1, 1),
    )
