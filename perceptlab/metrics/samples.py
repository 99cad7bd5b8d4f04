"""The base of our torchmetrics classes, which score a whole split at once."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

Ids = Tensor | Sequence[int] | None


class SampleMetric(Metric):
    """Keeps some columns of every sample, and scores those of all processes together.

    Samples that come with `ids` count once each, in order of id. Without samples, it gives NaN.
    """

    is_differentiable = False
    full_state_update = False
    columns: tuple[str, ...]
    ids: list[Tensor]

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"dist_sync_fn": _gather, **options})
        for name in (*self.columns, "ids"):
            self.add_state(name, [], dist_reduce_fx="cat")

    @abstractmethod
    def score(self, *columns: Any) -> float:
        """The result, from each column as an array."""

    def compute(self) -> Tensor:
        columns = [getattr(self, name) for name in self.columns]
        arrays = (dim_zero_cat(column).cpu().numpy() for column in columns)
        value = self.score(*arrays) if len(columns[0]) else np.nan
        return torch.tensor(value, dtype=torch.float32, device=self.device)

    def keep(self, count: int, ids: Ids, *columns: Tensor) -> None:
        """Add a batch of `count` samples."""
        batch = dict(zip(self.columns, columns, strict=True))
        if ids is not None:
            if len(ids) != count:
                raise ValueError(f"There are {len(ids)} ids for {count} samples.")
            batch["ids"] = torch.as_tensor(ids)
        for name, column in batch.items() if count else ():
            getattr(self, name).append(column.detach().to(self.device, copy=True))

    def each_once(self, count: int) -> np.ndarray:
        """The positions, among `count` kept samples, of those to score."""
        ids = dim_zero_cat(self.ids).cpu().numpy() if len(self.ids) else np.arange(count)
        if len(ids) != count:
            raise ValueError("Give ids with every batch, or with none.")
        return np.unique(ids, return_index=True)[1]


def _gather(share: Tensor, group: Any = None) -> list[Tensor]:
    """Every process's share. torchmetrics' own fails on an empty one, whose type it guesses."""
    shares: list[Any] = [None] * dist.get_world_size(group)
    dist.all_gather_object(shares, share.cpu(), group)
    return [each for each in shares if len(each)] or [share]
