"""Weights & Biases: online when the user is logged in, offline otherwise, and never in the way."""

import math
import os
import secrets
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import wandb
from lightning.pytorch.loggers import WandbLogger

from perceptlab.config.recipes import Config, flatten, task_name
from perceptlab.config.settings import Settings
from perceptlab.console import say
from perceptlab.metrics.info import MetricInfo
from perceptlab.runs.folder import RunFolder, read_history
from perceptlab.tracking.account import STEP_AXIS, project_name

BEST = {"max": max, "min": min}  # what the runs table shows of a validation metric
DECLARATIONS = ("run.metrics", "run.pictures")
AGENT_VARIABLES = ("WANDB_SWEEP_ID", "WANDB_RUN_ID", "WANDB_SWEEP_PARAM_PATH")


class RunWandbLogger(WandbLogger):
    """Logs everything against the number of steps trained.

    The summary holds each validation metric's best value as a plain number, which a sweep can rank
    runs by. W&B's own `define_metric(summary=...)` would make it a dictionary.

    Attributes:
        upload_media: Whether pictures and names from the data may be logged.
        failed: Whether a call has failed.
    """

    def __init__(
        self,
        run: wandb.Run,
        step: Callable[[], int],
        upload_media: bool,
        known: Mapping[str, MetricInfo],
    ) -> None:
        super().__init__(experiment=run)
        self._step, self.upload_media, self.failed = step, upload_media, False
        run.define_metric(STEP_AXIS)
        run.define_metric("*", step_metric=STEP_AXIS)
        self._better = {
            f"val/{k}": BEST[about.goal] for k, about in known.items() if about.goal in BEST
        }
        self._best: dict[str, float] = {}
        if not run.disabled:
            self._summarise(*read_history(RunFolder(Path(run.settings.root_dir)).history))

    def log_hyperparams(self, params: Any) -> None:
        """Do nothing: the run's config holds all settings already."""

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        with self.tolerant():
            super().log_metrics(metrics, self._step())
            self._summarise(metrics)

    def log_table(self, *arguments: Any, **options: Any) -> None:
        if not self.failed:  # each would wait for the server
            super().log_table(*arguments, **options)

    @contextmanager
    def tolerant(self) -> Iterator[wandb.Run]:
        """The run, for calls that may fail. Those that ask the server raise many kinds of error."""
        try:
            yield self.experiment
        except Exception as error:
            if not self.failed:
                say(f"W&B failed, and the run goes on with its own files: {error}")
            self.failed = True

    def _summarise(self, *rows: Mapping[str, float]) -> None:
        """Put the best values back into the summary, where W&B has just put the latest."""
        scores = [(key, row[key]) for row in rows for key in row if key in self._better]
        for key, score in scores:
            if math.isfinite(score):
                self._best[key] = self._better[key](score, self._best.get(key, score))
        if scores:
            self.experiment.summary.update(self._best)


def new_run_id() -> str:
    """A random id, or the one that a sweep's agent has chosen for this run."""
    in_sweep = os.environ.get("WANDB_SWEEP_ID")
    return (in_sweep and os.environ.get("WANDB_RUN_ID")) or secrets.token_hex(4)


@contextmanager
def wandb_run(folder: Path, settings: Settings, config: Config) -> Iterator[wandb.Run]:
    """Start or continue the W&B run of a folder, and end it with the command's exit status."""
    inside = str(folder.absolute() / "wandb")
    os.environ.update(WANDB_DATA_DIR=inside, WANDB_CACHE_DIR=inside, WANDB_ARTIFACT_DIR=inside)
    tags = settings.tags.split(",") if isinstance(settings.tags, str) else settings.tags
    arguments = {
        "id": config["run"]["id"],
        "resume": "allow",
        "dir": folder,
        "project": project_name(settings.project),
        "name": settings.name or folder.absolute().name,
        "group": settings.group or settings.recipe,
        "tags": [tag.strip() for tag in tags if tag.strip()],
        "job_type": config["run"]["job"],
    }
    # A run that the agent's run needs first is no trial of the sweep.
    is_trial = os.environ.get("WANDB_RUN_ID") == arguments["id"]
    hidden = {k: os.environ.pop(k) for k in AGENT_VARIABLES if k in os.environ and not is_trial}
    try:
        run = _start(arguments)
    except (wandb.Error, ValueError) as error:
        say(f"W&B      not used: {error}")
        run = wandb.init(mode="disabled")
    finally:
        os.environ.update(hidden)
    groups = {
        "task": task_name(settings.model.class_path),
        "data_fingerprint": config["run"]["fingerprints"].get("test"),
    }
    options = {k: v for k, v in flatten(config).items() if not k.startswith(DECLARATIONS)}
    run.config.update(options | groups, allow_val_change=True)
    status, patience = 0, run.settings.finish_timeout
    try:
        yield run
    except BaseException as error:
        status = getattr(error, "status", None) or getattr(error, "code", None) or 1
        raise
    finally:
        began = time.monotonic()
        with suppress(wandb.Error, OSError):  # the run's own files are complete without it
            run.finish(exit_code=status)
            wandb.teardown()
        if patience and time.monotonic() - began >= patience:
            say(
                f"W&B did not get everything. Send the rest with: perceptlab sync --online {folder}"
            )


def _start(arguments: dict[str, Any]) -> wandb.Run:
    # Console output stays local: it names the user's files.
    options: dict[str, Any] = {
        "console": "off",
        "finish_timeout": float(os.environ.get("WANDB_FINISH_TIMEOUT", "120")),
    }
    options["init_timeout"] = float(os.environ.get("WANDB_INIT_TIMEOUT", "20"))
    arguments["settings"] = wandb.Settings(**options)
    mode = wandb.setup().settings.mode
    if mode == "disabled":
        say("W&B      disabled")
        return wandb.init(mode="disabled")
    reason = "as asked"
    if mode not in ("offline", "dryrun"):
        try:
            if wandb.login(prompt=False, verify=False):
                run = wandb.init(**arguments)
                say(f"W&B      {run.url}")
                return run
            reason = "as you are not logged in"
        except wandb.Error as error:
            wandb.teardown()  # frees the run's id
            reason = f"as the server could not be used ({str(error).splitlines()[0]})"
    say(f"W&B      offline, {reason}; upload later with: perceptlab sync {arguments['dir']}")
    return wandb.init(mode="offline", **arguments)
