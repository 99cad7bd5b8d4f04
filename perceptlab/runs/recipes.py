"""Finding recipes, and laying one over another."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

import perceptlab
from perceptlab.errors import UserError

Config = dict[str, Any]

_PACKAGE = Path(perceptlab.__file__).parent
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def recipe_names() -> list[str]:
    """The recipes that ship with the project."""
    paths = (path.relative_to(CONFIGS).with_suffix("") for path in CONFIGS.glob("*/*.yaml"))
    return sorted(path.as_posix().removesuffix("/default") for path in paths)


def find_recipe(name: str, beside: Path = Path()) -> Path:
    """The file of a recipe, given by its name or by a path relative to `beside`."""
    if name in recipe_names():
        return CONFIGS / (f"{name}.yaml" if "/" in name else f"{name}/default.yaml")
    if (path := beside / Path(name).expanduser()).is_file():
        return path
    close = difflib.get_close_matches(name, recipe_names(), n=1, cutoff=0.7)
    hint = f"Did you mean {close[0]}?" if close else f"The recipes: {', '.join(recipe_names())}."
    raise UserError(f"{name} is neither a file nor a recipe. {hint}")


def load_recipe(path: Path, overlays: tuple[Path, ...] = ()) -> Config:
    """A recipe laid over the one that it names as its `base`, and so on."""
    if path.resolve() in overlays:
        raise UserError(f"{path} is its own base.")
    config = read_yaml(path)
    if base := config.pop("base", None):
        below = load_recipe(find_recipe(str(base), path.parent), (*overlays, path.resolve()))
        return merge(below, config)
    return merge({}, config)


def read_yaml(path: Path) -> Config:
    """The settings in a YAML or JSON file."""
    try:
        with path.open("rb") as file:
            config = yaml.safe_load(file)
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(config, dict):
        raise UserError(f"{path} does not hold settings of the form `name: value`.")
    return config


def merge(base: Mapping[str, Any], overlay: Mapping[str, Any]) -> Config:
    """Lay settings over others, key by key at every depth.

    A class's arguments may stand beside its `class_path` as well as in `init_args`. Naming another
    class drops the arguments of the one before.
    """
    merged = dict(base)
    for key, value in overlay.items():
        below = merged.get(key)
        if isinstance(value, dict):
            below = below if isinstance(below, dict) else {}
            if "class_path" in value or "class_path" in below:
                value = _as_component(value)
                if value.get("class_path", below.get("class_path")) != below.get("class_path"):
                    below = {}
            value = merge(below, value)
        merged[key] = value
    return merged


def flatten(config: Mapping[str, Any], prefix: str = "") -> Config:
    """Settings under the names of their options, such as `model.lr`."""
    flat: Config = {}
    for key, value in config.items():
        if isinstance(value, dict):
            flat |= flatten(value, prefix if key == "init_args" else f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def _as_component(value: Config) -> Config:
    arguments = dict(value)
    named = {"class_path": arguments.pop("class_path")} if "class_path" in value else {}
    return {**named, "init_args": {**(arguments.pop("init_args", None) or {}), **arguments}}
