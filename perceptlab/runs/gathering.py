"""Collecting per-sample outputs from all processes."""

from typing import Any

import torch
import torch.distributed as dist
from lightning import Trainer
from torch import Tensor

Rows = dict[str, Tensor]


def gather_rows(trainer: Trainer, batches: list[Rows]) -> Rows:
    """On the first process, every process's rows in order of `id`; on the others, nothing.

    A sample that was dealt twice, to even out the processes, counts once.
    """
    if trainer.world_size > 1:
        shares: list[Any] | None = [None] * trainer.world_size if trainer.is_global_zero else None
        dist.gather_object(batches, shares)
        batches = [batch for share in shares or [] for batch in share]
    if not batches:
        return {}
    ids = torch.cat([batch["id"] for batch in batches]).tolist()
    position = {sample: row for row, sample in enumerate(ids)}
    order = [position[sample] for sample in sorted(position)]
    return {key: torch.cat([batch[key] for batch in batches])[order] for key in batches[0]}
