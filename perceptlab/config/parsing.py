"""From a recipe and the command line to `Settings`, with LightningCLI's parser."""

import argparse
import copy
import difflib
import itertools
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import yaml
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.cli import LightningArgumentParser
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from perceptlab.config.choices import take_choices
from perceptlab.config.classes import import_class
from perceptlab.config.recipes import Config, flatten, merge
from perceptlab.config.settings import Component, Options, Settings
from perceptlab.data.module import TaskData
from perceptlab.errors import UserError

TRAINER_DEFAULTS = {
    "logger": True,
    "benchmark": True,
    "log_every_n_steps": 10,
    "num_sanity_val_steps": 0,
    "enable_model_summary": False,
}
COUNTS_OR_SHARES = (
    "val_check_interval",
    *(f"limit_{name}_batches" for name in ("train", "val", "test", "predict")),
)
NOT_FOR_A_RUN = {  # the value that changes nothing, and why no other can work
    "default_root_dir": (None, "a run's folder is set by --out"),
    "enable_checkpointing": (True, "a run is scored from its best.ckpt"),
    "model_registry": (None, "--upload_checkpoint true sends best.ckpt to W&B"),
    "barebones": (False, "a run needs its logs and checkpoints"),
}
CHOICE_HELP = {
    "optimizer": "Such as SGD, in place of the task's own. Its arguments are --optimizer.NAME.",
    "lr_scheduler": "Such as StepLR, in place of the task's schedule, with --lr_scheduler.NAME.",
    "trainer.logger": "true for W&B, false, or a class such as CSVLogger. A + after it adds one.",
}


def parse_settings(config: Config, overrides: Sequence[str], show_help: bool = False) -> Settings:
    """Check a recipe against the classes it names, and apply options such as `--model.lr 0.1`."""
    config = merge({"trainer": TRAINER_DEFAULTS}, config)
    config.pop("run", None)
    recipe = str(config.pop("recipe", "the recipe"))
    for key in ("callbacks", "needs"):
        if not isinstance(config.get(key) or {}, dict):
            raise UserError(f"The {key} of {recipe} must be of the form `name: value`.")
    callbacks = config.pop("callbacks", None) or {}
    arguments = [re.sub(r"^(--[\w.]+)\.init_args\.", r"\1.", word) for word in overrides]
    if not isinstance(config["trainer"], dict):
        raise UserError(f"The trainer of {recipe} must be of the form `name: value`.")
    chosen, arguments = take_choices(config, _drop_callbacks(callbacks, arguments))
    _settle_validation(config["trainer"], arguments)

    parts: dict[str, tuple[Any, type]] = {
        "model": (config.pop("model", None), LightningModule),
        "data": (config.pop("data", None), TaskData),
        **{f"callbacks.{name}": (part, Callback) for name, part in callbacks.items() if part},
    }
    parser = LightningArgumentParser(
        exit_on_error=False, add_help=False, usage=argparse.SUPPRESS, description=""
    )
    parser.add_class_arguments(Options)
    for key, (part, base) in parts.items():
        if not (isinstance(part, dict) and isinstance(part.get("class_path"), str)):
            raise UserError(f"{recipe} gives no {key}.class_path, and no base recipe that does.")
        cls: type = import_class(part["class_path"], base)
        _add_arguments(parser, cls, key, skip=getattr(cls, "from_data", ()))
        config |= {f"{key}.{name}": value for name, value in part["init_args"].items()}
    _add_trainer_arguments(parser, "trainer")
    for name, about in CHOICE_HELP.items():
        parser.add_argument(f"--{name}", help=about, metavar="CLASS")
    for name in config.get("needs") or config.pop("needs", None) or ():
        if f"model.{name}" not in {action.dest for action in parser._actions}:
            raise UserError(f"{recipe} needs {name}, but its model has no such option.")
        about = f"The recipe that is trained first, unless --model.{name} names a run."
        parser.add_argument(f"--needs.{name}", type=str, help=about)

    known = {action.dest for action in parser._actions}
    for word in arguments:
        if word.startswith("--"):
            _check_name(re.split("[=+]", word[2:])[0], known, "")
    for name in flatten(config):
        _check_name(name, known, f" in {recipe}")
    try:
        parsed = parser.parse_object(config)
        if show_help:
            parser.set_defaults(dict(parsed.items()))
            parser.print_help()
        values = yaml.safe_load(parser.dump(parser.parse_args(arguments, parsed), skip_unset=False))
    except argparse.ArgumentError as error:
        raise UserError(_brief(error)) from error

    values["trainer"]["logger"] = chosen.pop("logger")
    values |= {"needs": values.get("needs", {}), **chosen}
    for name, (harmless, reason) in NOT_FOR_A_RUN.items():
        if values["trainer"].pop(name) not in (None, harmless):
            raise UserError(f"--trainer.{name} cannot be used: {reason}.")
    named = values.pop("callbacks", {})
    values |= {f"callbacks.{name}": init_args for name, init_args in named.items()}
    built = {
        key: Component(part["class_path"], values.pop(key, {})) for key, (part, _) in parts.items()
    }
    model, data = built.pop("model"), built.pop("data")
    for name in import_class(data.class_path, TaskData).path_options:
        if isinstance(path := data.init_args.get(name), str):
            data.init_args[name] = str(Path(path).expanduser().absolute())
    if values["probe"] and (probe := Path(values["probe"]).expanduser()).is_file():
        values["probe"] = str(probe.absolute())
    if not 0 <= values["seed_everything"] < 2**32:
        raise UserError("--seed_everything must be from 0 to 2**32 - 1.")
    scorers = {key.removeprefix("callbacks."): part for key, part in built.items()}
    return Settings(recipe=recipe, model=model, data=data, callbacks=scorers, **values)


