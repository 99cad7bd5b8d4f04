"""The callbacks that every task brings to its trainer, so that its numbers are right in any."""

from contextlib import ExitStack
from typing import Any

import torch.distributed as dist
from lightning import Callback, Trainer
from lightning.pytorch.plugins import Precision

from perceptlab.runs.gathering import Rows, from_first_process, gather_rows
from perceptlab.speed import float32


class ExactEvaluation(Callback):
    """Validates and tests the same model on all processes, in float32.

    In bf16, close scores tie and thresholds land elsewhere.
    """

    def on_validation_start(self, trainer: Trainer, pl_module: Any) -> None:
        strategy, self._undo = trainer.strategy, ExitStack()
        self._undo.callback(setattr, strategy, "precision_plugin", strategy.precision_plugin)
        self._undo.enter_context(float32(strategy.root_device))
        strategy.precision_plugin = Precision()
        # Batch norm statistics drift apart under manual optimisation.
        if trainer.world_size > 1 and not trainer.testing:
            for buffer in pl_module.buffers():
                dist.broadcast(buffer, src=0)

    def on_validation_epoch_end(self, *_: Any, **__: Any) -> None:
        if hasattr(self, "_undo"):
            self._undo.close()

    on_test_start = on_validation_start
    on_test_epoch_end = on_exception = on_validation_epoch_end


class Calibration(Callback):
    """Gives the task's `calibrate` the outputs of a validation, before any scorer scores them."""

    def on_validation_start(self, trainer: Trainer, pl_module: Any) -> None:
        self._batches: list[Rows] = []

    def on_validation_batch_end(
        self, trainer: Any, pl_module: Any, outputs: Any, batch: Any, batch_idx: int, *_: Any
    ) -> None:
        if trainer.sanity_checking:
            return
        rows = {name: outputs[name] for name in pl_module.calibrated_on if name in outputs}
        self._batches.append({k: v.cpu() for k, v in (rows | {"id": batch["id"]}).items()})
        if batch_idx + 1 == trainer.num_val_batches[0]:
            if rows := gather_rows(trainer, self._batches):
                samples = pl_module.data.splits["val"].samples
                pl_module.calibrate(rows, [samples[i] for i in rows["id"].tolist()])
            pl_module.set_extra_state(from_first_process(trainer, pl_module.get_extra_state()))
            self._batches = []
