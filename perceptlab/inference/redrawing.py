"""Keeping a network busy while other threads read and write its photos."""

from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import torch
from torch import Tensor

from perceptlab.errors import UserError
from perceptlab.threads import in_threads

T = TypeVar("T")
Network = Callable[[Tensor], T]
PHOTOS_AT_ONCE = 4  # each may take a gigabyte


def redraw_files(
    redraw: Callable[[Path, Network[T]], None],
    files: Collection[Path],
    network: Network[T],
    device: torch.device,
) -> list[str]:
    """Call `redraw` for each file, and return a message for each that raised a `UserError`.

    The network that it is given runs on one thread, in the precision of the caller's.
    """
    autocast = torch.is_autocast_enabled(device.type)

    def run(images: Tensor) -> T:
        with torch.inference_mode(), torch.autocast(device.type, torch.bfloat16, autocast):
            return network(images)

    def attempt(file: Path) -> str | None:
        try:
            redraw(file, lambda images: server.submit(run, images).result())
        except UserError as error:
            return str(error)
        return None

    with ThreadPoolExecutor(1) as server:
        return list(filter(None, in_threads(attempt, files, "Drawing", PHOTOS_AT_ONCE)))
