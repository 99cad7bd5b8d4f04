"""Learning rates: a task's own `schedule`, and the schedulers that Lightning does not step."""

from typing import Any

from lightning import Callback
from lightning.pytorch.callbacks import Timer
from torch.optim.lr_scheduler import ReduceLROnPlateau

from perceptlab.errors import Halt
from perceptlab.runs.optimizers import NEVER


class Schedules(Callback):
    """Sets a task's `progress` and its rates, which follow from the step alone: no state is saved.

    It goes before all other callbacks, so that `LearningRateMonitor` sees the rates of the step.
    """

    def on_train_epoch_start(self, trainer: Any, pl_module: Any) -> None:
        self.on_train_batch_start(trainer, pl_module, None, 0)

    def on_train_batch_start(
        self, trainer: Any, pl_module: Any, batch: Any, batch_idx: int
    ) -> None:
        progress = _progress(trainer, batch_idx)
        pl_module.progress = progress or 0.0
        if progress is not None and not trainer.lr_scheduler_configs:
            factor = pl_module.schedule(progress)
            for optimizer in trainer.optimizers:
                for group in optimizer.param_groups:
                    group["lr"] = group.setdefault("initial_lr", group["lr"]) * factor

    def on_train_batch_end(self, trainer: Any, pl_module: Any, *_: Any) -> None:
        """Step a GAN's schedulers, as Lightning does those of a single optimiser."""
        if pl_module.automatic_optimization or not pl_module.stepping:
            return
        for config in trainer.lr_scheduler_configs:
            by_step = config.interval == "step"
            count = trainer.global_step if by_step else trainer.current_epoch + 1
            due = (by_step or trainer.is_last_batch) and count % config.frequency == 0
            if due and not isinstance(config.scheduler, ReduceLROnPlateau):
                config.scheduler.step()

    def on_validation_end(self, trainer: Any, pl_module: Any) -> None:
        """Step the plateau schedulers of `--lr_scheduler`, whose patience counts validations."""
        for config in () if trainer.sanity_checking else trainer.lr_scheduler_configs:
            monitor = getattr(config.scheduler, "monitor", None)
            if monitor and config.frequency == NEVER:
                if monitor not in trainer.callback_metrics:
                    raise Halt(f"--lr_scheduler watches {monitor}, which is not reported.", 2)
                config.scheduler.step(
                    trainer.strategy.broadcast(trainer.callback_metrics[monitor].item())
                )


def _progress(trainer: Any, batch_idx: int) -> float | None:
    """The share done of the nearest limit on epochs or steps, or else of that on time."""
    epochs = trainer.current_epoch + batch_idx / trainer.num_training_batches
    limits = (epochs, trainer.max_epochs or -1), (trainer.global_step, trainer.max_steps)
    if shares := [done / limit for done, limit in limits if limit > 0]:
        return max(shares)
    for timer in trainer.callbacks:
        if isinstance(timer, Timer) and (left := timer.time_remaining()) is not None:
            spent = timer.time_elapsed()
            return trainer.strategy.broadcast(min(spent / (spent + left), 0.999))
    return None
