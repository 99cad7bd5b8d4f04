"""Lightning's training loop, adjusted so that a run can stop and resume between any two steps."""

import random
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from lightning import Trainer
from lightning.pytorch.loops import _FitLoop
from lightning.pytorch.loops.fetchers import _DataFetcher
from lightning.pytorch.loops.training_epoch_loop import _TrainingEpochLoop


class ResumableLoop(_TrainingEpochLoop):
    """Seeds every step, validates after the last, and calls `between_steps` when nothing is due.

    A checkpoint saved in `between_steps` has no validation left to catch up on, and all randomness
    follows from the counters in it. So resuming is nothing but carrying on.
    """

    def __init__(self, trainer: Trainer, seed: int, between_steps: Callable[[bool], None]) -> None:
        super().__init__(trainer, trainer.min_steps, trainer.max_steps)
        self.seed, self.between_steps = seed, between_steps
        self._finished, self._validated_at = False, -1

    def reset(self) -> None:
        fit_loop = self.trainer.fit_loop
        fit_loop._restarting = False  # or this epoch's end would not step a plateau scheduler
        if not fit_loop.is_resuming:
            self.restarting = False
            super().reset()
        self.restarting = False

    def on_run_start(self, data_fetcher: _DataFetcher) -> None:
        batches = self.trainer.train_dataloader.sampler  # type: ignore[union-attr]
        batches.skip = self.batch_progress.current.completed
        if self.trainer.fit_loop.is_resuming:
            iter(data_fetcher)  # the one made before the checkpoint was read starts at batch 0
        super().on_run_start(data_fetcher)

    def advance(self, data_fetcher: _DataFetcher) -> None:
        key = [self.seed, self.batch_progress.total.completed, self.trainer.global_rank]
        seed = int(np.random.SeedSequence(key).generate_state(1)[0])
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002 - for tasks and libraries that use the global one
        torch.default_generator.manual_seed(seed)
        if (device := self.trainer.strategy.root_device).type != "cpu":
            torch.get_device_module(device).manual_seed(seed)
        super().advance(data_fetcher)

    def on_advance_end(self, data_fetcher: _DataFetcher) -> None:
        super().on_advance_end(data_fetcher)
        if not self._should_accumulate():
            self._finished = self._is_last_step()
            self.between_steps(self._finished)

    def finish(self) -> None:
        """Validate and save, if training was stopped between two epochs, as by `EarlyStopping`."""
        if not self._finished:
            self.batch_progress.reset_on_run()  # a resumed run begins the next epoch
            if self._validates_at_the_end() and self._validated_at != self.global_step:
                self.trainer.validating, self._validated_at = True, self.global_step
                self.val_loop.run()
                self.trainer.training = True
            self.between_steps(True)

    def on_save_checkpoint(self) -> dict[str, Any]:
        """Keep the latest metrics too, which callbacks and schedulers read at the epoch's end."""
        metrics = {key: value.cpu() for key, value in self.trainer.callback_metrics.items()}
        return super().on_save_checkpoint() | {"metrics": metrics, "validated": self._validated_at}

    def on_load_checkpoint(self, state_dict: dict[str, Any]) -> None:
        super().on_load_checkpoint(state_dict)
        self.trainer.callback_metrics.update(state_dict.get("metrics", {}))
        self._validated_at = state_dict.get("validated", -1)

    def _is_last_step(self) -> bool:
        trainer = self.trainer
        last_epoch = trainer.current_epoch + 1 == trainer.max_epochs and self._is_training_done
        stopped = trainer.should_stop and trainer.fit_loop._can_stop_early
        return self.global_step == self.max_steps or last_epoch or stopped

    def _validates_at_the_end(self) -> bool:
        """A model that has thresholds gets them fitted even when validation is switched off."""
        if not self.trainer.limit_val_batches and self.trainer.lightning_module.calibrated_on:
            self.trainer.limit_val_batches = 1.0
        return self.trainer.enable_validation

    def _should_check_val_fx(self, data_fetcher: _DataFetcher) -> bool:
        ending = self._is_last_step() and self._validates_at_the_end()
        due = ending or super()._should_check_val_fx(data_fetcher)
        if self.trainer._val_check_time_interval is not None:  # each process has its own clock
            due = self.trainer.strategy.broadcast(due)
        if due:
            self._validated_at = self.global_step
        return due

    def _broadcast_sigterm_tensor(self) -> None:
        """Do nothing: Lightning would make every process wait for the others in each step."""


class _FinishingFitLoop(_FitLoop):
    epoch_loop: ResumableLoop

    def on_run_end(self) -> None:
        self.epoch_loop.finish()
        super().on_run_end()


def make_resumable(trainer: Trainer, seed: int, between_steps: Callable[[bool], None]) -> None:
    """Give a trainer a `ResumableLoop`. `between_steps` is told whether training is over."""
    fit_loop = _FinishingFitLoop(trainer, trainer.min_epochs, trainer.max_epochs)
    fit_loop.epoch_loop = ResumableLoop(trainer, seed, between_steps)
    trainer.fit_loop = fit_loop
    connector: Any = trainer._logger_connector
    log = connector.update_train_step_metrics  # which repeats a GAN's last step as it accumulates
    connector.update_train_step_metrics = lambda: fit_loop._should_accumulate() or log()
