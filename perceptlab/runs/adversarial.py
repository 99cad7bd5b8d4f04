"""The base class of tasks with more than one optimiser."""

from abc import ABC, abstractmethod
from contextlib import nullcontext

import torch
import torch.distributed as dist
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.strategies import DDPStrategy
from torch import Tensor
from torch.optim import Optimizer

from perceptlab.errors import UserError
from perceptlab.runs.cuda_graphs import GraphedStep, Step
from perceptlab.runs.internals import count_step
from perceptlab.runs.optimizers import AdamW
from perceptlab.runs.task import Task


class AdversarialTask(Task, ABC):
    """A task that steps its own optimisers, in `update`. One `update` counts as one step.

    Attributes:
        graphed: Whether one GPU replays `update` as a CUDA graph. `--compile true` sets it too.
    """

    graphed = False

    def __init__(self) -> None:
        super().__init__()
        self.automatic_optimization = False
        self._update: Step | None = None
        self._earlier: list[list[Tensor | None]] = []  # accumulated gradients, for each `descend`
        self._later: list[list[Tensor | None]] = []

    @abstractmethod
    def update(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        """Train on one batch with `descend` and `trainer.optimizers`; return the losses to log.

        If `graphed`, this is recorded once and replayed, so it must do the same tensor operations
        every time and never read a tensor's value.
        """

    def descend(self, optimizer: Optimizer, loss: Tensor) -> None:
        """Take one step down a loss, with the trainer's accumulation and clipping.

        Each call within `update` accumulates by itself, so a critic that takes several steps for
        each of the generator's still does.
        """
        trainer, strategy = self.trainer, self.trainer.strategy
        weights = [weight for group in optimizer.param_groups for weight in group["params"]]
        earlier = self._earlier.pop(0) if self._earlier else [None] * len(weights)
        for weight, gradient in zip(weights, earlier, strict=True):
            weight.grad = gradient
        if (batches := trainer.accumulate_grad_batches) > 1:
            loss = loss / batches
        distributed = isinstance(strategy, DDPStrategy)
        # DDP would send every network's gradients, so it is kept from sending any.
        with strategy.block_backward_sync() if distributed else nullcontext():
            self.manual_backward(loss)
        if not self.stepping:
            self._later.append([weight.grad for weight in weights])
            optimizer.zero_grad()
            return
        if distributed:
            _average_gradients(weights)
        if trainer.gradient_clip_val:
            self.clip_gradients(optimizer)
        optimizer.step()

    def configure_callbacks(self) -> list[Callback]:
        return [*super().configure_callbacks(), _KeepOptions(self.trainer)]

    def setup(self, stage: str) -> None:
        if stage == "fit" and self.trainer.precision in ("16-mixed", "16-true"):
            raise UserError("GANs overflow in fp16: use --trainer.precision bf16-mixed or 32.")

    def on_train_start(self) -> None:
        trainer = self.trainer
        unrecorded = (  # options that a graph cannot replay
            trainer.accumulate_grad_batches > 1
            or trainer.gradient_clip_val
            or trainer.lr_scheduler_configs
            or torch.is_anomaly_enabled()
            or any(type(optimizer) is not AdamW for optimizer in trainer.optimizers)
        )
        if (
            self.graphed
            and self.speed.uses_graphs(self.device, trainer.world_size)
            and not unrecorded
        ):
            self._update = GraphedStep(self.update, self.trainer.optimizers)

    def on_train_end(self) -> None:
        self._update, self._later = None, []

    def training_step(self, batch: dict[str, Tensor], batch_idx: int) -> None:
        self._earlier, self._later = self._later, []
        self.log_losses((self._update or self.update)(batch))
        if self.stepping:
            count_step(self.trainer)


class _KeepOptions(Callback):
    """Hides accumulation and clipping from Lightning's check, which refuses them for a GAN."""

    def __init__(self, trainer: Trainer) -> None:
        self._options = trainer.accumulate_grad_batches, trainer.gradient_clip_val
        trainer.accumulate_grad_batches, trainer.gradient_clip_val = 1, None

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        trainer.accumulate_grad_batches, trainer.gradient_clip_val = self._options


def _average_gradients(parameters: list[Tensor]) -> None:
    """Give gradients their mean over all processes, in one message."""
    gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
    flat = torch.cat([gradient.flatten() for gradient in gradients]).div_(dist.get_world_size())
    dist.all_reduce(flat)
    for gradient, mean in zip(gradients, flat.split([g.numel() for g in gradients]), strict=True):
        gradient.copy_(mean.view(gradient.shape))
