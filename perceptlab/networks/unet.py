"""The U-Net generator of pix2pix (Isola et al. 2017)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Norm(nn.BatchNorm2d):
    """Batch norm whose output, outside training, never depends on the rest of the batch.

    It then uses the running statistics or, with `per_image`, each image's own, which is what a
    network trained at batch size 1 has learnt to expect.
    """

    def __init__(self, channels: int, per_image: bool) -> None:
        super().__init__(channels)
        self.per_image = per_image

    def forward(self, x: Tensor) -> Tensor:
        if self.per_image and not self.training:
            return F.group_norm(x, self.num_features, self.weight, self.bias, self.eps)
        return super().forward(x)


class UNet(nn.Module):
    """Halves an image `depth` times and doubles it back, with a skip connection at each size.

    Images are RGB in [-1, 1], and their sides are multiples of `2 ** depth`.
    """

    def __init__(
        self, width: int = 64, depth: int = 8, dropout: float = 0.5, per_image: bool = True
    ) -> None:
        super().__init__()
        channels = [3] + [width * min(2**level, 8) for level in range(depth)]
        self.down, self.up = nn.ModuleList(), nn.ModuleList()
        for level in range(depth):
            outer, inner = channels[level], channels[level + 1]
            outermost, innermost = level == 0, level == depth - 1
            down = nn.Sequential(nn.Conv2d(outer, inner, 4, 2, 1, bias=False))
            up = nn.Sequential(
                nn.ConvTranspose2d(
                    inner if innermost else 2 * inner, outer, 4, 2, 1, bias=outermost
                )
            )
            if not outermost:
                up.append(Norm(outer, per_image))
            if not (outermost or innermost):
                down.append(Norm(inner, per_image))
            if level >= 4 and not innermost:
                up.append(nn.Dropout(dropout))
            self.down.append(down)
            self.up.append(up)

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for down in self.down:
            x = F.leaky_relu(down(x), 0.2, inplace=True)
            skips.append(x)
        x = self.up[-1](F.relu(skips.pop()))
        while skips:
            x = torch.cat([skips.pop(), x], dim=1)
            x = self.up[len(skips)](F.relu(x, inplace=True))
        return torch.tanh(x)
