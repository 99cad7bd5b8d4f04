"""Finding recipes, and laying one over another."""

import difflib
import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from perceptlab.errors import UserError

Config = dict[str, Any]

MOST_BYTES, MOST_VALUES, MOST_DEPTH = 2**20, 100_000, 32
LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)

_PACKAGE = Path(__file__).parent.parent
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def recipe_names() -> list[str]:
    """The recipes that ship with the project."""
    paths = (path.relative_to(CONFIGS).with_suffix("") for path in CONFIGS.glob("*/*.yaml"))
    return sorted(path.as_posix().removesuffix("/default") for path in paths)


def task_name(class_path: str) -> str:
    """The task of a LightningModule: its file among ours, or the package of a user's."""
    return class_path.removeprefix("lit_modules.").split(".")[0]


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
    if not path.is_file() or path.stat().st_size > MOST_BYTES:
        cause = "is no file of at most 1 MB" if path.exists() else "does not exist"
        raise UserError(f"{path} {cause}.")
    try:
        content = path.read_bytes()
        depth = 0
        for event in yaml.parse(content, LOADER):  # before anything is built that nests
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MOST_DEPTH:
                raise ValueError(f"it nests more than {MOST_DEPTH} deep")
        config = yaml.load(content, LOADER)
    except (yaml.YAMLError, ValueError) as error:
        hint = r" In double quotes, write each \ of a path twice." * ("escape" in str(error))
        raise UserError(f"{path} is not valid YAML: {error}{hint}") from error
    return plain_settings(config, path)


def plain_settings(config: object, source: object) -> Config:
    """A copy with text for keys, if it is of a sane size: references can make small files vast."""
    count = itertools.count()

    def copied(value: Any, depth: int) -> Any:
        if depth > MOST_DEPTH or next(count) > MOST_VALUES:
            raise UserError(
                f"{source} has more than {MOST_VALUES:,} settings, or nests over {MOST_DEPTH} deep."
            )
        if isinstance(value, dict):
            _check_init_args(value, f" in {source}")
            return {str(key): copied(entry, depth + 1) for key, entry in value.items()}
        if isinstance(value, list | tuple):
            return [copied(entry, depth + 1) for entry in value]
        return value if isinstance(value, int | float | None) else str(value)

    if not isinstance(config, dict):
        raise UserError(f"{source} does not hold settings of the form `name: value`.")
    return copied(config, 0)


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


def _check_init_args(value: Config, where: str = "") -> None:
    if not isinstance(value.get("init_args") or {}, dict):
        raise UserError(f"The init_args{where} must be of the form `name: value`.")


def _as_component(value: Config) -> Config:
    _check_init_args(value)
    arguments = dict(value)
    named = {"class_path": arguments.pop("class_path")} if "class_path" in value else {}
    nested = arguments.pop("init_args", None) or {}
    return {**named, "init_args": nested | arguments}
