"""The few things that Lightning offers no public way to do.

This file and `training/loop.py` are the reason for its upper bound in `pyproject.toml`.
"""

from pathlib import Path
from typing import Any

from lightning import Trainer
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.core.optimizer import _configure_optimizers
from lightning.pytorch.plugins import TorchSyncBatchNorm
from lightning.pytorch.strategies import DDPStrategy

from perceptlab.networks.batch_norm import SharedStatistics


def take_over_signals(trainer: Trainer) -> None:
    """Keep Lightning's handlers out: on SIGTERM they save nothing, and hang under DDP."""
    trainer._signal_connector.register_signal_handlers = lambda: None  # type: ignore[method-assign]


def adapt_ddp(trainer: Trainer) -> None:
    """Have DDP take a GAN's backward passes, and `sync_batchnorm` keep the model's own layers."""
    if isinstance(strategy := trainer.strategy, DDPStrategy):
        if not trainer.lightning_module.automatic_optimization:
            strategy._ddp_kwargs["find_unused_parameters"] = True
        if isinstance(strategy._layer_sync, TorchSyncBatchNorm):
            strategy._layer_sync = SharedStatistics()  # type: ignore[assignment]


def is_accumulating(trainer: Trainer) -> bool:
    """Whether this batch's gradients wait for those of the next."""
    return trainer.fit_loop._should_accumulate()


def optimizers_and_schedulers(configured: Any) -> tuple[list[Any], list[Any]]:
    """The result of `configure_optimizers`, in whichever of its forms."""
    return _configure_optimizers(configured)[:2]


def adapt_model_checkpoint(callback: ModelCheckpoint) -> None:
    """Have it save in epochs that are not validated too, and make no copies after a resume."""
    if not callback.monitor and callback._save_on_train_epoch_end is None:
        callback._save_on_train_epoch_end = True
    if "{step" in (callback.filename or "{step}"):
        callback._enable_version_counter = False


def count_step(trainer: Trainer) -> None:
    """Advance `global_step` under manual optimisation, where Lightning would count optimisers."""
    trainer.fit_loop.epoch_loop.manual_optimization.optim_step_progress.increment_completed()


def set_root_dir(trainer: Trainer, folder: Path) -> None:
    """Set `default_root_dir`, which is known only once the trainer says which process we are."""
    trainer._default_root_dir = str(folder)
