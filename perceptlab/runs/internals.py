"""The few things that Lightning offers no public way to do.

This file and `training/loop.py` are the reason for its upper bound in `pyproject.toml`.
"""

from pathlib import Path

from lightning import Trainer
from lightning.pytorch.plugins import TorchSyncBatchNorm
from lightning.pytorch.strategies import DDPStrategy

from perceptlab.networks.batch_norm import SharedStatistics


def take_over_signals(trainer: Trainer) -> None:
    """Keep Lightning's handlers out: on SIGTERM they save nothing, and hang under DDP."""
    trainer._signal_connector.register_signal_handlers = lambda: None  # type: ignore[method-assign]


def allow_unused_parameters(trainer: Trainer) -> None:
    """Let DDP accept a backward pass that reaches only one of several networks."""
    if isinstance(trainer.strategy, DDPStrategy):
        trainer.strategy._ddp_kwargs["find_unused_parameters"] = True


def share_batch_norm(trainer: Trainer) -> None:
    """Have `sync_batchnorm` keep the model's own layers."""
    if isinstance(getattr(trainer.strategy, "_layer_sync", None), TorchSyncBatchNorm):
        trainer.strategy._layer_sync = SharedStatistics()


def count_step(trainer: Trainer) -> None:
    """Advance `global_step` under manual optimisation, where Lightning would count optimisers."""
    trainer.fit_loop.epoch_loop.manual_optimization.optim_step_progress.increment_completed()


def write_into(trainer: Trainer, folder: Path) -> None:
    """Set `default_root_dir`, which is known only once the trainer says which process we are."""
    trainer._default_root_dir = str(folder)
