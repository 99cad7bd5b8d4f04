"""Several processes: how they were started, keeping them in step, and ending them together."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from lightning import Trainer
from lightning.pytorch.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)

from perceptlab.console import console
from perceptlab.errors import Halt


def launched_shape() -> dict[str, int]:
    """The trainer's `devices` and `num_nodes`, if torchrun or srun started several processes."""
    if TorchElasticEnvironment.detect():
        total, devices = int(os.environ["WORLD_SIZE"]), int(os.environ["LOCAL_WORLD_SIZE"])
    elif SLURMEnvironment.detect():
        total = int(os.environ["SLURM_NTASKS"])
        devices = total // int(os.environ.get("SLURM_NNODES", "1"))
    else:
        return {}
    return {"devices": devices, "num_nodes": total // devices} if total > 1 else {}


def with_own_launcher(plugins: list[Any]) -> list[Any]:
    """In a SLURM job of one task, have Lightning start a process for each device, as elsewhere."""
    alone = (
        SLURMEnvironment.detect() and not TorchElasticEnvironment.detect() and not launched_shape()
    )
    if alone and not any(isinstance(plugin, ClusterEnvironment) for plugin in plugins):
        return [*plugins, LightningEnvironment()]
    return plugins


@contextmanager
def led_by_first_process(trainer: Trainer) -> Iterator[None]:
    """Let only the first process speak and give the exit status.

    Launchers kill the rest as soon as one process fails, which would cut off the first one while
    it closes the run. So after an agreed halt the others exit with 0.
    """
    console.quiet = not trainer.is_global_zero
    try:
        yield
    except Halt:
        if not trainer.is_global_zero:
            raise SystemExit(0) from None
        raise
    except BaseException:
        children = getattr(trainer.strategy.launcher, "procs", [])
        while children:  # taken off the list first, or Lightning's watcher would kill us in turn
            children.pop().kill()
        raise


def first_process_says(trainer: Trainer, text: str) -> str:
    """Share some text before any fitting or testing, starting the other processes if need be."""
    if trainer.strategy.launcher:
        trainer.strategy.launcher.launch(trainer.strategy.setup_environment, trainer=trainer)
    return trainer.strategy.broadcast(text)
