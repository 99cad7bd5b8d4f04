"""One or two pretrained networks that describe each region of a face."""

import torch
from torch import Tensor, nn

from perceptlab.media.pixels import from_pixels
from perceptlab.networks.backbones import Backbone, resized
from perceptlab.networks.frozen import Frozen, unwrapped
from perceptlab.networks.pooling import AveragePool


class Regions(nn.Module):
    """From uint8 [B, H, W, 3] to the networks' maps side by side on one grid, [B, grid², C].

    The result is float16, as it is cached, so that it is the same with and without the cache.
    """

    def __init__(self, networks: list[Backbone | Frozen[Backbone]], grid: int) -> None:
        super().__init__()
        self.networks, self.grid, self.pool = networks, grid, AveragePool(grid)
        self.stored = nn.ModuleList(net for net in networks if isinstance(net, nn.Module))
        self.channels = [unwrapped(network).count_features() for network in networks]

    def forward(self, pixels: Tensor) -> Tensor:
        images = from_pixels(pixels)
        maps = [network(resized(images, unwrapped(network).size)) for network in self.networks]
        pooled = [self.pool(each.float()) for each in maps]
        return torch.cat(pooled, dim=1).flatten(2).mT.half()
