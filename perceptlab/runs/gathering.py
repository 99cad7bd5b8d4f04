"""Collecting per-sample outputs from all processes."""

from datetime import timedelta
from functools import lru_cache
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from lightning import Trainer
from torch import Tensor

T = TypeVar("T")
Rows = dict[str, Tensor]


def gather_rows(trainer: Trainer, batches: list[Rows]) -> Rows:
    """On the first process, every process's rows in order of `id`; on the others, nothing.

    A sample that was dealt twice, to even out the processes, counts once.
    """
    if trainer.world_size > 1:
        shares: list[Any] | None = [None] * trainer.world_size if trainer.is_global_zero else None
        dist.gather_object(batches, shares, group=_patient(dist.group.WORLD))
        batches = [batch for share in shares or [] for batch in share]
    if not batches:
        return {}
    ids = torch.cat([batch["id"] for batch in batches]).tolist()
    position = {sample: row for row, sample in enumerate(ids)}
    order = [position[sample] for sample in sorted(position)]
    return {key: torch.cat([batch[key] for batch in batches])[order] for key in batches[0]}


def from_first_process(trainer: Trainer, value: T) -> T:
    """The first process's value, however long that takes to compute it."""
    values = [value]
    if trainer.world_size > 1:
        dist.broadcast_object_list(values, 0, _patient(dist.group.WORLD))
    return values[0]


@lru_cache(1)
def _patient(world: object) -> Any:
    """A group on the CPU, in which waiting is no failure. NCCL's watchdog would end the run."""
    return dist.new_group(backend="gloo", timeout=timedelta(days=7))
