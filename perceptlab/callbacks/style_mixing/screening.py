"""Telling pictures with artefacts, such as blobs, from a generator's usual ones."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from perceptlab.callbacks.style_mixing.measures import ChangeMeasures
from perceptlab.console import track
from perceptlab.networks.stylegan.generator import Generator

REFERENCE = 64  # pictures to learn what is usual from, and as many to set the limit


class Screen:
    """Finds the patch whose early features are least like those usual at its place.

    Args:
        share: The share of the generator's pictures that should fail.
    """

    def __init__(
        self, generator: Generator, truncation: float, measures: ChangeMeasures, share: float
    ) -> None:
        self._measures = measures
        z = np.random.default_rng(1).normal(size=(2 * REFERENCE, generator.z_size))
        styles = track(generator.styles(z, truncation).split(1), "Calibrating the screen")
        usual, others = torch.cat([self._patches(generator.pixels(w)) for w in styles]).chunk(2)
        variance, self._mean = torch.var_mean(usual, 0)
        self._variance = variance + variance.mean((1, 2), keepdim=True) / 2 + 1e-6
        self._limit = self._oddness(others).quantile(1 - share)

    def fault(self, picture: Tensor) -> str | None:
        """What is wrong with a picture, if anything."""
        if self._measures.typical and not self._measures.face(picture):
            return "no face found"
        odd = self._oddness(self._patches(picture[None])) > self._limit
        return "an unusual patch" if odd else None

    def _patches(self, pictures: Tensor) -> Tensor:
        return F.avg_pool2d(self._measures.early(pictures), 3, stride=2)

    def _oddness(self, patches: Tensor) -> Tensor:
        return ((patches - self._mean).square() / self._variance).mean(1).amax((1, 2))
