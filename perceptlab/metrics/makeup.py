"""Measures of makeup removal."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from perceptlab.metrics.identification import unit
from perceptlab.metrics.verification import ErrorCurve


def detail(pixels: Tensor) -> Tensor:
    """The high-frequency energy of each of uint8 [B, H, W, 3]: its grey Laplacian's mean square."""
    laplacian = torch.tensor([[[[0.0, 1, 0], [1, -4, 1], [0, 1, 0]]]], device=pixels.device)
    return F.conv2d(pixels.float().mean(3)[:, None], laplacian).square().mean((1, 2, 3))


def across_makeup(
    embeddings: np.ndarray, people: np.ndarray, bare: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The cosines of all made-up photos to all bare ones: of the same person, and of others."""
    vectors = unit(embeddings)
    cosines, same = vectors[~bare] @ vectors[bare].T, people[~bare, None] == people[bare]
    return cosines[same], cosines[~same]


def critic_curves(
    said: dict[str, Tensor], people: np.ndarray, bare: np.ndarray
) -> dict[str, ErrorCurve]:
    """The errors of each critic that has met both kinds of case, from what they said of photos."""
    logits = said["bare"].numpy()
    sides = {
        "bare": (logits[bare], logits[~bare]),
        "same": across_makeup(said["identity"].numpy(), people, bare),
    }
    if "spoilt" in said:
        sides["valid"] = said["valid"].numpy(), said["spoilt"].numpy()
    return {name: ErrorCurve(yes, no) for name, (yes, no) in sides.items() if len(yes) and len(no)}


def removal(before: np.ndarray, after: np.ndarray, bare: np.ndarray, weights: np.ndarray) -> float:
    """The share that outputs close of the gap in bare probability from inputs to bare photos."""
    if not (weights[bare].any() and weights[~bare].any()):
        return np.nan
    start, end = (np.average(x[~bare], weights=weights[~bare]) for x in (before, after))
    gap = np.average(before[bare], weights=weights[bare]) - start
    return float((end - start) / gap) if gap else np.nan
