"""Keeping a network busy while other threads read and write its photos."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import torch
from torch import Tensor

from perceptlab.errors import UserError
from perceptlab.runs.journal import Journal
from perceptlab.threads import in_threads

T = TypeVar("T")
Network = Callable[[Tensor], T]
PHOTOS_AT_ONCE = 4  # each may take a gigabyte


def redraw_files(
    redraw: Callable[[Path, Path, Network[T]], None],
    journal: Journal,
    suffixes: Sequence[str],
    network: Network[T],
    device: torch.device,
) -> None:
    """Call `redraw` to write each file's results into a folder. A `UserError` fails one file.

    The network that it is given runs on one thread, in the precision of the caller's.
    """
    autocast = torch.is_autocast_enabled(device.type)

    def run(images: Tensor) -> T:
        with torch.inference_mode(), torch.autocast(device.type, torch.bfloat16, autocast):
            return network(images)

    def attempt(file: Path) -> None:
        with journal.writing(file) as out:
            try:
                redraw(file, out, lambda images: server.submit(run, images).result())
            except UserError as error:
                journal.problems[file] = [str(error)]

    with ThreadPoolExecutor(1) as server:
        list(in_threads(attempt, journal.claim(suffixes), "Drawing", PHOTOS_AT_ONCE))
