"""The base class of callbacks that score or picture a model's outputs."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any, ClassVar

import numpy as np
from lightning import Callback, LightningModule, Trainer

from perceptlab.callbacks.report import Report
from perceptlab.data.arguments import KeepsArguments
from perceptlab.metrics.info import MetricInfo
from perceptlab.metrics.intervals import Estimate
from perceptlab.runs.gathering import Rows, from_first_process, gather_rows


class Scorer(KeepsArguments, Callback, ABC):
    """Measures each sample where it is computed, then scores all of them once, in order of id.

    The results are therefore the same for any number of processes.

    Attributes:
        splits: The splits that it looks at.
        metrics: Its main scores, which the run records for `compare`, dashboards and model cards.
        pictures: The names of its pictures.
        most: If set, it looks only at so many samples, the first of the split.
        model: The module being scored.
        results: The latest scores, under their full keys.
        resampled: On the first process, the bootstrap values of those that have an interval.
    """

    splits: ClassVar[tuple[str, ...]] = ("val", "test")
    metrics: ClassVar[dict[str, MetricInfo]] = {}
    pictures: ClassVar[tuple[str, ...]] = ()
    most: int | None = None

    def __init__(self) -> None:
        self.results: dict[str, float] = {}
        self.resampled: dict[str, np.ndarray] = {}
        self._batches: list[Rows] = []

    @abstractmethod
    def measure(self, outputs: Rows) -> Rows:
        """What to keep of a step's outputs and `id`, with one row for each sample."""

    @abstractmethod
    def score(self, rows: Rows, report: Report) -> dict[str, float]:
        """The scores of a whole split, without its prefix. Only the first process is asked."""

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        self.model: Any = pl_module

    def on_validation_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, *_: Any
    ) -> None:
        if self._split(trainer):
            rows = {**outputs, "id": batch["id"]}
            if self.most is not None:
                rows = {key: value[batch["id"] < self.most] for key, value in rows.items()}
            if len(rows["id"]):
                kept = {**self.measure(rows), "id": rows["id"]}
                self._batches.append({key: value.cpu() for key, value in kept.items()})

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not (split := self._split(trainer)):
            return
        rows, self._batches = gather_rows(trainer, self._batches), []
        scores = self.score(rows, Report(trainer, split, rows["id"].tolist())) if rows else {}
        self.resampled = {
            f"{split}/{key}": value.resampled
            for key, value in scores.items()
            if isinstance(value, Estimate)
        }
        plain = {key: float(v) if isinstance(v, Estimate) else v for key, v in scores.items()}
        scores = from_first_process(trainer, plain)
        self.results = {f"{split}/{key}": value for key, value in scores.items()}
        pl_module.log_dict({key: float(value) for key, value in self.results.items()})

    on_test_batch_end = on_validation_batch_end  # type: ignore[assignment]
    on_test_epoch_end = on_validation_epoch_end

    def _split(self, trainer: Trainer) -> str | None:
        split = "test" if trainer.testing else "val"
        return split if split in self.splits and not trainer.sanity_checking else None


def declarations(callbacks: Iterable[type]) -> dict[str, Any]:
    """The `metrics` and `pictures` of the scorers among some classes, as a run records them."""
    scorers = [cls for cls in callbacks if issubclass(cls, Scorer)]
    metrics = [
        (name, asdict(info) | {"depends": list(info.depends), "splits": list(cls.splits)})
        for cls in scorers
        for name, info in cls.metrics.items()
    ]
    return {
        "metrics": dict(sorted(metrics, key=lambda entry: not entry[1]["headline"])),
        "pictures": [f"{s}/{name}" for cls in scorers for name in cls.pictures for s in cls.splits],
    }
