"""Training embeddings so that their angles tell people apart."""

import math
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

SCALE = 30.0  # from cosines to logits


def margin_loss(
    embeddings: Tensor,
    centres: Tensor,
    labels: Tensor,
    kind: Literal["arcface", "cosface"],
    margin: float,
) -> Tensor:
    """Cross-entropy on cosines to the class centres, with a handicap for the true class.

    ArcFace (Deng et al. 2019) adds the margin to its angle, and CosFace (Wang et al. 2018) takes it
    from its cosine.
    """
    with torch.autocast(embeddings.device.type, enabled=False):
        cosines = F.normalize(embeddings.float()) @ F.normalize(centres).T
        own = cosines.gather(1, labels[:, None])
        if kind == "cosface":
            handicapped = own - margin
        else:
            angle = own.clamp(-1 + 1e-6, 1 - 1e-6).acos() + margin
            # Past pi the cosine would rise again, so there the handicap stays as it was.
            handicapped = torch.where(angle < math.pi, angle.cos(), own - 1 + math.cos(margin))
        return F.cross_entropy(SCALE * cosines.scatter(1, labels[:, None], handicapped), labels)


def class_means(features: Tensor, labels: Tensor) -> Tensor:
    """The mean of [n, d] features for each label, as [labels, d]."""
    counts = labels.bincount()
    sums = features.new_zeros(len(counts), features.shape[1]).index_add_(0, labels, features)
    return sums / counts[:, None]


def whitening(features: Tensor, labels: Tensor, shrinkage: float) -> tuple[Tensor, Tensor]:
    """The weight and bias that centre features and damp the ways in which one person varies.

    `shrinkage` times the mean variance is added to every variance: the more, the gentler the map.
    """
    spread = (features - class_means(features, labels)[labels]).double()
    variances, axes = torch.linalg.eigh(spread.T @ spread / len(spread))
    floor = shrinkage * variances.mean() + 1e-12
    weight = ((axes * (1 + variances.clamp(min=0) / floor).rsqrt()) @ axes.T).float()
    return weight, -weight @ features.mean(0)
