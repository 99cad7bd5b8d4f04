"""How a task describes itself for export."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from perceptlab.media.faces import SEARCH_SIZES, TEMPLATE
from perceptlab.media.yunet import CONFIDENCE

PICTURES = "RGB from -1 to 1, [batch, 3, height, width]"
DETECTOR = "yunet.onnx"


@dataclass
class Graph:
    """A function that becomes one ONNX file.

    Attributes:
        inputs: Its arguments by name, each an example with a batch of two on its first axis.
        outputs: The names of its results.
        parts: The networks that it uses, by the names that their weights get.
    """

    function: Callable[..., Any]
    inputs: Mapping[str, Tensor]
    outputs: Sequence[str]
    parts: Mapping[str, nn.Module]


@dataclass
class Export:
    """A model's graphs, the main one named `model`, and all that it takes to use them.

    Attributes:
        preprocessing: What the inputs and outputs mean, in plain types.
        labels: What each position of the logits stands for.
        origins: The pretrained weights that it holds or has learnt from.
        program: A Python file that goes from a raw file to the result, and says how in its
            docstring. Of perceptlab it imports only from `perceptlab.export.standalone`.
    """

    graphs: dict[str, Graph]
    preprocessing: dict[str, Any]
    labels: Sequence[str] = ()
    origins: Sequence[str | None] = ()
    program: Path | None = None

    @property
    def finds_faces(self) -> bool:
        """Whether its inputs are cut out by a `face_input` that needs YuNet."""
        return self.preprocessing.get("detector") == DETECTOR


def example_pictures(size: int) -> Tensor:
    """Two smooth random pictures."""
    return F.interpolate(2 * torch.rand(2, 3, 8, 8) - 1, size, mode="bilinear")


def face_input(size: int, margin: float | None, framing: str) -> dict[str, Any]:
    """How faces are cut out for a model."""
    about = {"faces": PICTURES, "size": size, "margin": margin}
    if margin is None:
        return about | {"crop": "the whole picture, resized"}
    return about | {
        "crop": "a face, aligned as README.md says",
        "framing": framing,
        "template": TEMPLATE.tolist(),
        "detector": DETECTOR,
        "search_sizes": list(SEARCH_SIZES),
        "confidence": CONFIDENCE,
    }
