"""Building the data module and the model from settings, or from a checkpoint."""

from collections.abc import Callable
from typing import TypeVar

import torch

from perceptlab.config.classes import import_class
from perceptlab.config.parsing import typed_arguments
from perceptlab.config.settings import Component, Settings
from perceptlab.data.module import TaskData
from perceptlab.errors import UserError
from perceptlab.networks.weights import load_into
from perceptlab.runs.checkpoints import Checkpoint
from perceptlab.runs.task import Task
from perceptlab.speed import Speed

T = TypeVar("T")
BAD_VALUES = (ValueError, RuntimeError, ArithmeticError)  # what layers raise for impossible sizes


def build(component: Component, base: Callable[..., T]) -> T:
    """An instance of the component's class."""
    cls = import_class(component.class_path, base)
    return cls(**typed_arguments(cls, component.init_args))


def build_data(settings: Settings) -> TaskData:
    """The data module, with nothing read yet."""
    data = build(settings.data, TaskData)
    data.speed, data.split_version = Speed(settings.speed == "auto"), settings.split_version
    return data


def new_model(settings: Settings, data: TaskData, **stages: str) -> Task:
    """The recipe's model, with random or pretrained weights and the runs that it needs."""
    cls = import_class(settings.model.class_path, Task)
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
    with torch.random.fork_rng([]):  # leaves the caller's random numbers as they were
        torch.default_generator.manual_seed(settings.seed_everything)
        model = saved_model(settings, checkpoint) if checkpoint else new_model(settings, data)
    if not (checkpoint or model.pretrained):
        raise UserError(
            f"The recipe {settings.recipe} has no trained weights. Name a run or a checkpoint "
            f"instead, or pass --model.weights FILE."
        )
    return model
