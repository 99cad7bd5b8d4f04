"""How far pictures are from their original: in pixels, in early vision, and in identity."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from perceptlab.callbacks.embedders import FaceEmbedder
from perceptlab.callbacks.style_mixing.design import Design
from perceptlab.console import say
from perceptlab.media.faces import Face, FaceFinder, boxed, warp
from perceptlab.networks.features import EarlyInception
from perceptlab.networks.weights import find_weights

CROP, MARGIN = 160, 0.15  # as the verifier frames faces for FaceNet


@dataclass
class Measured:
    """The measures of an original and its changes, one row for each, the original first.

    Attributes:
        distances: From the original, by measure.
        embeddings: Of length 1, if identity is measured.
    """

    distances: dict[str, Tensor]
    embeddings: Tensor | None


class ChangeMeasures:
    """Measures pictures, uint8 [N, S, S, 3], in float32 on any device.

    Args:
        design: It names the measures.
        typical: The generator's average picture. Its face stands in where none is found, and
            without one no identity is measured.
    """

    def __init__(self, design: Design, typical: Tensor, device: torch.device) -> None:
        self._design, self._device, self.typical = design, device, None
        if design.identity not in (None, "none"):
            self._finder = FaceFinder(find_weights("yunet"))
            self.typical = self.face(typical)
            if self.typical:
                self._embedder = FaceEmbedder(str(design.identity), mirror=False)
            else:
                say("Identity is not measured: this generator's average picture shows no face.")

    def __call__(self, drawn: Tensor, shown: Tensor) -> Measured:
        """Measure pictures as they are `shown`. Their faces are found as they were `drawn`."""
        pixels = [(picture.short() - shown[0]).abs().double().mean() for picture in shown]
        distances = {"pixel_mad": torch.stack(pixels)}
        if self._design.inception:
            early = self.early(shown).flatten(1)
            distances["inception_rms"] = (early - early[0]).square().mean(1).sqrt()
        embeddings = self.embed(drawn, shown) if self.typical else None
        if embeddings is not None:
            distances["identity_l2"] = (embeddings - embeddings[0]).norm(dim=1)
        return Measured(distances, embeddings)

    def face(self, picture: Tensor) -> Face | None:
        """The face in a picture."""
        return self._finder.subject(Image.fromarray(picture.numpy()))

    def early(self, pictures: Tensor) -> Tensor:
        """The features of InceptionV3's stem."""
        with torch.autocast(self._device.type, enabled=False):
            return self._inception(pictures.to(self._device)).cpu()

    def embed(self, drawn: Tensor, shown: Tensor) -> Tensor:
        """The embeddings of the aligned faces."""
        crops = []
        for before, after in zip(drawn, shown, strict=True):
            face = self.face(before) or self.typical
            assert face
            crops.append(warp(Image.fromarray(after.numpy()), boxed(face, CROP, MARGIN), CROP))
        with torch.autocast(self._device.type, enabled=False):
            faces = torch.from_numpy(np.stack(crops)).to(self._device)
            return F.normalize(self._embedder(faces)).cpu()

    @cached_property
    def _inception(self) -> EarlyInception:
        with torch.inference_mode(False):  # or its weights could not change their layout
            return EarlyInception()
