"""The base class of every task's data module."""

import os
import signal
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader

from perceptlab.console import say
from perceptlab.data.arguments import KeepsArguments
from perceptlab.data.batches import OverfitSampler, ResumableSampler
from perceptlab.data.decoded import Decoded, Decoder
from perceptlab.data.features import split_features
from perceptlab.data.samples import SPLIT_VERSION, SPLITS, Sample, shared_labels, without_copies
from perceptlab.errors import UserError, bullets
from perceptlab.signals import STOP_SIGNALS
from perceptlab.speed import Speed
from perceptlab.storage import cache_folder, made_once
from perceptlab.threads import in_threads

Batch = dict[str, Tensor]
ENOUGH_HELD_OUT = 20  # samples, or people


class TaskData(KeepsArguments, LightningDataModule, ABC):
    """Finds, checks, caches and batches a task's files.

    A task says where its samples are (`find`, `split`), how one becomes an array (`decoder`),
    what happens to a batch on the device (`finish`) and how to make demo data (`generate`).

    Args:
        root: The data folder. Without it, the recipe's public data set is downloaded.
        batch_size: Training samples per step and process.
        eval_batch_size: Validation and test samples per step and process.
        workers: Loader processes. By default none on the cache, and up to four without it.
        skip_broken: Leave out files that cannot be used, instead of stopping.
        demo: Without `root`, use a few generated samples instead of a download.
    """

    labels_are_people = False  # if so, no label may be in two splits
    # Stored as absolute paths, so that a run resumes from any working folder.
    path_options: tuple[str, ...] = ("root",)
    speed = Speed()
    split_version = SPLIT_VERSION

    def __init__(
        self,
        root: str | None = None,
        batch_size: int = 16,
        eval_batch_size: int = 16,
        workers: int | None = None,
        skip_broken: bool = False,
        demo: bool = False,
    ) -> None:
        super().__init__()
        if min(batch_size, eval_batch_size) < 1:
            raise UserError("--data.batch_size and --data.eval_batch_size must be at least 1.")
        self.root, self.workers, self.skip_broken = root, workers, skip_broken
        self.batch_size, self.eval_batch_size = batch_size, eval_batch_size
        self.generated = demo and not root
        self.cache = cache_folder()
        self.splits: dict[str, Decoded] = {}

    @abstractmethod
    def find(self, root: Path) -> list[Sample]:
        """Every sample below `root`."""

    @abstractmethod
    def split(self, samples: list[Sample]) -> dict[str, list[Sample]]:
        """Divide the samples into `train`, `val` and `test`."""

    @abstractmethod
    def decoder(self, split: str) -> Decoder:
        """How the samples of a split become arrays. Nothing in it is random."""

    @abstractmethod
    def generate(self, folder: Path) -> None:
        """Write a small made-up data set in the task's real file layout."""

    def finish(self, batch: Batch, training: bool) -> Batch:
        """Turn a batch of `id`, `data` and `label` into the model's input, and augment it."""
        return batch

    def dataset(self, split: str) -> Any:
        """What the loader indexes by a batch of positions. Evaluation keeps the samples' order."""
        return self.splits[split]

    def few(self, samples: list[Sample], count: int) -> list[Sample]:
        """The samples of a split that a smoke test uses."""
        return samples[:count]

    def download(self) -> Path:
        """Fetch the public data set and return its folder."""
        raise UserError("Say where the data is, with --data.root FOLDER.")

    @property
    def shareable(self) -> bool:
        """Whether the data is known to show no real person and nothing of the user's."""
        return self.generated

    def fewest_held_out(self, total: int) -> int:
        """The least that a split of our making takes of so many samples, or people."""
        spare = total // (4 if self.labels_are_people else 5)
        return min(spare, ENOUGH_HELD_OUT) if self.split_version > 1 else 0

    def folder(self) -> Path:
        """The user's folder, or else the demo data or the download."""
        if self.root:
            return Path(self.root).expanduser()
        if self.generated:
            return made_once(self.cache / "demo" / type(self).__name__, self.generate)
        return self.download()

    def load(
        self, splits: Sequence[str] = SPLITS, on: Path | None = None, most: int | None = None
    ) -> None:
        """Read and check the splits, with at most `most` samples each. `on` is all a test split."""
        root = on or self.folder()
        found = {"test": self.find(root)} if on else self.split(self.find(root))
        if self.labels_are_people and (leaks := shared_labels(found)):
            listed = [f"{person}: {' and '.join(names)}" for person, names in leaks.items()]
            raise UserError(f"These people are in more than one split of {root}:{bullets(listed)}")
        if self.split_version > 1 and {"train", "val"} & set(splits) and not most:
            found = _without_leaks(found)
        for name in splits:
            if not found.get(name):
                raise UserError(f"{root} has too few samples to make a {name} split.")
        if most:
            found = {name: self.few(found[name], most) for name in splits}
        loaded = {name: self.decode(found[name], name) for name in splits}
        if problems := [problem for split in loaded.values() for problem in split.problems]:
            if not (self.skip_broken and all(loaded.values())):
                raise UserError(
                    f"{len(problems)} of the samples cannot be used. Repair or remove them, or "
                    f"pass --data.skip_broken true.{bullets(problems, len(problems))}"
                )
            say(f"Leaving out {len(problems)} of the samples:{bullets(problems)}")
        self.splits |= loaded

    def decode(self, samples: list[Sample], split: str) -> Decoded:
        """Samples decoded as those of a split are, and cached on the fast path."""
        cache = self.cache / "decoded" if self.speed.fast else None
        return Decoded(samples, self.decoder(split), cache)

    def features(
        self, split: str, network: Callable[[Tensor], Tensor], key: object, device: torch.device
    ) -> Tensor:
        """A frozen network's output for a whole split.

        It is cached under `key`, which must stand for all that the network does.
        """
        decoded, scored = self.splits[split], split in ("val", "test")
        return split_features(decoded, network, key, self.speed, device, self.cache, scored)

    def prepare_data(self) -> None:
        """Download or generate the data, on one process of each node."""
        if not self.splits:
            self.folder()

    def setup(self, stage: str) -> None:
        needed = {"fit": ("train", "val"), "validate": ("val",)}.get(stage, ("test",))
        if missing := [name for name in needed if name not in self.splits]:
            self.load(missing)

    def train_dataloader(self) -> DataLoader[Batch]:
        return self._loader("train")

    def val_dataloader(self) -> DataLoader[Batch]:
        return self._loader("val")

    def test_dataloader(self) -> DataLoader[Batch]:
        return self._loader("test")

    def predict_dataloader(self) -> DataLoader[Batch]:
        return self._loader("test", repeats=False)

    def on_after_batch_transfer(self, batch: Batch, dataloader_idx: int) -> Batch:
        batch = self.finish(batch, training=bool(self.trainer and self.trainer.training))
        return {key: self.speed.laid_out(value) for key, value in batch.items()}

    def _loader(self, split: str, repeats: bool = True) -> DataLoader[Batch]:
        trainer, training = self.trainer, split == "train"
        dataset = self.dataset(split)
        overfits = trainer and trainer.overfit_batches  # type: ignore[attr-defined]
        batches = (OverfitSampler if overfits else ResumableSampler)(
            len(dataset),
            self.batch_size if training else self.eval_batch_size,
            shuffle=training,
            seed=int(os.environ.get("PL_GLOBAL_SEED", "0")),
            rank=trainer.global_rank if trainer else 0,
            processes=trainer.world_size if trainer else 1,
        )
        batches.repeats = repeats
        workers = self.workers
        if workers is None:
            workers = 0 if self.speed.fast else min(4, torch.get_num_threads() - 1)
        return DataLoader(
            dataset,
            sampler=batches,
            batch_size=None,
            num_workers=workers,
            persistent_workers=training and workers > 0,
            worker_init_fn=_outlive_signals,
            pin_memory=bool(trainer and trainer.strategy.root_device.type == "cuda"),
        )


def _without_leaks(splits: dict[str, list[Sample]]) -> dict[str, list[Sample]]:
    """Keep a file that is in several splits only in the one that is scored last."""
    train, val, test = (splits.get(name, []) for name in SPLITS)
    list(in_threads(lambda sample: sample.content, [*train, *val, *test], "Reading"))
    return splits | {"train": without_copies(train, val + test), "val": without_copies(val, test)}


def _outlive_signals(worker: int) -> None:
    """Keep a worker serving batches while its run, signalled as a group, reaches a save."""
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
