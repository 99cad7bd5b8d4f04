"""Reading what runs and evaluations have left in their folders."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from perceptlab.config.recipes import Config, flatten, task_name
from perceptlab.config.settings import HOW_TRAINED
from perceptlab.errors import UserError
from perceptlab.metrics.info import MetricInfo, recorded_metrics
from perceptlab.runs.folder import RunFolder, read_history

# Options that cannot change a result, or that only repeat an experiment.
BOOKKEEPING = (
    *("run.", "name", "group", "tags", "project", "save_every", "upload_", "probe"),
    *("data.workers", "data.eval_batch_size", "trainer.logger", "trainer.log_every"),
    *("trainer.enable_", "trainer.profiler", "seed_everything", "data.fold", "split_version"),
)
TRAINING = "run.scored.training."  # where an evaluation says how its model was trained


@dataclass(eq=False)
class Run:
    """A run or an evaluation.

    Attributes:
        settings: Its options, less those for bookkeeping.
        scores: Those of `metrics.json`, and under `val/` the best of each in its history. An
            unfinished run has none.
        resamples: The bootstrap values of the scores that have an interval.
        known: The metrics whose direction is known, by their name without `test/`.
        fingerprint: That of its test split.
    """

    folder: Path
    name: str
    task: str
    seed: object
    fold: object
    settings: Config
    scores: dict[str, float]
    resamples: dict[str, np.ndarray]
    history: list[dict[str, float]]
    known: dict[str, MetricInfo]
    fingerprint: str

    @property
    def test_set(self) -> tuple[str, ...]:
        """All that must be equal for two runs' scores to be comparable."""
        reported = (metric for name, metric in self.known.items() if f"test/{name}" in self.scores)
        options = sorted({option for metric in reported for option in metric.depends})
        facts = (f"{o} {self.settings[o]}" for o in options if self.settings.get(o) is not None)
        return f"{self.scores.get('test/n', 0):g} samples", f"data {self.fingerprint[:8]}", *facts


def find_runs(paths: Sequence[Path]) -> list[Run]:
    """The runs in these folders or anywhere below them, each once, with names that differ."""
    folders: dict[Path, Path] = {}
    for path in paths:
        found = list(_run_folders(path.parent if path.suffix == ".ckpt" else path))
        if not found:
            cause = "holds no run: no config.yaml" if path.exists() else "does not exist"
            raise UserError(f"{path} {cause}.")
        folders |= {folder.resolve(): folder for folder in found}
    home = os.path.commonpath([folder.parent for folder in folders])
    return [_read(folder, str(real.relative_to(home))) for real, folder in folders.items()]


def _run_folders(path: Path) -> Iterator[Path]:
    if RunFolder(path).config.is_file():
        yield path
    elif path.is_dir():
        for below in sorted(path.iterdir()):
            if not below.name.startswith(".") and (
                not below.is_symlink() or RunFolder(below).config.is_file()
            ):
                yield from _run_folders(below)


def _read(path: Path, name: str) -> Run:
    folder = RunFolder(path)
    config, history = folder.read_config(), read_history(folder.history)
    flat = flatten(config)
    known = {name: info for name, info in recorded_metrics(config).items() if info.goal is not None}
    if trained := {k.removeprefix(TRAINING): v for k, v in flat.items() if k.startswith(TRAINING)}:
        flat = {k: v for k, v in flat.items() if k.partition(".")[0] not in HOW_TRAINED} | trained
    scores = folder.read_scores()
    for metric, about in known.items() if scores else ():
        if seen := [row[f"val/{metric}"] for row in history if f"val/{metric}" in row]:
            scores[f"val/{metric}"] = max(seen, key=about.merit)
    return Run(
        folder=path,
        name=name,
        task=task_name(str(flat.get("model.class_path"))),
        seed=flat.get("seed_everything"),
        fold=flat.get("data.fold"),
        settings={k: v for k, v in flat.items() if v is not None and not k.startswith(BOOKKEEPING)},
        scores=scores,
        resamples=folder.read_resamples(),
        history=history,
        known=known,
        fingerprint=str(flat.get("run.fingerprints.test", "")),
    )
