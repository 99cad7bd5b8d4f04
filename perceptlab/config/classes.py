"""Importing the classes that settings name, and only those that a stored file may name."""

import importlib
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar, cast

from perceptlab.config.recipes import Config, flatten, recipe_names
from perceptlab.errors import UserError

T = TypeVar("T")

OUR_PACKAGES = ("lit_modules.", "datamodules.", "perceptlab.callbacks.")
# Lightning's other classes take functions to call, or send things to other machines.
LIGHTNING_CLASSES = frozenset(
    f"lightning.pytorch.{name}"
    for name in (
        *("callbacks.DeviceStatsMonitor", "callbacks.LearningRateMonitor", "callbacks.Timer"),
        *("callbacks.EarlyStopping", "callbacks.GradientAccumulationScheduler"),
        *("callbacks.ModelCheckpoint", "callbacks.ModelSummary", "callbacks.RichModelSummary"),
        *("callbacks.RichProgressBar", "callbacks.TQDMProgressBar"),
        *("loggers.CSVLogger", "loggers.TensorBoardLogger", "loggers.WandbLogger"),
        *("profilers.AdvancedProfiler", "profilers.SimpleProfiler"),
    )
)
TORCH_CLASS = re.compile(r"torch\.optim\.(lr_scheduler\.)?[A-Z]\w+")
REACHING_OUT = ("dirpath", "save_dir", "log_dir", "lr_lambda", "scale_fn", "dict_kwargs")
IN_PATHS = ("filename", "filename_suffix", "name", "version", "sub_dir")
# No `..`, no leading slash, and no format field whose padding could make either.
PLAIN_NAME = re.compile(r"(?!/|.*\.\.)([\w=./ -]|\{[\w/]+(:\d*(\.\d+)?[a-z]?)?\})*")
TRAINER_CHOICES = ("accelerator", "strategy", "profiler")  # these take a name such as "ddp" too
TRAINER_CLASSES = ("callbacks", "plugins", "logger", *TRAINER_CHOICES)


def import_class(path: str, base: Callable[..., T]) -> type[T]:
    """The class at a dotted path. A user's package may be installed or in the working folder."""
    module, _, name = path.rpartition(".")
    here = Path.cwd()
    if not _is_known(path) and str(here) not in sys.path and not _in_run_folder(here):
        sys.path.append(str(here))
    try:
        found = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(f"Cannot import {path}: {error}.") from error
    if not (isinstance(found, type) and issubclass(found, cast(type, base))):
        raise UserError(f"{path} is not a subclass of {base.__module__}.{base.__name__}.")
    return cast(type[T], found)


def check_stored(config: Config, source: Path) -> None:
    """Refuse settings from a checkpoint or a run folder that could run code or write elsewhere."""
    if not isinstance(config.get("trainer", {}), dict):
        raise UserError(f"The trainer settings in {source} are damaged.")
    for key, recipe in flatten(config).items():
        if key.startswith("needs") and recipe not in recipe_names():
            raise UserError(f"{source} needs the recipe {recipe}. If you trust it, pass --trust.")
    for path in _named_classes(config):
        if not _is_known(path):
            raise UserError(
                f"{source} names the class {path}, which is not part of perceptlab. "
                f"If you trust its code, pass --trust."
            )
    for key, value in _library_arguments(config):
        name = key.rpartition(".")[2]
        reaches_out = set(key.split(".")) & set(REACHING_OUT)
        if value and (reaches_out or (name in IN_PATHS and not PLAIN_NAME.fullmatch(str(value)))):
            raise UserError(
                f"{source} sets {name} to {value}, which could call a function or write outside "
                f"the run. If you trust it, pass --trust."
            )


def _library_arguments(config: Config) -> Iterator[tuple[str, object]]:
    """Every setting that may reach a class of Lightning's or PyTorch's."""
    for key, value in flatten(config).items():
        if key.startswith(("trainer", "callbacks", "optimizer", "lr_scheduler", "[]")):
            for entry in value if isinstance(value, list) else [value]:
                if isinstance(entry, dict | list):
                    yield from _library_arguments({"[]": entry})
                else:
                    yield key, entry


def _named_classes(config: Config) -> Iterator[str]:
    """Every `class_path`, and every text that the parser would take for one."""
    for key, value in flatten(config).items():
        option = key.removeprefix("trainer.").rstrip("+") if key.startswith("trainer.") else None
        for entry in value if isinstance(value, list) else [value]:
            if isinstance(entry, dict):
                yield from _named_classes(entry)
            elif isinstance(entry, str):
                is_builtin = option in TRAINER_CHOICES and entry.isidentifier()
                takes_class = option in TRAINER_CLASSES or key in ("optimizer", "lr_scheduler")
                if key.endswith("class_path") or (takes_class and not is_builtin):
                    yield entry


def _is_known(path: str) -> bool:
    return (
        path.startswith(OUR_PACKAGES)
        or path in LIGHTNING_CLASSES
        or bool(TORCH_CLASS.fullmatch(path))
    )


def _in_run_folder(folder: Path) -> bool:
    return any(
        (parent / name).exists()
        for parent in (folder, *folder.parents)
        for name in ("last.ckpt", "best.ckpt")
    )
