"""A frozen network's features for a whole split, computed once."""

from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

from perceptlab.console import track
from perceptlab.data.decoded import Decoded
from perceptlab.runs.speed import Speed
from perceptlab.storage import made_once, short_hash

BATCH = 32  # fixed, so that no setting of a run changes a bit of the result


def split_features(
    split: Decoded,
    network: Callable[[Tensor], Tensor],
    key: object,
    speed: Speed,
    device: torch.device,
    cache: Path,
) -> Tensor:
    """The network's output for each sample's array, as float32 on the CPU."""

    def compute() -> Tensor:
        batches = torch.arange(len(split)).split(BATCH)
        with torch.no_grad(), speed.autocast(device):
            data = (split[ids.tolist()]["data"].to(device) for ids in track(batches, "Embedding"))
            return torch.cat([network(batch).float().cpu() for batch in data])

    if not speed.fast:
        return compute()
    name = short_hash(split.key, key, speed.precision(device), device.type) + ".pt"
    file = made_once(cache / "features" / name, lambda path: torch.save(compute(), path))
    return torch.load(file, weights_only=True, mmap=True)
