"""The Trainer options and callbacks that a run cannot honour, each with the reason."""

import math

from lightning import Trainer
from lightning.pytorch.callbacks import (
    BatchSizeFinder,
    GradientAccumulationScheduler,
    LearningRateFinder,
    ModelCheckpoint,
    StochasticWeightAveraging,
    WeightAveraging,
)

from perceptlab.config.classes import import_class
from perceptlab.config.settings import Settings
from perceptlab.data.module import TaskData
from perceptlab.errors import UserError
from perceptlab.runs.adversarial import AdversarialTask
from perceptlab.runs.optimizers import check_chosen_optimizers
from perceptlab.runs.task import Task


def refuse_what_cannot_work(trainer: Trainer, settings: Settings, data: TaskData) -> None:
    """Stop before training at an option that would fail later, or would be ignored."""
    check_chosen_optimizers(settings)
    gan = issubclass(import_class(settings.model.class_path, Task), AdversarialTask)
    reasons = {
        "--trainer.precision must be 32, bf16-mixed or 16-mixed: weights are kept in float32": (
            trainer.precision not in ("32-true", "bf16-mixed", "16-mixed")
        ),
        "GANs overflow in fp16: use --trainer.precision bf16-mixed or 32": (
            gan and trainer.precision == "16-mixed"
        ),
        "--trainer.log_every_n_steps must be at least 1": trainer.log_every_n_steps < 1,
        "--trainer.accumulate_grad_batches must be at least 1": trainer.accumulate_grad_batches < 1,
        "--trainer.limit_test_batches 0 would leave a run without results": (
            not trainer.limit_test_batches
        ),
        "--trainer.limit_predict_batches does nothing here: a run does not predict": (
            settings.trainer["limit_predict_batches"] is not None
        ),
    }
    for split in ("val", "test"):
        share = getattr(trainer, f"limit_{split}_batches")
        batches = math.ceil(len(data.splits[split]) / data.eval_batch_size / trainer.world_size)
        if 0 < share * batches < 1:
            raise UserError(
                f"--trainer.limit_{split}_batches leaves none of the {batches} batches."
            )
    for callback in trainer.callbacks:
        name = type(callback).__name__
        reasons |= {
            f"{name} would not reach best.ckpt. The tagger and makeup have --model.average": (
                isinstance(callback, StochasticWeightAveraging | WeightAveraging)
            ),
            f"{name} restarts training, which a run cannot. Use a Tuner in your own Trainer": (
                isinstance(callback, BatchSizeFinder | LearningRateFinder)
            ),
            f"Lightning has no {name} for a GAN. Use --trainer.accumulate_grad_batches": (
                gan and isinstance(callback, GradientAccumulationScheduler)
            ),
        }
        if isinstance(callback, ModelCheckpoint):
            if callback.filename in ("last", "best") and not callback.dirpath:
                raise UserError(
                    f"{callback.filename}.ckpt is the run's own: choose another filename."
                )
            if gan and callback._train_time_interval:
                raise UserError("Lightning does not save a GAN by time. Use every_n_train_steps.")
    if reason := next((reason for reason, holds in reasons.items() if holds), None):
        raise UserError(f"{reason}.")
