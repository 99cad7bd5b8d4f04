"""How close each picture is to its target, pixel by pixel."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torchmetrics.functional.image import peak_signal_noise_ratio

BEST_PSNR = 100.0  # what identical pictures score, so that the mean stays finite


def pixel_scores(outputs: Tensor, targets: Tensor) -> dict[str, Tensor]:
    """L1 as a fraction of full scale, PSNR in dB and SSIM, for each of uint8 [B, H, W, C]."""
    x, y = (pixels.permute(0, 3, 1, 2) / 255 for pixels in (outputs, targets))
    psnr = peak_signal_noise_ratio(x, y, data_range=1.0, reduction="none", dim=(1, 2, 3))
    return {
        "l1": (x - y).abs().mean((1, 2, 3)),
        "psnr": psnr.clamp(max=BEST_PSNR),
        "ssim": _ssim(x, y),
    }


def _ssim(x: Tensor, y: Tensor) -> Tensor:
    """Wang et al. (2004): an 11 px Gaussian window of sigma 1.5, wholly inside the picture.

    torchmetrics also averages over windows that hang over the edge, which the paper does not. Its
    map can be cropped, but its window is not separable: every validation would wait four times as
    long for it on a CPU.
    """
    dtype = torch.float64 if x.is_cuda else x.dtype  # cuDNN would round float32 to TF32
    x, y = x.to(dtype), y.to(dtype)
    window = torch.exp(-(torch.arange(-5, 6, device=x.device, dtype=dtype) ** 2) / (2 * 1.5**2))
    moments = torch.cat([x, y, x * x, y * y, x * y], dim=1)
    channels = moments.shape[1]
    kernel = (window / window.sum()).repeat(channels, 1, 1, 1)
    moments = F.conv2d(F.conv2d(moments, kernel, groups=channels), kernel.mT, groups=channels)
    mx, my, xx, yy, xy = moments.chunk(5, dim=1)
    luminance = (2 * mx * my + 0.01**2) / (mx * mx + my * my + 0.01**2)
    structure = (2 * (xy - mx * my) + 0.03**2) / (xx - mx * mx + yy - my * my + 0.03**2)
    return (luminance * structure).mean((1, 2, 3)).float()
