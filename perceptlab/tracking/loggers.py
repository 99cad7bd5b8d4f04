"""Lightning's loggers, as `--trainer.logger` names them, and giving them pictures."""

import inspect
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from lightning.pytorch.loggers import Logger, TensorBoardLogger, WandbLogger
from PIL import Image

from perceptlab.config.classes import import_class
from perceptlab.config.parsing import typed_arguments
from perceptlab.config.settings import Settings
from perceptlab.errors import UserError

WANDB_OPTIONS = {"project", "name", "group", "tags"}  # which a run has too


def chosen_loggers(settings: Settings, folder: Path) -> tuple[Settings | None, list[Logger]]:
    """The settings of the W&B run if there is to be one, and the other loggers.

    Those write into the run's folder, unless they are given another.
    """
    chosen, for_wandb, loggers = settings.trainer["logger"], None, []
    for entry in filter(None, chosen if isinstance(chosen, list) else [chosen]):
        cls: Any = WandbLogger if entry is True else import_class(entry["class_path"], Logger)
        given = {} if entry is True else entry["init_args"]
        if cls is WandbLogger:
            if others := given.keys() - WANDB_OPTIONS:
                raise UserError(
                    f"A run sets W&B's {min(others)} itself. See --upload_checkpoint, "
                    f"and W&B's variables such as WANDB_MODE and WANDB_ENTITY."
                )
            for_wandb = replace(settings, **given)
            continue
        if "save_dir" in inspect.signature(cls).parameters:
            given = {"save_dir": str(folder)} | given
        try:
            loggers.append(cls(**typed_arguments(cls, given)))
        except (ImportError, TypeError, ValueError) as error:
            raise UserError(f"Cannot use {cls.__name__}: {error}") from error
    return for_wandb, loggers


def log_picture(logger: Any, key: str, image: Image.Image, step: int, private: bool) -> None:
    """Give a picture to a logger that takes any. A private one leaves the machine only if asked."""
    if isinstance(logger, TensorBoardLogger):
        if not private or "://" not in logger.save_dir or may_upload(logger):
            logger.experiment.add_image(key, np.array(image), step, dataformats="HWC")
    elif hasattr(logger, "log_image") and (not private or may_upload(logger)):
        logger.log_image(key, [image])


def may_upload(logger: Logger) -> bool:
    """Whether a run has allowed a logger the pictures and names from its data."""
    return getattr(logger, "upload_media", False)
