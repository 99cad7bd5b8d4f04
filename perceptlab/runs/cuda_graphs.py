"""Replaying a training step as a CUDA graph.

A GAN's step is a thousand small kernels. Python takes longer to launch them than the GPU takes to
run them, and a graph launches them all at once.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.optim import Optimizer

Step = Callable[[dict[str, Tensor]], dict[str, Tensor]]
EAGER_STEPS = 3  # before recording, so that optimiser states exist and cuDNN has chosen kernels


class GraphedStep:
    """Runs a step with its fused optimisers a few times, records it, and then replays it.

    A replay sees new values in the batch, the weights and the learning rates, and nothing else
    that has changed. A batch of another shape, such as an epoch's last, runs eagerly.
    """

    def __init__(self, step: Step, optimizers: Sequence[Optimizer]) -> None:
        self._step = step
        self._groups = [group for optimizer in optimizers for group in optimizer.param_groups]
        device = self._groups[0]["params"][0].device
        self._rates = [torch.zeros((), device=device) for _ in self._groups]
        self._stream = torch.cuda.Stream()
        self._graph = torch.cuda.CUDAGraph()
        self._calls = 0

    def __call__(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        self._calls += 1
        if self._calls <= EAGER_STEPS:
            return self._run_eagerly(batch)
        if self._calls == EAGER_STEPS + 1:
            self._record(batch)
        if any(value.shape != self._batch[key].shape for key, value in batch.items()):
            return self._run_eagerly(batch)
        for key, value in batch.items():
            self._batch[key].copy_(value)
        for rate, group in zip(self._rates, self._groups, strict=True):
            rate.fill_(group["lr"])
        self._graph.replay()
        return self._losses

    def _run_eagerly(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            losses = {name: loss.detach() for name, loss in self._step(batch).items()}
        torch.cuda.current_stream().wait_stream(self._stream)
        return losses

    def _record(self, batch: dict[str, Tensor]) -> None:
        """Record with learning rates on the GPU, but leave the optimisers fit for any device."""
        self._batch = {key: value.clone() for key, value in batch.items()}
        before = [{"lr": group["lr"], "capturable": False} for group in self._groups]
        for rate, group in zip(self._rates, self._groups, strict=True):
            group.update(lr=rate, capturable=True)
        # "thread_local" lets the loader's thread go on pinning memory meanwhile.
        with torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"):
            self._losses = {name: loss.detach() for name, loss in self._step(self._batch).items()}
        for group, settings in zip(self._groups, before, strict=True):
            group.update(settings)
