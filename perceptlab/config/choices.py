"""The options that name a class as in LightningCLI: `--optimizer`, `--lr_scheduler` and loggers.

LightningCLI's parser would demand the arguments that a run fills in, such as a logger's folder. So
each is kept here as a `class_path` with only the `init_args` that the user gave.
"""

import importlib
import inspect
from collections.abc import Sequence
from typing import Any

import yaml
from jsonargparse import get_loader
from lightning.pytorch.loggers import Logger
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from perceptlab.config.classes import import_class
from perceptlab.config.recipes import Config, merge, plain_settings
from perceptlab.errors import UserError

CHOICES: dict[str, tuple[type, str]] = {  # the base class, and where a short name is looked up
    "optimizer": (Optimizer, "torch.optim"),
    "lr_scheduler": (LRScheduler, "torch.optim.lr_scheduler"),
    "trainer.logger": (Logger, "lightning.pytorch.loggers"),
}
SCHEDULER_OPTIONS = ("interval", "monitor")  # which are Lightning's, not the scheduler's own


def take_choices(config: Config, arguments: Sequence[str]) -> tuple[Config, list[str]]:
    """Take these options out of a recipe and a command line; give them, and the other arguments."""
    given = {"trainer.logger": config["trainer"].pop("logger", True)}
    given |= {name: config.pop(name) for name in CHOICES if name in config}
    chosen = {name: _entries(name, given.get(name)) for name in CHOICES}
    rest, words = [], iter(arguments)
    for word in words:
        key, equals, text = word.removeprefix("--").partition("=")
        key = key.removesuffix(".class_path")
        name = next((n for n in CHOICES if key in (n, f"{n}+") or key.startswith(f"{n}.")), None)
        if not (name and word.startswith("--")):
            rest.append(word)
            continue
        value = _value(text if equals else next(words, ""), key)
        if key == name:
            before, chosen[name] = chosen[name], _entries(name, value)
            if len(before) == len(chosen[name]) == 1 and True not in (*before, *chosen[name]):
                chosen[name] = [merge({name: before[0]}, {name: chosen[name][0]})[name]]
        elif key == f"{name}+":
            chosen[name] += _entries(name, value)
        elif chosen[name] and chosen[name][-1] is not True:
            chosen[name][-1]["init_args"][key.removeprefix(f"{name}.")] = value
        else:
            raise UserError(f"--{key} must come after --{name} CLASS.")
    loggers = chosen.pop("trainer.logger")
    found: Config = {"logger": bool(loggers) if loggers in ([], [True]) else loggers}
    for name, entries in chosen.items():
        if len(entries) > 1 or True in entries:
            raise UserError(f"--{name} takes one class. A GAN gets it for both of its networks.")
        found[name] = entries[0] if entries else None
    return found, rest


def _value(text: str, key: str) -> Any:
    try:
        return plain_settings({key: get_loader("yaml")(text)}, f"--{key}")[key]
    except yaml.YAMLError as error:
        raise UserError(f"Cannot read the value of --{key}: {error}") from error


def _entries(name: str, value: Any) -> list[Any]:
    """Each class with its full path and its arguments. `True`, which is W&B, stays as it is."""
    entries = []
    for entry in filter(None, value if isinstance(value, list) else [value]):
        if entry is not True:
            entry = merge({}, {name: entry if isinstance(entry, dict) else {"class_path": entry}})
            entry = entry[name]
            if not isinstance(entry.get("class_path"), str):
                raise UserError(f"--{name} needs a class, and {value} names none.")
            entry["class_path"] = _full_path(name, entry["class_path"])
        entries.append(entry)
    return entries


def _full_path(name: str, path: str) -> str:
    base, home = CHOICES[name]
    if "." not in path or path == "lightning.pytorch.cli.ReduceLROnPlateau":
        path = f"{home}.{path.rpartition('.')[2]}"
        if not hasattr(importlib.import_module(home), path.rpartition(".")[2]):
            found = inspect.getmembers(importlib.import_module(home), inspect.isclass)
            names = [n for n, cls in found if issubclass(cls, base) and n[0] != "_" and cls != base]
            raise UserError(f"There is no {path}. --{name} takes {', '.join(names)}, or a path.")
    import_class(path, base)
    return path
