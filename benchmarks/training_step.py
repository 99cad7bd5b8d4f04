"""Time training through the real command, fast beside `--speed plain`, in turns.

    python -m benchmarks.training_step [RECIPE...] [--steps N] [--repeats N] [-- OPTION...]

Options after `--` go to train.py; without a --data.root among them, the data is generated.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from perceptlab.console import show_table
from perceptlab.runs.meter import WARM_UP
from perceptlab.runs.recipes import find_recipe, load_recipe

RECIPES = ["pix2pix/original", "pix2pix", "pix2pix/quick"]


def samples_per_second(recipe: str, speed: str, steps: int, options: list[str]) -> float:
    """The rate that a short run reports, with its data loading and logging, after warm-up."""
    settings = {
        "speed": speed,
        "data.demo": "true",
        "trainer.max_steps": WARM_UP + steps,
        "trainer.limit_val_batches": 0,
        "trainer.limit_test_batches": 1,
        "trainer.enable_progress_bar": "false",
        **{f"callbacks.{name}": "null" for name in load_recipe(find_recipe(recipe))["callbacks"]},
    }
    words = [f"--{key}={value}" for key, value in settings.items()]
    with tempfile.TemporaryDirectory() as run:
        command = [sys.executable, "-m", "perceptlab", "train", recipe, "--out", run]
        subprocess.run([*command, *words, *options], stdout=subprocess.DEVNULL, check=True)
        return json.loads(Path(run, "metrics.json").read_text())["train/samples_per_second"]


def compare(recipe: str, steps: int, repeats: int, options: list[str]) -> list[object]:
    """A row of the table: both median rates, and the median and range of their ratio."""
    turns = [
        [samples_per_second(recipe, speed, steps, options) for speed in ("plain", "auto")]
        for _ in range(repeats)
    ]
    ratios = [fast / plain for plain, fast in turns]
    rates = map(statistics.median, zip(*turns, strict=True))
    return [recipe, *rates, statistics.median(ratios), f"{min(ratios):.2f} to {max(ratios):.2f}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipes", nargs="*", default=RECIPES)
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--repeats", type=int, default=3)
    cut = [*sys.argv, "--"].index("--")
    args = parser.parse_args(sys.argv[1:cut])
    rows = [compare(name, args.steps, args.repeats, sys.argv[cut + 1 :]) for name in args.recipes]
    show_table(["samples/s", "plain", "fast", "ratio", "range"], rows)
