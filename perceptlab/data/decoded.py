"""A split's samples as batches of arrays, decoded once into a memory-mapped cache."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from perceptlab.data.samples import Sample
from perceptlab.errors import UserError
from perceptlab.storage import made_once, short_hash
from perceptlab.threads import in_threads

CACHE_VERSION = 3  # raise it when a decoder's output changes for the same settings

Decoder = Callable[[Sample], np.ndarray]
"""Turns any sample into an array, or raises a `UserError` naming the file.

Arrays may differ in length, but then only `Decoded.array` serves them, one at a time.
Its `repr` is the cache key, so it must show every setting: use a frozen dataclass.
"""


class Decoded(Dataset[dict[str, Tensor]]):
    """The usable samples of a split. It is indexed by a whole batch of positions at once.

    Attributes:
        samples: The samples that decode. A sample's position here is its `id` in a batch.
        problems: One message for each sample that does not.
        labels: The samples' labels, sorted. A batch's `label` is a position in this list.
        label_ids: That position for every sample.
        key: A hash of the samples' content and of how they are decoded.
    """

    def __init__(self, samples: Sequence[Sample], decode: Decoder, cache: Path | None) -> None:
        """Decode every sample: into a folder below `cache`, or else only to check it."""
        self._decode, self._folder = decode, None
        self._rows: np.ndarray | None = None
        contents = list(in_threads(lambda sample: sample.content, samples, "Reading"))
        self.key = short_hash(CACHE_VERSION, decode, contents)
        if cache:
            self._folder = made_once(
                cache / self.key, lambda folder: _fill(folder, samples, decode), _is_whole
            )
            failed = set(json.loads((self._folder / "failed.json").read_text()))
        else:
            failed = {i for i, row in enumerate(_decode_all(samples, decode)) if row is None}
        self.problems = [str(attempt(decode, samples[i])) for i in sorted(failed)]
        self.samples = [sample for i, sample in enumerate(samples) if i not in failed]
        self.labels = sorted({sample.label for sample in self.samples})
        position = {label: i for i, label in enumerate(self.labels)}
        self.label_ids = torch.tensor([position[sample.label] for sample in self.samples])

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, ids: Sequence[int]) -> dict[str, Tensor]:
        index, data = torch.tensor(ids), np.stack([self.array(i) for i in ids])
        return {"id": index, "data": torch.from_numpy(data), "label": self.label_ids[index]}

    def array(self, position: int) -> np.ndarray:
        """One sample's array, which is not to be changed."""
        if not self._folder:
            return self._decode(self.samples[position])
        if self._rows is None:
            layout = json.loads((self._folder / "layout.json").read_text())
            flat = np.asarray(np.memmap(self._folder / "rows.bin", layout["dtype"], mode="r"))
            self._rows = flat.reshape(-1, *layout["shape"])
            self._starts = np.cumsum([0, *layout["lengths"]])
        return self._rows[self._starts[position] : self._starts[position + 1]]

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_rows": None}  # a spawned worker maps the file instead of a copy


def attempt(decode: Decoder, sample: Sample) -> np.ndarray | UserError:
    """The decoded sample, or what is wrong with it."""
    try:
        return decode(sample)
    except UserError as error:
        return error


def _decode_all(samples: Sequence[Sample], decode: Decoder) -> Iterator[np.ndarray | None]:
    for row in in_threads(lambda sample: attempt(decode, sample), samples, "Decoding"):
        yield None if isinstance(row, UserError) else row


def _fill(folder: Path, samples: Sequence[Sample], decode: Decoder) -> None:
    folder.mkdir()
    failed, lengths, layout = [], [], {}
    with (folder / "rows.bin").open("wb") as file:
        for i, row in enumerate(_decode_all(samples, decode)):
            if row is None:
                failed.append(i)
            else:
                file.write(row.tobytes())
                lengths.append(len(row))
                layout = {"dtype": row.dtype.str, "shape": row.shape[1:], "lengths": lengths}
    (folder / "layout.json").write_text(json.dumps(layout))
    (folder / "failed.json").write_text(json.dumps(failed))


def _is_whole(folder: Path) -> bool:
    """Whether no file is missing or cut short, as by a copy or a cleaner of scratch disks."""
    try:
        json.loads((folder / "failed.json").read_text())
        layout = json.loads((folder / "layout.json").read_text())
        size = 0  # if no sample decodes
        if layout:
            row = math.prod(layout["shape"]) * np.dtype(layout["dtype"]).itemsize
            size = sum(layout["lengths"]) * row
        return (folder / "rows.bin").stat().st_size == size
    except (OSError, ValueError):
        return False
