"""The trials of a W&B sweep file, for running it without W&B."""

import itertools
import json
import math
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from perceptlab.config.recipes import Config, read_yaml
from perceptlab.errors import UserError

MOST_TRIALS = 10_000
PROGRAM = re.compile(
    r"\$\{(env|interpreter|program|args)\}|python[\d.]*|.*train\.py|-m|perceptlab|train"
)


@dataclass
class Sweep:
    """What a sweep file says.

    Attributes:
        arguments: Those of train.py in its `command`: the recipe, and fixed options.
        trials: The options that vary, with their values in each trial.
        metric: What it ranks trials by.
    """

    arguments: list[str]
    trials: list[Config]
    metric: str | None


def read_sweep(path: Path, count: int | None) -> Sweep:
    """A grid in full, or the same random draws each time. `count` overrides the `run_cap`."""
    sweep = read_yaml(path)
    try:
        words = (word if isinstance(word, str) else json.dumps(word) for word in sweep["command"])
        arguments = [w for w in itertools.dropwhile(PROGRAM.fullmatch, words) if w != "${args}"]
        if not arguments or any(word.startswith("${") for word in arguments):
            raise ValueError("its command must name a recipe, and pass the options as ${args}")
        parameters, count = dict(_parameters(sweep["parameters"])), count or sweep.get("run_cap")
        if sweep["method"] == "grid":
            points: Iterator[Any] = itertools.product(*map(_choices, parameters.values()))
        elif sweep["method"] != "random":
            raise ValueError("only grid and random run without W&B")
        elif not count:
            raise ValueError("a random sweep needs a run_cap, or --count")
        else:
            points = (
                [
                    _draw(about, random.Random(f"{name} {trial}"))
                    for name, about in parameters.items()
                ]
                for trial in itertools.count()
            )
        chosen = itertools.islice(points, min(count or MOST_TRIALS + 1, MOST_TRIALS + 1))
        trials = [dict(zip(parameters, point, strict=True)) for point in chosen]
        if not 0 < len(trials) <= MOST_TRIALS:
            raise ValueError(f"it must have from 1 to {MOST_TRIALS:,} trials")
        return Sweep(arguments, trials, sweep.get("metric", {}).get("name"))
    except KeyError as error:
        raise UserError(f"{path} is no sweep file: it lacks {error}.") from error
    except (ValueError, TypeError, AttributeError, ArithmeticError, IndexError) as error:
        raise UserError(f"Cannot run the sweep {path}: {error}.") from error


def _parameters(parameters: Config, prefix: str = "") -> Iterator[tuple[str, Config]]:
    for name, about in parameters.items():
        if not isinstance(about, dict):
            raise ValueError(f"{name} needs `value:`, `values:` or a distribution")
        if "parameters" in about:
            yield from _parameters(about["parameters"], f"{prefix}{name}.")
        else:
            yield prefix + name, about


def _distribution(about: Config) -> str:
    whole = all(isinstance(about.get(end), int) for end in ("min", "max"))
    return about.get("distribution", "int_uniform" if whole else "uniform")


def _choices(about: Config) -> Any:
    if "value" in about:
        return [about["value"]]
    if isinstance(about.get("values"), list):
        return about["values"]
    if _distribution(about) == "int_uniform" and about["max"] - about["min"] < MOST_TRIALS:
        return range(about["min"], about["max"] + 1)
    raise ValueError(f"{about} needs a list of `values`")


def _draw(about: Config, rng: random.Random) -> Any:
    if about.keys() & {"value", "values"}:
        return rng.choices(_choices(about), about.get("probabilities"))[0]
    kind = _distribution(about).removeprefix("q_")
    if kind == "int_uniform":
        return rng.randint(about["min"], about["max"])
    if kind in ("normal", "log_normal"):
        value = rng.gauss(float(about.get("mu", 0)), float(about.get("sigma", 1)))
    elif kind in ("uniform", "log_uniform"):
        value = rng.uniform(float(about["min"]), float(about["max"]))
    elif kind == "log_uniform_values":
        value = rng.uniform(math.log(float(about["min"])), math.log(float(about["max"])))
    else:
        raise ValueError(f"the distribution {kind} needs W&B's agent")
    value = math.exp(value) if kind.startswith("log") else value
    if _distribution(about).startswith("q_"):
        return round(value / about.get("q", 1)) * about.get("q", 1)
    return float(f"{value:.4g}")
