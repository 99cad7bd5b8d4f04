"""Time training steps through the real command, fast beside `--speed plain`, in turns.

    python -m benchmarks.training_step [RECIPE...] [--steps N] [--repeats N] [-- OPTION...]

Options after `--` go to train.py; without a --data.root among them, the data is generated.
--three-trunks gives each of a plain makeup run's critics a trunk pass of its own.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.sets import made_up
from benchmarks.timing import in_turns, python
from perceptlab.config.recipes import find_recipe, load_recipe
from perceptlab.console import show_table
from perceptlab.speed import best_device
from perceptlab.training.throughput import WARM_UP

RECIPES = [
    *("pix2pix/original", "pix2pix/quick", "makeup/original", "makeup/quick"),
    *("tagger/original", "tagger/quick", "verifier/quick", "captioner/original"),
]
SPEED, SPEED_COLUMNS = "train/samples_per_second", ["fast", "plain", "ratio", "range"]
ON_GPU = best_device().type == "cuda"
FILES, STEPS, IDLE_STEPS = (1600, 200, 200) if ON_GPU else (160, 8, 100)


class Trainings:
    """Short runs of a recipe, without validation or scorers."""

    def __init__(self, recipe: str, options: list[str], home: Path, files: int = FILES) -> None:
        self.home, config = home, load_recipe(find_recipe(recipe))
        if not any(word.startswith("--data.root") for word in options):
            options = [*made_up(recipe.split("/")[0], home / "data", files), *options]
        if "needs" in config:
            data = [word for word in options if word.startswith(("--data.root=", "--data.align="))]
            stage = config["needs"]["critics"], "--model.weights=imagenet", "--trainer.max_steps=1"
            critics = self._train(*stage, *data)
            options = [f"--model.critics={critics}", f"--model.judge={critics}", *options]
        limits = ["--trainer.limit_val_batches=0", "--trainer.limit_test_batches=1"]
        dropped = [f"--callbacks.{name}=null" for name in config["callbacks"]]
        self.arguments = [recipe, "--probe=null", "--monitor=null", "--trainer.max_epochs=-1"]
        self.arguments += [*limits, *dropped, *options]

    def metrics(self, steps: int, *options: str) -> dict[str, float]:
        """What a run reports after so many steps beyond its warm-up."""
        run = self._train(*self.arguments, f"--trainer.max_steps={WARM_UP + steps}", *options)
        return json.loads((run / "metrics.json").read_text())

    def speeds(self, steps: int, repeats: int, *plain: str) -> list[Any]:
        """The cells under `SPEED_COLUMNS`. The options are for the plain runs only."""
        return in_turns(
            lambda: self.metrics(steps)[SPEED],
            lambda: self.metrics(steps, "--speed=plain", "--compile=false", *plain)[SPEED],
            repeats,
        ).cells()

    def command(self, *arguments: object) -> None:
        """Run a command of perceptlab's in a new process."""
        python("perceptlab", *arguments, cache=self.home / "cache")

    def _train(self, *arguments: str) -> Path:
        run = Path(tempfile.mkdtemp(dir=self.home))
        self.command("train", *arguments, "--out", run)
        return run


def compare(recipe: str, args: argparse.Namespace, options: list[str]) -> list[object]:
    """A row of the table."""
    with tempfile.TemporaryDirectory() as home:
        runs = Trainings(recipe, options, Path(home))
        fast, *others = runs.speeds(args.steps, args.repeats, *args.plain)
        idle = runs.metrics(IDLE_STEPS, "--trainer.callbacks+=benchmarks.idle.Idle")
        row = [recipe, fast, *others, f"{fast / idle[SPEED]:.1%}", idle["test/gradient_megabytes"]]
        if ON_GPU:
            busy = runs.metrics(args.steps, "--trainer.callbacks+=benchmarks.busy.Busy")
            row.append(f"{busy['test/busy']:.0%}")
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipes", nargs="*", default=RECIPES)
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--repeats", type=int, default=3)
    trunks = ["--trainer.callbacks+=benchmarks.trunks.ThreeTrunks"]
    parser.add_argument("--three-trunks", dest="plain", action="store_const", const=trunks)
    parser.set_defaults(plain=[])
    cut = [*sys.argv, "--"].index("--")
    args = parser.parse_args(sys.argv[1:cut])
    show_table(
        ["samples/s", *SPEED_COLUMNS, "overhead", "grad MB", *["busy"] * ON_GPU],
        [compare(name, args, sys.argv[cut + 1 :]) for name in args.recipes],
    )
