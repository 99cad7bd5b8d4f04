"""Where the parts of an aligned face lie."""

import torch
from torch import Tensor

Ellipses = list[tuple[float, float, float, float]]

# On ArcFace's template: centre x and y, and radius x and y, in shares of the side.
FACE: Ellipses = [(0.5, 0.6, 0.44, 0.4)]
EYES: Ellipses = [(0.33, 0.45, 0.17, 0.11), (0.67, 0.45, 0.17, 0.11)]
LIDS: Ellipses = [(0.33, 0.45, 0.12, 0.06), (0.67, 0.45, 0.12, 0.06)]
LIPS: Ellipses = [(0.5, 0.84, 0.23, 0.13)]
SKIN: Ellipses = [(0.5, 0.62, 0.27, 0.08)]


def region(ellipses: Ellipses, size: int) -> Tensor:
    """A [size, size] mask that is 1 inside the ellipses, and fades to 0 at their edges."""
    x = (torch.arange(size) + 0.5) / size
    reach = [torch.hypot((x - cx) / rx, (x[:, None] - cy) / ry) for cx, cy, rx, ry in ellipses]
    return (4 * (1 - torch.stack(reach).amin(0))).clamp(0, 1)
