"""Painting makeup on bare aligned faces, which makes pairs that agree pixel for pixel."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lit_modules.makeup.face_parts import LIDS, LIPS, SKIN, region


class Cosmetics(nn.Module):
    """Gives about half of the faces lipstick, and about half eye shadow and liner."""

    lips: Tensor
    lids: Tensor
    skin: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        for name, ellipses in {"lips": LIPS, "lids": LIDS, "skin": SKIN}.items():
            self.register_buffer(name, region(ellipses, size), persistent=False)

    @torch.no_grad()
    def forward(self, faces: Tensor) -> Tensor:
        def draw(low: float, high: float) -> Tensor:
            return low + (high - low) * torch.rand(len(faces), 1, 1, 1, device=faces.device)

        def mean(x: Tensor, mask: Tensor) -> Tensor:
            return (x * mask).sum((2, 3), keepdim=True) / mask.sum()

        # Makeup multiplies the light, so it is added to the logarithm.
        light = (faces / 2 + 0.52).log()
        smooth = F.avg_pool2d(light, 3, 1, 1, count_include_pad=False)
        redness = smooth[:, :1] - smooth[:, 1:2]
        redness = (redness - mean(redness, self.skin)) * self.lips
        lips = (redness / redness.amax((2, 3), keepdim=True).clamp(min=0.05) * 4 - 1).clamp(0, 1)
        green = draw(0.2, 1.8)
        lipstick = torch.cat([draw(-0.15, 0.3) + draw(0, 1) ** 4, green, green * draw(0.3, 0.9)], 1)

        grey = smooth.mean(1, keepdim=True)
        lashes = (mean(grey, self.skin) - grey).clamp(0, 0.8)
        shadow = draw(0, 0.35) + torch.cat([draw(0, 0.2), draw(0, 0.2), draw(-0.25, 0.2)], dim=1)
        eyes = self.lids * (shadow + draw(0.2, 1.2) * lashes)

        light = light - (draw(0, 1) < 0.5) * lips * lipstick - (draw(0, 1) < 0.5) * eyes
        return (2 * light.exp() - 1.04).clamp(-1, 1)
