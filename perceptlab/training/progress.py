"""One progress bar for the whole of training, and one for each evaluation."""

import math
from typing import Any

from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import ProgressBar

from perceptlab.console import progress_bar


class Progress(ProgressBar):
    """Shows steps done, time left and the latest losses."""

    def __init__(self) -> None:
        super().__init__()
        self._bar = progress_bar()

    def disable(self) -> None:
        self._bar = progress_bar(disable=True)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        steps = trainer.estimated_stepping_batches
        total = steps if 0 <= steps < math.inf else None
        self._training = self._bar.add_task("Training", total=total, completed=trainer.global_step)
        self._bar.start()

    def on_train_batch_end(self, trainer: Trainer, *args: Any) -> None:
        self._bar.update(self._training, completed=trainer.global_step)
        if trainer.global_step % trainer.log_every_n_steps == 0:
            metrics = trainer.progress_bar_metrics.items()
            latest = [f"{key.removeprefix('train/')} {value:.3g}" for key, value in metrics]
            self._bar.update(self._training, description="  ".join(latest) or "Training")

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._scoring = self._bar.add_task("Validating", total=sum(trainer.num_val_batches))

    def on_test_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._scoring = self._bar.add_task("Testing", total=sum(trainer.num_test_batches))
        self._bar.start()

    def on_validation_batch_end(self, *args: Any, **kwargs: Any) -> None:
        self._bar.advance(self._scoring)

    def on_validation_end(self, *args: Any) -> None:
        self._bar.remove_task(self._scoring)

    def teardown(self, *args: Any, **kwargs: Any) -> None:
        self._bar.stop()
        for task in self._bar.task_ids:
            self._bar.remove_task(task)

    on_test_batch_end = on_validation_batch_end
    on_exception = teardown
