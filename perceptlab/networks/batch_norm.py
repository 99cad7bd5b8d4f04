"""Batch norm with statistics that all processes share, for `--trainer.sync_batchnorm`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.overrides import TorchFunctionMode


class SharedStatistics:
    """A Lightning `LayerSync` that leaves every layer in place, and works on any device.

    PyTorch's conversion replaces the layers, which drops what their subclasses add: the activation
    of timm's `BatchNormAct2d`, or pix2pix's per-image statistics.
    """

    def apply(self, model: nn.Module) -> nn.Module:
        """Have the model's batch norms share their statistics."""
        self._layers = [layer for layer in model.modules() if isinstance(layer, _BatchNorm)]
        for layer in self._layers:
            layer.forward = partial(_forward, layer)  # type: ignore[method-assign]
        return model

    def revert(self, model: nn.Module) -> nn.Module:
        """Undo `apply`."""
        while self._layers:
            del self._layers.pop().forward
        return model


@torch.compiler.disable
def _forward(layer: nn.Module, x: Tensor) -> Tensor:
    with _Sharing():
        return type(layer).forward(layer, x)


class _Sharing(TorchFunctionMode):
    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        shared = function is F.batch_norm and kwargs["training"]
        return (_shared_batch_norm if shared else function)(*args, **kwargs or {})


def _shared_batch_norm(
    x: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
) -> Tensor:
    """`F.batch_norm` on the batches of all processes, which are equally large."""
    var, mean = (
        v.double() for v in torch.var_mean(x.float(), [0, *range(2, x.ndim)], correction=0)
    )
    mean, square = _MeanOverProcesses.apply(torch.stack([mean, var + mean.square()]))
    mean, var = mean.float(), (square - mean.square()).float()
    if running_mean is not None and running_var is not None:
        count = x[:, 0].numel() * dist.get_world_size()
        running_mean.lerp_(mean.detach(), momentum)
        running_var.lerp_(var.detach() * count / (count - 1), momentum)
    shape = -1, *[1] * (x.ndim - 2)
    scale = (var + eps).rsqrt() * (1 if weight is None else weight)
    shift = (0 if bias is None else bias) - mean * scale
    return (x * scale.view(shape) + shift.view(shape)).to(x.dtype)


class _MeanOverProcesses(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor) -> Tensor:
        mean = values.contiguous() / dist.get_world_size()
        dist.all_reduce(mean)
        return mean

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:  # type: ignore[override]
        return _MeanOverProcesses.apply(gradient)
