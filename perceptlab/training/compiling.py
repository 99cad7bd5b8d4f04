"""Training a task's networks through `torch.compile`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import nn

from perceptlab.runs.adversarial import AdversarialTask
from perceptlab.runs.task import Task


def compile_for_training(model: Task, device: torch.device) -> None:
    """Compile the networks that the task names. Evaluation, whose shapes vary, stays eager."""
    if isinstance(model, AdversarialTask):
        model.graphed = True  # its whole step, so its networks need no graphs of their own
    graphs = device.type == "cuda" and model.automatic_optimization
    for name, network in model.named_children():
        if name in model.compilable:
            compiled = torch.compile(network.forward, mode="reduce-overhead" if graphs else None)
            network.forward = partial(_either, network, compiled, network.forward)


def _either(network: nn.Module, compiled: Callable, eager: Callable, *inputs: Any) -> Any:
    return (compiled if network.training else eager)(*inputs)
