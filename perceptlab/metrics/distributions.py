"""Distances between two sets of feature vectors."""

from typing import Any

import torch
from torch import Tensor, nn
from torchmetrics.image.fid import FrechetInceptionDistance
from torchmetrics.image.kid import poly_kernel

BLOCK = 1024  # rows of a kernel matrix in memory at once


def kid(fake: Tensor, real: Tensor) -> float:
    """The kernel distance of Binkowski et al. (2018) between whole sets, [n, d] and [m, d].

    torchmetrics' class averages over random subsets of one size, and has no per-sample shares.
    """
    return float(_witness(fake, real).mean() + _witness(real, fake).mean())


def kid_shares(fake: Tensor, real: Tensor) -> Tensor:
    """Each pair's share in the `kid` of two sets of one size. The shares' mean is that distance.

    They are scaled as jackknife pseudo-values, so that resampling them gives its spread.
    """
    shares = _witness(fake, real) + _witness(real, fake)
    return 2 * shares - shares.mean()


def _witness(own: Tensor, other: Tensor) -> Tensor:
    """How much more like the rest of its own set each vector is than like the other set."""
    own, other, shares = own.double(), other.double(), []
    for i, block in enumerate(own.split(BLOCK)):
        within = poly_kernel(block, own)
        to_rest = (within.sum(1) - within.diagonal(i * BLOCK)) / (len(own) - 1)
        shares.append(to_rest - poly_kernel(block, other).mean(1))
    return torch.cat(shares)


def frechet_distance(fake: Tensor, real: Tensor) -> float:
    """The Fréchet distance between the Gaussians fitted to two sets of vectors."""
    vectors = torch.cat([fake, real]).double()
    if len(vectors) < vectors.shape[1]:  # the same distance within their span, seconds sooner
        vectors = torch.linalg.qr(vectors.T, "r").R.T
    given: Any = nn.Identity()
    given.num_features = vectors.shape[1]
    distance = FrechetInceptionDistance(given, sync_on_compute=False)  # one process scores
    distance.update(vectors[: len(fake)], real=False)
    distance.update(vectors[len(fake) :], real=True)
    return float(distance.compute())
