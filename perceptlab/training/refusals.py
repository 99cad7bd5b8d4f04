"""The Trainer options and callbacks that a run cannot honour, each with the reason."""

from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import (
    BatchSizeFinder,
    GradientAccumulationScheduler,
    LearningRateFinder,
    ModelCheckpoint,
    StochasticWeightAveraging,
    WeightAveraging,
)

from perceptlab.errors import UserError


def refuse_what_cannot_work(trainer: Trainer, model: LightningModule) -> None:
    """Stop before training at an option that would fail later, or would be ignored."""
    gan = not model.automatic_optimization
    reasons = {
        "--trainer.precision must be 32, bf16-mixed or 16-mixed: weights are kept in float32": (
            trainer.precision not in ("32-true", "bf16-mixed", "16-mixed")
        ),
        "--trainer.log_every_n_steps must be at least 1": trainer.log_every_n_steps < 1,
        "--trainer.accumulate_grad_batches must be at least 1": trainer.accumulate_grad_batches < 1,
        "--trainer.limit_test_batches 0 would leave a run without results": (
            not trainer.limit_test_batches
        ),
        "--trainer.limit_predict_batches does nothing here: a run does not predict": (
            trainer.limit_predict_batches != 1
        ),
    }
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
