"""The base class of every task's LightningModule."""

import json
import math
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any, ClassVar, Self

from lightning import Callback, LightningModule
from torch import Tensor

from perceptlab.data.module import TaskData
from perceptlab.data.samples import Sample
from perceptlab.errors import UserError
from perceptlab.media.images import read_image
from perceptlab.networks.weights import load_into
from perceptlab.runs.calibration import Calibration, ExactEvaluation
from perceptlab.runs.checkpoints import AtomicCheckpointIO
from perceptlab.runs.export_spec import Export, Graph
from perceptlab.runs.gathering import Rows
from perceptlab.runs.internals import adapt_ddp, is_accumulating
from perceptlab.runs.journal import Journal
from perceptlab.runs.optimizers import AdamW
from perceptlab.runs.own_trainer import describe_fit
from perceptlab.runs.schedules import Schedules
from perceptlab.speed import Speed


class Task(LightningModule):
    """A model with its losses, preprocessing and way of predicting.

    `__init__` calls `save_hyperparameters` with all that is needed to rebuild the networks, as
    plain types. `validation_step` returns per-sample tensors for the recipe's scorers.

    A face task supports `--probe` by a method `probe(faces)`. It takes originals, each followed by
    its changes, as uint8 [N, 1 + C, H, W, 3], and returns its measures of them, each [N, C].

    Attributes:
        from_data: Arguments of `__init__` that are not options: each is the data module's
            attribute of the same name, such as the image size or the labels.
        suffixes: The files that `predict` takes from a folder.
        compilable: The networks that `--compile` applies to. No gradient penalty may reach one.
        calibrated_on: The outputs of `validation_step` that `calibrate` needs.
        pretrained: Whether there is anything to score or predict with before training.
        progress: The share of training that is done.
    """

    from_data: ClassVar[tuple[str, ...]] = ()
    suffixes: ClassVar[frozenset[str]] = frozenset()
    compilable: ClassVar[tuple[str, ...]] = ()
    calibrated_on: ClassVar[tuple[str, ...]] = ()
    pretrained = False
    progress = 0.0
    speed = Speed()

    @property
    def data(self) -> TaskData:
        """The trainer's data module."""
        return self.trainer.datamodule

    @property
    def stepping(self) -> bool:
        """Whether this batch ends in an optimiser step, which under accumulation not all do."""
        return not is_accumulating(self.trainer)

    @classmethod
    def for_data(cls, data: TaskData, **options: Any) -> Self:
        """A new model that fits a data module, for a `Trainer` of your own."""
        data.setup("fit")
        return cls(**{name: getattr(data, name) for name in cls.from_data}, **options)

    def start_from(self, state: dict[str, Any], source: Path) -> None:
        """Take another run's weights, for `--init_from`."""
        load_into(self, state, source)

    def calibrate(self, rows: Rows, samples: list[Sample]) -> None:
        """Fit what is not learnt by gradient, such as thresholds, to a whole validation split.

        Only the first process is asked. The others get the result as the task's extra state.
        """

    def predict(self, files: dict[Path, Path], out: Path) -> list[str]:
        """Write the results for some files, and return a message for each that failed.

        Args:
            files: Each file, with the relative name that its results go by.
            out: The folder for the results.
        """
        self.predict_into(journal := Journal(files, out, staging=out))
        return journal.failures()

    def predict_into(self, journal: Journal) -> None:
        """Override this instead of `predict`, and an interrupted command can go on."""
        raise UserError(f"{type(self).__name__} makes no predictions.")

    def prediction(self, file: Path, stem: Path, out: Path) -> Any:
        """What `predict` wrote into `out` for one file, as an object: a picture, or else JSON."""
        picture, facts = (out / f"{stem}{suffix}" for suffix in (".png", ".json"))
        found = json.loads(facts.read_bytes()) if facts.exists() else None
        if not picture.exists():
            return found
        image = read_image(picture)
        image.info |= found or {}
        return image

    def exported(self, data: TaskData) -> Export:
        """What `perceptlab export` writes. By default, `forward` on a batch's `data`."""
        data.load(["test"], most=2)
        graph = Graph(self, {"data": data.splits["test"][[0, 0]]["data"]}, ["output"], {"": self})
        facts = {name: self.hparams[name] for name in self.from_data}
        return Export({"model": graph}, {"decoder": repr(data.decoder("test")), **facts})

    def schedule(self, progress: float) -> float:
        """The factor on every learning rate, as `progress` goes from 0 to 1.

        It gives way to a scheduler from `configure_optimizers`, and needs a limit to training.
        """
        return 1.0

    def adam(self, parameters: Iterable[Any], lr: float, **settings: Any) -> AdamW:
        """Adam, with decoupled weight decay if `settings` asks for any."""
        settings = {"weight_decay": 0.0, "fused": self.speed.fast or None, **settings}
        return AdamW(parameters, lr, **settings)

    def log_losses(self, losses: dict[str, Tensor]) -> None:
        """Log under `train/`, on the steps that the loggers record."""
        if self.stepping and (self.global_step + 1) % self.trainer.log_every_n_steps == 0:
            self.log_dict({f"train/{name}": loss for name, loss in losses.items()}, prog_bar=True)
            self.log("train/lr", self.trainer.optimizers[-1].param_groups[-1]["lr"])

    def configure_callbacks(self) -> list[Callback]:
        others = [each for each in self.trainer.callbacks if not isinstance(each, Schedules)]
        self.trainer.callbacks = [Schedules(), *others]
        return [ExactEvaluation(), *([Calibration()] if self.calibrated_on else [])]

    def configure_model(self) -> None:
        """Lay the weights out for the device, which under a trainer they have yet to reach."""
        device = self._trainer.strategy.root_device if self._trainer else self.device
        self.to(memory_format=self.speed.memory_format(device))
        if self._trainer:
            adapt_ddp(self.trainer)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Have a checkpoint from any `Trainer` say all that the commands need to open it."""
        data = self.trainer.datamodule
        if isinstance(data, TaskData) and not isinstance(
            self.trainer.strategy.checkpoint_io, AtomicCheckpointIO
        ):
            checkpoint["perceptlab"] = asdict(describe_fit(self.trainer, data))

    def predict_step(self, batch: Any, batch_idx: int) -> Any:
        """For `trainer.predict`: the outputs of `validation_step`, and each sample's `id`."""
        return {"id": batch["id"], **self.validation_step(batch, batch_idx)}  # type: ignore[dict-item]

    def test_step(self, batch: Any, batch_idx: int) -> Any:
        return self.validation_step(batch, batch_idx)


def one_cycle(progress: float) -> float:
    """A schedule that warms up over the first tenth of training, then falls along a cosine."""
    return min(0.01 + 10 * progress, (1 + math.cos(math.pi * progress)) / 2)


def linear_decay(progress: float, start: float) -> float:
    """A schedule that holds until `start`, then falls in a straight line to zero."""
    return 1.0 if progress <= start else (1 - progress) / (1 - start)
