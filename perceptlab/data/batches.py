"""Which samples make up each batch, on each process."""

import math
from collections.abc import Iterator

import numpy as np
from torch.utils.data import DistributedSampler, SequentialSampler


class Positions(list[int]):
    """The positions of a batch's samples, with the `occasion` on which they are drawn."""

    occasion: tuple[int, ...] = ()


def batch_rng(ids: list[int]) -> np.random.Generator:
    """Random numbers for loading a batch: new in each epoch, and the same when it is resumed."""
    return np.random.default_rng([*getattr(ids, "occasion", ()), *ids])


class ResumableSampler(DistributedSampler[list[int]]):
    """Deals out whole batches to the processes in turn, in an order fixed by seed and epoch.

    Training batches are shuffled and all full: the samples left over differ in each epoch.
    Evaluation batches are the same for any number of processes. Where they do not share out
    evenly, the first ones are dealt again, and scorers drop the repeats by id.

    Being a `DistributedSampler`, it is left as it is by any Lightning `Trainer`.

    Attributes:
        skip: How many batches of this epoch a resumed run has already trained on.
        repeats: Whether to even out the shares. If not, only a process without any batch gets one.
    """

    def __init__(
        self, samples: int, size: int, *, shuffle: bool, seed: int, rank: int, processes: int
    ) -> None:
        super().__init__(range(samples), processes, rank, shuffle, seed)  # type: ignore[arg-type]
        self.samples, self.skip, self.repeats = samples, 0, True
        self.size = min(size, max(1, samples // processes)) if shuffle else size

    def __len__(self) -> int:
        rounds = self.samples / (self.size * self.num_replicas)
        if not self.repeats:
            return max(
                1, len(range(self.rank * self.size, self.samples, self.size * self.num_replicas))
            )
        return max(1, math.floor(rounds)) if self.shuffle else math.ceil(rounds)

    def __iter__(self) -> Iterator[list[int]]:
        order = np.arange(self.samples)
        if self.shuffle:
            np.random.default_rng([self.seed, self.epoch]).shuffle(order)
        starts = range(0, self.samples, self.size)
        turns = range(self.rank, len(self) * self.num_replicas, self.num_replicas)[self.skip :]
        occasion = self.seed, self.epoch

        def batch(turn: int) -> Positions:
            positions = Positions(order[starts[turn % len(starts)] :][: self.size].tolist())
            positions.occasion = occasion
            return positions

        return map(batch, turns)


class OverfitSampler(ResumableSampler, SequentialSampler):  # type: ignore[misc]
    """The same batches in every epoch. Lightning would replace any other kind of sampler."""

    def set_epoch(self, epoch: int) -> None:
        """Stay in the first."""
