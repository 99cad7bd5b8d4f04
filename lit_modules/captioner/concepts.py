"""Reading attributes and common words off frozen features, by ridge regression."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

COMPONENTS, ATTENDED = 160, 32  # principal components of a region: for the fit, and for attention
SCALE = 4.0  # brings the concepts to about the size of word embeddings
CHUNK = 256  # images


class Concepts(nn.Module):
    """From regions [B, R, C] to how much more likely than usual each concept is.

    A decoder that sees the features themselves learns a few thousand captions by heart. One that
    sees each training image's concepts as predicted without that image learns how far to trust
    them, and ridge regression gives those predictions in closed form.

    Args:
        channels: Those of each network in C. The networks get equal weight.
    """

    mean: Tensor
    axes: Tensor
    weight: Tensor

    def __init__(self, regions: int, channels: Sequence[int], count: int) -> None:
        super().__init__()
        self.channels, components = list(channels), min(COMPONENTS, sum(channels))
        self.attended = min(ATTENDED, components)
        self.register_buffer("mean", torch.zeros(regions, sum(channels)))
        self.register_buffer("axes", torch.zeros(sum(channels), components))
        self.register_buffer("weight", torch.zeros(regions * components, count))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The concepts, and each region's first components."""
        with torch.autocast(features.device.type, enabled=False):
            components = self._components(features)
            return components.flatten(1) @ self.weight, components[..., : self.attended]

    @torch.no_grad()
    def fit(self, features: Tensor, truth: Tensor, ridge: float) -> Tensor:
        """Fit to all training images, and return what leaving each out adds to its concepts.

        The matrices are factorised on the CPU, since Apple's GPUs have no float64.
        """
        device, count = self.mean.device, len(features)
        chunks = features.split(CHUNK)
        self.mean.copy_(torch.stack([x.sum(0, dtype=torch.float32) for x in chunks]).sum(0) / count)
        covariance = self.mean.new_zeros(len(self.axes), len(self.axes))
        for chunk in chunks:
            rows = (chunk.to(device) - self.mean).flatten(0, 1)
            covariance.addmm_(rows.T, rows, alpha=1 / count / len(self.mean))
        sizes = torch.tensor(self.channels, device=device)
        scale = ((covariance.diagonal() + 1e-6) * sizes.repeat_interleave(sizes)).rsqrt()
        variances, axes = torch.linalg.eigh((covariance * scale * scale[:, None]).cpu())
        kept = slice(-self.axes.shape[1], None)
        spread = variances[-self.attended :].mean().clamp(min=1e-6).sqrt()
        self.axes.copy_(scale[:, None].cpu() * axes[:, kept].flip(1) / spread)

        x = torch.cat([self._components(chunk.to(device)).flatten(1) for chunk in chunks])
        gram, x = (x.T @ x).cpu().double(), x.cpu()
        y = SCALE * (truth - truth.mean(0)).cpu()
        gram.diagonal().add_(ridge * gram.trace() / count + 1e-6)
        solved = torch.cholesky_solve(x.T.double(), torch.linalg.cholesky(gram)).float()
        self.weight.copy_(solved @ y)
        leverage = (x * solved.T).sum(1, keepdim=True)
        return (x @ self.weight - y) * leverage / (1 - leverage)

    def _components(self, features: Tensor) -> Tensor:
        return (features.float() - self.mean) @ self.axes
