"""Pictures that are not valid photos of a face, made from ones that are."""

import torch
import torch.nn.functional as F
from torch import Tensor


def spoil(faces: Tensor) -> Tensor:
    """Spoil each of [B, 3, H, W] in one of eight ways, chosen at random."""
    count, _, size, _ = faces.shape

    def field(channels: int, cells: int) -> Tensor:
        """Smooth noise."""
        coarse = torch.randn(count, channels, cells, cells, device=faces.device)
        return F.interpolate(coarse, size, mode="bicubic")

    with torch.autocast(faces.device.type, enabled=False):
        upright = torch.eye(2, 3, device=faces.device).expand(count, 2, 3)
        grid = F.affine_grid(upright, list(faces.shape), align_corners=False)
        warped = grid + 0.15 * field(2, 6).permute(0, 2, 3, 1)
        corner = F.interpolate(faces[..., : size // 3, : size // 3], size, mode="bilinear")
        ways = [
            torch.rand_like(faces) * 2 - 1,  # noise
            0.5 * field(3, 4) + 0.3 * field(1, 12),  # no face: a texture
            corner,  # no face: hair and background
            faces.transpose(2, 3).roll(size // 2, dims=3),  # the parts of a face, out of place
            F.grid_sample(faces, warped, padding_mode="reflection", align_corners=False),
            F.interpolate(F.avg_pool2d(faces, max(size // 12, 2)), size, mode="bilinear"),
            faces + 0.2 * torch.randn_like(faces),
            faces + 0.8 * field(3, 10) * (field(1, 5) > 0.3),  # blotches
        ]
    choice = torch.randint(len(ways), (count,), device=faces.device)
    return torch.stack(ways)[choice, torch.arange(count, device=faces.device)].clamp(-1, 1)
