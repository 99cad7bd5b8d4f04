"""The tasks' AdamW, and the optimisers and schedulers that users put in its place."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from lightning import LightningModule
from torch import Tensor
from torch.optim import Optimizer
from torch.optim.lr_scheduler import CyclicLR, LRScheduler, OneCycleLR, ReduceLROnPlateau

from perceptlab.config.choices import SCHEDULER_OPTIONS
from perceptlab.config.classes import import_class
from perceptlab.config.parsing import typed_arguments
from perceptlab.config.recipes import Config
from perceptlab.config.settings import Settings
from perceptlab.errors import UserError
from perceptlab.runs.internals import optimizers_and_schedulers

NEVER = 10**9


class AdamW(torch.optim.AdamW):
    """Suits PyTorch's fused kernels, which walk a weight, its gradient and its moments in step."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        _allow_clipping(self)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Lay the moments out as their weights are, which other hardware may not have done."""
        super().load_state_dict(state_dict)
        for weight, state in self.state.items():
            for name, moment in state.items():
                if moment.ndim and moment.stride() != weight.stride():
                    state[name] = torch.empty_like(weight).copy_(moment)

    def _init_group(self, group: dict[str, Any], *lists: list[Tensor]) -> bool:  # type: ignore[override]
        """Pass channels-last tensors as contiguous views, or a CPU would copy every gradient."""
        has_complex = super()._init_group(group, *lists)
        for tensors in lists if group["fused"] else ():
            tensors[:] = [
                t.movedim(1, -1) if t.is_cpu and t.ndim == 4 and not t.is_contiguous() else t
                for t in tensors
            ]
        return has_complex


def use_chosen_optimizers(model: LightningModule, settings: Settings) -> None:
    """Apply `--optimizer` and `--lr_scheduler` to each optimiser that the model configures."""
    if settings.optimizer or settings.lr_scheduler:
        configure = partial(_configured, model, model.configure_optimizers, settings)
        model.configure_optimizers = configure  # type: ignore[method-assign]


def check_chosen_optimizers(settings: Settings) -> None:
    """Build them on a stand-in, so that a mistake shows before a recipe's first stage trains."""
    stand_in = AdamW([torch.zeros(2, 2, requires_grad=True)])
    _chosen([stand_in], settings, steps=lambda: 100)


def _configured(model: LightningModule, own: Any, settings: Settings) -> tuple[list, list]:
    optimizers, schedulers = optimizers_and_schedulers(own())
    if schedulers and not settings.lr_scheduler:
        raise UserError("This model has its own scheduler, so --optimizer needs --lr_scheduler.")
    optimizers, schedulers = _chosen(
        optimizers, settings, lambda: model.trainer.estimated_stepping_batches
    )
    for config in () if model.automatic_optimization else schedulers:
        config.pop("monitor", None)  # which Lightning would warn of
    return optimizers, schedulers


def _chosen(optimizers: list, settings: Settings, steps: Callable[[], float]) -> tuple[list, list]:
    try:
        if settings.optimizer:
            optimizers = [_replacement(each, settings.optimizer) for each in optimizers]
        choice = settings.lr_scheduler
        return optimizers, [
            _scheduler(each, choice, settings, steps) for each in optimizers if choice
        ]
    except (TypeError, ValueError, RuntimeError) as error:
        raise UserError(f"--optimizer or --lr_scheduler cannot be built: {error}") from error


def _replacement(own: Optimizer, choice: Config) -> Optimizer:
    """The same weights under another class. A backbone with a rate of its own keeps it."""
    cls, usual = import_class(choice["class_path"], Optimizer), own.defaults["lr"]
    if cls in (torch.optim.LBFGS, torch.optim.SparseAdam):
        raise ValueError(f"{cls.__name__} needs whole-set steps or sparse gradients.")
    groups = [
        {"params": group["params"], **({} if group["lr"] == usual else {"lr": group["lr"]})}
        for group in own.param_groups
        if group["params"]
    ]
    optimizer = cls(groups, **{"lr": usual} | typed_arguments(cls, choice["init_args"], ["params"]))
    _allow_clipping(optimizer)
    return optimizer


def _scheduler(
    optimizer: Optimizer, choice: Config, settings: Settings, steps: Callable[[], float]
) -> Config:
    """A scheduler as `configure_optimizers` returns one."""
    cls, given = import_class(choice["class_path"], LRScheduler), dict(choice["init_args"])
    interval, monitor = (given.pop(name, None) for name in SCHEDULER_OPTIONS)
    if plateau := issubclass(cls, ReduceLROnPlateau):
        if not (monitor := monitor or settings.monitor):
            raise ValueError("name the metric to watch with --lr_scheduler.monitor.")
        given.setdefault("mode", settings.mode if monitor == settings.monitor else "min")
    if "total_steps" in inspect.signature(cls).parameters and "epochs" not in given:
        given.setdefault("total_steps", steps())
    if (
        (interval and plateau)
        or interval not in (None, "step", "epoch")
        or (monitor and not plateau)
    ):
        raise ValueError("a plateau takes a monitor, and others an interval of step or epoch.")
    scheduler: Any = cls(optimizer, **typed_arguments(cls, given, ["optimizer"]))
    if plateau:  # `Schedules` steps it at each validation, where Lightning would at each epoch
        scheduler.monitor = monitor
        return {"scheduler": scheduler, "frequency": NEVER, "monitor": monitor}
    usual = "step" if issubclass(cls, OneCycleLR | CyclicLR) else "epoch"
    return {"scheduler": scheduler, "interval": interval or usual}


def _allow_clipping(optimizer: Optimizer) -> None:
    """Lightning clips no fused optimiser that offers to unscale fp16's gradients by itself."""
    optimizer._step_supports_amp_scaling = False  # type: ignore[attr-defined]
