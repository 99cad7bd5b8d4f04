"""Where a command's settings come from: a recipe, a run folder or a checkpoint."""

import re
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

import yaml

from perceptlab.config.classes import check_stored
from perceptlab.config.parsing import parse_settings
from perceptlab.config.recipes import Config, find_recipe, load_recipe, merge, recipe_names
from perceptlab.config.settings import HOW_TRAINED, Settings
from perceptlab.errors import UserError
from perceptlab.networks.stylegan.files import is_at_hand
from perceptlab.runs.checkpoints import Checkpoint
from perceptlab.runs.folder import RunFolder

ARTIFACT = re.compile(r"(wandb(-artifact)?:(//)?)?(?P<name>([\w.-]+/){0,2}[\w.-]+:[\w.-]+)")
FOR_TRAINING_ONLY = (*HOW_TRAINED, "name", "upload_media", "upload_checkpoint")


def recipe_config(name: str, trust: bool) -> Config:
    """The settings of a recipe, under its name. A run's `config.yaml` serves as one too."""
    path = find_recipe(name)
    return {"recipe": name if name in recipe_names() else path.stem, **_read(path, trust)}


def run_config(path: Path, trust: bool) -> tuple[RunFolder, Config]:
    """The folder and settings of a training run, given by its folder or its `last.ckpt`."""
    folder = RunFolder(path.parent if path.name == "last.ckpt" else path)
    if not folder.config.is_file():
        raise UserError(f"{path} is not a run folder: it has no config.yaml.")
    config = folder.read_config()
    if config["run"]["job"] != "train":
        raise UserError(f"{folder.config} is not that of a training run.")
    if not trust:
        check_stored(config, folder.config)
    return folder, config


def model_config(source: str, trust: bool) -> tuple[Config, Checkpoint | None]:
    """The settings of a run, checkpoint or recipe, less those that only its training needed."""
    path, checkpoint = Path(source).expanduser(), None
    is_recipe = source in recipe_names() or path.suffix in (".yaml", ".yml", ".json")
    if not path.exists() and (reference := ARTIFACT.fullmatch(source)):
        from perceptlab.tracking.artifacts import fetch_checkpoint  # predicting needs no W&B else

        checkpoint = fetch_checkpoint(reference["name"])
    elif any(path.glob("*.ckpt")) or path.suffix == ".ckpt" or (path.exists() and not is_recipe):
        checkpoint = Checkpoint.read(path)
    config = checkpoint.record.settings if checkpoint else recipe_config(source, trust)
    config = {key: value for key, value in config.items() if key not in FOR_TRAINING_ONLY}
    if config.get("probe") and not (checkpoint and is_at_hand(str(config["probe"]))):
        del config["probe"]  # a model is scored without its run's generator too
    if checkpoint and not trust:
        check_stored(config, checkpoint.path)
    return config, checkpoint


def resolve(config: Config, args: Namespace, overrides: Sequence[str]) -> Settings:
    """Apply `--config` files, then options. `--help` and `--print_config` end the command."""
    for name in args.config:
        config = merge(config, _read(find_recipe(name), args.trust))
    settings = parse_settings(config, overrides, show_help=args.help)
    if args.print_config:
        print(yaml.safe_dump(settings.as_config(), sort_keys=False), end="")
    if args.help or args.print_config:
        raise SystemExit(0)
    return settings


def _read(path: Path, trust: bool) -> Config:
    config = load_recipe(path)
    if not trust and (
        "run" in config or any(path.with_name(n).exists() for n in ("last.ckpt", "best.ckpt"))
    ):
        check_stored(config, path)
    return config
