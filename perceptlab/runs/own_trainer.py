"""Describing a model that is fitted in the user's own `Trainer`, as a run would."""

import inspect
import secrets
from pathlib import Path
from typing import Any

from perceptlab.config.recipes import (
    Config,
    find_recipe,
    load_recipe,
    plain_settings,
    recipe_names,
    task_name,
)
from perceptlab.data.arguments import KeepsArguments
from perceptlab.data.module import TaskData
from perceptlab.data.samples import fingerprint
from perceptlab.runs.checkpoints import Record


def describe_fit(trainer: Any, data: TaskData) -> Record:
    """The record of a trainer's model, data and scorers. Without scorers, it names the task's."""
    model = trainer.lightning_module
    options = inspect.signature(type(model)).parameters.keys() - set(model.from_data)
    hparams = {k: v for k, v in model.hparams.items() if k in options and not k.startswith("_")}
    paths = {
        k: Path(v).expanduser().absolute()
        for k, v in data.init_args.items()
        if v and k in data.path_options
    }
    settings = {
        "model": _component(model, hparams),
        "data": _component(data, data.init_args | paths),
    }
    task = task_name(settings["model"]["class_path"])
    scorers = {
        type(callback).__name__: _component(callback, callback.init_args)
        for callback in trainer.callbacks
        if isinstance(callback, KeepsArguments)
    }
    if not scorers and task in recipe_names():
        scorers = load_recipe(find_recipe(task))["callbacks"]
    about = {
        "recipe": task,
        "name": None,
        "callbacks": scorers,
        "split_version": data.split_version,
    }
    splits = {name: split.samples for name, split in data.splits.items()}
    return Record(
        secrets.token_hex(4),
        plain_settings(about | settings, "The trainer"),
        {name: fingerprint(samples) for name, samples in splits.items()},
        trained_on=" ".join(sample.content for sample in splits.get("train", [])),
    )


def _component(part: object, arguments: Config) -> Config:
    return {"class_path": f"{type(part).__module__}.{type(part).__name__}", "init_args": arguments}
