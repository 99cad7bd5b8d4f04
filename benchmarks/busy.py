"""How much of the time a GPU works while a run trains."""

import time
from typing import Any

import torch
from lightning import Callback, Trainer
from torch.profiler import DeviceType, profile

from perceptlab.training.throughput import WARM_UP


class Busy(Callback):
    """Logs the time of all kernels and copies after warm-up, as a share of the time that passed."""

    def on_train_batch_start(self, trainer: Trainer, pl_module: Any, *_: Any) -> None:
        if trainer.global_step == WARM_UP:
            self._profile = profile()
            self._profile.start()
            self._began = time.perf_counter()

    def on_train_end(self, trainer: Trainer, pl_module: Any) -> None:
        torch.get_device_module(pl_module.device).synchronize()
        seconds = time.perf_counter() - self._began
        self._profile.stop()
        events = self._profile.events() or ()
        work = [e for e in events if e.device_type == DeviceType.CUDA and not e.is_user_annotation]
        self._share = sum(event.time_range.elapsed_us() for event in work) / 1e6 / seconds

    def on_test_epoch_end(self, trainer: Trainer, pl_module: Any) -> None:
        pl_module.log("test/busy", self._share)
