"""Building Lightning's Trainer from settings."""

import logging
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import (
    Checkpoint,
    ModelCheckpoint,
    ProgressBar,
)
from lightning.pytorch.plugins import CheckpointIO
from lightning.pytorch.strategies import DDPStrategy, SingleDeviceStrategy
from lightning.pytorch.utilities.exceptions import MisconfigurationException
from lightning.pytorch.utilities.warnings import PossibleUserWarning

from perceptlab.config.parsing import typed_arguments
from perceptlab.config.settings import Component, Settings
from perceptlab.errors import UserError
from perceptlab.runs.internals import adapt_model_checkpoint, set_root_dir, take_over_signals
from perceptlab.runs.loading import build
from perceptlab.speed import Speed, best_device, require_kernels
from perceptlab.training.cluster import launched_shape, with_own_launcher
from perceptlab.training.progress import Progress

TRIAL_PROCESSES = 4  # that any CPU may start, to try DDP out


def build_trainer(
    settings: Settings, ours: Sequence[Callback] = (), io: CheckpointIO | None = None
) -> Trainer:
    """A trainer without loggers. The precision it settles on is written into `settings`."""
    _quieten_lightning()
    if not settings.trainer["precision"]:
        on_cpu = settings.trainer["accelerator"] == "cpu"
        device = torch.device("cpu") if on_cpu else best_device()
        settings.trainer["precision"] = Speed(settings.speed == "auto").precision(device)
    arguments = typed_arguments(
        Trainer, {k: v for k, v in settings.trainer.items() if k != "logger"}
    )
    if arguments["devices"] == "auto":
        arguments |= launched_shape()
    callbacks = [build(part, Callback) for part in settings.callbacks.values()]
    if settings.probe:
        probe = Component("perceptlab.callbacks.probe.StyleProbe", {"generator": settings.probe})
        callbacks.append(build(probe, Callback))
    callbacks += [*_listed(arguments["callbacks"]), *ours]
    has_bar = any(isinstance(callback, ProgressBar) for callback in callbacks)
    if arguments["enable_progress_bar"] is not False and not has_bar:
        callbacks.append(Progress())
    arguments |= {
        "logger": False,
        "enable_autolog_hparams": False,  # they name people: loggers get the settings instead
        "enable_checkpointing": any(isinstance(callback, Checkpoint) for callback in callbacks),
        "benchmark": arguments["benchmark"] and not arguments["deterministic"],
        "callbacks": callbacks,
        "plugins": with_own_launcher(_listed(arguments["plugins"])) + _listed(io),
    }
    try:
        trainer = Trainer(**arguments)
        if cluster := getattr(trainer.strategy, "cluster_environment", None):
            cluster.validate_settings(trainer.num_devices, trainer.num_nodes)
    except (MisconfigurationException, ValueError, TypeError, RuntimeError, ImportError) as error:
        raise UserError(f"The --trainer options do not work here. {error}") from error
    require_kernels(trainer.strategy.root_device)
    launched, cores = launched_shape(), os.cpu_count() or 1
    on_cpu = trainer.strategy.root_device.type == "cpu"
    if on_cpu and not launched and trainer.num_devices > max(cores, TRIAL_PROCESSES):
        raise UserError(
            f"--trainer.devices is {trainer.num_devices}, but this run has no GPU, and only "
            f"{cores} cores. Ask for fewer."
        )
    if launched and trainer.world_size != launched["devices"] * launched["num_nodes"]:
        raise UserError(
            "The processes that were started need --trainer.devices {devices} "
            "--trainer.num_nodes {num_nodes}.".format(**launched)
        )
    strategy = trainer.strategy
    is_ddp = isinstance(strategy, DDPStrategy) and strategy._start_method == "popen"
    if (
        not (isinstance(strategy, SingleDeviceStrategy) or is_ddp)
        or strategy.handles_gradient_accumulation
    ):
        raise UserError(
            "--trainer.strategy must be auto or ddp: each process runs the whole command."
        )
    if 0 < trainer.overfit_batches < 1:  # that share of the validation batches may be none
        trainer.limit_val_batches = 1
    take_over_signals(trainer)
    return trainer


def write_into(trainer: Trainer, folder: Path) -> None:
    """Have the profiler and any `ModelCheckpoint` write into the run, unless told otherwise."""
    set_root_dir(trainer, folder)
    trainer.profiler.filename = trainer.profiler.filename or "profile"
    for callback in trainer.checkpoint_callbacks:
        if isinstance(callback, ModelCheckpoint):
            adapt_model_checkpoint(callback)
            callback.dirpath = callback.dirpath or str(folder.resolve())
            if Path(callback.dirpath) == folder.resolve():
                callback.save_last = False  # last.ckpt there is the run's own


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _quieten_lightning() -> None:
    """Drop tips and warnings about things that the run takes care of."""
    os.environ.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", category=PossibleUserWarning)
    warnings.filterwarnings("ignore", category=FutureWarning, module="lightning")
    warnings.filterwarnings(
        "ignore", "Checkpoint directory .* is not empty|.* with manual optimization and every_n"
    )
