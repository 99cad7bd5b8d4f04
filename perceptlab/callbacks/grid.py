"""A sheet of the same samples at every validation."""

import torch
import torch.nn.functional as F
from PIL import Image

from perceptlab.callbacks.report import Report
from perceptlab.callbacks.scorer import Rows, Scorer


class SampleGrid(Scorer):
    """Pictures the first samples of a split, one to a column.

    Args:
        samples: How many.
        rows: The step's outputs to show, from top to bottom.
    """

    def __init__(
        self, samples: int = 8, rows: tuple[str, ...] = ("input", "output", "target")
    ) -> None:
        super().__init__()
        self.most, self.rows = samples, rows

    def measure(self, outputs: Rows) -> Rows:
        return {name: outputs[name] for name in self.rows}

    def score(self, rows: Rows, report: Report) -> dict[str, float]:
        cells = torch.stack([rows[name] for name in self.rows])  # [rows, samples, H, W, 3]
        framed = F.pad(cells, (0, 0, 1, 1, 1, 1), value=255)
        sheet = framed.transpose(1, 2).flatten(2, 3).flatten(0, 1)
        report.picture("grid", Image.fromarray(sheet.numpy()))
        return {}