def typed_arguments(cls: type, plain: Config, filled: Collection[str] = ()) -> Config:
    """Arguments of plain types as the tuples, paths and objects that `cls` is annotated with.

    Args:
        filled: The arguments that the caller gives to `cls` itself.
    """
    if not (plain or filled):
        return {}
    parser = LightningArgumentParser(exit_on_error=False)
    if cls is Trainer:
        _add_trainer_arguments(parser, "it")
    else:
        _add_arguments(parser, cls, "it", skip=[*getattr(cls, "from_data", ()), *filled])
    try:
        typed = parser.instantiate(parser.parse_object({"it": copy.deepcopy(plain)}))["it"]
    except (argparse.ArgumentError, MisconfigurationException, ValueError) as error:
        raise UserError(
            f"{cls.__name__}: {re.sub(r'(?<![A-Za-z])it[.]', '', _brief(error))}"
        ) from error
    return {name: typed[name] for name in plain}


def _add_arguments(
    parser: LightningArgumentParser, cls: type, key: str, skip: Collection[str]
) -> None:
    parser.add_class_arguments(cls, key, skip=set(skip), instantiate=False, fail_untyped=False)


def _add_trainer_arguments(parser: LightningArgumentParser, key: str) -> None:
    _add_arguments(parser, Trainer, key, skip={"logger", *COUNTS_OR_SHARES})
    for name in COUNTS_OR_SHARES:
        about = "A number of batches, or a share of them such as 0.25."
        parser.add_argument(f"--{key}.{name}", type=_as_typed, help=about)


def _settle_validation(trainer: Config, arguments: list[str]) -> None:
    """Have a `--trainer.val_check_interval` hold in all epochs, not only in the recipe's few."""
    words = [part for word in arguments for part in word.split("=", 1)]
    for key, value in itertools.pairwise(words):
        if key == "--trainer.val_check_interval" and _as_typed(value) is not None:
            trainer["check_val_every_n_epoch"] = 1 if isinstance(_as_typed(value), float) else None


def _as_typed(value: Any) -> Any:
    """Keep 1, one batch, apart from 1.0, all of them. The parser can turn either into the other."""
    return yaml.safe_load(value) if isinstance(value, str) else value


def _drop_callbacks(callbacks: Config, arguments: list[str]) -> list[str]:
    """Apply each `--callbacks.NAME null`, and return the other arguments."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for name in callbacks:
        parser.add_argument(f"--callbacks.{name}", dest=name, choices=["null"])
    dropped, rest = parser.parse_known_args(arguments)
    callbacks.update({name: None for name, given in vars(dropped).items() if given})
    return rest


def _check_name(name: str, known: set[str], where: str) -> None:
    is_group = any(option.startswith(f"{name}.") for option in known)
    is_inside = any(name.startswith(f"{option}.") for option in known if "trainer." in option)
    if not (name in known or is_group or is_inside):
        close = [option for option in sorted(known) if option.endswith(f".{name}")]
        close += difflib.get_close_matches(name, known, n=1)
        hint = f"Did you mean --{close[0]}?" if close else "Add --help to list them."
        raise UserError(f"There is no option {name}{where}. {hint}")


def _brief(error: Exception) -> str:
    return " ".join(str(error).replace("Parser key", "The option").split())
