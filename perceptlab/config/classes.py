"""Importing the classes that settings name, and only those that a stored file may name."""

import importlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar, cast

from perceptlab.config.recipes import Config, flatten, recipe_names
from perceptlab.errors import UserError

T = TypeVar("T")

OUR_PACKAGES = ("lit_modules.", "datamodules.", "perceptlab.callbacks.")
# Lightning's other callbacks take functions to call, or folders to write to.
LIGHTNING_CLASSES = frozenset(
    f"lightning.pytorch.{name}"
    for name in (
        "callbacks.DeviceStatsMonitor",
        "callbacks.EarlyStopping",
        "callbacks.GradientAccumulationScheduler",
        "callbacks.LearningRateMonitor",
        "callbacks.ModelSummary",
        "callbacks.RichModelSummary",
        "callbacks.Timer",
    )
)
TRAINER_CHOICES = ("accelerator", "strategy", "profiler")  # these take a name such as "ddp" too
TRAINER_CLASSES = ("callbacks", "plugins", *TRAINER_CHOICES)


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
    """Refuse settings from a checkpoint or a run folder that would import a stranger's code."""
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


def _named_classes(config: Config) -> Iterator[str]:
    """Every `class_path`, and every text that the parser would take for one."""
    for key, value in flatten(config).items():
        option = key.removeprefix("trainer.").rstrip("+") if key.startswith("trainer.") else None
        for entry in value if isinstance(value, list) else [value]:
            if isinstance(entry, dict):
                yield from _named_classes(entry)
            elif isinstance(entry, str):
                is_builtin = option in TRAINER_CHOICES and entry.isidentifier()
                if key.endswith("class_path") or (option in TRAINER_CLASSES and not is_builtin):
                    yield entry


def _is_known(path: str) -> bool:
    return path.startswith(OUR_PACKAGES) or path in LIGHTNING_CLASSES


def _in_run_folder(folder: Path) -> bool:
    return any(
        (parent / name).exists()
        for parent in (folder, *folder.parents)
        for name in ("last.ckpt", "best.ckpt")
    )
