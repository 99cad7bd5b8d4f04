"""Keeping a run's work: the last and the best checkpoint, and stopping without loss."""

import math
import signal
import time
from functools import partial
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint

from perceptlab.config.settings import Settings
from perceptlab.console import say
from perceptlab.errors import Halt
from perceptlab.runs.checkpoints import Record
from perceptlab.runs.folder import RunFolder
from perceptlab.signals import StopRequest
from perceptlab.training.throughput import ThroughputMeter

AGREE_EVERY = 8  # steps between looks at the weights, and at the other processes' signals


class RunCheckpoint(Callback):
    """Saves `last.ckpt` on a timer and on a signal, and `best.ckpt` when the monitor improves.

    Of two equal scores the later wins, since small validation sets often tie.

    Every decision is taken by all processes together, and weights that are not finite are never
    saved.
    """

    def __init__(
        self,
        folder: RunFolder,
        settings: Settings,
        record: Record,
        stop: StopRequest,
        meter: ThroughputMeter,
    ) -> None:
        self.folder, self.settings, self.record = folder, settings, record
        self.stop, self.meter = stop, meter
        self._validated = False
        self._saved_step = 0
        self._save_due = math.inf

    def on_load_checkpoint(self, trainer: Any, pl_module: Any, checkpoint: dict[str, Any]) -> None:
        """Let a `ModelCheckpoint` find its files in a run that has moved, and none elsewhere."""
        for callback in trainer.checkpoint_callbacks:
            if isinstance(callback, ModelCheckpoint) and (
                state := checkpoint["callbacks"].get(callback.state_key)
            ):
                moved = partial(_moved, state["dirpath"], str(callback.dirpath))
                state |= {key: moved(path) for key, path in state.items() if key.endswith("_path")}
                state["best_k_models"] = {moved(k): v for k, v in state["best_k_models"].items()}
                state["dirpath"] = callback.dirpath

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        trainer.should_stop |= self.record.stopped_early

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._trainer, self.stop.deferred = trainer, True
        self._save_last()

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.stop.deferred = False

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not trainer.sanity_checking:
            self._agree()

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._validated = not trainer.sanity_checking
        if self._validated and self.settings.monitor:
            self._keep_if_best(self.settings.monitor)
        elif self._validated:
            self._save_best({})

    def between_steps(self, finished: bool) -> None:
        """Save and stop as needed. The training loop calls this after each step's validation."""
        trainer = self._trainer
        validated, self._validated = self._validated, False
        urgent = self.stop.number and trainer.world_size == 1
        if not (finished or validated or urgent or trainer.global_step % AGREE_EVERY == 0):
            return
        signalled, save_due = self._agree()
        if finished and not trainer.enable_validation:
            self._save_best({})
        self.record.stopped_early = finished and trainer.should_stop
        monitor, metrics = self.settings.monitor, trainer.callback_metrics
        unreported = validated and monitor and monitor not in metrics
        if finished or signalled or save_due or unreported:
            self._save_last()
        if unreported:
            reported = ", ".join(key for key in metrics if key.startswith("val"))
            raise Halt(f"--monitor is {monitor}, but validation reports: {reported}.", status=2)
        if signalled:
            name = signal.Signals(signalled).name
            raise Halt(f"Stopped by {name} and saved at step {self._saved_step}.", 128 + signalled)

    def _agree(self) -> tuple[int, bool]:
        """Halt if any process has diverged; else give any one's signal, and whether to save."""
        trainer = self._trainer
        state = trainer.lightning_module.state_dict().values()
        norm = torch.nn.utils.get_total_norm(
            [value for value in state if torch.is_tensor(value) and value.is_floating_point()]
        )
        flags = [self.stop.number, time.monotonic() >= self._save_due, not norm.isfinite()]
        votes = torch.tensor(flags, device=trainer.strategy.root_device)
        signalled, save_due, diverged = trainer.strategy.reduce(votes, reduce_op="max").tolist()
        if diverged:
            raise Halt(
                f"Training diverged: the weights are not finite at step {trainer.global_step}. "
                f"last.ckpt keeps those of step {self._saved_step}. Try a lower learning rate.",
                status=1,
            )
        return signalled, bool(save_due)

    def _keep_if_best(self, monitor: str) -> None:
        trainer, best = self._trainer, self.record.best
        if monitor not in trainer.callback_metrics:
            return  # `between_steps` saves, and then stops the run
        score = trainer.callback_metrics[monitor].item()
        sign = 1 if self.settings.mode == "min" else -1
        unbeaten = best.get(monitor)
        better = unbeaten is None or math.isnan(unbeaten) or sign * score <= sign * unbeaten
        better = trainer.strategy.broadcast(better)
        mark = "  (best so far)" if better else ""
        when = f"epoch {trainer.current_epoch + 1}, step {trainer.global_step}"
        say(f"{when}: {monitor} {score:.4g}{mark}")
        if better:
            self._save_best({monitor: score})

    def _save_best(self, best: dict[str, float]) -> None:
        self.record.best = best
        with self.meter.paused():
            self._trainer.save_checkpoint(self.folder.best, weights_only=True)

    def _save_last(self) -> None:
        began = time.monotonic()
        with self.meter.paused():
            self._trainer.save_checkpoint(self.folder.last, weights_only=False)
        now = time.monotonic()
        wait = self.settings.save_every
        if wait is None:
            wait = min(max(50 * (now - began), 5), 600)
        self._saved_step, self._save_due = self._trainer.global_step, now + wait


def _moved(old: str, new: str, path: str) -> str:
    parts = Path(path).parts[len(Path(old).parts) :]
    return str(Path(new, *(part for part in parts if part not in ("..", "/")))) if parts else ""
