"""Decoding a photo as its subject's aligned face."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image

from perceptlab.data.samples import SPLIT_VERSION, Sample
from perceptlab.errors import UserError
from perceptlab.media.faces import Face, FaceFinder, alignment, boxed, warp
from perceptlab.media.images import read_image, resized
from perceptlab.networks.weights import find_weights


@dataclass(frozen=True)
class FaceCrop:
    """Decodes a photo as its subject's aligned face or, without a `margin`, as it is.

    Attributes:
        split_version: Version 1 left out a photo whose face is found only by turning it.
    """

    size: int
    margin: float | None
    framing: Literal["landmarks", "box"] = "landmarks"
    split_version: int = SPLIT_VERSION
    finder: FaceFinder | None = field(init=False, repr=False)

    def __post_init__(self) -> None:
        finder = None if self.margin is None else FaceFinder(find_weights("yunet"))
        object.__setattr__(self, "finder", finder)

    def __call__(self, sample: Sample) -> np.ndarray:
        image = read_image(sample.files[0])
        if self.finder is None:
            return resized(image, self.size)
        usable = self.split_version > 1 or self.finder.sees_any_unturned(image)
        face = self.finder.subject(image) if usable else None
        return self.cut(image, face) if face else self._faceless(image, sample.files[0])

    def cut(self, image: Image.Image, face: Face) -> np.ndarray:
        """One face of a photo."""
        frame = boxed if self.framing == "box" else alignment
        return warp(image, frame(face, self.size, self.margin or 0), self.size)

    def _faceless(self, image: Image.Image, file: Path) -> np.ndarray:
        raise UserError(f"{file}: no face found")
