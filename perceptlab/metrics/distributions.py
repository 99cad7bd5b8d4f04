"""Distances between two sets of feature vectors."""

import torch
from torch import Tensor

BLOCK = 1024  # rows of a kernel matrix in memory at once


def kid(fake: Tensor, real: Tensor) -> float:
    """The kernel distance of Binkowski et al. (2018) between whole sets, [n, d] and [m, d]."""
    return float(_witness(fake, real).mean() + _witness(real, fake).mean())


def kid_shares(fake: Tensor, real: Tensor) -> Tensor:
    """Each pair's share in the `kid` of two sets of one size. The shares' mean is that distance.

    They are scaled as jackknife pseudo-values, so that resampling them gives its spread.
    """
    shares = _witness(fake, real) + _witness(real, fake)
    return 2 * shares - shares.mean()


def _witness(own: Tensor, other: Tensor) -> Tensor:
    """How much more like the rest of its own set each vector is than like the other set."""
    own, other = own.double(), other.double()

    def kernel(products: Tensor) -> Tensor:
        return (products / own.shape[1] + 1) ** 3

    def sums(vectors: Tensor) -> Tensor:
        return torch.cat([kernel(block @ vectors.T).sum(1) for block in own.split(BLOCK)])

    return (sums(own) - kernel(own.square().sum(1))) / (len(own) - 1) - sums(other) / len(other)


def frechet_distance(fake: Tensor, real: Tensor) -> float:
    """The Fréchet distance between the Gaussians fitted to two sets of vectors."""
    fake, real = fake.double(), real.double()
    # With each covariance written as RᵀR, the trace of the root of their product is a nuclear norm.
    a, b = (torch.linalg.qr(x - x.mean(0), "r").R / (len(x) - 1) ** 0.5 for x in (fake, real))
    shift = (fake.mean(0) - real.mean(0)).square().sum()
    overlap = torch.linalg.svdvals(a @ b.T).sum()
    return float(shift + a.square().sum() + b.square().sum() - 2 * overlap)
