"""Callbacks that the tests attach to real runs."""

import os
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import torch
from lightning import Callback
from torch.overrides import TorchFunctionMode

from perceptlab.errors import Halt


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


class Blindfold(Callback):
    """Runs the first step on the meta device, whose values cannot be read, and ends the run."""

    def on_train_batch_start(self, trainer, pl_module, *_):
        data = trainer.datamodule
        batch, attributes = next(iter(data.train_dataloader())), vars(pl_module.to("meta"))
        for held in (batch, attributes, *(v for v in attributes.values() if type(v) is dict)):
            held |= {key: value.to("meta") for key, value in held.items() if _is_on_host(value)}
        pl_module.descend = lambda optimizer, loss: loss.backward()
        pl_module.log_losses = lambda losses: None
        pl_module.cpu = lambda: pl_module  # where Lightning would move it at the end

        def step():
            loss = pl_module.training_step(data.on_after_batch_transfer(dict(batch), 0), 0)
            if pl_module.automatic_optimization:
                loss.backward()

        # Autocast does not know the meta device.
        with mock.patch("torch.autocast", lambda *_, **__: nullcontext()):
            step()  # moves the frozen networks
            with _NothingFromTheHost():
                step()
        raise Halt("The step needed nothing of the host.", status=0)


class _NothingFromTheHost(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if torch.is_tensor(result) and result.is_meta:
            from_values = function in (torch.tensor, torch.as_tensor, torch.Tensor.new_tensor)
            on_host = any(map(_is_on_host, args))
            assert not (from_values or on_host), f"{function} waits for a copy from the host"
        return result


def _is_on_host(value):
    return torch.is_tensor(value) and value.is_cpu and value.ndim


def attach(*names):
    return [word for name in names for word in ("--trainer.callbacks+", f"tests.probes.{name}")]
