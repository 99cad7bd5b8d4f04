"""Measuring how fast a run trains."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer

WARM_UP = 5  # steps after each start that are left out, in which kernels are chosen and captured


class ThroughputMeter(Callback):
    """Counts the samples and seconds of training on all processes, less validation and saving."""

    state_key = "Meter"  # its name in checkpoints

    def __init__(self) -> None:
        self.samples, self.seconds = 0, 0.0
        self._steps, self._mark = 0, time.perf_counter()
        self._device = torch.device("cpu")

    @property
    def samples_per_second(self) -> float:
        """The rate after warm-up or, for a run too short for that, within it."""
        return self.samples / self.seconds

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Leave the block's time out."""
        self._count_time()
        yield
        self._mark = time.perf_counter()

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._device, self._mark = pl_module.device, time.perf_counter()
        self._earlier = self.samples, self.seconds

    def on_train_batch_start(
        self, trainer: Trainer, pl_module: LightningModule, batch: Any, batch_idx: int
    ) -> None:
        if self._steps == WARM_UP:
            self._count_time()
            self.samples, self.seconds = self._earlier

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        self._steps += 1
        self.samples += len(batch["id"]) * trainer.world_size
        if pl_module.stepping and trainer.global_step % trainer.log_every_n_steps == 0:
            self._count_time()
            pl_module.log("train/samples_per_second", self.samples_per_second)

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._count_time()

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._mark = time.perf_counter()

    def state_dict(self) -> dict[str, Any]:
        return {"samples": self.samples, "seconds": self.seconds}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.samples, self.seconds = state_dict["samples"], state_dict["seconds"]

    def _count_time(self) -> None:
        torch.get_device_module(self._device).synchronize()
        now = time.perf_counter()
        self.seconds += now - self._mark
        self._mark = now
