"""Building the data module, the model and the trainer from settings."""

import logging
import os
import warnings
from collections.abc import Sequence
from typing import Any, TypeVar

import torch
from lightning import Callback, Trainer, seed_everything
from lightning.pytorch.plugins import CheckpointIO
from lightning.pytorch.utilities.exceptions import MisconfigurationException
from lightning.pytorch.utilities.warnings import PossibleUserWarning

from perceptlab.data.module import TaskData
from perceptlab.errors import UserError
from perceptlab.networks.weights import load_into
from perceptlab.runs.checkpoints import Checkpoint
from perceptlab.runs.classes import import_class
from perceptlab.runs.cluster import launched_shape
from perceptlab.runs.loop import take_over_signals
from perceptlab.runs.parsing import typed_arguments
from perceptlab.runs.progress import Progress
from perceptlab.runs.settings import Component, Settings
from perceptlab.runs.speed import Speed, best_device
from perceptlab.runs.task import Task

T = TypeVar("T")
BAD_VALUES = (ValueError, RuntimeError, ArithmeticError)  # what layers raise for impossible sizes
TRIAL_PROCESSES = 4  # that any CPU may start, to try DDP out


def build(component: Component, base: type[T]) -> T:
    """An instance of the component's class."""
    cls = import_class(component.class_path, base)
    return cls(**typed_arguments(cls, component.init_args))


def build_data(settings: Settings) -> TaskData:
    """The data module, with nothing read yet."""
    data = build(settings.data, TaskData)  # type: ignore[type-abstract]
    data.speed, data.split_version = Speed(settings.speed == "auto"), settings.split_version
    return data


def new_model(settings: Settings, data: TaskData, **stages: str) -> Task:
    """The recipe's model, with seeded or pretrained weights and the runs that it needs."""
    cls = import_class(settings.model.class_path, Task)
    seed_everything(settings.seed_everything, verbose=False)
    facts = {name: getattr(data, name) for name in cls.from_data}
    try:
        model = cls(**typed_arguments(cls, settings.model.init_args | stages), **facts)
    except BAD_VALUES as error:
        raise UserError(f"The --model options make no {cls.__name__}: {error!r}.") from error
    model.speed = data.speed
    return model


def saved_model(settings: Settings, checkpoint: Checkpoint) -> Task:
    """The checkpoint's model. Options that differ from the stored ones are applied to it."""
    cls = import_class(settings.model.class_path, Task)
    saved = checkpoint.content["hyper_parameters"]
    stored = checkpoint.record.settings["model"]["init_args"]
    changed = {k: v for k, v in settings.model.init_args.items() if v != stored.get(k, v)}
    if fixed := changed.keys() - saved.keys():
        raise UserError(f"--model.{fixed.pop()} cannot be changed for {checkpoint.path}.")
    seed_everything(settings.seed_everything, verbose=False)
    arguments = typed_arguments(cls, changed)
    try:
        model = cls(**{**saved, **arguments})
    except (*BAD_VALUES, TypeError, LookupError, AttributeError) as error:
        raise UserError(f"Cannot build the model of {checkpoint.path}: {error!r}.") from error
    model.on_load_checkpoint(checkpoint.content)
    load_into(model, checkpoint.content["state_dict"], checkpoint.path)
    model.speed = Speed(settings.speed == "auto")
    return model


def finished_model(settings: Settings, checkpoint: Checkpoint | None, data: TaskData) -> Task:
    """A model to score or predict with: a checkpoint's, or a recipe's with pretrained weights."""
    if checkpoint:
        return saved_model(settings, checkpoint)
    model = new_model(settings, data)
    if not model.pretrained:
        raise UserError(
            f"The recipe {settings.recipe} has no trained weights. Name a run or a checkpoint "
            f"instead, or pass --model.weights FILE."
        )
    return model


def build_trainer(
    settings: Settings, ours: Sequence[Callback] = (), io: CheckpointIO | None = None
) -> Trainer:
    """A trainer without loggers. The precision it settles on is written into `settings`."""
    _quieten_lightning()
    if not settings.trainer["precision"]:
        on_cpu = settings.trainer["accelerator"] == "cpu"
        device = torch.device("cpu") if on_cpu else best_device()
        settings.trainer["precision"] = Speed(settings.speed == "auto").precision(device)
    arguments = typed_arguments(Trainer, settings.trainer)
    if arguments["devices"] == "auto":
        arguments |= launched_shape()
    callbacks = [build(part, Callback) for part in settings.callbacks.values()]
    if settings.probe:
        probe = Component("perceptlab.callbacks.probe.StyleProbe", {"generator": settings.probe})
        callbacks.append(build(probe, Callback))
    callbacks += [*_listed(arguments["callbacks"]), *ours]
    if arguments["enable_progress_bar"] is not False:
        callbacks.append(Progress())
    arguments |= {
        "logger": False,
        "enable_checkpointing": False,
        "callbacks": callbacks,
        "plugins": _listed(arguments["plugins"]) + _listed(io),
    }
    try:
        trainer = Trainer(**arguments)
        if cluster := getattr(trainer.strategy, "cluster_environment", None):
            cluster.validate_settings(trainer.num_devices, trainer.num_nodes)
    except (MisconfigurationException, ValueError, TypeError, RuntimeError) as error:
        raise UserError(f"The --trainer options do not work here. {error}") from error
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
    take_over_signals(trainer)
    return trainer


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _quieten_lightning() -> None:
    """Drop tips and warnings about things that the run takes care of."""
    os.environ.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", category=PossibleUserWarning)
    warnings.filterwarnings("ignore", category=FutureWarning, module="lightning")
