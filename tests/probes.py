"""Callbacks that the tests attach to real runs."""

import os
from pathlib import Path

import torch
from lightning import Callback


class SignalAt(Callback):
    """Sends $SIGNAL to the process of rank $RANK_TO_SIGNAL, within step $SIGNAL_STEP."""

    def on_train_batch_start(self, trainer, *_):
        due = str(trainer.global_step + 1) == os.environ.get("SIGNAL_STEP")
        if due and trainer.global_rank == int(os.environ.get("RANK_TO_SIGNAL", "0")):
            os.kill(os.getpid(), int(os.environ["SIGNAL"]))


class Poison(Callback):
    """Turns a weight of the last process into NaN in step 11."""

    def on_train_batch_end(self, trainer, pl_module, *_):
        if trainer.global_step == 11 and trainer.global_rank == trainer.world_size - 1:
            next(pl_module.parameters()).data.fill_(torch.nan)


class Witness(Callback):
    """Leaves each process's final state, its samples and its noise in the working folder."""

    def __init__(self):
        self.ids, self.noise = [], []

    def on_train_batch_end(self, trainer, pl_module, outputs, batch, batch_idx):
        self.ids += batch["id"].tolist()
        self.noise.append(torch.rand(1).item())

    def on_train_end(self, trainer, pl_module):
        seen = {"state": pl_module.state_dict(), "ids": self.ids, "noise": self.noise}
        torch.save(seen, Path(f"rank{trainer.global_rank}.pt"))


def attach(*names):
    return [word for name in names for word in ("--trainer.callbacks+", f"tests.probes.{name}")]
