"""The base class of tasks with more than one optimiser."""

from abc import ABC, abstractmethod

import torch
import torch.distributed as dist
from lightning.pytorch.strategies import DDPStrategy
from torch import Tensor
from torch.optim import Optimizer

from perceptlab.errors import UserError
from perceptlab.runs.cuda_graphs import GraphedStep, Step
from perceptlab.runs.internals import count_step
from perceptlab.runs.task import Task


class AdversarialTask(Task, ABC):
    """A task that steps its own optimisers, in `update`. One batch counts as one step.

    Attributes:
        graphed: Whether one GPU replays `update` as a CUDA graph. `--compile true` sets it too.
    """

    graphed = False

    def __init__(self) -> None:
        super().__init__()
        self.automatic_optimization = False
        self._update: Step | None = None

    @abstractmethod
    def update(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        """Train on one batch with `descend` and `trainer.optimizers`; return the losses to log.

        If `graphed`, this is recorded once and replayed, so it must do the same tensor operations
        every time and never read a tensor's value.
        """

    def descend(self, optimizer: Optimizer, loss: Tensor) -> None:
        """Take one step down a loss, with gradients averaged over all processes."""
        optimizer.zero_grad()
        if isinstance(strategy := self.trainer.strategy, DDPStrategy):
            with strategy.block_backward_sync():  # DDP would send every network's gradients
                self.manual_backward(loss)
            _average_gradients(optimizer)
        else:
            self.manual_backward(loss)
        optimizer.step()

    def setup(self, stage: str) -> None:
        if stage == "fit" and self.trainer.precision in ("16-mixed", "16-true"):
            raise UserError("GANs overflow in fp16: use --trainer.precision bf16-mixed or 32.")

    def on_train_start(self) -> None:
        if self.graphed and self.speed.uses_graphs(self.device, self.trainer.world_size):
            self._update = GraphedStep(self.update, self.trainer.optimizers)

    def on_train_end(self) -> None:
        self._update = None

    def training_step(self, batch: dict[str, Tensor], batch_idx: int) -> None:
        self.log_losses((self._update or self.update)(batch))
        count_step(self.trainer)


def _average_gradients(optimizer: Optimizer) -> None:
    """Give an optimiser's gradients their mean over all processes, in one message."""
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
    flat = torch.cat([gradient.flatten() for gradient in gradients]).div_(dist.get_world_size())
    dist.all_reduce(flat)
    for gradient, mean in zip(gradients, flat.split([g.numel() for g in gradients]), strict=True):
        gradient.copy_(mean.view(gradient.shape))
