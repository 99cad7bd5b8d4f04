"""Weights & Biases: online when the user is logged in, offline otherwise, and never in the way."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import wandb
from lightning.pytorch.loggers import WandbLogger

from perceptlab.console import say
from perceptlab.runs.recipes import Config, flatten
from perceptlab.runs.settings import Settings

STEP_AXIS = "trainer/global_step"


class Tracker(WandbLogger):
    """Logs everything against the number of steps trained.

    Attributes:
        upload_media: Whether pictures and names from the data may be logged.
    """

    def __init__(self, run: wandb.Run, step: Callable[[], int], upload_media: bool) -> None:
        super().__init__(experiment=run)
        self._step, self.upload_media = step, upload_media
        run.define_metric(STEP_AXIS)
        run.define_metric("*", step_metric=STEP_AXIS)

    def log_hyperparams(self, params: Any) -> None:
        """Do nothing: the run's config holds all settings already."""

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        super().log_metrics(metrics, self._step())


@contextmanager
def wandb_run(folder: Path, settings: Settings, config: Config) -> Iterator[wandb.Run]:
    """Start or continue the W&B run of a folder, and end it with the command's exit status."""
    inside = str(folder.absolute() / "wandb")
    os.environ.update(WANDB_DATA_DIR=inside, WANDB_CACHE_DIR=inside, WANDB_ARTIFACT_DIR=inside)
    os.environ.update(WANDB_SILENT="true", WANDB_ERROR_REPORTING="false")
    tags = settings.tags.split(",") if isinstance(settings.tags, str) else settings.tags
    arguments = {
        "id": config["run"]["id"],
        "resume": "allow",
        "dir": folder,
        "project": settings.project or os.environ.get("WANDB_PROJECT", "perceptlab"),
        "name": settings.name or folder.absolute().name,
        "group": settings.group or settings.recipe,
        "tags": [tag.strip() for tag in tags if tag.strip()],
        "job_type": config["run"]["job"],
    }
    try:
        run = _start(arguments)
    except (wandb.Error, ValueError) as error:
        say(f"W&B      not used: {error}")
        run = wandb.init(mode="disabled")
    run.config.update(flatten(config), allow_val_change=True)
    status = 0
    try:
        yield run
    except BaseException as error:
        status = getattr(error, "status", None) or getattr(error, "code", None) or 1
        raise
    finally:
        with suppress(wandb.Error, OSError):  # the run's own files are complete without it
            run.finish(exit_code=status)
            wandb.teardown()


def _start(arguments: dict[str, Any]) -> wandb.Run:
    # Console output stays local: it names the user's files.
    options: dict[str, Any] = {"console": "off", "finish_timeout": 120}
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
    say(f"W&B      offline, {reason}; upload later with: wandb sync {arguments['dir']}/wandb")
    return wandb.init(mode="offline", **arguments)
