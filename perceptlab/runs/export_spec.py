"""How a task describes itself for export."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

PICTURES = "RGB from -1 to 1, [batch, 3, height, width]"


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
    """

    graphs: dict[str, Graph]
    preprocessing: dict[str, Any]
    labels: Sequence[str] = ()
    origins: Sequence[str | None] = ()


def example_pictures(size: int) -> Tensor:
    """Two smooth random pictures."""
    return F.interpolate(2 * torch.rand(2, 3, 8, 8) - 1, size, mode="bilinear")


def face_input(size: int, margin: float | None, framing: str) -> dict[str, Any]:
    """How faces are cut out for a model."""
    function = "boxed" if framing == "box" else "alignment"
    aligned = f"YuNet's face, warped by perceptlab.media.faces.{function}(face, size, margin)"
    crop = "the whole picture, resized" if margin is None else aligned
    return {"faces": PICTURES, "crop": crop, "size": size, "margin": margin}
