"""Finding copies of a sample, also where one was resized or saved again."""

import numpy as np
import torch
import torch.nn.functional as F
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from perceptlab.console import track
from perceptlab.data.decoded import Decoded
from perceptlab.metrics.verification import rows_by_person

SAME_PICTURE = 0.99  # the correlation of two thumbnails
BLOCK = 256


def duplicate_groups(split: Decoded) -> list[list[int]]:
    """The groups of samples that have the same bytes or, for pictures, look the same."""
    first: dict[str, int] = {}
    links = [(i, first.setdefault(sample.content, i)) for i, sample in enumerate(split.samples)]
    if is_picture(split[[0]]["data"][0]):
        blocks = torch.arange(len(split)).split(BLOCK)
        thumbnails = torch.cat([_thumbnails(split[ids.tolist()]["data"]) for ids in blocks])
        for ids in track(blocks, "Comparing"):
            alike = thumbnails[ids] @ thumbnails[: ids[-1] + 1].T > SAME_PICTURE
            found, earliest = alike.max(1)
            links += zip(ids[found].tolist(), earliest[found].tolist(), strict=True)
    graph = coo_array((np.ones(len(links)), np.array(links).T), shape=(len(split), len(split)))
    groups = rows_by_person(connected_components(graph, directed=False)[1])
    return [rows.tolist() for rows in groups if len(rows) > 1]


def is_picture(row: Tensor) -> bool:
    """Whether a decoded sample is one RGB picture, or several stacked along the channels."""
    return row.dtype == torch.uint8 and row.ndim == 3 and row.shape[2] % 3 == 0


def _thumbnails(pixels: Tensor) -> Tensor:
    small = F.adaptive_avg_pool2d(pixels.permute(0, 3, 1, 2).float(), 16)
    return F.normalize((small - small.mean((2, 3), keepdim=True)).flatten(1))
