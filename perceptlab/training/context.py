"""What training and evaluation have in common: a folder, loggers, and a scored test split."""

import shlex
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lightning import Trainer

from perceptlab.callbacks.scorer import Scorer, declarations
from perceptlab.config.recipes import Config, flatten
from perceptlab.config.settings import Settings
from perceptlab.console import say, show_table
from perceptlab.data.module import TaskData
from perceptlab.data.samples import fingerprint
from perceptlab.errors import bullets
from perceptlab.metrics.info import recorded_metrics
from perceptlab.runs.checkpoints import Record
from perceptlab.runs.folder import RunFolder
from perceptlab.runs.migrations import FORMAT
from perceptlab.runs.task import Task
from perceptlab.tracking.history import HistoryLogger
from perceptlab.tracking.loggers import chosen_loggers
from perceptlab.tracking.wandb_runs import RunWandbLogger, wandb_run
from perceptlab.training.cluster import first_process_says, led_by_first_process
from perceptlab.training.provenance import git_commit, versions
from perceptlab.training.trainer import write_into


@dataclass
class RunContext:
    """One process's part in a training run or an evaluation. Only the first process writes.

    Attributes:
        about: Facts for the `run` section of `config.yaml`, among them the kind of `job`.
    """

    settings: Settings
    record: Record
    trainer: Trainer
    data: TaskData
    folder: RunFolder
    about: dict[str, Any]

    @property
    def writes(self) -> bool:
        """Whether this process keeps a record of the work."""
        return self.trainer.is_global_zero and not self.trainer.fast_dev_run

    @property
    def tracker(self) -> RunWandbLogger | None:
        """The W&B logger, if this process has one."""
        return next(
            (each for each in self.trainer.loggers if isinstance(each, RunWandbLogger)), None
        )

    @contextmanager
    def opened(self, new: bool, numbered: bool = False) -> Iterator[None]:
        """Claim the folder, or the first free one like it. A smoke test gets a temporary one."""
        with ExitStack() as stack:
            stack.enter_context(led_by_first_process(self.trainer))
            if self.trainer.fast_dev_run:
                self.data.cache = Path(stack.enter_context(tempfile.TemporaryDirectory()))
                if not self.about.get("stage_of"):  # a stage is inside its run's temporary folder
                    self.folder.move_to(self.data.cache)
                say("Run      fast_dev_run: nothing is kept or uploaded")
            elif self.writes:
                if numbered:
                    self.folder.make_numbered()
                stack.enter_context(self.folder.claimed(new))
                if new:
                    self.folder.write_config(self.config())
                say(f"Run      {self.folder.path}")
            self.data.speed.tune_allocator(self.trainer.strategy.root_device)
            yield

    def load_data(self, splits: Sequence[str], on: Path | None = None) -> dict[str, str]:
        """Read the splits, and return their fingerprints."""
        data, trainer = self.data, self.trainer
        batches = int(trainer.fast_dev_run) * trainer.world_size
        data.load(splits, on, most=batches * max(data.batch_size, data.eval_batch_size) or None)
        sizes = ", ".join(f"{len(data.splits[name])} {name}" for name in splits)
        say(f"Data     {sizes} from {on or data.root or data.folder()}")
        return {name: fingerprint(data.splits[name].samples) for name in splits}

    def config(self) -> Config:
        """The content of `config.yaml`."""
        run = {"id": self.record.id, "format": FORMAT, **self.about}
        run |= {
            "fingerprints": self.record.fingerprints,
            **declarations(map(type, self.trainer.callbacks)),
            "git": git_commit(),
            "versions": versions(),
        }
        return {**self.settings.as_config(), "run": run}

    def join_processes(self) -> None:
        """Start the other processes if need be, and tell them the folder."""
        self.folder.move_to(Path(first_process_says(self.trainer, str(self.folder.path))))
        write_into(self.trainer, self.folder.path)

    @contextmanager
    def tracked(self, resumed_at: int = 0) -> Iterator[None]:
        """Settle the settings, and log to `history.jsonl` and the chosen loggers in the block."""
        settings, trainer = self.settings, self.trainer
        self.join_processes()
        self.record.settings = settings.as_config()
        media = self.data.shareable if settings.upload_media is None else settings.upload_media
        for_wandb, others = chosen_loggers(settings, self.folder.path)

        def step() -> int:
            return trainer.global_step

        history = HistoryLogger(self.folder.history, step)
        trainer.loggers = [history, *([] if trainer.fast_dev_run else others)]
        with ExitStack() as stack:
            if self.writes:
                self.folder.write_config(config := self.config())
                history.resume(resumed_at)
                for logger in others:
                    logger.upload_media = media
                    if settings.trainer["enable_autolog_hparams"]:
                        logger.log_hyperparams(flatten(self.record.settings))
            if self.writes and for_wandb:
                run = stack.enter_context(wandb_run(self.folder.path, for_wandb, config))
                trainer.loggers.append(RunWandbLogger(run, step, media, recorded_metrics(config)))
                also = "best.ckpt, " * settings.upload_checkpoint
                say(f"Uploads  {also}settings, metrics and plots; {MEDIA_NOTES[media]}")
            device = trainer.strategy.root_device.type
            say(f"Device   {trainer.world_size} x {device}, {trainer.precision}")
            yield

    def score(self, model: Task, also: dict[str, float]) -> None:
        """Score the test split, then keep and show the results, with `also` among them."""
        [logged] = self.trainer.test(model, self.data, verbose=False)
        batches = sum(self.trainer.num_test_batches) * self.trainer.world_size
        scored = min(len(self.data.splits["test"]), batches * self.data.eval_batch_size)
        metrics = {**logged, "test/n": scored, **also}
        if self.record.trained_on is not None:
            metrics["test/trained_on"] = self._count_trained_on(self.record.trained_on.split())
        resampled: dict[str, Any] = {}
        for callback in self.trainer.callbacks:
            if isinstance(callback, Scorer):
                metrics |= callback.results  # as computed, where Lightning's copies are float32
                resampled |= callback.resampled
        if self.writes:
            self.folder.write_metrics(metrics, resampled)
        if self.tracker:
            self.tracker.experiment.summary.update(metrics)
        show_metrics(metrics)

    def _count_trained_on(self, contents: list[str]) -> int:
        trained_on, samples = set(contents), self.data.splits["test"].samples
        if known := [sample.files[0] for sample in samples if sample.content in trained_on]:
            say(
                f"Warning: the model was trained on {len(known)} of these {len(samples)} samples, "
                f"so the scores flatter it:{bullets(known, most=5)}"
            )
        return len(known)


MEDIA_NOTES = {
    True: "also pictures and file names from the data",
    False: "pictures from the data stay in media/ (--upload_media true sends them)",
}


def show_metrics(metrics: dict[str, float]) -> None:
    """Print the results, less those of studies over several seeds, which print their own."""
    show_table(
        ["metric", "value", "95% interval"],
        (
            [key, value, _interval(metrics, key)]
            for key, value in metrics.items()
            if not key.endswith(("_lo", "_hi", "_sd"))
            and (f"{key}_sd" not in metrics or f"{key}_lo" in metrics)
        ),
    )


def command_line(command: str, *arguments: object) -> str:
    """A command for the user to copy, called the way this one was."""
    script = Path(sys.argv[0]).with_name(f"{command}.py")
    program = ["python", script] if sys.argv[0].endswith(".py") and script.is_file() else None
    return shlex.join(map(str, [*(program or ["perceptlab", command]), *arguments]))


def _interval(metrics: dict[str, float], key: str) -> str:
    return (
        f"{metrics[f'{key}_lo']:.4g} to {metrics[f'{key}_hi']:.4g}"
        if f"{key}_lo" in metrics
        else ""
    )
