"""A frozen network's features for a whole split, computed once."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from perceptlab.console import track
from perceptlab.data.decoded import Decoded
from perceptlab.speed import Speed, float32
from perceptlab.storage import made_once, short_hash

CPU_BATCH, GPU_BATCH = 16, 32  # fixed, so that no setting of a run changes a bit of the result


def split_features(
    split: Decoded,
    network: Callable[[Tensor], Tensor],
    key: object,
    speed: Speed,
    device: torch.device,
    cache: Path,
    scored: bool,
) -> Tensor:
    """The network's output for each sample's array, on the CPU: float32, or float16 if it is that.

    On the fast path it is mapped from a file that all processes share, and may exceed the memory.
    Features that are `scored` are computed in float32, and the others at the speed of training.
    """

    def batches() -> Iterator[Tensor]:
        size = CPU_BATCH if device.type == "cpu" else GPU_BATCH
        for ids in track(torch.arange(len(split)).split(size), "Embedding"):
            with torch.no_grad(), float32(device) if scored else speed.autocast(device):
                found = network(split[ids.tolist()]["data"].to(device)).cpu()
            yield found if found.dtype == torch.float16 else found.float()

    def write(path: Path) -> None:
        with path.open("wb") as file:
            for batch in batches():
                if not file.tell():
                    header = np.lib.format.header_data_from_array_1_0(batch.contiguous().numpy())
                    shape = len(split), *batch.shape[1:]
                    np.lib.format.write_array_header_1_0(file, header | {"shape": shape})
                file.write(batch.numpy().tobytes())

    if not speed.fast:
        return torch.cat(list(batches()))
    name = short_hash(split.key, key, scored or speed.precision(device), device.type) + ".npy"
    path = made_once(cache / "features" / name, write, _is_whole)
    return torch.from_numpy(np.load(path, mmap_mode="c"))


def _is_whole(path: Path) -> bool:
    try:
        np.load(path, mmap_mode="r")
    except (OSError, ValueError, EOFError):
        return False
    return True
