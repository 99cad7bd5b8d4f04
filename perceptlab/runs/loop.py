"""Lightning's training loop, adjusted so that a run can stop and resume between any two steps.

This is the one place that overrides Lightning's private parts, and the reason for its upper bound
in `pyproject.toml`.
"""

import random
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from lightning import Trainer
from lightning.pytorch.loops.fetchers import _DataFetcher
from lightning.pytorch.loops.training_epoch_loop import _TrainingEpochLoop
from lightning.pytorch.strategies import DDPStrategy


class ResumableLoop(_TrainingEpochLoop):
    """Seeds every step, validates after the last, and calls `between_steps` when nothing is due.

    A checkpoint saved in `between_steps` has no validation left to catch up on, and all randomness
    follows from the counters in it. So resuming is nothing but carrying on.
    """

    def __init__(self, trainer: Trainer, seed: int, between_steps: Callable[[bool], None]) -> None:
        super().__init__(trainer, trainer.min_steps, trainer.max_steps)
        self.seed, self.between_steps = seed, between_steps

    def reset(self) -> None:
        if not self.trainer.fit_loop.is_resuming:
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
            self.between_steps(self._is_last_step() or self.trainer.should_stop)

    def _is_last_step(self) -> bool:
        last_epoch = self.trainer.current_epoch + 1 == self.trainer.max_epochs
        return self.global_step == self.max_steps or (last_epoch and self._is_training_done)

    def _should_check_val_fx(self, data_fetcher: _DataFetcher) -> bool:
        ending = self._is_last_step() or self.trainer.should_stop
        return (ending and self.trainer.enable_validation) or super()._should_check_val_fx(
            data_fetcher
        )

    def _broadcast_sigterm_tensor(self) -> None:
        """Do nothing: Lightning would make every process wait for the others in each step."""


def make_resumable(trainer: Trainer, seed: int, between_steps: Callable[[bool], None]) -> None:
    """Give a trainer a `ResumableLoop`. `between_steps` is told whether training is over."""
    trainer.fit_loop.epoch_loop = ResumableLoop(trainer, seed, between_steps)


def take_over_signals(trainer: Trainer) -> None:
    """Keep Lightning's handlers out: on SIGTERM they save nothing, and hang under DDP."""
    trainer._signal_connector.register_signal_handlers = lambda: None  # type: ignore[method-assign]


def allow_unused_parameters(trainer: Trainer) -> None:
    """Let DDP accept a backward pass that reaches only one of several networks."""
    if isinstance(trainer.strategy, DDPStrategy):
        trainer.strategy._ddp_kwargs["find_unused_parameters"] = True


def count_step(trainer: Trainer) -> None:
    """Advance `global_step` under manual optimisation, where Lightning would count optimisers."""
    trainer.fit_loop.epoch_loop.manual_optimization.optim_step_progress.increment_completed()


def write_into(trainer: Trainer, folder: Path) -> None:
    """Set `default_root_dir`, which is known only once the trainer says which process we are."""
    trainer._default_root_dir = str(folder)
