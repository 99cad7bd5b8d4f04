"""Distances between two sets of feature vectors."""

import torch
from torch import Tensor

BLOCK = 1024  # rows of a kernel matrix in memory at once


def kid_shares(fake: Tensor, real: Tensor) -> Tensor:
    """Each pair's share in the kernel distance of Binkowski et al. (2018), for two [n, d] sets.

    The shares' mean is the unbiased estimate on the whole sets. They are scaled as jackknife
    pseudo-values, so that resampling them gives the estimate's spread.
    """
    fake, real, n = fake.double(), real.double(), len(fake)

    def kernel(products: Tensor) -> Tensor:
        return (products / fake.shape[1] + 1) ** 3

    def sums(x: Tensor, y: Tensor) -> Tensor:
        return torch.cat([kernel(block @ y.T).sum(1) for block in x.split(BLOCK)])

    within = sum(sums(x, x) - kernel(x.square().sum(1)) for x in (fake, real)) / (n - 1)
    shares = within - (sums(fake, real) + sums(real, fake)) / n
    return 2 * shares - shares.mean()


def frechet_distance(fake: Tensor, real: Tensor) -> float:
    """The Fréchet distance between the Gaussians fitted to two sets of vectors."""
    fake, real = fake.double(), real.double()
    # With each covariance written as RᵀR, the trace of the root of their product is a nuclear norm.
    a, b = (torch.linalg.qr(x - x.mean(0), "r").R / (len(x) - 1) ** 0.5 for x in (fake, real))
    shift = (fake.mean(0) - real.mean(0)).square().sum()
    overlap = torch.linalg.svdvals(a @ b.T).sum()
    return float(shift + a.square().sum() + b.square().sum() - 2 * overlap)
